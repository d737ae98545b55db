"""The steps of a search that work on the relaxation: two bounds, and a dive to a packing."""

from collections.abc import Callable, Iterable

import numpy as np

from solvers.exact.greedy import complete
from solvers.exact.packing import Packing, Rank, Score
from solvers.exact.relax.fluid import fluid_bound
from solvers.exact.relax.patterns import PatternSearch, Proof
from solvers.exact.relax.recombining import recombine
from solvers.exact.relax.relaxation import Relaxation
from solvers.exact.relax.seating import Seating
from solvers.exact.standing import Standing
from solvers.search import Search

_MOST_APART = 150

Repair = Callable[[Packing, Rank, int, Search], None]
"""Works on one objective of a packing, in place, until it is within a cap."""


class PatternSteps:
    def __init__(
        self,
        standing: Standing,
        alive_together: Iterable[int],
        repair: Repair,
        dice: np.random.Generator,
    ) -> None:
        self._standing, self._repair, self._dice = standing, repair, dice
        self._items = list(alive_together)
        self._apart: set[int] = set()
        self._relaxed: Relaxation | None = None
        self._searches: dict[tuple[int, ...], PatternSearch] = {}

    def fluid_bound(self, rank: Rank, search: Search) -> None:
        standing = self._standing
        standing.prove(rank, fluid_bound(self._relaxation(), rank, standing.score, search))

    def pattern_bound(self, rank: Rank, search: Search) -> None:
        standing, patterns = self._standing, self._search(rank)
        would_settle = patterns.promise >= standing.score[rank]
        time = search.part(1 if would_settle else 0.5)
        standing.prove(rank, patterns.prove(time, standing.bound(rank)))

    def proof(self, rank: Rank) -> Proof | None:
        patterns = self._searches.get(self._standing.context(rank))
        return patterns.proof if patterns else None

    def dive(self, rank: Rank, search: Search) -> None:
        patterns, floor = self._diver(rank)
        patterns.take_census(search.part(0.5))
        patterns.generate(search.part(0.5), floor)
        self._seat(Seating(patterns.relaxation, patterns.dive(search.part(0.7))), rank, search)

    def recombine(self, rank: Rank, search: Search) -> None:
        standing = self._standing
        if any(item.together for item in standing.problem.items):
            return
        patterns = self._search(rank)
        patterns.learn(standing.best)
        patterns.widen(standing.score[rank], search.part(0.3))
        if chosen := recombine(patterns.master, standing.score[rank], search.part(0.9)):
            self._seat(Seating(patterns.relaxation, chosen), rank, search)

    def _seat(self, seating: Seating, rank: Rank, search: Search) -> None:
        candidate, caps = seating.packing, self._standing.score
        complete(candidate)
        if self._standing.judge(candidate)[rank] < caps[rank]:
            for earlier in map(Rank, range(rank)):
                self._repair(candidate, earlier, caps[earlier], search)
        self._standing.offer(candidate)
        if crowded := set(seating.crowded_out[: _MOST_APART - len(self._apart)]) - self._apart:
            self._apart |= crowded
            self._relaxed = None
            self._searches.clear()

    def _relaxation(self) -> Relaxation:
        if not self._relaxed:
            self._relaxed = Relaxation(Packing(self._standing.problem), self._items, self._apart)
        return self._relaxed

    def _search(self, rank: Rank) -> PatternSearch:
        key = self._standing.context(rank)
        if key not in self._searches:
            self._searches[key] = self._new_search(self._relaxation(), rank, self._standing.score)
        return self._searches[key]

    def _new_search(self, relaxation: Relaxation, rank: Rank, caps: Score) -> PatternSearch:
        patterns = PatternSearch(relaxation, rank, caps, self._dice)
        patterns.learn(self._standing.best)
        return patterns

    def _diver(self, rank: Rank) -> tuple[PatternSearch, int]:
        """The search to dive in, and a value below which its LP need not go.

        Patterns can't keep a group together, so such groups stay where they are.
        """
        standing = self._standing
        base, items = Packing(standing.problem), standing.problem.items
        loose = [index for index, item in enumerate(items) if not item.together]
        if len(loose) == len(items):
            return self._search(rank), max(standing.bound(rank) - 1, 0)
        for host, item, way, count in standing.best:
            if items[item].together:
                base.add(host, item, way, count)
        relaxation, score = Relaxation(base, loose, self._apart), standing.score
        lost_anyway = base.score().lost - relaxation.value
        caps = Score(score.lost - lost_anyway, score.misses - base.score().misses, 0)
        return self._new_search(relaxation, rank, caps), 0
