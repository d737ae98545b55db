"""The steps of a search that improve a packing. Each thread needs its own."""

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from solvers.exact.bounds.fleet import FleetModel
from solvers.exact.incumbent import Incumbent
from solvers.exact.local_search.compilation import is_compiled
from solvers.exact.local_search.layout import Layout
from solvers.exact.local_search.neighbourhoods import Neighbourhoods
from solvers.exact.packing import ANY, Packing, Rank, Score
from solvers.search import Search

if TYPE_CHECKING:
    from solvers.exact.local_search.descent import Descent

_SECONDS_TO_LOAD = 1.5  # With less time than this, loading Numba and the search does not pay.
_PATIENCE_IN_REPAIR = 0.2  # seconds


def is_loaded() -> bool:
    """Whether the compiled search can start at once."""
    return f"{__package__}.descent" in sys.modules


def can_load(search: Search) -> bool:
    """If the compiled search is worth having and is not in the cache, this starts to compile it."""
    return search.remaining_overall > _SECONDS_TO_LOAD and is_compiled()


class LocalSearch:
    def __init__(
        self, incumbent: Incumbent, fleets: Callable[[Score], FleetModel], rng: np.random.Generator
    ) -> None:
        self._incumbent, self._fleets, self._rng = incumbent, fleets, rng
        self._neighbourhoods = Neighbourhoods(rng, incumbent.judge)
        self._descents: dict[Rank, Descent] = {}
        self._layout: Layout | None = None

    def _laid_out(self, search: Search) -> Layout:
        self._layout = self._layout or Layout(self._incumbent.best, search.cores)
        return self._layout

    def descend(self, rank: Rank, search: Search, objective_ends: Search) -> None:
        from solvers.exact.local_search.descent import Descent

        if rank not in self._descents:
            layout = self._laid_out(search)
            self._descents[rank] = Descent(self._incumbent, rank, layout, self._fleets, self._rng)
        self._descents[rank].run(search, objective_ends)

    def is_descending(self, rank: Rank) -> bool:
        return rank in self._descents and not self._descents[rank].stuck

    def search_neighbourhoods(self, rank: Rank, search: Search) -> None:
        packing = self._incumbent.best.copy()
        self._improve(packing, rank, self._incumbent.bound(rank), search)
        self._incumbent.offer(packing)

    def _improve(self, packing: Packing, rank: Rank, cap: int, search: Search) -> None:
        def enough() -> bool:
            return self._incumbent.judge(packing)[rank] <= cap

        if not enough():
            self._neighbourhoods.improve(packing, rank, search, enough)

    def repair_by_neighbourhoods(self, packing: Packing, rank: Rank, search: Search) -> Packing:
        """Try to make a packing as good as the best on the objectives before `rank`."""
        for earlier in map(Rank, range(rank)):
            self._improve(packing, earlier, self._incumbent.score[earlier], search)
        return packing

    def repair_by_overload(self, packing: Packing, rank: Rank, search: Search) -> Packing:
        """Like `repair_by_neighbourhoods`, but it also keeps what the packing has at `rank`."""
        from solvers.exact.local_search.overload import Attempt

        layout, own = self._laid_out(search), self._incumbent.judge(packing)
        caps = Score(*self._incumbent.score[:rank], own[rank], *[ANY] * (Rank.COST - rank))
        hosts = (self._incumbent.problem.cost == 0) | (rank != Rank.COST)
        hosts[list(packing.loads)] = True
        attempt = Attempt(layout, layout.seats(packing), hosts, caps, self._rng)
        return layout.packing(attempt.seats) if attempt.run(search, _PATIENCE_IN_REPAIR) else packing
