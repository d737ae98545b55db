"""The most of a cloud's requests that can be placed, whatever they cost."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from instances.cloud import Cloud
from instances.result import Placement
from solvers.exact.driver import verified
from solvers.exact.packing import Rank
from solvers.exact.search import LexicographicSearch
from solvers.exact.starts import first_packing
from solvers.search import Search


def most_placed(
    cloud: Cloud, valid: Sequence[Placement], search: Search
) -> tuple[tuple[Placement, ...], int]:
    """A verified packing no smaller than `valid`, and a bound. Every request has the value 1."""
    solver = LexicographicSearch(first_packing(cloud, search, [valid]), search.seed)
    solver.run([Rank.LOST], search)
    best = max(verified(solver.best)[0], tuple(valid), key=len)
    return best, len(cloud.requests) - solver.bound(Rank.LOST)


def without(cloud: Cloud, hosts: Iterable[int]) -> Cloud:
    """These hosts take no new guest. What runs on them stays."""
    changed = list(cloud.hosts)
    for index in hosts:
        changed[index] = replace(changed[index], enabled=False)
    return replace(cloud, hosts=tuple(changed))
