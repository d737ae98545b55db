"""The steps of a search for requests that come and go: a bound, and a sweep that it guides."""

import numpy as np

from solvers.exact.lifetimes import Sweep
from solvers.exact.packing import Packing, Rank
from solvers.exact.relax.patterns import PatternSearch
from solvers.exact.relax.relaxation import Relaxation
from solvers.exact.relax.timeline import Timeline
from solvers.exact.standing import Standing
from solvers.search import Search

_LEAST_MARGIN = 0.96  # a sweep can't pack as tightly as the flow, so it plans for a smaller cloud


class TimelineSteps:
    def __init__(self, standing: Standing, dice: np.random.Generator) -> None:
        self._standing, self._problem, self._dice = standing, standing.problem, dice
        self.timeline = Timeline(standing.problem)
        self._refused: set[int] = set()
        self._sweeps = 0

    def bound(self, rank: Rank, search: Search) -> None:
        """Take prices from one busy moment, a different one each time, to the whole timeline."""
        if rank == Rank.MISSES:
            return
        standing, timeline, dice = self._standing, self.timeline, self._dice
        sizes, score = self._problem.sizes, standing.score
        busy = Relaxation(
            Packing(self._problem), timeline.busiest(sizes * dice.uniform(0.5, 1, len(sizes)))
        )
        yardstick = timeline.yardstick(
            PatternSearch(busy, rank, score._replace(lost=0), dice), search
        )
        if not yardstick:
            return
        prices, holds = yardstick
        if rank == Rank.COST:
            standing.prove(rank, timeline.least_cost(prices, holds, score.lost, score.cost, search))
            return
        bound, _ = timeline.least_lost(prices, int(holds.sum()))
        standing.prove(rank, bound)
        smaller = int(holds.sum() * dice.uniform(_LEAST_MARGIN, 1))
        _, self._refused = timeline.least_lost(prices, smaller)

    def sweep(self, rank: Rank, search: Search) -> None:
        self._sweeps += 1
        sweep = Sweep(self._problem, aligned=self._sweeps % 3 != 0)
        self._standing.offer(sweep.run(search, self._refused if rank == Rank.LOST else ()))
