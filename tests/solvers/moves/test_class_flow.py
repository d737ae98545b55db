"""The flow over classes of hosts, against brute force and arithmetic."""

import pytest

import planner
from solvers import Budget, MoveLimits
from solvers.moves.assignment import Assignment
from solvers.moves.class_flow import ClassFlow
from solvers.moves.class_graph import ClassGraph, TooLarge
from solvers.moves.eviction_bound import NEVER
from solvers.moves.problem import MoveProblem
from tests.solvers.moves.brute_force import POLICY, booted, fewest_moves, running_cloud
from tests.solvers.moves.test_making_room import MOST_MOVES, SEEDS, cloud_of


def bound(cloud, new=(), closed=()):
    today = Assignment(MoveProblem(cloud, POLICY, MoveLimits(), new))
    graph, budget = ClassGraph(today, closed), Budget(60, 1)
    flow = ClassFlow(graph, graph.arcs, budget)
    flow.lightest(NEVER, budget)
    return flow.bound


@pytest.mark.parametrize("seed", SEEDS)
def test_the_bound_never_passes_brute_force(seed):
    cloud = running_cloud(seed)
    guest = cloud.guest(cloud.flavors[seed % len(cloud.flavors)].name)
    least = fewest_moves(cloud, lambda end: booted(end, guest), MOST_MOVES)
    assert bound(cloud, [guest]) <= (NEVER if least is None else least)


@pytest.mark.parametrize(("count", "least"), [(1, 1), (3, 3), (4, NEVER)])
def test_six_half_full_hosts_take_a_move_for_each_whole_one(count, least):
    cloud = planner.load(cloud_of([[5]] * 6))
    assert bound(cloud, [cloud.guest("f10", name=f"new{n}") for n in range(count)]) == least


def test_a_closed_host_s_server_may_need_another_to_make_way():
    assert bound(planner.load(cloud_of([[6], [3, 3], [7]])), closed=[0]) == 2


def test_a_host_with_forty_unlike_servers_has_too_many_exits():
    cloud = planner.load(cloud_of([range(1, 41)], memory=1000))
    with pytest.raises(TooLarge):
        bound(cloud)


def pinned_pairs(pairs):
    """Every cell has 8 CPUs and one guest of 4, so each move frees one whole cell."""
    cells = [{"id": n, "dedicated_cpus": 8, "memory_mb": 16384} for n in (0, 1)]
    specs = {"hw:cpu_policy": "dedicated"}
    host = {"inventories": {"PCPU": 16, "MEMORY_MB": 32768}, "cells": cells}
    return {
        "hosts": [host | {"name": f"h{n}"} for n in range(2 * pairs)],
        "flavors": [
            {"name": f"c{n}", "vcpus": n, "ram": 1024, "extra_specs": specs} for n in (4, 8)
        ],
        "servers": [
            {"name": f"s{n}-{cell}", "flavor": "c4", "host": f"h{n}", "cells": [cell]}
            for n in range(2 * pairs)
            for cell in (0, 1)
        ],
    }


def test_sixty_pinned_guests_get_a_proven_plan():
    cloud = pinned_pairs(40)
    report = planner.moves(cloud, fit="c8", count=60, workers=1)
    assert (report.status, len(report.moves)) == ("optimal", 60)
    assert planner.verify(cloud, report).valid


@pytest.mark.parametrize(("moves", "guests"), [(5, 5), (30, 8)])
def test_the_most_guests_for_some_moves(moves, guests, run, saved):
    cloud = saved(pinned_pairs(4))
    done = run(
        "moves", cloud, "--fit", "c8", "--count", "MAX", "--max-moves", moves, "-o", "p.json"
    )
    assert f"With {guests} live moves, there is room for {guests} guests." in done.out
    assert run("verify", cloud, "p.json").code == 0
    found = planner.moves(pinned_pairs(4), fit="c8", count="max", max_moves=moves).to_dict()
    assert found["objectives"]["guests"] == {"value": guests, "bound": guests}
    assert found["room_curve"][-1] == {"moves": guests, "guests": guests}
    assert all(point["moves"] == point["guests"] for point in found["room_curve"])


def test_the_most_guests_include_those_that_fit_today():
    cloud = cloud_of([[], [], [5], [5]])
    for moves, guests in (0, 2), (1, 3):
        report = planner.moves(cloud, fit="f10", count="max", max_moves=moves)
        assert (report.status, len(report.plan.placements)) == ("optimal", guests)
    assert planner.moves(cloud_of([[6], [6]]), fit="f10", count="max", max_moves=3).status == (
        "impossible"
    )
    with pytest.raises(planner.InputError, match="--max-moves"):
        planner.moves(cloud, fit="f10", count="max")
