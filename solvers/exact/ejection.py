"""Ejection search: waiting guests push lighter ones out, and grow heavier while they wait.

Its moves are far smaller than a neighbourhood's, and a thousand times cheaper.
"""

import random
from collections.abc import Callable, Sequence

import numpy as np

from solvers.exact.court import Court
from solvers.exact.packing import Packing, Rank, Score
from solvers.search import Search

_MOST_GUESTS = 2_000  # on the hosts of one attempt
_MOST_WAITING = 40

Judge = Callable[[Packing], Score]


def eject(
    packing: Packing, rank: Rank, bound: int, judge: Judge, dice: random.Random, search: Search
) -> None:
    """Seat more value, or empty hosts, in place. It never makes the score worse."""
    patience = 3_000
    while search.remaining and judge(packing)[rank] > bound:
        hosts, waiting = (
            _seating(packing, bound, dice) if rank == Rank.LOST else _closing(packing, dice)
        )
        if not hosts or not (waiting or rank == Rank.COST):
            return
        before = judge(packing)
        court = Court(packing, hosts[rank == Rank.COST :], rank == Rank.LOST, dice)
        if rank == Rank.COST:
            waiting = [item for (item, _), n in packing.loads[hosts[0]].items() for _ in range(n)]
        if (loads := court.play(waiting, patience, search)) is not None:
            old = packing.take([*loads, *hosts[: rank == Rank.COST]])
            packing.put(loads)
            if judge(packing) > before:
                packing.put(loads, -1)
                packing.put(old)
        if judge(packing) == before:
            patience = patience * 3 // 2


def _seating(packing: Packing, bound: int, dice: random.Random) -> tuple[list[int], list[int]]:
    """Hosts to work on, and the best bargains among those left out that the bound has room for."""
    problem, items = packing.problem, packing.problem.items
    left = [i for i, n in enumerate(packing.left) if n and items[i].value and items[i].movable]
    left = [item for item in left if problem.placeable[items[item].shape]]
    left.sort(key=lambda i: problem.sizes[items[i].shape] / items[i].value * dice.uniform(1, 1.5))
    waiting: list[int] = []
    hope = packing.score().lost - bound
    for item in left:
        for _ in range(packing.left[item]):
            if hope > 0 and len(waiting) < _MOST_WAITING // 2:
                waiting.append(item)
                hope -= items[item].value
    return _some(packing, range(len(problem.cost)), dice), waiting


def _closing(packing: Packing, dice: random.Random) -> tuple[list[int], list[int]]:
    """Hosts to work on, led by one that holds little for its cost."""
    problem, sizes = packing.problem, packing.problem.sizes.tolist()
    burdens = {
        host: sum(sizes[problem.items[item].shape] * n for (item, _), n in load.items())
        * dice.uniform(1, 1.5)
        / problem.cost[host]
        for host, load in packing.loads.items()
        if problem.cost[host] and all(problem.items[item].movable for item, _ in load)
    }
    if not burdens:
        return [], []
    closed = min(burdens, key=burdens.__getitem__)
    in_use = {*packing.loads, *np.flatnonzero(problem.cost == 0).tolist()} - {closed}
    others = _some(packing, sorted(in_use), dice)
    return [closed, *others] if others else [], []


def _some(packing: Packing, hosts: Sequence[int], dice: random.Random) -> list[int]:
    chosen, guests = [], 0
    for host in dice.sample(hosts, min(len(hosts), _MOST_GUESTS)):
        chosen.append(host)
        guests += 1 + sum(packing.loads.get(host, {}).values())
        if guests > _MOST_GUESTS:
            break
    return chosen
