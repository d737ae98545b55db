"""Searches every sequence of moves and waves, best first. It settles tiny clouds."""

from collections.abc import Hashable, Iterator
from heapq import heappop, heappush
from itertools import combinations, count
from typing import NamedTuple

import numpy as np

from instances.model.ha import fails_back
from solvers.budget import Budget
from solvers.moves.assignment import Arrival, Assignment
from solvers.moves.draining import WaveSteps, by_zone, fewest_waves
from solvers.moves.problem import MoveProblem
from solvers.moves.sequences import is_searchable, successors

_MOST_STATES = 250_000  # Of assignments times sets of upgraded hosts. More take too long to visit.

Cost = tuple[int, int, int]
"""The stopped guests, the waves and the weight of the moves, in rank order."""


class _Node(NamedTuple):
    """Some waves are done, and some moves towards the next one."""

    state: Assignment
    waiting: tuple[int, ...]
    waves: list[WaveSteps]
    steps: list[Arrival]
    cost: Cost
    moves: int


def is_tiny(problem: MoveProblem) -> bool:
    """Moves come before their wave is chosen here, so HA's failback cannot be followed."""
    hosts = len(problem.room)
    if any(map(fails_back, problem.servers)):
        return False
    return is_searchable(problem) and 2**hosts * hosts ** len(problem.servers) <= _MOST_STATES


def search_waves(
    today: Assignment, size: int, below: Cost, budget: Budget, only_full: bool = False
) -> tuple[list[WaveSteps] | None, bool]:
    """The best plan that costs less than `below`, if any, and whether the search finished."""
    problem, tie = today.problem, count()
    start = _Node(today, tuple(range(len(today.free))), [], [], (0, 0, 0), 0)
    queue, cheapest = [(start.cost, 0, start)], dict[Hashable, Cost]()
    while queue and budget.remaining and len(cheapest) < _MOST_STATES:
        *_, node = heappop(queue)
        if not node.waiting:
            return node.waves, True
        for after in (*_after_a_wave(node, size, only_full), *_after_a_move(node)):
            # Unless more guests are stopped, all on the waiting hosts must move.
            to_move = int(problem.weight[np.isin(after.state.host, after.waiting)].sum())
            stopped, waves, weight = after.cost
            least = stopped, waves + fewest_waves(problem, after.waiting, size), weight + to_move
            moves = 0 if problem.limits.max_moves is None else after.moves
            key = after.state.host.tobytes(), *after.state.way, after.waiting, moves
            if least < cheapest.get(key, below):
                cheapest[key] = least
                heappush(queue, (least, -next(tie) - 1, after))
    return None, not queue


def _after_a_wave(node: _Node, size: int, only_full: bool) -> Iterator[_Node]:
    stopped, waves, weight = node.cost
    for hosts in _next_waves(node, size, only_full):
        left = [guest for host in hosts for guest in node.state.on(host)]
        yield node._replace(
            waiting=tuple(host for host in node.waiting if host not in hosts),
            waves=[*node.waves, WaveSteps(list(hosts), node.steps, left)],
            steps=[],
            cost=(stopped + len(left), waves + 1, weight),
        )


def _next_waves(node: _Node, size: int, only_full: bool) -> Iterator[tuple[int, ...]]:
    for zone in by_zone(node.state.problem, node.waiting):
        for taken in {size, len(zone) % size} - {0} if only_full else range(1, size + 1):
            yield from combinations(zone, taken)


def _after_a_move(node: _Node) -> Iterator[_Node]:
    problem, (stopped, waves, weight) = node.state.problem, node.cost
    most = problem.limits.max_moves
    for unit in (unit for guest, unit in enumerate(problem.units) if unit[0] == guest):
        moves, cost = node.moves + len(unit), weight + int(problem.weight[unit].sum())
        for state, made in successors(node.state, unit) if most is None or moves <= most else ():
            steps = node.steps + made
            yield node._replace(state=state, steps=steps, cost=(stopped, waves, cost), moves=moves)
