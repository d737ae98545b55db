"""Allocations, stated resources and down hosts mean the same to every layer."""

import random

import pytest

import planner
from instances.errors import InputError
from instances.export import as_instance
from instances.formats.fields import plain
from instances.formats.result import Placement
from instances.formats.schema import parse_instance
from instances.resolve import resolve
from planner.questions.packing.usage import measure_usage
from solvers.budget import Budget
from solvers.exact.driver import solve
from solvers.verify.packing import check
from tests.brute_force import brute_force
from tests.solvers.exact.differential import weights_for
from tests.tiny import tiny_cloud

SERVER = {"name": "old", "flavor": "two", "host": "h"}
LEAK = {"consumer": "gone", "host": "h"}


def cloud(host=(), **changes):
    own = {"name": "h", "inventories": {"VCPU": 8, "MEMORY_MB": 8192}} | dict(host)
    document = {
        "hosts": [own],
        "shared_providers": [{"name": "ceph", "hosts": ["h"], "inventories": {"DISK_GB": 100}}],
        "flavors": [{"name": "two", "vcpus": 2, "ram": 1024, "disk": 10}],
        "requests": [{"name": "vm", "flavor": "two", "count": 5}],
    }
    return resolve(parse_instance(document | changes))


@pytest.mark.parametrize(
    ("changes", "room"),
    [
        ({"servers": [SERVER]}, 3),
        ({"servers": [SERVER | {"resources": {}}]}, 4),
        ({"servers": [SERVER | {"resources": {"VCPU": 6}}]}, 1),
        ({"allocations": [LEAK | {"resources": {"VCPU": 3}}]}, 2),
        ({"allocations": [LEAK | {"resources": {"VCPU": 30}}]}, 0),
        ({"allocations": [LEAK | {"providers": {"ceph": {"DISK_GB": 85}}}]}, 1),
        ({"host": {"up": False}}, 0),
    ],
)
def test_the_solver_the_verifier_and_the_policies_find_the_same_room(changes, room):
    given = cloud(**changes)
    every = [Placement(r.name, "h", providers={"ceph": {"DISK_GB": 10}}) for r in given.requests]
    assert len(check(given, every).valid) == room
    assert len(solve(given, Budget(30, workers=1)).placements) == room
    for policy in ("nova-default", "first-fit", "proxmox-static"):
        assert len(planner.simulate(given, policy).placements) == room


def test_a_down_host_is_refused_by_the_compute_filter():
    result = planner.simulate(cloud({"up": False}), "nova-default")
    assert {rejection.stage for rejection in result.rejected} == {"ComputeFilter"}


def test_an_allocation_is_usage_but_brings_no_host_into_use():
    given = cloud(allocations=[LEAK | {"resources": {"VCPU": 3}}])
    usage = measure_usage(given, [])
    assert (check(given, []).host_cost, usage.hosts_used, usage.resources[0].running) == (0, 0, 3)


@pytest.mark.parametrize(
    "fault", [{"host": "x"}, {"providers": {"x": {}}}, {"pci": {"x": 1}}, {"resources": {"x": 1}}]
)
def test_an_allocation_must_name_what_exists(fault):
    with pytest.raises(InputError, match=r"allocations\[0\].*'x'"):
        cloud(allocations=[LEAK | fault])


@pytest.mark.parametrize("seed", range(40))
def test_the_optimum_with_leaks_equals_brute_force(seed):
    base, draw = tiny_cloud(seed), random.Random(seed)
    document = as_instance(base).to_dict()
    document["allocations"] = [
        {"consumer": "gone", "host": host.name, "resources": {resource: stock.capacity // 2}}
        for host in base.hosts
        for resource, stock in host.hardware.root.inventories.items()
        if draw.random() < 0.3
    ]
    for host in document["hosts"]:
        host["up"] = draw.random() < 0.85
    for server in document.get("servers", ()):
        server["resources"] = draw.choice([None, {}, {"VCPU": 1}])
    given, weights = resolve(parse_instance(document)), weights_for(seed) if seed % 3 == 0 else None
    result = solve(given, Budget(30, workers=1, seed=seed), weights)
    values = tuple(objective.value for objective in result.objectives.values())
    assert (result.status, values) == ("optimal", tuple(map(plain, brute_force(given, weights))))
