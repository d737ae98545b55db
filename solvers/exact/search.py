"""The lexicographic search: which step runs when, for how long, and on which cores.

OR-Tools and Numba each take half a second to load, so the steps that need them import them. An
answer that first fit and the volume bound settle, or that has no time for more, waits for neither.
"""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property, partial
from math import inf
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from solvers.budget import Budget
from solvers.exact.bounds.steps import SurrogateBounds
from solvers.exact.cpsat.size import LIKELY_TO_FINISH, SMALL, TINY, model_size
from solvers.exact.incumbent import Incumbent
from solvers.exact.local_search.steps import LocalSearch, has_long_timeline, is_available, is_loaded
from solvers.exact.methods import ALL_METHODS, Method, Methods
from solvers.exact.packing import Packing, Rank, Score
from solvers.exact.sweep import Sweep

if TYPE_CHECKING:
    from solvers.exact.column_generation.steps import PatternSteps

# Column generation comes first within any of these limits on shapes and on guests to a host.
_MANY_SHAPES = 100
_QUICK_PATTERNS = (15, inf), (_MANY_SHAPES, 12), (inf, 4)
_PATTERNS_SHARE = 0.5  # Column generation with many shapes leaves the rest for local search.
_SECONDS_TO_BUILD = 3e-5  # Building the whole model takes this for each unit of its size.
_FIRST_SLICE = 0.3  # A step gets this many seconds at first, so that easy problems end soon.
_WORTHWHILE = 0.05  # Local search keeps the cores while each slice closes this share of the gap.
_LEAST_SHARE = 0.1  # Local search on a large problem needs this share of the time to get far.
_LEAST_MARGIN = 0.96  # A sweep cannot pack as tightly as the flow, so it plans for a smaller cloud.


class _Step(NamedTuple):
    """A method, and the time that it may take."""

    method: Method
    run: Callable[[Rank, Budget], None]
    share: float = 1
    """The share of the time that is left."""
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
        self._surrogates = SurrogateBounds(self.incumbent)
        # The relaxations and the local search may run at once, so they share no random generator.
        self._rng, local_rng = np.random.default_rng(seed % 2**63).spawn(2)
        self._local = LocalSearch(self.incumbent, self._surrogates.fleets, local_rng)
        self._repairer = LocalSearch(self.incumbent, self._surrogates.fleets, self._rng)
        self._turns: Counter[tuple[int, ...]] = Counter()
        self._size = model_size(self.problem)
        self._working: tuple[Rank, Budget] | None = None
        self._latest, self._started = "", time.monotonic()

    @property
    def best(self) -> Packing:
        return self.incumbent.best

    @property
    def score(self) -> Score:
        return self.incumbent.score

    def bound(self, rank: Rank) -> int:
        return self.incumbent.bound(rank)

    def run(self, ranks: Sequence[Rank], budget: Budget) -> None:
        """Take the objectives in order, and come back to open ones while there is time."""
        settled = self.incumbent.settled
        while budget.remaining and not all(map(settled, ranks)):
            for rank in ranks:
                later = any(not settled(r) for r in ranks if r > rank)
                self._work_on(rank, budget.part(0.7 if later and budget.remaining > 0.5 else 1))
        for rank in ranks:
            self._volume_bound(rank, budget)

    def reach(self, goal: Score, budget: Budget) -> bool | None:
        """Whether a packing is as good as `goal` on value and misses; None if that stays open."""
        self.incumbent.goal = goal
        for rank in (Rank.LOST, Rank.MISSES):
            self._work_on(rank, budget)
            if self.score[: rank + 1] < goal[: rank + 1]:
                return True
            if self.score[rank] > goal[rank]:
                return False if self.bound(rank) > goal[rank] else None
        return True

    def refutes(self, lost: int, budget: Budget) -> bool:
        """Whether the quick bounds alone prove that more than this value must be left out."""
        self._volume_bound(Rank.LOST, budget)
        if self.bound(Rank.LOST) <= lost:
            self._run(self._quick_bounds(Rank.LOST, 0, budget), Rank.LOST, budget)
        return self.bound(Rank.LOST) > lost

    def _on_change(self) -> None:
        if self._working:
            rank, budget = self._working
            self._report(rank, self._latest)
            if self.incumbent.settled(rank):
                budget.stop()

    def _volume_bound(self, rank: Rank, budget: Budget) -> None:
        if Method.VOLUME in self._methods and not self.incumbent.settled(rank):
            self._report(rank, Method.VOLUME)
            self._surrogates.volume(rank, budget)

    def _work_on(self, rank: Rank, whole_time: Budget) -> None:
        self._volume_bound(rank, whole_time)
        with whole_time.child() as budget:
            self._working = rank, budget
            while budget.remaining and not self.incumbent.settled(rank):
                context = self.score[:rank]
                self._turns[context] += 1
                self._take_turn(rank, self._turns[context] - 1, budget)
            self._working = None
        self._report(rank, "done")

    def _take_turn(self, rank: Rank, turn: int, budget: Budget) -> None:
        """Each kind of step in turn. Each turn gives them twice the time of the one before."""
        seconds = _slice(turn)
        patterns_first = not turn and self._suits_patterns()
        fleet = [_Step(Method.FLEET, self._surrogates.fleet, 0.3, 1)] if rank == Rank.COST else []
        if turn == 0 and self._size <= TINY:
            self._run([_Step(Method.WHOLE, self._solve_whole, 1, seconds)], rank, budget)
        if not patterns_first:
            self._run(fleet, rank, budget)
            self._run(self._local_search(rank, seconds, budget), rank, budget)
        self._side_by_side(self._quick_bounds(rank, turn, budget), rank, budget)
        if not patterns_first:
            self._search_locally(rank, seconds, budget)
        started = time.monotonic()
        # A dive that runs out of time finds nothing, so local search must have some time left.
        share = _PATTERNS_SHARE if patterns_first and self._has_many_shapes() else 1
        for_patterns = budget.part(share)
        self._side_by_side(self._column_generation(rank, turn, budget), rank, for_patterns)
        if patterns_first:
            self._run(fleet, rank, budget)
        self._search_locally(rank, max(seconds, (time.monotonic() - started) / 2), budget)
        if self._size <= SMALL:
            self._run([_Step(Method.WHOLE, self._solve_whole, 1, 3 * seconds)], rank, budget)

    def _suits_patterns(self) -> bool:
        """Column generation converges quickly with few shapes, or with few guests to a host."""
        placed = int(self.problem.arrays.guests.sum()) - sum(self.best.left)
        shapes, a_host = len(self.problem.shapes), placed / max(len(self.best.loads), 1)
        quick = any(shapes <= most and a_host <= guests for most, guests in _QUICK_PATTERNS)
        return quick and not self.problem.timed

    def _has_many_shapes(self) -> bool:
        return len(self.problem.shapes) > _MANY_SHAPES

    def _search_locally(self, rank: Rank, seconds: float, budget: Budget) -> None:
        """Give local search all of the cores, for as long as that is worthwhile."""
        if self._size > SMALL and self._local.is_descending(rank):
            seconds = max(seconds, _LEAST_SHARE * budget.time_limit)
        while budget.remaining:
            before, gap = self.score[rank], self.score[rank] - self.bound(rank)
            self._run(self._local_search(rank, seconds, budget), rank, budget)
            if before - self.score[rank] <= _WORTHWHILE * gap:
                break

    def _side_by_side(self, steps: Iterable[_Step], rank: Rank, budget: Budget) -> None:
        """Run the steps on half of the cores, and local search on the others until they end."""
        steps, half = [step for step in steps if step.method in self._methods], budget.cores // 2
        local = self._local.has_started if self.problem.timed else self._local.is_descending
        if not (steps and half and local(rank)):
            self._run(steps, rank, budget)
            return

        def search_locally(beside: Budget) -> None:
            while beside.remaining:
                self._run(self._local_search(rank, 1, budget), rank, beside)

        with ThreadPoolExecutor(1) as thread, budget.child() as beside:
            running = thread.submit(search_locally, replace(beside, workers=budget.cores - half))
            try:
                self._run(steps, rank, replace(budget, workers=half))
            finally:
                beside.stop()
            running.result()

    def _run(self, steps: Iterable[_Step], rank: Rank, budget: Budget) -> None:
        for step in steps if budget.remaining else ():
            if step.method in self._methods and budget.remaining:
                self._latest = step.method
                self._report(rank, step.method)
                step.run(rank, budget.part(step.share, step.seconds))

    def _longest_step(self, rank: Rank, turn: int) -> float:
        """The seconds for which a relaxation may keep a more promising step waiting."""
        if self._size <= LIKELY_TO_FINISH and Method.WHOLE in self._methods:
            return 3 * _slice(turn)
        if self._local.is_descending(rank) and not self._suits_patterns():
            return 20 * _slice(turn)
        return inf

    def _quick_bounds(self, rank: Rank, turn: int, budget: Budget) -> Iterator[_Step]:
        most = self._longest_step(rank, turn)
        if self.problem.timed and rank != Rank.MISSES:
            yield _Step(Method.TIMELINE, self._surrogates.timeline, 0.4, most)
        if rank == Rank.COST and self.problem.timed:
            yield _Step(Method.FLEET, self._surrogates.fleet, 0.1, 1)
        if turn == 0 and self._patterns.affordable(budget):
            yield _Step(Method.FLUID, self._patterns.fluid_bound, 0.4, most)

    def _column_generation(self, rank: Rank, turn: int, budget: Budget) -> Iterator[_Step]:
        patterns, most = self._patterns, self._longest_step(rank, turn)
        if self.problem.timed:
            # Once the overload search is at work, these seldom add to what their first turn gave.
            if turn % 4 and self._local.has_started(rank):
                return
            if rank != Rank.MISSES and patterns.affordable(budget):
                yield _Step(Method.PATTERN_BOUND, patterns.price_a_peak, 0.2, most)
                yield _Step(Method.TIMELINE, self._surrogates.timeline, 0.4, most)
            # A long timeline takes seconds to sweep, so overload search tries for a goal first.
            trying = self.incumbent.goal and not turn and self._local.has_started(rank)
            if not (trying and has_long_timeline(self.problem)):
                yield _Step(Method.SWEEP, self._sweep, 0.7)
        elif patterns.affordable(budget):
            yield _Step(Method.PATTERNS, patterns.dive, 0.3 if turn else 0.6, most)
            yield _Step(Method.PATTERN_BOUND, patterns.pattern_bound, 0.4, most)
            yield _Step(Method.INTEGER_MASTER, patterns.recombine, 0.3, 2 * _slice(turn))

    def _local_search(self, rank: Rank, seconds: float, objective_ends: Budget) -> Iterator[_Step]:
        compiled = Method.OVERLOAD in self._methods and is_available(
            self.problem, self.bound(Rank.LOST), self._size, self._started, objective_ends
        )
        if compiled:
            descend = partial(self._local.descend, objective_ends=objective_ends)
            yield _Step(Method.OVERLOAD, descend, 1, seconds)
        # CP-SAT is far slower, but needs no compiling and can reach the ways outside a sample.
        if not compiled or (self._has_sampled_ways and not self._local.is_descending(rank)):
            yield _Step(Method.NEIGHBOURHOODS, self._local.search_neighbourhoods, 1, seconds / 2)

    @cached_property
    def _has_sampled_ways(self) -> bool:
        return not all(fit.complete for fit in self.problem.table.fits)

    @cached_property
    def _patterns(self) -> "PatternSteps":
        from solvers.exact.column_generation.steps import PatternSteps

        return PatternSteps(self.incumbent, self._surrogates.learn, self._repair, self._rng)

    def _solve_whole(self, rank: Rank, budget: Budget) -> None:
        from solvers.exact.whole_model import solve_whole

        if budget.remaining < self._size * _SECONDS_TO_BUILD:
            return
        score, proof = self.score, self._patterns.proof(rank)
        packing, bound = solve_whole(self.problem, rank, score, self.bound(rank), proof, budget)
        self.incumbent.prove(rank, score, bound)
        if packing:
            self.incumbent.offer(packing)

    def _sweep(self, rank: Rank, budget: Budget) -> None:
        share = self._rng.uniform(_LEAST_MARGIN, 1)
        refused = self._surrogates.refused(share) if rank == Rank.LOST else ()
        sweep = Sweep(self.problem, aligned=self._rng.random() < 2 / 3)
        self.incumbent.offer(sweep.run(budget, refused))

    def _repair(self, packing: Packing, rank: Rank, budget: Budget) -> Packing:
        if Method.OVERLOAD in self._methods and is_loaded():
            return self._repairer.repair_by_overload(packing, rank, budget)
        if Method.NEIGHBOURHOODS in self._methods:
            return self._repairer.repair_by_neighbourhoods(packing, rank, budget)
        return packing


def _slice(turn: int) -> float:
    return _FIRST_SLICE * (1 << min(turn, 20))
