"""Plans against brute force over sequences of moves, and against arithmetic."""

import os
from dataclasses import replace

import pytest

import planner
from instances.mobility.rule import Mobility
from instances.model.rules import Rules
from solvers import Budget, MoveLimits, make_room
from solvers.verify.plan import check_plan
from tests.solvers.moves.brute_force import (
    POLICY,
    booted,
    fewest_moves,
    running_cloud,
    valid_placements,
)

MOST_MOVES = 3
SEEDS = range(int(os.environ.get("MOVES_SEEDS", 20)))


def cloud_of(sizes, memory=10, **more):
    """Hosts a, b, c and so on, each with servers of these sizes in GiB."""
    names = "abcdef"[: len(sizes)]
    return {
        "hosts": [
            {"name": n, "inventories": {"VCPU": 99, "MEMORY_MB": memory << 10}} for n in names
        ],
        "flavors": [{"name": f"f{n}", "vcpus": 1, "ram": n << 10} for n in range(1, memory + 1)],
        "servers": [
            {"name": f"{host}{index}", "flavor": f"f{size}", "host": host}
            for host, held in zip(names, sizes, strict=True)
            for index, size in enumerate(held)
        ],
    } | more


def moves_of(outcome):
    assert outcome.status in ("optimal", "impossible")
    return outcome.objectives["moves"].value


@pytest.mark.parametrize("seed", SEEDS)
def test_a_plan_equals_brute_force(seed):
    cloud, limits = running_cloud(seed), MoveLimits(max_moves=MOST_MOVES)
    for flavor in cloud.flavors:
        guest = cloud.guest(flavor.name)
        found = make_room(cloud, POLICY, limits, Budget(60, 1), new=[guest])

        def fits(end, guest=guest):
            return booted(end, guest)

        never = not any(valid_placements(cloud.emptied(), guest, cloud.hosts))
        assert moves_of(found) == (None if never else fewest_moves(cloud, fits, MOST_MOVES))
    name = cloud.hosts[seed % 3].name
    found = make_room(cloud, POLICY, limits, Budget(60, 1), emptied=[name])
    assert moves_of(found) == fewest_moves(cloud, lambda end: not end.servers_on(name), MOST_MOVES)


def test_a_bystander_moves_first_and_the_verifier_catches_the_other_order():
    """6 fits beside neither 3 + 3 nor 7 until a 3 has joined the 7."""
    cloud = planner.load(cloud_of([[6], [3, 3], [7]]))
    plan = planner.moves(cloud, empty="a").plan
    assert [(move.source, move.target) for move in plan.moves] == [("b", "c"), ("a", "b")]
    [violation] = check_plan(Mobility(cloud), replace(plan, moves=plan.moves[::-1]), Rules())
    assert (violation.request, violation.rule) == ("a0", "capacity")
    [violation] = check_plan(Mobility(cloud), replace(plan, moves=plan.moves[:1]), Rules())
    assert violation.rule == "emptied"


def test_a_swap_parks_a_server():
    """The 2 fits once 4 + 5 and 5 + 4 have become 4 + 4 and 5 + 5, which needs a third host."""
    report = planner.moves(cloud_of([[2], [4, 5], [5, 4]]), empty="a")
    assert (report.status, report.objectives["moves"].value) == ("optimal", 4)
    assert report.moves[0].target == "a"


def test_a_swap_with_nowhere_to_park_is_impossible():
    document = cloud_of([[2], [4, 5], [5, 4]])
    document["hosts"][0]["enabled"] = False
    assert planner.moves(document, empty="a").status == "impossible"


def test_memory_and_moves_are_minimised_apart():
    """Room for 6 on a takes away either the 4, or two of the 1s."""
    document = cloud_of([[4, 1, 1], [6], [6]])
    by_moves, by_memory = (
        planner.moves(document, fit="f6", keep=["b0", "c0"], minimize=what).objectives
        for what in ("moves", "memory")
    )
    assert [(o.value, o.bound) for o in by_moves.values()] == [(1, 1), (4096, None)]
    assert [(o.value, o.bound) for o in by_memory.values()] == [(2048, 2048), (2, None)]


def test_limits_bind():
    document = cloud_of([[3, 3], [6], [6]])
    assert planner.moves(document, empty="a", max_fill=0.9).status == "optimal"
    assert planner.moves(document, empty="a", max_fill=0.8).status == "impossible"
    assert planner.moves(document, empty="a", max_moves=1).status == "impossible"
    assert planner.moves(document, empty="a", keep="a1").reason == "a1 cannot leave (it is kept)"


def test_an_affinity_group_moves_whole_and_with_downtime():
    document = cloud_of([[2, 2], [7], [5]], server_groups=[{"name": "g", "policy": "affinity"}])
    for server in document["servers"][:2]:
        server["group"] = "g"
    cloud = planner.load(document)
    plan = planner.moves(cloud, empty="a").plan
    assert [(move.target, move.downtime) for move in plan.moves] == [("c", True)] * 2
    [violation] = check_plan(
        Mobility(cloud), replace(plan, moves=plan.moves[:1], emptied=()), Rules()
    )
    assert violation.rule == "affinity"
    assert planner.moves(cloud, empty="a", live_only=True).status == "impossible"
