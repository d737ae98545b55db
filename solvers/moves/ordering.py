"""Finds an order of moves that reaches an assignment, parking a guest where moves deadlock."""

from collections import Counter

import numpy as np

from solvers.budget import Budget
from solvers.model.fits import Mask
from solvers.moves.assignment import Arrival, Assignment

_MOST_TRIED = 200  # This many waiting servers are tried for parking, the cheapest to move first.
_WORK_OF_PARKING = 0.01


def order_moves(start: Assignment, end: Assignment, budget: Budget) -> list[Arrival] | None:
    """None if no order was found. A server ends on its host, but maybe on other cells."""
    problem, now = start.problem, start.copy()
    changed = (
        guest
        for guest in range(len(problem.servers))
        if (end.host[guest], end.way[guest]) != (now.host[guest], now.way[guest])
    )
    waiting = problem.units_of(changed)
    steps: list[Arrival] = []
    parked: set[int] = set()
    heading: dict[int, list[list[int]]] = {}
    for unit in sorted(waiting, key=lambda unit: -problem.memory[unit].sum()):
        heading.setdefault(int(end.host[unit[0]]), []).append(unit)
    wanted, changed_hosts = set(heading), set(heading)
    while heading:
        # A server that leaves a host to which nobody goes makes room for nobody, so it goes last.
        # One that the policy would put on other cells than `end` has may take another's room.
        for sources, like in ((wanted, end), (None, end), (None, None)):
            if roomier := _advance_to(now, like, heading, changed_hosts, sources, steps):
                changed_hosts = roomier
                break
            changed_hosts = set(heading)
        else:
            budget.spend(_WORK_OF_PARKING)
            if not (budget.remaining and _park(now, end, heading, parked, steps)):
                return None
    return steps


def _advance_to(
    now: Assignment,
    like: Assignment | None,
    heading: dict[int, list[list[int]]],
    targets: set[int],
    sources: set[int] | None,
    steps: list[Arrival],
) -> set[int]:
    """Make the moves to the `targets` that have room, and return the hosts that they left."""
    left: set[int] = set()
    for host in sorted(targets & heading.keys()):
        waiting = []
        for unit in heading[host]:
            source = int(now.host[unit[0]])
            if (sources is None or source in sources) and (made := _finish(now, unit, host, like)):
                steps += made
                left.add(source)
            else:
                waiting.append(unit)
        heading[host] = waiting
        if not heading[host]:
            del heading[host]
    return left


def _finish(
    now: Assignment, unit: list[int], host: int, like: Assignment | None
) -> list[Arrival] | None:
    return None if now.host[unit[0]] == host else now.move_together(unit, host, like)


def _park(
    now: Assignment,
    end: Assignment,
    heading: dict[int, list[list[int]]],
    parked: set[int],
    steps: list[Arrival],
) -> bool:
    """Move one waiting server aside, once: if possible, one that lets another move at once."""
    problem, waiting = now.problem, (unit for units in heading.values() for unit in units)
    in_the_way = [u for u in waiting if now.host[u[0]] in heading and u[0] not in parked]
    in_the_way.sort(key=lambda unit: (problem.weight[unit].sum(), problem.memory[unit].sum()))
    arrivals = Counter({host: len(units) for host, units in heading.items()})
    for must_unblock in (True, False):
        for unit in in_the_way[:_MOST_TRIED] if must_unblock else in_the_way[::-1]:
            source, trial = int(now.host[unit[0]]), now.copy()
            if not (aside := _step_aside(trial, unit, int(end.host[unit[0]]), arrivals)):
                continue
            if not must_unblock or any(
                _finish(trial, other, source, end) for other in heading[source]
            ):
                for arrival in aside:
                    now.put(*arrival)
                steps += aside
                parked.add(unit[0])
                return True
    return False


def _step_aside(
    now: Assignment, unit: list[int], goal: int, arrivals: Counter[int]
) -> list[Arrival] | None:
    """To a host with room that expects the fewest arrivals, and from which the goal is in reach."""
    others: Mask = np.arange(len(now.free)) != now.host[unit[0]]
    roomy = {host for _, hosts in now.options(unit[0], others) for host in hosts.tolist()}
    for host in sorted(roomy, key=lambda host: (arrivals[host], host)):
        onward = all(now.problem.onward(guest, host)[goal] for guest in unit)
        if onward and (made := now.move_together(unit, host)):
            return made
    return None
