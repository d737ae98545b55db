"""What the recorded cases do not cover, by arithmetic."""

import pickle
from collections import Counter

import pytest

from instances.errors import InputError
from instances.formats.caveats import omissions, texts
from instances.generate.random_cloud import generate
from instances.nova.config import NOVA
from instances.resolve import resolve
from planner.questions.replay import simulate
from solvers.greedy.decision import Weighing
from solvers.greedy.nova.policy import NovaPolicy
from solvers.greedy.nova.weighers import Weigher
from tests.nova.clouds import GPU, PINNED, build, cells, flavor, host, last_decision, replay, start

SMALL = [flavor("small")]


def test_packed_cells_turn_away_a_wide_guest_from_a_half_empty_host():
    """Launchpad bug 1940668."""
    flavors = [flavor("one", PINNED, 4), flavor("two", PINNED | {"hw:numa_nodes": "2"}, 8)]
    cloud = build([host("a", cells=cells())], flavors, ["one", "one", "two"])
    assert [placed.cells for placed in replay(cloud)] == [(0,), (1,), (0, 1)]
    packed = last_decision(cloud, packing_host_numa_cells_allocation_strategy=True)
    assert packed.outcome.stage == "NUMATopologyFilter"
    lacks = {(b.kind, b.cell, b.needed, b.available) for b in packed.blockers("a")}
    assert lacks == {("dedicated_cpus", 0, 4, 0)}


def like_gpus(kind, present, wanted):
    if kind == "pci":
        pools = [{"name": f"gpu{n}", **GPU} for n in range(present)]
        specs, fields = {"pci_passthrough:alias": f"gpu:{wanted}"}, {"pci": pools}
    else:
        specs = {f"resources{n}:VGPU": "1" for n in range(wanted)} | {"group_policy": "isolate"}
        fields = {
            "providers": [{"name": f"gpu{n}", "inventories": {"VGPU": 2}} for n in range(present)]
        }
    aliases = [{"name": "gpu", **GPU}]
    return build([host("a", **fields)], [flavor("f", specs)], ["f"], pci_aliases=aliases)


@pytest.mark.parametrize("kind", ["pci", "mdev"])
@pytest.mark.parametrize(("present", "wanted"), [(8, 6), (32, 16)])
def test_many_like_gpus_are_not_enumerated(kind, present, wanted):
    """Launchpad bug 2070257: Placement lists 8!/2! = 20,160 candidates for six of eight."""
    cloud = like_gpus(kind, present, wanted)
    scheduler = start(cloud, pci_in_placement=True)
    placed = scheduler.place(cloud.requests[0])
    assert list(placed.pci or placed.providers) == [f"gpu{n}" for n in range(wanted)]
    assert any("max_placement_results = 1000" in warning for warning in texts(scheduler.caveats()))


@pytest.mark.parametrize("kind", ["pci", "mdev"])
def test_one_gpu_too_many_is_refused_without_a_search(kind):
    assert replay(like_gpus(kind, 30, 31), pci_in_placement=True)[0].stage == "placement"


@pytest.mark.parametrize(("limit", "warned"), [(2, True), (3, False)])
def test_the_candidate_limit_warns_only_where_it_cuts(limit, warned):
    cloud = build([host("a", count=3)], SMALL, ["small"])
    scheduler = start(cloud, max_placement_results=limit)
    scheduler.place(cloud.requests[0])
    assert bool(texts(scheduler.caveats())) == warned


@pytest.mark.parametrize(
    ("step", "power", "amount", "kind"),
    [
        (64, False, 768, None),
        (64, False, 1023, "step_size"),
        (2, True, 512, None),
        (2, True, 768, "power_stepping"),
        (2, True, 2048, "max_unit"),
        (2, True, 32, "min_unit"),
    ],
)
def test_units(step, power, amount, kind):
    units = {"min_unit": 64, "max_unit": 1024, "step_size": step, "power_stepping": power}
    hosts = [host("a", {"CUSTOM_VIDEO": {"total": 2048, **units}})]
    decision = last_decision(
        build(hosts, [flavor("f", {"resources:CUSTOM_VIDEO": str(amount)})], ["f"])
    )
    assert [blocker.kind for blocker in decision.blockers("a")] == [kind] * bool(kind)
    assert bool(decision.ranking) == (kind is None)


def test_blockers_cover_every_stage_with_their_numbers():
    specs = {"hw:mem_page_size": "1GB", "pci_passthrough:alias": "gpu:2"} | PINNED
    specs |= {"trait:CUSTOM_FAST": "required"}
    hosts = [host("a", cells=cells(hugepages={"1GB": 3}), pci=[{"name": "card", **GPU}])]
    cloud = build(
        hosts, [flavor("f", specs, ram=4096)], ["f"], pci_aliases=[{"name": "gpu", **GPU}]
    )
    found = {
        (b.stage, b.kind, b.subject, b.cell, b.needed, b.available)
        for b in last_decision(cloud).blockers("a")
    }
    assert found >= {
        ("placement", "required_trait", "CUSTOM_FAST", None, None, None),
        ("NUMATopologyFilter", "pages", "1GB", 0, 4, 3),
        ("NUMATopologyFilter", "pages", "1GB", 1, 4, 3),
        ("PciPassthroughFilter", "devices", "gpu", None, 2, 1),
    }


def test_weighings_add_up_to_the_ranking():
    hosts = [host("a"), host("b", {"MEMORY_MB": 8192})]
    decision = last_decision(build(hosts, SMALL, ["small"]), ram_weight_multiplier=-2)
    assert decision.weighings["RAMWeigher"]["b"] == Weighing(8192, 0.25, -2, -0.5)
    totals = {n: sum(w[n].contribution for w in decision.weighings.values()) for n in "ab"}
    assert decision.ranking == totals == {"b": 0.5, "a": -1}


def test_a_host_with_failed_builds_comes_last():
    hosts = [host("a", {"MEMORY_MB": 65536}, failed_builds=1), host("b")]
    assert replay(build(hosts, SMALL, ["small"]))[0].host == "b"


def test_an_open_page_size_is_stated():
    hosts = [host("a", cells=cells(hugepages={"1GB": 2, "2MB": 1024}))]
    flavors = [flavor("f", {"hw:mem_page_size": "large", "hw:numa_nodes": "2"} | PINNED, ram=4096)]
    sizes = [placed.page_sizes_kb for placed in replay(build(hosts, flavors, ["f", "f"]))]
    assert sizes == [(2**20, 2**20), (2048, 2048)]


def test_ports_take_devices_of_their_network_outside_placement():
    nic = {"vendor_id": "8086", "product_id": "154c", "device_type": "type-VF"}
    pools = [{"name": net, "physical_network": net, "cell": 1, **nic} for net in ("red", "blue")]
    request = {"flavor": "f", "ports": [{"physical_network": "blue"}]}
    cloud = build([host("a", cells=cells(), pci=pools)], [flavor("f", PINNED)], [request] * 2)
    first, second = replay(cloud, pci_in_placement=True)
    assert (first.cells, first.pci, second.stage) == ((1,), {"blue": 1}, "NUMATopologyFilter")


def test_like_images_attract_by_their_count():
    linux, windows = ({"image_properties": {"os_distro": name}} for name in ("debian", "windows"))
    servers = [
        {"name": "x", "flavor": "small", "host": "a", "count": 3, **windows},
        {"name": "y", "flavor": "small", "host": "b", "count": 2, **linux},
    ]
    cloud = build([host("a"), host("b")], SMALL, [{"flavor": "small", **linux}], servers=servers)
    weighed = last_decision(cloud, image_props_weight_multiplier=1).weighings
    assert [weighed["ImagePropertiesWeigher"][name].raw for name in "ab"] == [0, 2]


@pytest.mark.parametrize(
    ("options", "drawn"),
    [({"host_subset_size": 2}, "bc"), ({"shuffle_best_same_weighed_hosts": True}, "bcd")],
)
def test_random_choices_are_seeded_even_and_among_the_best(options, drawn):
    hosts = [host("a", {"MEMORY_MB": 8192}), *map(host, "bcd")]
    cloud = build(hosts, SMALL, ["small"])
    counts = Counter()
    for seed in range(120):
        foreseen = last_decision(cloud, seed=seed, **options).outcome
        assert [foreseen] == replay(cloud, seed=seed, **options)
        counts[foreseen.host] += 1
    assert set(counts) == set(drawn)
    assert min(counts.values()) > 60 / len(drawn)


def fewest_free_cpus(view, request):
    return -view.free("VCPU")


def test_a_weigher_of_ones_own_survives_pickling():
    cloud = build([host("a"), host("b")], SMALL, ["small"] * 3)
    policy = NovaPolicy("mine", NOVA, extra_weighers=[Weigher(fewest_free_cpus, 5)])
    copy = pickle.loads(pickle.dumps(policy))
    assert [placed.host for placed in simulate(cloud, copy).placements] == ["a"] * 3
    assert [placed.host for placed in replay(cloud)] == ["a", "b", "a"]


def test_a_weigher_that_gives_no_number_is_refused():
    cloud = build([host("a"), host("b")], SMALL, ["small"])
    with pytest.raises(InputError, match="broken gave no finite number"):
        replay(cloud, weighers=[Weigher(lambda *_: float("nan"), name="broken")])


def test_an_out_of_tree_filter_is_named():
    scheduler = start(build([host("a")], SMALL, ["small"]), enabled_filters="SiteFilter")
    assert omissions(scheduler.caveats()) == ("SiteFilter",)
    assert "SiteFilter" in texts(scheduler.caveats())[0]


@pytest.mark.parametrize("seed", range(4))
def test_the_replay_of_a_generated_cloud_verifies(seed):
    cloud = resolve(generate(20, seed, running=0.3, anti_affinity=0.2))
    result = simulate(cloud, NovaPolicy("nova", NOVA))
    assert result.placements
    assert result.violations == ()


@pytest.mark.parametrize(("tracking", "taken"), [(True, 1), ("auto", 2)])
def test_nova_can_give_too_few_devices_and_auto_does_not(tracking, taken):
    """Nova 34 accepts a candidate with one VF in each pool, and hands over only the near one."""
    vf = {"vendor_id": "8086", "product_id": "154c", "device_type": "type-VF"}
    pools = [{"name": f"nic{n}", "cell": n, "count": count, **vf} for n, count in enumerate((1, 4))]
    alias = {"name": "vf", "resource_class": "CUSTOM_PCI_8086_154C", "numa_policy": "required"}
    flavors = [flavor("f", PINNED | {"pci_passthrough:alias": "vf:2"})]
    cloud = build([host("a", cells=cells(), pci=pools)], flavors, ["f"], pci_aliases=[alias])
    assert replay(cloud, pci_in_placement=tracking)[0].pci == {"nic1": taken}
