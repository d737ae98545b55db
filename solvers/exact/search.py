"""The lexicographic search: which step runs when, for how long, and on which cores."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from enum import StrEnum
from functools import cached_property
from math import inf
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from solvers.exact.bounds.steps import SurrogateBounds
from solvers.exact.column_generation.steps import PatternSteps
from solvers.exact.cpsat.whole import model_size, solve_whole
from solvers.exact.incumbent import Incumbent
from solvers.exact.local_search.compilation import is_compiled
from solvers.exact.local_search.neighbourhoods import Neighbourhoods
from solvers.exact.packing import Packing, Rank, Score
from solvers.exact.sweep import Sweep
from solvers.search import Search

if TYPE_CHECKING:
    from solvers.exact.local_search.descent import Descent
    from solvers.exact.local_search.layout import Layout

_TINY = 400  # Up to this model size, the whole model comes first.
_SMALL = 30_000  # Up to this one, it takes turns with the other methods.
_SECONDS_TO_BUILD = 3e-5  # the whole model, for each unit of its size
_SECONDS_TO_LOAD = 1.5  # With less time than this, loading the compiled search does not pay.
_FIRST_SLICE = 0.3  # seconds, which double with each turn
_LEAST_MARGIN = 0.96  # A sweep cannot pack as tightly as the flow, so it plans for a smaller cloud.


class Method(StrEnum):
    """The value is the name in a progress report."""

    FIRST_FIT = "first fit"
    VOLUME = "volume bound"
    FLEET = "fleet bound"
    FLUID = "fluid bound"
    TIMELINE = "timeline bound"
    PATTERNS = "column generation"
    PATTERN_BOUND = "pattern bound"
    INTEGER_MASTER = "integer master"
    SWEEP = "sweep"
    OVERLOAD = "overload search"
    NEIGHBOURHOODS = "neighbourhoods"
    WHOLE = "whole model"


Methods = frozenset[Method]
"""Which methods may run. Tests and benchmarks switch some off, so that others must do the work."""

ALL_METHODS = frozenset(Method)


class _Step(NamedTuple):
    method: Method
    run: Callable[[Rank, Search], None]
    share: float = 1
    """Of the time that is left."""
    seconds: float = inf


class LexicographicSearch:
    """Minimises the objectives in rank order, each within the best values of those before it."""

    def __init__(
        self,
        start: Packing,
        seed: int,
        methods: Methods = ALL_METHODS,
        report: Callable[[Rank, str], None] = lambda rank, step: None,
        tolerated_misses: int = 0,
    ) -> None:
        self.problem = start.problem
        self.incumbent = Incumbent(start, tolerated_misses, self._on_change)
        self._methods, self._report = methods, report
        # A generator may not be shared between threads.
        self._rng, self._local_rng = np.random.default_rng(seed % 2**63).spawn(2)
        self._surrogates = SurrogateBounds(self.incumbent)
        self._neighbourhoods = Neighbourhoods(self._local_rng, self.incumbent.judge)
        self._descents: dict[Rank, Descent] = {}
        self._layout: Layout | None = None
        self._turns: Counter[tuple[int, ...]] = Counter()
        self._size = model_size(self.problem)
        self._working: tuple[Rank, Search] | None = None
        self._latest = ""

    @property
    def best(self) -> Packing:
        return self.incumbent.best

    @property
    def score(self) -> Score:
        return self.incumbent.score

    def bound(self, rank: Rank) -> int:
        return self.incumbent.bound(rank)

    def run(self, ranks: Sequence[Rank], search: Search) -> None:
        """Take the objectives in order, and come back to open ones while there is time."""
        settled = self.incumbent.settled
        while search.remaining and not all(map(settled, ranks)):
            for rank in ranks:
                later = any(not settled(r) for r in ranks if r > rank)
                self._work_on(rank, search.part(0.7 if later and search.remaining > 0.5 else 1))
        for rank in ranks:
            self._volume_bound(rank, search)

    def reach(self, goal: Score, search: Search) -> bool | None:
        """Whether a packing is as good as `goal` on value and misses; None if that stays open."""
        self.incumbent.goal = goal
        for rank in (Rank.LOST, Rank.MISSES):
            self._work_on(rank, search)
            if self.score[: rank + 1] < goal[: rank + 1]:
                return True
            if self.score[rank] > goal[rank]:
                return False if self.bound(rank) > goal[rank] else None
        return True

    def _on_change(self) -> None:
        if self._working:
            rank, search = self._working
            self._report(rank, self._latest)
            if self.incumbent.settled(rank):
                search.stop()

    def _volume_bound(self, rank: Rank, search: Search) -> None:
        if Method.VOLUME in self._methods and not self.incumbent.settled(rank):
            self._report(rank, Method.VOLUME)
            self._surrogates.volume(rank, search)

    def _work_on(self, rank: Rank, whole_time: Search) -> None:
        self._volume_bound(rank, whole_time)
        with whole_time.child() as search:
            self._working = rank, search
            while search.remaining and not self.incumbent.settled(rank):
                context = self.score[:rank]
                self._turns[context] += 1
                self._take_turn(rank, self._turns[context] - 1, search)
            self._working = None
        self._report(rank, "done")

    def _take_turn(self, rank: Rank, turn: int, search: Search) -> None:
        """Relaxations run beside local search, and then whichever suits gets all of the cores."""
        seconds, small = _slice(turn), self._size <= _SMALL
        if turn == 0:
            self._run(self._opening(rank), rank, search)
        started, before = time.monotonic(), self.score[rank]
        if search.cores > 1:
            self._side_by_side(self._relaxations(rank, turn, search), rank, search)
        else:
            self._run(self._local_search(seconds), rank, search)
            self._run(self._relaxations(rank, turn, search), rank, search)
        seconds_alone = max(seconds, (time.monotonic() - started) / 2)
        self._run(self._local_search(seconds_alone), rank, search)
        while self.score[rank] < before and search.remaining:
            before, gap = self.score[rank], self.score[rank] - self.bound(rank)
            self._run(self._local_search(seconds_alone), rank, search)
            if before - self.score[rank] < gap / 20:
                break
        if small:
            self._run(iter([_Step(Method.WHOLE, self._solve_whole, 1, 3 * seconds)]), rank, search)

    def _side_by_side(self, steps: Iterator[_Step], rank: Rank, search: Search) -> None:
        """Run the steps on half of the cores, and local search on the others until they end."""
        half = search.cores // 2

        def search_locally(search: Search) -> None:
            # Steps that end at once leave no time to be worth a start.
            while search.remaining:
                self._run(self._local_search(1), rank, search)
                time.sleep(0.001)

        with ThreadPoolExecutor(1) as thread, search.child() as beside:
            running = thread.submit(search_locally, replace(beside, workers=search.cores - half))
            try:
                self._run(steps, rank, replace(search, workers=half))
            finally:
                beside.stop()
            running.result()

    def _run(self, steps: Iterator[_Step], rank: Rank, search: Search) -> None:
        while search.remaining and (step := next(steps, None)):
            if step.method in self._methods:
                self._latest = step.method
                self._report(rank, step.method)
                step.run(rank, search.part(step.share, step.seconds))

    def _opening(self, rank: Rank) -> Iterator[_Step]:
        if self._size <= _TINY:
            yield _Step(Method.WHOLE, self._solve_whole, 1, _FIRST_SLICE)
        if rank == Rank.COST:
            yield _Step(Method.FLEET, self._surrogates.fleet, 0.3, 1)

    def _relaxations(self, rank: Rank, turn: int, search: Search) -> Iterator[_Step]:
        patterns, timed, seconds = self._patterns, self.problem.timed, _slice(turn)
        # Where the whole model is likely to finish, nothing may keep it waiting for long.
        most = 3 * seconds if self._size < _SMALL / 10 else inf
        over_time, affordable = timed and rank != Rank.MISSES, patterns.affordable(search)
        if over_time:
            yield _Step(Method.TIMELINE, self._surrogates.timeline, 0.4, most)
        if turn == 0 and affordable:
            yield _Step(Method.FLUID, patterns.fluid_bound, 0.4, most)
        if timed:
            yield _Step(Method.SWEEP, self._sweep, 0.7, most)
        if over_time and affordable:
            yield _Step(Method.PATTERN_BOUND, patterns.price_a_peak, 0.3, most)
            yield _Step(Method.TIMELINE, self._surrogates.timeline, 0.4, most)
        if not timed and affordable:
            yield _Step(Method.PATTERNS, patterns.dive, 0.3 if turn else 0.6, most)
            yield _Step(Method.PATTERN_BOUND, patterns.pattern_bound, 0.4, most)
            yield _Step(Method.INTEGER_MASTER, patterns.recombine, 0.3, 2 * seconds)
        if rank == Rank.COST:
            yield _Step(Method.FLEET, self._surrogates.fleet, 0.2, seconds)

    def _local_search(self, seconds: float) -> Iterator[_Step]:
        before = self.score
        yield _Step(Method.OVERLOAD, self._descend, 1, seconds)
        if self.score == before:
            yield _Step(Method.NEIGHBOURHOODS, self._search_neighbourhoods, 1, seconds / 3)

    @cached_property
    def _patterns(self) -> PatternSteps:
        return PatternSteps(self.incumbent, self._surrogates.learn, self._repair, self._rng)

    def _solve_whole(self, rank: Rank, search: Search) -> None:
        if search.remaining < self._size * _SECONDS_TO_BUILD:
            return
        score, proof = self.score, self._patterns.proof(rank)
        packing, bound = solve_whole(self.problem, rank, score, self.bound(rank), proof, search)
        self.incumbent.prove(rank, score, bound)
        if packing:
            self.incumbent.offer(packing)

    def _sweep(self, rank: Rank, search: Search) -> None:
        share = self._rng.uniform(_LEAST_MARGIN, 1)
        refused = self._surrogates.refused(share) if rank == Rank.LOST else ()
        sweep = Sweep(self.problem, aligned=self._rng.random() < 2 / 3)
        self.incumbent.offer(sweep.run(search, refused))

    def _descend(self, rank: Rank, search: Search) -> None:
        if not is_compiled():
            return
        from solvers.exact.local_search.descent import Descent
        from solvers.exact.local_search.layout import Layout

        if not self._layout:
            self._layout = Layout(self.best, 8)
        if rank not in self._descents:
            self._descents[rank] = Descent(
                self.incumbent, rank, self._layout, self._surrogates.fleet_model, self._local_rng
            )
        self._descents[rank].run(search)

    def _search_neighbourhoods(self, rank: Rank, search: Search) -> None:
        packing = self.best.copy()

        def enough() -> bool:
            return self.incumbent.judge(packing)[rank] <= self.bound(rank)

        self._neighbourhoods.improve(packing, rank, search, enough)
        self.incumbent.offer(packing)

    def _repair(self, packing: Packing, rank: Rank, cap: int, search: Search) -> None:
        def enough() -> bool:
            return self.incumbent.judge(packing)[rank] <= cap

        if Method.NEIGHBOURHOODS in self._methods and not enough():
            Neighbourhoods(self._rng, self.incumbent.judge).improve(packing, rank, search, enough)


def _slice(turn: int) -> float:
    return _FIRST_SLICE * (1 << min(turn, 20))
