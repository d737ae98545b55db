"""Purchases against every basket and every assignment, by plain arithmetic."""

import random
from itertools import product

import pytest

import planner
from instances.errors import InputError
from instances.host_types import read_host_types
from solvers.budget import Budget
from solvers.sizing.purchases import PurchaseProblem
from solvers.sizing.redundancy import least_to_survive
from tests.brute_force import brute_force
from tests.tiny import tiny_instance


def host(name, cpus, **more):
    return {"name": name, "inventories": {"VCPU": cpus, "MEMORY_MB": 64}} | more


def instance(hosts, sizes, running=()):
    return {
        "hosts": hosts,
        "flavors": [{"name": f"c{n}", "vcpus": n, "ram": 1} for n in {*sizes, *running}],
        "servers": [
            {"name": f"s{i}", "flavor": f"c{n}", "host": "old"} for i, n in enumerate(running)
        ],
        "requests": [{"name": f"r{i}", "flavor": f"c{n}"} for i, n in enumerate(sizes)],
    }


def assignments(sizes, free):
    for homes in product(range(len(free)), repeat=len(sizes)):
        loads = [[s for s, h in zip(sizes, homes, strict=True) if h == n] for n in range(len(free))]
        if all(sum(load) <= room for load, room in zip(loads, free, strict=True)):
            yield loads


def will_do(cpus, sizes, running, survive):
    for loads in assignments(sizes, [cpus[0] - sum(running), *cpus[1:]]):
        loads[0] += running
        free = [total - sum(load) for total, load in zip(cpus, loads, strict=True)]
        rehoused = (
            not load or any(assignments(load, free[:n] + free[n + 1 :]))
            for n, load in enumerate(loads)
        )
        if not survive or all(rehoused):
            return True
    return False


@pytest.mark.parametrize("survive", [False, True])
@pytest.mark.parametrize("seed", range(12))
def test_price_equals_brute_force(seed, survive):
    rng = random.Random(seed)
    sizes, running = [rng.randint(1, 5) for _ in range(3)], [rng.randint(1, 3)]
    old, cpus = rng.randint(3, 7), (rng.randint(3, 5), rng.randint(6, 9))
    prices = rng.randint(2, 5), rng.randint(4, 9)
    catalogue = [host(f"t{n}", cpus[n], price=prices[n], limit=2) for n in range(2)]
    document = instance([host("old", old, cost=50)], sizes, running)
    report = planner.buy(document, catalogue, survive_failure=survive, workers=1)
    enough = [
        a * prices[0] + b * prices[1]
        for a, b in product(range(3), repeat=2)
        if will_do([old, *[cpus[0]] * a, *[cpus[1]] * b], sizes, running, survive)
    ]
    assert report.best.price == min(enough, default=None)
    assert report.best.status == ("optimal" if enough else "impossible")
    if not survive:
        needed = [
            a * prices[0] + b * prices[1]
            for a, b in product(range(3), repeat=2)
            for new in [[host("new-t0", cpus[0], count=a), host("new-t1", cpus[1], count=b)]]
            if not planner.simulate(document | {"hosts": document["hosts"] + new}).rejected
        ]
        assert report.scheduler.price == min(needed, default=None)


@pytest.mark.parametrize("seed", range(10))
def test_every_rule_against_brute_force(seed):
    document = tiny_instance(seed) | {"shared_providers": [], "aggregates": [], "servers": []}
    document["requests"] = [request | {"value": 1} for request in document["requests"]]
    old = document["hosts"][0] | {"count": 1}
    kind = document["hosts"][-1] | {"name": "t", "count": None, "enabled": True}
    admitted = [
        brute_force(planner.load(document | {"hosts": [old, kind | {"count": n}]}))[0]
        for n in range(3)
    ]
    catalogue = [kind | {"price": 7, "limit": 2}]
    report = planner.buy(document | {"hosts": [old]}, catalogue, policy="first-fit", workers=1)
    assert len(report.best.placements) == max(admitted)
    assert report.best.price == report.best.bound == 7 * admitted.index(max(admitted))


def test_a_large_fleet_gets_a_proven_spare_for_its_largest_host():
    # Thirty hosts of 4 have 10 CPUs free after the order. The host of 16 holds 16: 6 are missing.
    document = instance([host("old", 16), host("h", 4, count=30)], [1] * 110, [1] * 16)
    report = planner.buy(document, [host("t", 4, price=5)], survive_failure=True, workers=1)
    for quote in report.best, report.scheduler:
        assert (quote.status, quote.hosts, quote.bound) == ("optimal", {"t": 2}, 10)
    cloud = planner.load(document)
    problem = PurchaseProblem(cloud, read_host_types([host("t", 4, price=5)], cloud), cloud.rules)
    assert least_to_survive(problem, 0, Budget(workers=1)) == 10


@pytest.mark.parametrize("seed", range(8))
def test_failures_agrees_that_the_schedulers_purchase_survives(seed):
    rng = random.Random(seed)
    document = instance([host("old", 8)], [rng.randint(1, 4) for _ in range(4)], [3, 2])
    quote = planner.buy(document, [host("t", 6, price=1)], survive_failure=True).scheduler

    def survives(count):
        bought = document | {"hosts": [host("old", 8), host("new-t", 6, count=count)]}
        replay = planner.simulate(bought)
        flavors = {request["name"]: request["flavor"] for request in document["requests"]}
        new = [
            {"name": p.request, "flavor": flavors[p.request], "host": p.host}
            for p in replay.placements
        ]
        after = bought | {"servers": bought["servers"] + new, "requests": []}
        return not replay.rejected and planner.failures(after).policy_survives

    assert quote.price == next(filter(survives, range(1, 8)))


def test_a_server_that_nothing_else_can_hold_makes_survival_impossible():
    document = instance([host("old", 8)], [1], [7])
    best = planner.buy(document, [host("t", 4, price=1)], survive_failure=True).best
    assert best.status == "impossible" and "s0" in best.homeless


def test_a_cloud_without_hosts_needs_a_catalogue():
    with pytest.raises(InputError, match="give a catalogue"):
        planner.buy(instance([], [1]))
    assert planner.buy(instance([], [1]), [host("t", 4, price=3)]).best.price == 3


def test_copies_of_a_host_in_two_zones_are_two_types():
    document = instance([host("h", 4, count=2)], [4] * 5)
    document["aggregates"] = [
        {"name": zone, "hosts": [name], "metadata": {"availability_zone": zone}}
        for zone, name in (("east", "h-1"), ("west", "h-2"))
    ]
    for request, zone in zip(document["requests"], ["east"] * 2 + ["west"] * 3, strict=True):
        request["availability_zone"] = zone
    report = planner.buy(document, workers=1)
    assert report.best.hosts == report.scheduler.hosts == {"h": 1, "h-2": 2}


def test_growth_and_the_month_that_the_fleet_runs_out():
    # 4 guests become 6, 9 and 13, on a host with room for 8.
    report = planner.buy(instance([host("old", 8, cost=3)], [], [1] * 4), growth=50, months=3)
    assert (report.requests, report.best.hosts, report.best.price) == (9, {"old": 1}, 3)
    assert (report.runs_out.scheduler, report.runs_out.best, report.runs_out.bound) == (2, 2, 2)


def test_a_request_beyond_help_is_named():
    report = planner.buy(instance([host("old", 4)], [4, 9, 4]))
    assert [rejection.request for rejection in report.unplaced] == ["r1"]
    assert report.best.hosts == report.scheduler.hosts == {"old": 1}


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({}, "price"),
        ({"price": 1, "count": 2}, "limit"),
        ({"price": 1, "aggregates": ["x"]}, "'x'"),
    ],
)
def test_a_bad_catalogue_is_refused(fields, cause):
    with pytest.raises(InputError, match=cause):
        planner.buy(instance([host("old", 4)], [1]), [host("t", 4, **fields)])


def test_the_present_fleet_runs_out_whatever_is_for_sale():
    # Every vGPU is taken, so the first new guest that wants one finds no room.
    document = instance(
        [{"name": "old", "inventories": {"VCPU": 99, "MEMORY_MB": 64, "VGPU": 2}}], []
    )
    specs = {"resources:VGPU": "1"}
    document["flavors"] = [{"name": "g", "vcpus": 1, "ram": 1, "extra_specs": specs}]
    document["servers"] = [{"name": "s", "flavor": "g", "host": "old", "count": 2}]
    for catalogue in (None, [host("new", 8, price=1)]):
        months = planner.buy(document, catalogue, growth=25, months=3, workers=1).runs_out
        assert (months.scheduler, months.best) == (2, 2)  # 2 x 1.25^2 is past 3
