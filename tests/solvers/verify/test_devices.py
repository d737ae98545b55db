"""PCI devices and GPUs: a planted violation of each rule, and its valid neighbour."""

import pytest

from tests.solvers.verify.clouds import broken, cell, cloud_of, guest, judge, on

CELLS = [cell(0, socket=0), cell(1, socket=0), cell(2, socket=1)]
HOMES = {"near": 0, "sibling": 1, "far": 2, "nowhere": None}
POOLS = [
    *({"name": n, "vendor_id": "8086", "product_id": "aa", "cell": c} for n, c in HOMES.items()),
    {"name": "vf", "vendor_id": "8086", "device_type": "type-VF", "physical_network": "net"},
    {"name": "pf", "vendor_id": "8086", "device_type": "type-PF", "physical_network": "net"},
]
REACH = {
    "required": {"near"},
    "legacy": {"near", "nowhere"},
    "socket": {"near", "sibling"},
    "preferred": set(HOMES),
}
ALIASES = [
    *({"name": policy, "vendor_id": "8086", "numa_policy": policy} for policy in REACH),
    {"name": "aa", "product_id": "aa"},
    {"name": "1g", "resource_class": "CUSTOM_MIG_1G_6GB"},
]


def asking(aliases, numa=True, cells=CELLS, pci=POOLS, gpus=(), **fields):
    specs = {"pci_passthrough:alias": aliases} | ({"hw:numa_nodes": "1"} if numa else {})
    top = {"pci_aliases": ALIASES}
    return cloud_of([guest(specs, **fields)], top=top, cells=cells, pci=pci, gpus=gpus)


@pytest.mark.parametrize("pool", HOMES)
@pytest.mark.parametrize("policy", REACH)
def test_numa_policies(policy, pool):
    cloud, spot = asking(f"{policy}:1"), on(0, pci={pool: 1})
    assert broken(cloud, spot) == ([] if pool in REACH[policy] else ["device-affinity"])
    assert judge(cloud, spot).soft_misses == (policy == "preferred" and pool != "near")
    floating = judge(asking(f"{policy}:1", numa=False), on(pci={pool: 1}))
    assert (floating.admitted, floating.soft_misses) == (1, 0)


def test_socket_needs_every_cell_to_name_its_socket():
    cloud = asking("socket:1", cells=[*CELLS[:2], cell(2)])
    assert broken(cloud, on(0, pci={"near": 1})) == []
    assert broken(cloud, on(0, pci={"sibling": 1})) == ["device-affinity"]


@pytest.mark.parametrize(
    ("aliases", "pci", "rules"),
    [
        ("legacy:1,aa:1", {"near": 1, "vf": 1}, []),
        ("legacy:1,aa:2", {"near": 1, "vf": 2}, ["device-match"]),
        ("legacy:1", {"pf": 1}, ["device-match"]),
        ("aa:2", {"near": 2}, ["pool-capacity"]),
        ("aa:2", {"near": 1}, ["device-count"]),
        ("", {"near": 1}, ["device-count"]),
        ("aa:1", {"absent": 1}, ["unknown-pool"]),
    ],
)
def test_matching(aliases, pci, rules):
    assert broken(asking(aliases), on(0, pci=pci)) == rules


@pytest.mark.parametrize(("pool", "admitted"), [("vf", 1), ("pf", 0), ("near", 0)])
def test_ports(pool, admitted):
    cloud = asking("", ports=[{"physical_network": "net"}])
    assert judge(cloud, on(0, pci={pool: 1})).admitted == admitted


def test_soft_misses_are_the_fewest_of_any_deal_of_64_pools():
    pools = [
        {"name": f"p{i}", "vendor_id": "8086", "cell": 0 if i < 30 else None} for i in range(64)
    ]
    cloud = asking("legacy:24,preferred:32,required:8", pci=pools)
    verdict = judge(cloud, on(0, pci={pool["name"]: 1 for pool in pools}))
    assert (verdict.admitted, verdict.soft_misses) == (1, 32 - (30 - 8))


def test_mig_partitions_are_pools_or_providers():
    card = {"name": "gpu", "model": "A30-24GB", "cell": 2, "partitions": {"1g.6gb": 1}}
    cloud = asking("1g:1", gpus=[card | {"attach": "pci"}], count=3)
    spots = [on(where, pci={"gpu/1g.6gb": 1}) for where in (0, 2, 2)]
    assert broken(cloud, *spots) == ["device-affinity", "pool-capacity"]
    mdev = guest({"resources:CUSTOM_MIG_1G_6GB": "1", "hw:numa_nodes": "1"}, count=2)
    cloud = cloud_of([mdev], cells=CELLS, gpus=[card | {"attach": "mdev"}])
    assert broken(cloud, *[on(0, providers={"gpu": {"CUSTOM_MIG_1G_6GB": 1}})] * 2) == ["capacity"]
