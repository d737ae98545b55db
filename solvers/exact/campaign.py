"""The search for one problem: which method runs when, the best packing, and the bounds."""

import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from solvers.exact.ejection import eject
from solvers.exact.greedy import complete
from solvers.exact.lifetimes import Sweep
from solvers.exact.neighbourhoods import Neighbourhoods
from solvers.exact.packing import Packing, Rank, Score
from solvers.exact.relax.fluid import fluid_bound
from solvers.exact.relax.patterns import PatternSearch
from solvers.exact.relax.relaxation import Relaxation
from solvers.exact.relax.seating import Seating
from solvers.exact.relax.timeline import Timeline
from solvers.exact.whole import model_size, solve_whole
from solvers.model.problem import Problem
from solvers.search import Search

_TINY = 400  # model sizes: the whole model comes first
_SMALL = 30_000  # it takes turns with the other methods
_SECONDS_TO_BUILD = 3e-5  # for each unit of size
_MOST_APART = 150

_Step = Callable[[Rank, Search], None]


@dataclass(frozen=True)
class Methods:
    """Which methods may run. Tests switch some off, so that the others must do the work."""

    patterns: bool = True
    neighbourhoods: bool = True
    whole: bool = True


ALL_METHODS = Methods()


class Campaign:
    def __init__(
        self,
        start: Packing,
        seed: int,
        methods: Methods = ALL_METHODS,
        report: Callable[[Rank, str], None] = lambda rank, step: None,
        tolerated_misses: int = 0,
    ) -> None:
        self.problem: Problem = start.problem
        self.best = start
        self._methods, self._report, self._tolerated = methods, report, tolerated_misses
        self._dice = np.random.default_rng(seed % 2**63)
        self._neighbourhoods = Neighbourhoods(self._dice, self._judge)
        self._proven: list[tuple[Rank, Score, int]] = []
        self._patterns: dict[tuple[int, ...], PatternSearch] = {}
        self._apart: set[int] = set()
        self._relaxed: Relaxation | None = None
        self._turns: dict[tuple[int, ...], int] = {}
        self._size = model_size(self.problem)
        self._refused: set[int] = set()
        self._swept = False
        self._goal: Score | None = None

    def _judge(self, packing: Packing) -> Score:
        score = packing.score()
        return score._replace(misses=max(score.misses, self._tolerated))

    @property
    def score(self) -> Score:
        return self._judge(self.best)

    def bound(self, rank: Rank) -> int:
        """Proven for packings that are as good as the best one on each earlier objective."""
        now = self.score
        valid = (
            bound
            for proven_rank, caps, bound in self._proven
            if proven_rank == rank and all(now[r] <= caps[r] for r in range(rank))
        )
        return max([*valid, self._tolerated if rank == Rank.MISSES else 0])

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
                self._bound_fluid(rank, Search(0.2))

    def reach(self, goal: Score, search: Search) -> bool | None:
        """Whether a packing is as good as `goal` on value and misses; None if that stays open."""
        self._goal = goal
        for rank in (Rank.LOST, Rank.MISSES):
            self._work_on(rank, search)
            if self.score[rank] < goal[rank]:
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
            key = (rank, *self.score[:rank])
            turn = self._turns[key] = self._turns.get(key, -1) + 1
            for name, step, share, seconds in self._plan(turn):
                if search.remaining and not self._settled(rank):
                    self._report(rank, name)
                    step(rank, search.part(share, seconds))
        self._report(rank, "done")

    def _plan(self, turn: int) -> Iterator[tuple[str, _Step, float, float]]:
        """The steps of one turn, each with its share of the time left and its most seconds."""
        methods, unlimited = self._methods, float("inf")
        whole = methods.whole and self._size <= _SMALL
        seconds = 0.3 * 2 ** min(turn, 20)
        if turn == 0 and whole and self._size <= _TINY:
            yield "whole model", self._solve_whole, 1, seconds
        if turn == 0:
            yield "fluid bound", self._bound_fluid, 0.3, unlimited
        if methods.patterns:
            patient = seconds * 3 if whole and self._size < _SMALL / 10 else unlimited
            if not self.problem.timed:
                yield "patterns", self._dive, 0.6 if turn == 0 else 0.3, patient
            else:
                yield "timeline", self._bound_timeline, 0.4, patient
                yield "sweep", self._sweep, 0.7, patient
            yield "pattern bound", self._bound_patterns, 0.4, patient
        if methods.neighbourhoods and not self.problem.timed:
            yield "ejections", self._eject, 0.5, seconds * (0.5 if whole else 5)
        if methods.neighbourhoods:
            yield "neighbourhoods", self._search_neighbourhoods, 1, seconds * (1 if whole else 10)
        if whole:
            yield "whole model", self._solve_whole, 1, seconds * 3

    def _offer(self, packing: Packing) -> None:
        if self._judge(packing) < self.score:
            self.best = packing

    def _prove(self, rank: Rank, caps: Score, bound: int) -> None:
        self._proven.append((rank, caps, bound))

    def _relaxation(self) -> Relaxation:
        if not self._relaxed:
            problem = self.problem
            items = (
                self._timeline.busiest(problem.sizes)
                if problem.timed
                else range(len(problem.items))
            )
            self._relaxed = Relaxation(Packing(problem), items, self._apart)
        return self._relaxed

    def _pattern_search(self, rank: Rank) -> PatternSearch:
        key = (rank, *self.score[:rank])
        if key not in self._patterns:
            self._patterns[key] = PatternSearch(self._relaxation(), rank, self.score, self._dice)
            self._patterns[key].learn(self.best)
        return self._patterns[key]

    def _bound_fluid(self, rank: Rank, search: Search) -> None:
        self._prove(rank, self.score, fluid_bound(self._relaxation(), rank, self.score, search))

    def _bound_patterns(self, rank: Rank, search: Search) -> None:
        patterns = self._pattern_search(rank)
        would_settle = patterns.promise >= self.score[rank]
        bound = patterns.prove(search.part(1 if would_settle else 0.5), self.bound(rank))
        self._prove(rank, self.score, bound)

    @cached_property
    def _timeline(self) -> Timeline:
        return Timeline(self.problem)

    def _bound_timeline(self, rank: Rank, search: Search) -> None:
        """Take prices from one busy moment, a different one each time, to the whole timeline."""
        problem, caps, timeline = self.problem, self.score, self._timeline
        if rank == Rank.MISSES:
            return
        sizes = problem.sizes * self._dice.uniform(0.5, 1, len(problem.sizes))
        relaxation = Relaxation(Packing(problem), timeline.busiest(sizes))
        patterns = PatternSearch(relaxation, rank, caps._replace(lost=0), self._dice)
        if not (yardstick := timeline.yardstick(patterns, search)):
            return
        prices, holds = yardstick
        if rank == Rank.COST:
            self._prove(
                rank, caps, timeline.least_cost(prices, holds, caps.lost, caps.cost, search)
            )
            return
        self._prove(rank, caps, timeline.least_lost(prices, int(holds.sum()))[0])
        self._refused = timeline.least_lost(prices, int(holds.sum() * self._dice.uniform(0.96, 1)))[
            1
        ]

    def _sweep(self, rank: Rank, search: Search) -> None:
        aligned = bool(self._dice.integers(2)) if self._swept else True
        self._swept = True
        refused = self._refused if rank == Rank.LOST else ()
        self._offer(Sweep(self.problem, aligned, regretting=True).run(search, refused))

    def _solve_whole(self, rank: Rank, search: Search) -> None:
        if search.remaining < self._size * _SECONDS_TO_BUILD:
            return
        caps, patterns = self.score, self._patterns.get((rank, *self.score[:rank]))
        proof = patterns.proof if patterns else None
        packing, bound = solve_whole(self.problem, rank, caps, self.bound(rank), proof, search)
        self._prove(rank, caps, bound)
        if packing:
            self._offer(packing)

    def _search_neighbourhoods(self, rank: Rank, search: Search) -> None:
        def enough() -> bool:
            self._report(rank, "neighbourhoods")
            return self._settled(rank)

        self._neighbourhoods.improve(self.best, rank, search, enough)

    def _eject(self, rank: Rank, search: Search) -> None:
        if rank != Rank.MISSES:
            dice = random.Random(int(self._dice.integers(2**63)))
            eject(self.best, rank, self.bound(rank), self._judge, dice, search)

    def _dive(self, rank: Rank, search: Search) -> None:
        patterns, floor = self._diver(rank)
        patterns.generate(search.part(0.5), floor)
        seating = Seating(patterns.relaxation, patterns.dive(search.part(0.7)))
        candidate, caps = seating.packing, self.score
        complete(candidate)
        if self._methods.neighbourhoods and self._judge(candidate)[rank] < caps[rank]:
            for earlier in map(Rank, range(rank)):
                self._repair(candidate, earlier, caps[earlier], search)
        self._offer(candidate)
        if crowded := set(seating.crowded_out[: _MOST_APART - len(self._apart)]) - self._apart:
            self._apart |= crowded
            self._relaxed = None
            self._patterns.clear()

    def _diver(self, rank: Rank) -> tuple[PatternSearch, float]:
        """Patterns can't keep a group together, so such groups stay where they are."""
        base, items = Packing(self.problem), self.problem.items
        loose = {n for n, item in enumerate(items) if not item.together}
        if len(loose) == len(items):
            return self._pattern_search(rank), max(self.bound(rank) - 1, 0)
        for host, item, way, count in self.best:
            if item not in loose:
                base.add(host, item, way, count)
        relaxation = Relaxation(base, sorted(loose), self._apart)
        lost_anyway = base.score().lost - relaxation.value
        caps = Score(self.score.lost - lost_anyway, self.score.misses - base.score().misses, 0)
        patterns = PatternSearch(relaxation, rank, caps, self._dice)
        patterns.learn(self.best)
        return patterns, 0

    def _repair(self, packing: Packing, rank: Rank, cap: int, search: Search) -> None:
        def enough() -> bool:
            return self._judge(packing)[rank] <= cap

        if not enough():
            self._neighbourhoods.improve(packing, rank, search, enough)
