"""Ejection search: waiting guests push lighter ones out, and grow heavier while they wait.

Its moves are far smaller than a neighbourhood's, and a thousand times cheaper.
"""

import random
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from solvers.exact.court import Court
from solvers.exact.packing import Packing, Rank, Score
from solvers.search import Search

_MOST_GUESTS = 2_000  # on the hosts of one attempt
_MOST_WAITING = 20
_FIRST_PATIENCE = 3_000  # turns

Judge = Callable[[Packing], Score]


class _Task(NamedTuple):
    hosts: list[int]
    waiting: list[int]
    """An item for each guest to seat on them."""
    closed: list[int]


def eject(
    packing: Packing, rank: Rank, bound: int, judge: Judge, dice: random.Random, search: Search
) -> None:
    """Seat more value, or empty hosts, in place. It never makes the score worse."""
    patience = _FIRST_PATIENCE
    while search.remaining and (before := judge(packing))[rank] > bound:
        task = _seating(packing, bound, dice) if rank == Rank.LOST else _closing(packing, dice)
        if not task.hosts or not task.waiting:
            return
        court = Court(packing, task.hosts, rank == Rank.LOST, dice)
        if (loads := court.play(task.waiting, patience, search)) is not None:
            old = packing.take([*loads, *task.closed])
            packing.put(loads)
            if judge(packing) > before:
                packing.put(loads, -1)
                packing.put(old)
        if judge(packing) == before:
            patience = patience * 3 // 2


def _seating(packing: Packing, bound: int, dice: random.Random) -> _Task:
    """Seat the best bargains among those left out, as many as the bound has room for."""
    problem, items = packing.problem, packing.problem.items
    left = [i for i, n in enumerate(packing.left) if n and items[i].value and items[i].movable]
    left = [item for item in left if problem.placeable[items[item].shape]]
    left.sort(key=lambda i: problem.sizes[items[i].shape] / items[i].value * dice.uniform(1, 1.5))
    waiting: list[int] = []
    hope = packing.score().lost - bound
    for item in left:
        for _ in range(packing.left[item]):
            if hope > 0 and len(waiting) < _MOST_WAITING:
                waiting.append(item)
                hope -= items[item].value
    return _Task(_some(packing, range(len(problem.cost)), dice), waiting, [])


def _closing(packing: Packing, dice: random.Random) -> _Task:
    """Close a host that holds little for its cost."""
    problem, sizes = packing.problem, packing.problem.sizes.tolist()
    burdens = {
        host: sum(sizes[problem.items[item].shape] * n for (item, _), n in load.items())
        * dice.uniform(1, 1.5)
        / problem.cost[host]
        for host, load in packing.loads.items()
        if problem.cost[host] and all(problem.items[item].movable for item, _ in load)
    }
    if not burdens:
        return _Task([], [], [])
    closed = min(burdens, key=burdens.__getitem__)
    in_use = {*packing.loads, *np.flatnonzero(problem.cost == 0).tolist()} - {closed}
    waiting = [item for (item, _), count in packing.loads[closed].items() for _ in range(count)]
    return _Task(_some(packing, sorted(in_use), dice), waiting, [closed])


def _some(packing: Packing, hosts: Sequence[int], dice: random.Random) -> list[int]:
    chosen, guests = [], 0
    for host in dice.sample(hosts, min(len(hosts), _MOST_GUESTS)):
        chosen.append(host)
        guests += 1 + sum(packing.loads.get(host, {}).values())
        if guests > _MOST_GUESTS:
            break
    return chosen
