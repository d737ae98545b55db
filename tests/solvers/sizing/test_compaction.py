"""The fleet needed, against arithmetic and brute force."""

import pytest

import planner
from instances.model.values import valued
from planner.questions.replay import simulate
from solvers import Budget, compare_fleets
from solvers.sizing.compaction.optimum import best_size
from solvers.sizing.compaction.pools import HostOrder, fleet_demand
from solvers.sizing.compaction.service import ServiceTarget
from tests.brute_force import brute_force
from tests.tiny import tiny_cloud

FIRST_FIT = planner.find_policy("first-fit")


def cloud_of(hosts, sizes, **more):
    """Hosts of 10 vCPUs that cost 7, and a request of each size, in order."""
    inventories = {"VCPU": 10, "MEMORY_MB": 1024}
    return {
        "hosts": [{"name": "h", "count": hosts, "cost": 7, "inventories": inventories}],
        "flavors": [{"name": f"c{n}", "vcpus": n, "ram": 1} for n in range(1, 12)],
        "requests": [{"name": f"r{i}", "flavor": f"c{n}"} for i, n in enumerate(sizes)],
    } | more


def compared(document, policy=FIRST_FIT):
    return compare_fleets(planner.load(document), [policy], Budget(20, 1), 2)[0]


@pytest.mark.parametrize("owned", [1, 4, 5, 40])
def test_hosts_are_removed_or_cloned_to_the_same_answer(owned):
    # First fit pairs the fours and leaves each six alone. The optimum pairs a four with a six.
    found = compared(cloud_of(owned, [4] * 4 + [6] * 4))
    assert (found.hosts, found.cost, found.best_hosts, found.best_cost) == (6, 42, 4, 28)
    assert (found.bound_hosts, found.bound_cost, found.owned_hosts) == (4, 28, owned)
    assert found.pools[0].first_refused == "c6" and len(found.runs) == 2


def test_the_bound_rises_past_the_volume():
    found = compared(cloud_of(2, [6] * 5))
    assert (found.hosts, found.best_hosts, found.bound_hosts) == (5, 5, 5)


def test_only_guests_that_are_alive_together_count():
    stays = [{"name": f"r{t}", "flavor": "c6", "arrive": t, "depart": t + 3} for t in range(20)]
    found = compared(cloud_of(9, [], requests=stays))
    assert (found.hosts, found.best_hosts, found.bound_hosts) == (3, 3, 3)


def test_running_servers_are_placed_again_and_a_guest_that_fits_nowhere_is_named():
    servers = [{"name": f"s{n}", "flavor": "c3", "host": f"h-{n}"} for n in range(1, 5)]
    found = compared(cloud_of(4, [11], servers=servers))
    assert (found.hosts, found.best_hosts, found.left_out) == (2, 2, 1)
    assert any("1 of c11" in caveat.text for caveat in found.caveats)


def test_each_pool_is_sized_alone():
    document = cloud_of(6, [5, 5])
    document["hosts"].append(
        {"name": "g", "cost": 100, "inventories": {"VCPU": 1, "MEMORY_MB": 8, "VGPU": 1}}
    )
    specs = {"resources:VGPU": "1"}
    document["flavors"].append({"name": "gpu", "vcpus": 1, "ram": 1, "extra_specs": specs})
    document["requests"].append({"name": "train", "flavor": "gpu", "count": 3})
    found = compared(document)
    assert [(pool.owned_hosts, pool.hosts) for pool in found.pools] == [(6, 1), (1, 3)]
    assert (found.hosts, found.cost) == (4, 307)


def test_no_number_of_clones_mends_an_affinity_group():
    document = cloud_of(2, [6], server_groups=[{"name": "g", "policy": "affinity"}])
    document["requests"].append({"name": "pair", "flavor": "c3", "count": 2, "group": "g"})
    found = compared(document)  # First fit puts the first of the pair beside the six.
    assert (found.hosts, found.cost, found.best_hosts) == (None, None, 2)
    document["requests"][-1]["count"] = 4
    assert compared(document).best_hosts is None


def test_no_time_gives_nothing():
    cloud = planner.load(cloud_of(3, [4, 4, 6, 6]))
    [found] = compare_fleets(cloud, [FIRST_FIT], Budget(20), 1)
    assert (found.hosts, found.best_hosts, found.bound_hosts) == (3, 2, 2)
    [late] = compare_fleets(cloud, [FIRST_FIT], Budget(0), 1)
    assert (late.hosts, late.runs) == (None, ()) and "no time" in late.caveats[0].text


@pytest.mark.parametrize("seed", range(15))
def test_on_tiny_clouds_the_sizes_are_where_serving_starts(seed):
    cloud, nova = tiny_cloud(seed), planner.find_policy("nova")
    cloud = cloud.evict(cloud.servers).emptied()
    cloud = cloud.with_requests(cloud.requests[:4])
    [found] = compare_fleets(cloud, [nova], Budget(20, 1), 1)
    for pool, own in zip(fleet_demand(cloud, nova.rules).pools, found.pools, strict=True):
        order, asked = HostOrder(pool, 0, 0), len(pool.cloud.requests)
        for size in (own.hosts, own.hosts - 1) if own.hosts else ():
            served = size and len(simulate(order.fleet(size), nova).valid_placements) == asked
            assert served == (size == own.hosts)
        best = best_size(order, ServiceTarget(), 5, Budget(5, 1))
        for size in {best.hosts, best.bound - 1} & {1, 2, 3}:
            counted = valued(order.fleet(size), "count")
            assert (brute_force(counted)[0] == asked) == (size == best.hosts)
