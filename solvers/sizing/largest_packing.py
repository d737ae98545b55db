"""The most of a cloud's requests that can be placed, whatever they cost."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from instances.formats.result import Placement
from instances.model.cloud import Cloud
from solvers.budget import Budget
from solvers.exact.driver import verified
from solvers.exact.packing import Rank
from solvers.exact.search import LexicographicSearch
from solvers.exact.warm_start import first_packing


def most_placed(
    cloud: Cloud, valid: Sequence[Placement], budget: Budget
) -> tuple[tuple[Placement, ...], int]:
    """A verified packing no smaller than `valid`, and a bound. Every request has the value 1."""
    solver = LexicographicSearch(first_packing(cloud, budget, [valid]), budget.seed)
    solver.run([Rank.LOST], budget)
    best = max(verified(solver.best)[0], tuple(valid), key=len)
    return best, len(cloud.requests) - solver.bound(Rank.LOST)


def without(cloud: Cloud, hosts: Iterable[int]) -> Cloud:
    """These hosts take no new guest. What runs on them stays."""
    changed = list(cloud.hosts)
    for index in hosts:
        changed[index] = replace(changed[index], enabled=False)
    return replace(cloud, hosts=tuple(changed))
