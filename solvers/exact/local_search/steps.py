"""The steps of a search that improve a packing. Each thread needs its own."""

import sys
import time
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from solvers.budget import Budget
from solvers.exact.bounds.volume import unplaceable_value
from solvers.exact.cpsat.size import LIKELY_TO_FINISH
from solvers.exact.incumbent import Incumbent
from solvers.exact.local_search.encoding import Encoding
from solvers.exact.local_search.jit import SEARCH
from solvers.exact.packing import ANY, Packing, Rank, Score
from solvers.model.problem import Problem

if TYPE_CHECKING:
    from solvers.exact.bounds.fleet import Fleets
    from solvers.exact.local_search.descent import Descent
    from solvers.exact.local_search.neighbourhoods import Neighbourhoods

_MOST_GUESTS_A_HOST = 2_000  # A timeline with more requests than this for each host is long.
_COMPILER = f"{__package__}.precompile"
_HARD_AFTER = 1.0  # A problem that is still open after this many seconds is worth the loading.
_SECONDS_TO_LOAD = 1.5  # With less time than this, loading Numba and the search does not pay.


def is_loaded() -> bool:
    """Whether the compiled search can start at once."""
    return f"{__package__}.rounds" in sys.modules


def has_long_timeline(problem: Problem) -> bool:
    return problem.timed and len(problem.cloud.requests) > _MOST_GUESTS_A_HOST * len(problem.cost)


def is_available(problem: Problem, lost: int, size: int, started: float, budget: Budget) -> bool:
    """Whether to use the compiled search on a problem that must leave out the value `lost`.

    A problem whose whole model has a small `size` does not wait for it to load, until some time
    after work has `started`. If it is wanted and not in the cache, this starts to compile it.
    """
    # Most guests are then briefer than a slot, and the cloud is often full. The sweep does better.
    if has_long_timeline(problem) and lost > unplaceable_value(problem):
        return False
    hard = size > LIKELY_TO_FINISH or time.monotonic() > started + _HARD_AFTER
    worthwhile = hard and budget.remaining_overall > _SECONDS_TO_LOAD
    return is_loaded() or (worthwhile and SEARCH.ready_or_start_compiling(_COMPILER))


class LocalSearch:
    """Keeps the state of both searches from one slice of time to the next."""

    def __init__(
        self,
        incumbent: Incumbent,
        fleets: Callable[[Score], "Fleets"],
        rng: np.random.Generator,
    ) -> None:
        self._incumbent, self._fleets, self._rng = incumbent, fleets, rng
        self._descents: dict[Rank, Descent] = {}
        self._encoding: Encoding | None = None

    @cached_property
    def _neighbourhoods(self) -> "Neighbourhoods":
        from solvers.exact.local_search.neighbourhoods import Neighbourhoods

        return Neighbourhoods(self._rng, self._incumbent.judge)

    def _encoded(self, budget: Budget) -> Encoding:
        self._encoding = self._encoding or Encoding(self._incumbent.best, budget.cores)
        return self._encoding

    def descend(self, rank: Rank, budget: Budget, objective_ends: Budget) -> None:
        from solvers.exact.local_search.descent import Descent

        if rank not in self._descents:
            encoding = self._encoded(budget)
            self._descents[rank] = Descent(self._incumbent, rank, encoding, self._fleets, self._rng)
        self._descents[rank].run(budget, objective_ends)

    def has_started(self, rank: Rank) -> bool:
        return rank in self._descents

    def is_descending(self, rank: Rank) -> bool:
        """Whether the overload search has started on the objective, and is not stuck."""
        return self.has_started(rank) and not self._descents[rank].stuck

    def search_neighbourhoods(self, rank: Rank, budget: Budget) -> None:
        packing = self._incumbent.best.copy()
        self._improve(packing, rank, self._incumbent.bound(rank), budget)
        self._incumbent.offer(packing)

    def _improve(self, packing: Packing, rank: Rank, cap: int, budget: Budget) -> None:
        def enough() -> bool:
            return self._incumbent.judge(packing)[rank] <= cap

        if not enough():
            self._neighbourhoods.improve(packing, rank, budget, enough)

    def repair_by_neighbourhoods(self, packing: Packing, rank: Rank, budget: Budget) -> Packing:
        """Try to make a packing as good as the best on the objectives before `rank`."""
        for earlier in map(Rank, range(rank)):
            self._improve(packing, earlier, self._incumbent.score[earlier], budget)
        return packing

    def repair_by_overload(self, packing: Packing, rank: Rank, budget: Budget) -> Packing:
        """Like `repair_by_neighbourhoods`, but it also keeps what the packing has at `rank`."""
        caps = self._incumbent.score.aiming(rank, self._incumbent.judge(packing)[rank])
        found = relieved(packing, caps, self._encoded(budget), self._rng, budget.part(most=1))
        return found or packing


def relieved(
    packing: Packing, caps: Score, encoding: Encoding, rng: np.random.Generator, budget: Budget
) -> Packing | None:
    """A packing within `caps`, found by overload search from one that may overflow or miss them.

    Under a cap on the cost, no more hosts are opened.
    """
    from solvers.exact.local_search.overload import OverloadSearch

    hosts = (packing.problem.cost == 0) | (caps.cost == ANY)
    hosts[list(packing.loads)] = True
    attempt = OverloadSearch(encoding, encoding.encode(packing), hosts, caps, rng)
    return encoding.decode(attempt.packed) if attempt.run(budget, budget.remaining / 3) else None
