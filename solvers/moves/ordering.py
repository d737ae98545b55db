"""Finds an order of moves that reaches an assignment, parking a guest where moves deadlock."""

from collections import Counter

import numpy as np

from solvers.budget import Budget
from solvers.moves.assignment import Arrival, Assignment, Mask
from solvers.moves.problem import NOWHERE

_MOST_TRIED = 200  # So many waiting servers are tried for parking, the cheapest to move first.


def order_moves(start: Assignment, end: Assignment, budget: Budget) -> list[Arrival] | None:
    """The moves, and then the new guests' arrivals. None if no order was found."""
    problem, now = start.problem, start.copy()
    changed = (
        guest
        for guest in range(len(problem.servers))
        if (end.host[guest], end.way[guest]) != (now.host[guest], now.way[guest])
    )
    waiting = list({problem.units[guest][0]: problem.units[guest] for guest in changed}.values())
    steps: list[Arrival] = []
    parked: set[int] = set()
    heading: dict[int, list[list[int]]] = {}
    for unit in sorted(waiting, key=lambda unit: -problem.memory[unit].sum()):
        heading.setdefault(int(end.host[unit[0]]), []).append(unit)
    wanted, changed_hosts = set(heading), set(heading)
    while heading:
        # A server that leaves a host to which nobody goes makes room for nobody, so it goes last.
        for sources in (wanted, None):
            if roomier := _advance_to(now, end, heading, changed_hosts, sources, steps):
                changed_hosts = roomier
                break
            changed_hosts = set(heading)
        else:
            if not (budget.remaining and _park(now, end, heading, parked, steps)):
                return None
    new = [[guest] for guest in problem.new if end.host[guest] != NOWHERE]
    return steps if len(_advance(now, end, new, steps)) == len(new) else None


def _advance_to(
    now: Assignment,
    end: Assignment,
    heading: dict[int, list[list[int]]],
    targets: set[int],
    sources: set[int] | None,
    steps: list[Arrival],
) -> set[int]:
    """Make the moves to the `targets` that have room, and return the hosts that they left."""
    left: set[int] = set()
    for host in sorted(targets & heading.keys()):
        source = {unit[0]: int(now.host[unit[0]]) for unit in heading[host]}
        units = [u for u in heading[host] if sources is None or source[u[0]] in sources]
        done = _advance(now, end, units, steps)
        left.update(source[guest] for guest in done)
        heading[host] = [unit for unit in heading[host] if unit[0] not in done]
        if not heading[host]:
            del heading[host]
    return left


def _advance(
    now: Assignment, end: Assignment, units: list[list[int]], steps: list[Arrival]
) -> set[int]:
    """Make each last move that has room. Returns the first guest of each unit that moved."""
    done = set()
    for unit in units:
        if made := _finish(now, end, unit):
            steps += made
            done.add(unit[0])
    return done


def _finish(now: Assignment, end: Assignment, unit: list[int]) -> list[Arrival] | None:
    host = int(end.host[unit[0]])
    return None if now.host[unit[0]] == host else now.move_together(unit, host, like=end)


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
            if not (aside := _step_aside(trial, unit, arrivals)):
                continue
            if not must_unblock or any(_finish(trial, end, other) for other in heading[source]):
                for arrival in aside:
                    now.put(*arrival)
                steps += aside
                parked.add(unit[0])
                return True
    return False


def _step_aside(now: Assignment, unit: list[int], arrivals: Counter[int]) -> list[Arrival] | None:
    """To a host with room that expects the fewest arrivals."""
    others: Mask = np.arange(len(now.free)) != now.host[unit[0]]
    roomy = {host for _, hosts in now.options(unit[0], others) for host in hosts.tolist()}
    for host in sorted(roomy, key=lambda host: (arrivals[host], host)):
        if made := now.move_together(unit, host):
            return made
    return None
