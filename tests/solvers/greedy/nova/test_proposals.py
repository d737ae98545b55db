"""The options that Nova does not have, by arithmetic."""

import pytest

from tests.nova.clouds import GPU, PINNED, build, cells, flavor, host, last_decision, replay

ALIASES = [{"name": "gpu", **GPU}]
FLAVORS = [
    flavor("plain"),
    flavor("mdev", {"resources:VGPU": "1"}),
    flavor("card", {"pci_passthrough:alias": "gpu:1"}),
    flavor("pair", {"resources1:VGPU": "1", "resources2:VGPU": "1", "group_policy": "none"}),
]


def vgpus(*totals):
    return [{"name": f"gpu{n}", "inventories": {"VGPU": total}} for n, total in enumerate(totals)]


def running(name, flavor_name, count=1):
    return {"name": f"{name}-{flavor_name}", "host": name, "flavor": flavor_name, "count": count}


@pytest.mark.parametrize(("multiplier", "chosen"), [(10, "a"), (-10, "c")])
def test_gpu_density_counts_pci_and_mdev_alike_and_no_nics(multiplier, chosen):
    nics = {"name": "nics", "vendor_id": "8086", "product_id": "154c", "count": 64}
    pools = [{"name": "cards", "count": 4, **GPU}, nics]
    hosts = [host(name, pci=pools, providers=vgpus(4)) for name in "abc"]
    servers = [running("a", "card", 3), running("a", "mdev"), running("b", "mdev", 2)]
    cloud = build(hosts, FLAVORS, ["mdev"], servers=servers, pci_aliases=ALIASES)
    decision = last_decision(cloud, gpu_pci_weight_multiplier=multiplier)
    weighed = decision.weighings["GpuDensityWeigher"]
    assert [weighed[name].raw for name in "abc"] == [4 / 8, 2 / 8, 0]
    assert [weighed[name].contribution for name in "abc"] == [multiplier, multiplier / 2, 0]
    assert decision.outcome.host == chosen


def test_the_proposed_weighers_are_off_by_default():
    cloud = build([host("a", providers=vgpus(4))], FLAVORS[:2], ["mdev"])
    assert not any(name.startswith(("Gpu", "Resource")) for name in last_decision(cloud).weighings)


@pytest.mark.parametrize(("multiplier", "hosts_used"), [(10, "aaac"), (-10, "abac")])
def test_a_class_is_packed_or_spread_and_other_guests_keep_off(multiplier, hosts_used):
    hosts = [host(name, providers=vgpus(4)) for name in "ab"] + [host("c", {"MEMORY_MB": 4096})]
    cloud = build(hosts, FLAVORS[:2], ["mdev"] * 3 + ["plain"])
    placed = replay(cloud, resource_class_weight_multipliers=f"VGPU={multiplier}")
    assert "".join(entry.host for entry in placed) == hosts_used
    assert "".join(entry.host for entry in replay(cloud)) == "abab"


@pytest.mark.parametrize(
    ("order", "expected"),
    [
        ("first", {"gpu0": {"VGPU": 2}}),
        ("pack", {"gpu1": {"VGPU": 2}}),
        ("spread", {"gpu0": {"VGPU": 1}, "gpu2": {"VGPU": 1}}),
    ],
)
def test_candidate_order_within_the_host(order, expected):
    server = running("a", "mdev") | {"providers": {"gpu1": {"VGPU": 1}}}
    hosts = [host("a", providers=vgpus(4, 4, 4))]
    cloud = build(hosts, FLAVORS, ["pair"], servers=[server], pci_aliases=ALIASES)
    assert replay(cloud, allocation_candidate_order=order)[0].providers == expected


@pytest.mark.parametrize(("keep_free", "cell", "admitted"), [(True, 1, True), (False, 0, False)])
def test_keeping_off_the_cells_with_devices(keep_free, cell, admitted):
    hosts = [host("a", cells=cells(), pci=[{"name": "card", "cell": 0, **GPU}])]
    flavors = [flavor("cpu", PINNED, 8), flavor("gpu", PINNED | {"pci_passthrough:alias": "gpu:1"})]
    cloud = build(hosts, flavors, ["cpu", "gpu"], pci_aliases=ALIASES)
    first, second = replay(cloud, keep_device_cells_free=keep_free)
    assert first.cells == (cell,)
    assert hasattr(second, "host") == admitted
