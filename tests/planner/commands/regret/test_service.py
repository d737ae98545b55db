"""Fleets at a level of service, against arithmetic and brute force."""

import json
from dataclasses import replace
from fractions import Fraction

import pytest

import planner
from planner.report.pages import page_of
from solvers import Budget, compare_fleets
from solvers.sizing.compaction.optimum import best_size, least_refused
from solvers.sizing.compaction.pools import HostOrder, fleet_demand
from solvers.sizing.compaction.service import share_target
from tests.brute_force import brute_force
from tests.solvers.sizing.test_compaction import cloud_of
from tests.tiny import tiny_cloud

# On four hosts, first fit pairs the fours, and has room for two of the sixes: 28 of 40 vCPUs.
FOURS_AND_SIXES = cloud_of(4, [4] * 4 + [6] * 4)


def fleets(document, policies="first-fit", **options):
    report = planner.regret(document, policies, **{"fleet": True, "fleet_orders": 2} | options)
    return [entry.fleet_needed for entry in report.policies]


def with_gpus(document, hosts, requests):
    """A second pool, whose hosts each take one guest."""
    inventories = {"VCPU": 1, "MEMORY_MB": 8, "VGPU": 1}
    flavor = {"name": "gpu", "vcpus": 1, "ram": 1, "extra_specs": {"resources:VGPU": "1"}}
    return document | {
        "hosts": [*document["hosts"], {"name": "g", "count": hosts, "inventories": inventories}],
        "flavors": [*document["flavors"], flavor],
        "requests": [*document["requests"], {"name": "train", "flavor": "gpu", "count": requests}],
    }


def test_every_policy_gives_the_service_of_the_first():
    # Worst fit admits everyone on four hosts. On three it admits the fours and two sixes.
    first, worst = fleets(FOURS_AND_SIXES, ["first-fit", "worst-fit"])
    assert (first.service, first.is_todays_service, first.measure) == (0.7, True, "size")
    assert (first.hosts, worst.hosts, first.best_hosts, first.bound_hosts) == (4, 3, 3, 3)
    assert first.pools[0].refusals == worst.pools[0].refusals == {"c6": 2}
    worst, first = fleets(FOURS_AND_SIXES, ["worst-fit", "first-fit"])
    assert (worst.service, worst.hosts, first.hosts, first.best_hosts) == (1, 4, 6, 4)


@pytest.mark.parametrize(("value", "hosts"), [(None, 3), ("vcpus", 3), ("count", 1)])
def test_refusing_large_guests_is_cheap_only_by_count(value, hosts):
    # The two tens are a sixth of the requests, but two thirds of their size.
    [found] = fleets(cloud_of(3, [1] * 10 + [10] * 2), service="80%", value=value)
    assert (found.hosts, found.best_hosts, found.bound_hosts) == (hosts,) * 3


def test_values_in_the_file_count():
    document = cloud_of(2, [10, 10])
    document["requests"][0]["value"] = 9
    [found] = fleets(document, service=0.9)
    assert (found.measure, found.hosts, found.bound_hosts) == ("value", 1, 1)


@pytest.mark.parametrize("value", [None, "count", "gpus"])
def test_refusals_in_one_pool_buy_no_hosts_in_another(value):
    [found] = fleets(with_gpus(cloud_of(5, [10] * 3), hosts=2, requests=8), value=value)
    sized = [(pool.service, pool.hosts, pool.best_hosts, pool.bound_hosts) for pool in found.pools]
    assert sized == [(1, 3, 3, 3), (0.25, 2, 2, 2)]
    assert found.service == (2 / 8 if value == "gpus" else 5 / 11)


def test_a_request_that_fits_no_host_earns_no_allowance():
    [found] = fleets(cloud_of(5, [11] * 5 + [10] * 3))
    assert (found.service, found.left_out, found.hosts, found.bound_hosts) == (1, 5, 3, 3)


def running(*hosts):
    """Servers of these sizes on each host."""
    return [
        {"name": f"s{host}-{n}", "flavor": f"c{size}", "host": f"h-{host}"}
        for host, sizes in enumerate(hosts, 1)
        for n, size in enumerate(sizes)
    ]


def test_running_servers_are_never_refused():
    # Every request may go, yet the three servers of six still need a host each.
    [found] = fleets(cloud_of(3, [9] * 4, servers=running([6], [6], [6])))
    assert (found.service, found.hosts, found.best_hosts, found.bound_hosts) == (0, 3, 3, 3)
    assert min(point.hosts for point in found.pools[0].curves.optimum) == 3


def test_the_first_policy_needs_no_more_than_it_has_even_if_it_could_not_repack_it():
    servers = sorted(running([4, 6], [4, 6]), key=lambda server: server["flavor"])
    document = cloud_of(2, [], servers=servers)
    assert [fleets(document, service=level)[0].hosts for level in (None, 1)] == [2, 3]


def test_an_overfull_host_does_not_put_the_bound_above_todays_fleet():
    [found] = fleets(cloud_of(1, [], servers=running([6, 6])))
    assert (found.hosts, found.best_hosts, found.bound_hosts) == (1, 1, 1)


@pytest.mark.parametrize("seed", range(25))
def test_on_tiny_clouds_the_first_policy_never_needs_more_than_it_has(seed):
    policies = [planner.find_policy(name) for name in ("nova:host_subset_size=3", "first-fit")]
    first, _ = compare_fleets(tiny_cloud(seed), policies, Budget(20, 1), 3, service=None)
    assert len(first.runs) == 3 and all(run.hosts <= first.owned_hosts for run in first.runs)
    assert all(pool.hosts <= pool.owned_hosts for pool in first.pools)


def refused_by_brute_force(order, size):
    """The least worth that any packing refuses, or None if none keeps all running servers."""
    fleet, worth, total = order.fleet(size), order.pool.worth, order.pool.total_worth
    guests = [replace(r, value=worth.get(r.name, total + 1)) for r in fleet.requests]
    lost = sum(guest.value for guest in guests) - brute_force(fleet.with_requests(guests))[0]
    return lost if lost <= total else None


@pytest.mark.parametrize("seed", range(20))
def test_on_tiny_clouds_the_optimum_is_that_of_brute_force(seed):
    cloud = tiny_cloud(seed)
    cloud = replace(cloud, servers=cloud.servers[:1], requests=cloud.requests[:4])
    for pool in fleet_demand(cloud, cloud.rules, by_size=seed % 2).pools:
        order, sizes = HostOrder(pool, 0, 0), (1, 2, 3)
        least = {n: lost for n in sizes if (lost := refused_by_brute_force(order, n)) is not None}
        drawn = least_refused(order, sizes, 20, Budget(20, 1))
        assert drawn == {size: (lost, lost) for size, lost in least.items()}
        for tenths in (3, 6, 9):
            allowed = pool.total_worth * Fraction(10 - tenths, 10)
            best = best_size(order, share_target(pool, tenths / 10), 20, Budget(20, 1))
            if fewest := min((n for n, lost in least.items() if lost <= allowed), default=None):
                assert (best.hosts, best.bound) == (fewest, fewest)
            else:
                assert best.hosts is None or best.hosts >= best.bound > 3


def test_one_allowance_covers_every_peak():
    # Ten times, three guests need a host each. Two hosts refuse a third, and one host two thirds.
    stays = [
        {"name": f"r{t}", "flavor": "c10", "count": 3, "arrive": t, "depart": t + 1}
        for t in range(10)
    ]
    for service, hosts in (0.7, 3), (0.6, 2), (0.3, 1):
        [found] = fleets(cloud_of(2, [], requests=stays), service=service)
        assert (found.hosts, found.best_hosts, found.bound_hosts) == (hosts,) * 3


def test_the_page_draws_refusals_and_names_what_goes_first(run, saved, tmp_path):
    options = "--policy", "first-fit", "--fleet", "-o", "out.json", "--html", "out.html"
    said = " ".join(run("regret", saved(FOURS_AND_SIXES), *options).out.split())
    assert (
        "first-fit serves 70% of the requests by size. To serve as much, first-fit needs 4" in said
    )
    assert "c6 would be refused first" in said and "2 of c6" in said
    fleet = json.loads((tmp_path / "out.json").read_text())["policies"][0]["fleet_needed"]
    curves = fleet["pools"][0]["curves"]
    own, best = ({p["hosts"]: p["refused"] for p in curves[n]} for n in ("policy", "optimum"))
    assert (curves["allowed"], own) == (0.3, {3: 18 / 40, 4: 12 / 40})
    assert best == {1: 0.75, 2: 0.5, 3: 0.25, 4: 0, 5: 0}
    assert "Refused, in % by size" in (tmp_path / "out.html").read_text()


@pytest.mark.parametrize("orders", [4, 5])
def test_an_interval_needs_five_orders(orders):
    sizes = {"small": 6, "large": 10}
    hosts = [{"name": n, "inventories": {"VCPU": v, "MEMORY_MB": 9}} for n, v in sizes.items()]
    document = cloud_of(1, [4, 4]) | {"hosts": hosts}
    report = planner.regret(document, ["first-fit", "nova"], fleet=True, fleet_orders=orders)
    assert {run.hosts for run in report.policies[0].fleet_needed.runs} == {1, 2}
    assert {found.estimate.low is not None for found in report.comparisons} == {orders == 5}
    assert ("1 to 2 over the orders" in page_of(report).finding.text) == (orders == 5)


@pytest.mark.parametrize("service", ["0", "99.8", "-1", "nan", "none", "most"])
def test_a_service_that_is_no_share_is_refused(run, saved, service):
    done = run("regret", saved(FOURS_AND_SIXES), "--service", service)
    assert done.code == 2 and "such as 0.998" in " ".join(done.err.split())
