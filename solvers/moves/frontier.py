"""The plans found for switching off hosts: the best one, and the curve that the others draw."""

from fractions import Fraction
from typing import NamedTuple

import numpy as np

from instances import plain
from solvers.budget import Budget
from solvers.moves.assignment import Arrival, Assignment, Mask
from solvers.moves.outcome import Saving, as_plan, verified_plan
from solvers.moves.spare import FatalLoss, Spare


class Candidate(NamedTuple):
    """A plan that keeps the limits and the spare. Its cost is in the packing's units."""

    cost: int
    weight: int
    steps: list[Arrival]
    end: Assignment
    off: Mask


class Frontier:
    """It starts with no moves, and the `unused` hosts off. `plan` is the best one, verified."""

    def __init__(self, today: Assignment, spare: Spare | None, unused: Mask) -> None:
        self._problem, self._spare, self._unused = today.problem, spare, unused
        self.best = self._candidate([], today, unused)
        self.plan = as_plan(self._problem, [], np.flatnonzero(unused).tolist())
        self._points = [(self.best.cost, self._saving(self.best))]

    def in_own_units(self, cost: int) -> Fraction:
        return self._problem.packing.fixed_cost + cost * self._problem.packing.cost_unit

    def offer(
        self, steps: list[Arrival], end: Assignment, off: Mask, budget: Budget
    ) -> FatalLoss | None:
        """Keep the plan if it is the best or adds to the curve. Returns a loss that it fails."""
        found, most = self._candidate(steps, end, off), self._problem.limits.max_moves
        is_best = (*found[:2], len(steps)) < (*self.best[:2], len(self.best.steps))
        beaten = any(cost <= found.cost and p.moves <= len(steps) for cost, p in self._points)
        if (beaten and not is_best) or (most is not None and len(steps) > most) or budget.stopped:
            return None
        hosts = np.flatnonzero(found.off).tolist()
        if self._spare:
            try:
                if loss := self._spare.fatal_loss(as_plan(self._problem, steps, hosts), budget):
                    return loss
            except TimeoutError:
                return None
        if is_best:
            self.best, self.plan = found, verified_plan(self._problem, steps, hosts)
        self._points.append((found.cost, self._saving(found)))
        return None

    def curve(self) -> tuple[Saving, ...]:
        """Each point takes more moves than the one before, and frees more. The last is the best."""
        points, dearest = [self._saving(self.best)], self.best.cost
        for cost, point in sorted(self._points, key=lambda entry: (entry[0], entry[1].moves)):
            if cost > dearest and point.moves < points[-1].moves:
                points.append(point)
                dearest = cost
        return tuple(reversed(points))

    def _candidate(self, steps: list[Arrival], end: Assignment, off: Mask) -> Candidate:
        off = off | (self._unused & ~np.isin(np.arange(len(off)), end.host))
        weight = int(self._problem.weight[[step.guest for step in steps]].sum())
        return Candidate(int(self._problem.packing.cost @ ~off), weight, steps, end, off)

    def _saving(self, plan: Candidate) -> Saving:
        problem = self._problem
        memory = int(problem.memory[[step.guest for step in plan.steps]].sum())
        freed = int(problem.packing.cost @ plan.off) * problem.packing.cost_unit
        return Saving(len(plan.steps), memory, int(plan.off.sum()), plain(freed))
