"""The plans found for switching off hosts: the best one, and the curve that the others draw."""

from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from instances.formats.fields import plain
from instances.formats.plan import Plan, Saving
from solvers.budget import Budget
from solvers.model.fits import Mask
from solvers.moves.assignment import Arrival, Assignment
from solvers.moves.emptying import Target
from solvers.moves.outcome import as_plan
from solvers.moves.promises import Breach, Promises


class FoundPlan(NamedTuple):
    """A plan that keeps the limits and the promises. Its cost is in the packing's units."""

    cost: int
    weight: int
    steps: list[Arrival]
    end: Assignment
    target: Target


def _rank(plan: FoundPlan) -> tuple[int, int, int, int]:
    """Of plans that cost the same, one that makes room for a blocked flavor comes first."""
    return plan.cost, -len(plan.target.remedial), plan.weight, len(plan.steps)


class Frontier:
    """It starts with no moves. Where nothing is promised, the `unused` hosts are off already."""

    def __init__(self, today: Assignment, promises: Promises, unused: Mask) -> None:
        self._problem, self._promises = today.problem, promises
        self._unused, none = unused & promises.are_empty, np.zeros_like(unused)
        self.best = self._found_plan([], today, Target(none, none, none))
        self._points = [self.best]
        self._most_moves: int | None = None
        self.timed_out = False
        """Whether some plan was dropped for want of time to check it."""

    def limit_to(self, most_moves: int) -> None:
        """From now on no plan is longer, and a plan is kept only if it is the best."""
        self._points = [point for point in self._points if len(point.steps) <= most_moves]
        self.best, self._most_moves = min(self._points, key=_rank), most_moves

    def in_own_units(self, cost: int) -> Fraction:
        return self._problem.packing.fixed_cost + cost * self._problem.packing.cost_unit

    def plan(self, found: FoundPlan) -> Plan:
        off = np.flatnonzero(found.target.off).tolist()
        return replace(as_plan(self._problem, found.steps, off), switches_off=True)

    def offer(
        self, steps: list[Arrival], end: Assignment, target: Target, budget: Budget
    ) -> Breach | None:
        """Keep the plan if it is the best or adds to the curve. Returns what it breaks."""
        found, most = self._found_plan(steps, end, target), self._most_moves
        is_best = _rank(found) < _rank(self.best)
        beaten = any(p.cost <= found.cost and len(p.steps) <= len(steps) for p in self._points)
        is_wanted = (is_best or not beaten) if most is None else (is_best and len(steps) <= most)
        if budget.stopped or not is_wanted:
            return None
        try:
            if breach := self._promises.breach(self.plan(found), budget):
                return breach
        except TimeoutError:
            self.timed_out = True
            return None
        if is_best:
            self.best = found
        if most is None:
            self._points.append(found)
        return None

    def curve(self) -> tuple[Saving, ...]:
        """Each point takes more moves than the one before, and frees more. The last is the best."""
        points = [self.best]
        for point in sorted(self._points, key=lambda point: (point.cost, len(point.steps))):
            if point.cost > points[-1].cost and len(point.steps) < len(points[-1].steps):
                points.append(point)
        return tuple(map(self._saving, reversed(points)))

    def _found_plan(self, steps: list[Arrival], end: Assignment, target: Target) -> FoundPlan:
        off = target.off | (self._unused & ~np.isin(np.arange(len(target.off)), end.host))
        weight = int(self._problem.weight[[step.guest for step in steps]].sum())
        cost = int(self._problem.packing.cost @ ~off)
        return FoundPlan(cost, weight, steps, end, target._replace(off=off))

    def _saving(self, plan: FoundPlan) -> Saving:
        problem, off = self._problem, plan.target.off
        memory = int(problem.memory[[step.guest for step in plan.steps]].sum())
        freed = int(problem.packing.cost @ off) * problem.packing.cost_unit
        return Saving(len(plan.steps), memory, int(off.sum()), plain(freed))
