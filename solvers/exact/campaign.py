"""The search for one problem: which step runs when, and for how long."""

import random
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import inf
from typing import NamedTuple

import numpy as np

from solvers.exact.ejection import eject
from solvers.exact.neighbourhoods import Neighbourhoods
from solvers.exact.packing import Packing, Rank, Score
from solvers.exact.pattern_steps import PatternSteps
from solvers.exact.standing import Standing
from solvers.exact.timeline_steps import TimelineSteps
from solvers.exact.whole import model_size, solve_whole
from solvers.search import Search

_TINY = 400  # model sizes: the whole model comes first
_SMALL = 30_000  # it takes turns with the other methods
_SECONDS_TO_BUILD = 3e-5  # for each unit of size
_FIRST_SLICE = 0.3  # seconds, which double with each turn


class _Step(NamedTuple):
    name: str
    run: Callable[[Rank, Search], None]
    share: float
    """Of the time that is left."""
    seconds: float = inf


@dataclass(frozen=True)
class Methods:
    """Which methods may run. Tests switch some off, so that the others must do the work."""

    patterns: bool = True
    neighbourhoods: bool = True
    whole: bool = True


ALL_METHODS = Methods()


class Campaign(Standing):
    def __init__(
        self,
        start: Packing,
        seed: int,
        methods: Methods = ALL_METHODS,
        report: Callable[[Rank, str], None] = lambda rank, step: None,
        tolerated_misses: int = 0,
    ) -> None:
        super().__init__(start, tolerated_misses)
        self._methods, self._report = methods, report
        self._dice = np.random.default_rng(seed % 2**63)
        self._neighbourhoods = Neighbourhoods(self._dice, self.judge)
        self._turns: Counter[tuple[int, ...]] = Counter()
        self._size = model_size(self.problem)
        self._goal: Score | None = None

    def run(self, ranks: Sequence[Rank], search: Search) -> None:
        """Take the objectives in order, and come back to open ones while there is time."""
        while search.remaining and not all(map(self._settled, ranks)):
            for rank in ranks:
                later = any(not self._settled(r) for r in ranks if r > rank)
                self._work_on(rank, search.part(0.7 if later and search.remaining > 0.5 else 1))

    def bound_the_rest(self, ranks: Sequence[Rank]) -> None:
        """Give a quick bound to any objective that the search left without one."""
        for rank in ranks:
            if self.score[rank] and not self.bound(rank):
                self._patterns.fluid_bound(rank, Search(0.2))

    def reach(self, goal: Score, search: Search) -> bool | None:
        """Whether a packing is as good as `goal` on value and misses; None if that stays open."""
        self._goal = goal
        for rank in (Rank.LOST, Rank.MISSES):
            self._work_on(rank, search)
            if self.score[: rank + 1] < goal[: rank + 1]:
                return True
            if self.score[rank] > goal[rank]:
                return False if self.bound(rank) > goal[rank] else None
        return True

    def _settled(self, rank: Rank) -> bool:
        value, bound = self.score[rank], self.bound(rank)
        if self._goal and (value <= self._goal[rank] or bound > self._goal[rank]):
            return True
        return value <= bound

    def _work_on(self, rank: Rank, search: Search) -> None:
        while search.remaining and not self._settled(rank):
            turn = self._turns[self.context(rank)]
            self._turns[self.context(rank)] += 1
            for step in self._plan(turn):
                if search.remaining and not self._settled(rank):
                    self._report(rank, step.name)
                    step.run(rank, search.part(step.share, step.seconds))
        self._report(rank, "done")

    def _plan(self, turn: int) -> Iterator[_Step]:
        methods, timed = self._methods, self.problem.timed
        whole = methods.whole and self._size <= _SMALL
        seconds = _FIRST_SLICE * 2 ** min(turn, 20)
        if turn == 0 and whole and self._size <= _TINY:
            yield _Step("whole model", self._solve_whole, 1, seconds)
        if turn == 0:
            yield _Step("fluid bound", self._patterns.fluid_bound, 0.3)
        if methods.patterns:
            # Where the whole model is likely to finish, nothing may keep it waiting for long.
            most = 3 * seconds if whole and self._size < _SMALL / 10 else inf
            if timed:
                yield _Step("timeline", self._timeline.bound, 0.4, most)
                yield _Step("sweep", self._timeline.sweep, 0.7, most)
            else:
                yield _Step("patterns", self._patterns.dive, 0.3 if turn else 0.6, most)
            yield _Step("pattern bound", self._patterns.pattern_bound, 0.4, most)
            if not timed:
                yield _Step("recombining", self._patterns.recombine, 0.3, 2 * seconds)
        if methods.neighbourhoods:
            local = seconds if whole else 10 * seconds
            if not timed:
                yield _Step("ejections", self._eject, 0.5, local / 2)
            yield _Step("neighbourhoods", self._search_neighbourhoods, 1, local)
        if whole:
            yield _Step("whole model", self._solve_whole, 1, 3 * seconds)

    @cached_property
    def _timeline(self) -> TimelineSteps:
        return TimelineSteps(self, self._dice)

    @cached_property
    def _patterns(self) -> PatternSteps:
        problem = self.problem
        timed, everything = problem.timed, range(len(problem.items))
        items = self._timeline.timeline.busiest(problem.sizes) if timed else everything
        return PatternSteps(self, items, self._repair, self._dice)

    def _solve_whole(self, rank: Rank, search: Search) -> None:
        if search.remaining < self._size * _SECONDS_TO_BUILD:
            return
        proof = self._patterns.proof(rank)
        packing, bound = solve_whole(
            self.problem, rank, self.score, self.bound(rank), proof, search
        )
        self.prove(rank, bound)
        if packing:
            self.offer(packing)

    def _search_neighbourhoods(self, rank: Rank, search: Search) -> None:
        def enough() -> bool:
            self._report(rank, "neighbourhoods")
            return self._settled(rank)

        self._neighbourhoods.improve(self.best, rank, search, enough)

    def _eject(self, rank: Rank, search: Search) -> None:
        if rank != Rank.MISSES:
            dice = random.Random(int(self._dice.integers(2**63)))
            eject(self.best, rank, self.bound(rank), self.judge, dice, search)

    def _repair(self, packing: Packing, rank: Rank, cap: int, search: Search) -> None:
        def enough() -> bool:
            return self.judge(packing)[rank] <= cap

        if self._methods.neighbourhoods and not enough():
            self._neighbourhoods.improve(packing, rank, search, enough)
