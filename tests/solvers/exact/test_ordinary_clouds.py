"""Clouds too large for brute force, judged by the arithmetic in `tests/fleets.py`."""

import random
from collections import Counter

import pytest

import planner
from solvers.budget import Budget
from solvers.exact.driver import solve
from solvers.exact.local_search import overload
from solvers.exact.methods import Method
from tests import fleets

pytestmark = pytest.mark.usefixtures("compiled_search")


@pytest.mark.parametrize(("kind", "by_the_baseline"), [("private", 74_620), ("bespoke", 68_740)])
def test_two_hundred_hosts_are_proven_optimal(kind, by_the_baseline):
    cloud = fleets.KINDS[kind](200, 21)
    result = planner.solve(cloud, time_limit=120, workers=2)
    assert result.status == "optimal"
    assert fleets.score(cloud, result.to_dict()) == (len(cloud["requests"]), 0, by_the_baseline)


def hosts(count, vcpus, **fields):
    inventories = {"VCPU": vcpus, "MEMORY_MB": 2**20}
    return {"name": f"h{vcpus}", "count": count, "inventories": inventories, **fields}


def cloud_of(hosts, sizes, policy=None):
    """`sizes` maps a number of vCPUs to a number of requests, which all share a group, if any."""
    group = {"group": "g"} if policy else {}
    return planner.load(
        {
            "hosts": hosts,
            "flavors": [{"name": f"f{n}", "vcpus": n, "ram": 1} for n in sizes],
            "server_groups": [{"name": "g", "policy": policy}] if policy else [],
            "requests": [
                {"name": f"r{n}", "flavor": f"f{n}", "count": count, **group}
                for n, count in sizes.items()
            ],
        }
    )


def bounds(cloud, *methods):
    result = solve(cloud, Budget(2, workers=1), methods=frozenset({Method.FIRST_FIT, *methods}))
    return tuple(objective.bound for objective in result.objectives.values())


def test_a_capacity_counts_only_for_what_the_sizes_can_fill():
    # Sixes and nines fill 15 of 17, so 20 pairs need 20 hosts and not 18.
    assert bounds(cloud_of([hosts(30, 17)], {6: 20, 9: 20}), Method.VOLUME) == (40, 0, 20)


def test_the_fleet_is_chosen_in_whole_hosts():
    # 11 vCPUs cost 11 in fractions of the large host, and 10 + 6 in whole hosts.
    cloud = cloud_of([hosts(3, 10, cost=10), hosts(3, 4, cost=6)], {1: 11})
    assert bounds(cloud, Method.VOLUME)[2] == 12  # in steps of 2, as all costs are
    assert bounds(cloud, Method.FLEET)[2] == 16


def test_an_anti_affinity_group_needs_a_host_for_each_member():
    assert bounds(cloud_of([hosts(9, 100)], {1: 7}, "anti-affinity"), Method.FLEET)[2] == 7


def test_the_fewest_soft_misses_keep_every_host_open():
    cloud = cloud_of([hosts(5, 100)], {1: 8}, "soft-anti-affinity")
    assert bounds(cloud, Method.VOLUME, Method.FLEET) == (8, 3, 5)


def test_room_that_no_filling_uses_is_not_counted():
    # No host takes two guests of 6, though a 1 lets the sizes add up to any capacity.
    assert bounds(cloud_of([hosts(20, 10)], {6: 10, 1: 1}), Method.FLUID)[2] == 10


def test_with_no_time_at_all_the_cost_bound_is_the_volume_bound():
    cloud = cloud_of([hosts(50, 10)], {1: 201})
    assert solve(cloud, Budget(0)).objectives["host_cost"].bound == 21


def test_a_large_fleet_is_filled_to_the_last_vcpu():
    # The guests are the pieces of 3,000 hosts.
    rng, sizes = random.Random(1), Counter()
    for _ in range(3_000):
        pieces = []
        while sum(pieces) < 310:
            pieces.append(rng.randrange(20, 70))
        sizes.update([*pieces, 400 - sum(pieces)])
    cloud = cloud_of([hosts(3_300, 400)], sizes)
    methods = frozenset({Method.FIRST_FIT, Method.VOLUME, Method.OVERLOAD})
    result = solve(cloud, Budget(30, workers=2), methods=methods)
    assert (result.status, result.objectives["host_cost"].value) == ("optimal", 3_000)


def test_a_long_timeline_is_packed_whole_where_the_sweep_refuses_a_guest():
    # The sweep puts both fours on one host, and then has room for only one six.
    brief = [(1, time, time + 1) for time in range(4_000)]
    last = [(vcpus, 4_000 + n, 5_000) for n, vcpus in enumerate((4, 4, 6, 6))]
    cloud = planner.load(
        {
            "hosts": [hosts(2, 10)],
            "flavors": [{"name": f"f{n}", "vcpus": n, "ram": 1} for n in (1, 4, 6)],
            "requests": [
                {"name": f"r{arrive}", "flavor": f"f{vcpus}", "arrive": arrive, "depart": depart}
                for vcpus, arrive, depart in brief + last
            ],
        }
    )
    methods = frozenset({Method.FIRST_FIT, Method.VOLUME, Method.OVERLOAD})
    assert not solve(cloud, Budget(30, workers=1), methods=methods).rejected


@pytest.mark.parametrize(("timed", "as_if_large"), [(False, False), (True, False), (False, True)])
def test_two_threads_keep_all_four_policies_a_shared_disk_and_running_members(
    timed, as_if_large, monkeypatch
):
    if as_if_large:
        monkeypatch.setattr(overload, "_MANY_HOSTS", 0)
        monkeypatch.setattr(overload, "_LEAST_OF_EACH", 4)
    rng, cloud = random.Random(5), fleets.private(80, 5, load=1.05)
    for group in cloud["server_groups"][::4]:
        group["policy"] = "soft-affinity"
    for host in cloud["hosts"]:
        del host["inventories"]["DISK_GB"]
    names = [host["name"] for host in cloud["hosts"]]
    ceph = {"name": "ceph", "inventories": {"DISK_GB": 50_000}, "hosts": names}
    cloud["shared_providers"] = [ceph]
    small = {"flavor": "v1m1024", "boot_from_volume": True}
    cloud["servers"] = [
        {"name": f"old-{group['name']}", "group": group["name"], "host": rng.choice(names), **small}
        for group in cloud["server_groups"][::2]
    ]
    for request in cloud["requests"] if timed else ():
        request["arrive"] = rng.randrange(20)
        request["depart"] = request["arrive"] + rng.randint(10, 90)
    cloud = planner.load(cloud)
    result = solve(cloud, Budget(4, workers=2), methods=frozenset({Method.VOLUME, Method.OVERLOAD}))
    assert result.placements
    assert planner.verify(cloud, result).valid
