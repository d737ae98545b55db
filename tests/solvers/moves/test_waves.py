"""Upgrades in waves against brute force, and against arithmetic."""

import os
from dataclasses import replace
from heapq import heappop, heappush
from itertools import combinations, count

import pytest

import planner
from instances.formats.plan import Wave
from instances.formats.result_file import parse_plan
from instances.mobility.rule import Mobility
from instances.model.rules import Rules
from solvers import Budget, MoveLimits, plan_waves
from solvers.moves import waves
from solvers.moves.assignment import Assignment
from solvers.moves.draining import Draining
from solvers.moves.eviction_bound import EvictionBound
from solvers.moves.problem import MoveProblem
from solvers.moves.wave_bounds import WaveBounds
from solvers.moves.waves import _verified
from solvers.verify.plan import check_plan
from tests.solvers.moves.brute_force import POLICY, running_cloud, successors
from tests.solvers.moves.test_making_room import cloud_of

SEEDS = range(int(os.environ.get("MOVES_SEEDS", 10)))


def key_of(cloud):
    return frozenset(repr(server.placement) for server in cloud.servers)


def next_waves(cloud, waiting, sizes):
    """A wave stays within one zone."""
    zones = {}
    for name in waiting:
        zones.setdefault(cloud.host_named[name].zone or "nova", []).append(name)
    for zone in zones.values():
        yield from (hosts for size in sizes(len(zone)) for hosts in combinations(zone, size))


def best_upgrade(cloud, sizes, known):
    """The least stopped guests, waves and moves, where `sizes` gives those of the next wave."""
    tie, seen = count(), set()
    queue = [((0, 0, 0), next(tie), cloud, tuple(host.name for host in cloud.hosts))]
    while True:
        (stopped, done, moves), _, state, waiting = heappop(queue)
        if not waiting:
            return stopped, done, moves
        if (key := key_of(state), waiting) in seen:
            continue
        seen.add((key, waiting))
        for hosts in next_waves(cloud, waiting, sizes):
            cost = stopped + sum(len(state.servers_on(host)) for host in hosts), done + 1, moves
            heappush(queue, (cost, next(tie), state, tuple(h for h in waiting if h not in hosts)))
        if key not in known:
            known[key] = list(successors(state))
        for after, made in known[key]:
            heappush(queue, ((stopped, done, moves + len(made)), next(tie), after, waiting))


def figures(outcome):
    ranked = list(outcome.objectives.values())[:3]
    return tuple(entry.value for entry in ranked), tuple(entry.bound for entry in ranked)


@pytest.mark.parametrize("seed", SEEDS)
def test_waves_equal_brute_force(seed, monkeypatch):
    cloud, size, known = running_cloud(seed), 1 + seed % 3, {}
    cloud = replace(cloud, servers=cloud.servers[:3])
    best = best_upgrade(cloud, lambda _: range(1, size + 1), known)
    safe = max(
        n
        for n in (1, 2, 3)
        if any(next_waves(cloud, cloud.host_index, lambda _, n=n: [n]))
        and best_upgrade(cloud, lambda left, n=n: {n, left % n} - {0}, known)[0] == best[0]
    )
    found = plan_waves(cloud, POLICY, MoveLimits(), Budget(60, 1), size)
    assert (found.status, *figures(found)) == ("optimal", best, best)
    assert (found.largest_safe_wave.value, found.largest_safe_wave.bound) == (safe, safe)

    monkeypatch.setattr(waves, "is_tiny", lambda _: False)  # The bounds of large clouds hold too.
    found = plan_waves(cloud, POLICY, MoveLimits(), Budget(60, 1), size)
    values, bounds = figures(found)
    assert all(bounds[n] <= best[n] for n in range(3))
    assert values >= best
    assert found.largest_safe_wave.bound >= safe


def test_most_guests_move_once():
    """Of six hosts, four are full. The two empty ones go first, and each guest then moves once."""
    report = planner.moves(cloud_of([[5, 3, 2]] * 4 + [[], []]), waves=2)
    assert (report.status, figures(report)[0]) == ("optimal", (0, 3, 12))
    assert (report.largest_safe_wave.value, report.largest_safe_wave.bound) == (2, 2)


def test_fewer_hosts_go_at_once_before_a_guest_is_stopped():
    report = planner.moves(cloud_of([[5, 3, 2]] * 5 + [[]]), waves=3)
    assert (report.status, figures(report)[0]) == ("optimal", (0, 6, 15))


def test_guests_are_stopped_where_no_host_can_take_them():
    """Only the 1 has room elsewhere, so each host's turn stops its 9."""
    report = planner.moves(cloud_of([[9, 1], [9], [9]]), waves=1)
    assert sorted(name for wave in report.waves for name in wave.stopped) == ["a0", "b0", "c0"]
    assert (report.status, len(report.moves)) == ("optimal", 1)


def test_limits_stop_more_guests():
    document = cloud_of([[2, 2], [2], []])
    assert figures(planner.moves(document, waves=1))[0] == (0, 3, 3)
    assert figures(planner.moves(document, waves=1, keep="a1"))[0] == (1, 3, 2)
    assert figures(planner.moves(document, waves=1, max_moves=1))[0] == (2, 3, 1)


@pytest.mark.parametrize(
    ("listed", "rule"),
    [
        ([("c", 0, 0), ("a", 0, 1), ("b", 1, 2)], None),
        ([("c", 0, 0), ("a", 0, 0), ("b", 0, 2)], "drained"),
        ([("c", 0, 0), ("a", 0, 0, "a0"), ("b", 0, 2)], None),
        ([("c", 0, 0), ("a", 0, 1, "a0"), ("b", 1, 2)], "stopped"),
        ([("a", 0, 1), ("c", 1, 1), ("b", 1, 2)], "drained"),
        ([("a", 0, 1), ("b", 1, 2)], "waves"),
        ([("c", 0, 0), ("c", 0, 0), ("a", 0, 1), ("b", 1, 2)], "waves"),
        ([("c", 0, 0), ("ab", 0, 2)], "waves"),
        ([("c", 0, 0), ("a", 0, 1), ("b", 0, 2)], "waves"),
        ([("c", 0, 0), ("a", 0, 1), ("b", 1, 3)], "waves"),
        ([("c", 0, 0), ("a", 0, 1), ("b", 1, 2), ("z", 2, 2)], "unknown-host"),
    ],
)
def test_the_verifier_judges_waves(listed, rule):
    """a0 and then b0 move to c."""
    cloud = planner.load(cloud_of([[2], [2], []]))
    moves = [{"server": f"{host}0", "from": host, "to": "c"} for host in "ab"]
    plan, _ = parse_plan({"moves": moves, "wave_size": 1})
    made = tuple(Wave(tuple(h), range(a, b), tuple(stopped)) for h, a, b, *stopped in listed)
    violations = check_plan(Mobility(cloud), replace(plan, waves=made), Rules())
    assert [violation.rule for violation in violations] == [rule] * bool(rule)


def test_first_fit_drains_a_large_cloud_with_one_more_move_for_the_first_wave():
    """Each of the 960 guests moves once, and the 120 of the first wave twice."""
    document = {
        "hosts": [{"name": "h", "count": 320, "inventories": {"VCPU": 8, "MEMORY_MB": 8192}}],
        "flavors": [{"name": "vm", "vcpus": 1, "ram": 2048}],
        "servers": [
            {"name": f"on{n}", "count": 3, "flavor": "vm", "host": f"h-{n + 1}"} for n in range(320)
        ],
    }
    problem = MoveProblem(planner.load(document), POLICY, MoveLimits())
    today, budget = Assignment(problem), Budget(600)
    waves = Draining(today, WaveBounds(today), EvictionBound(today), 0, budget).waves(40)
    assert [(len(wave.hosts), wave.stopped) for wave in waves] == [(40, [])] * 8
    assert len(_verified(problem, waves, 40).moves) == 1080
