"""The CP-SAT model of a schedule: how many hosts of each offer are in service in each period."""

from collections import defaultdict
from collections.abc import Iterable
from fractions import Fraction
from math import gcd, lcm
from typing import NamedTuple

import numpy as np
from ortools.sat.python import cp_model

from solvers.budget import Budget
from solvers.exact.cpsat.engine import CpSatRun, total, weighted
from solvers.sizing.schedule.needs import FleetNeed
from solvers.sizing.schedule.problem import Fleet, Schedule, ScheduleProblem

_PARAMETERS = {"num_workers": 1, "linearization_level": 2}


class Candidate(NamedTuple):
    """The cheapest schedule found, and a bound on the cost, which is None if there is none."""

    schedule: Schedule | None
    bound: Fraction | None


class ScheduleModel:
    """The schedules that meet some needs, less those that have been ruled out."""

    def __init__(self, problem: ScheduleProblem, needs: Iterable[FleetNeed]) -> None:
        self._problem, self._model = problem, cp_model.CpModel()
        self._needs: list[FleetNeed] = []
        self._has_any: dict[int, cp_model.IntVar] = {}
        self._fleets: list[list[cp_model.IntVar]] = []
        for period in range(len(problem.periods)):
            self._fleets.append(self._new_fleet(period))
        by_type = defaultdict[str, list[cp_model.IntVar]](list)
        for offer, count in zip(problem.offers, self._fleets[-1], strict=False):
            by_type[offer.name].append(count)
            if offer.limit is not None:
                self._model.add(sum(by_type[offer.name]) <= offer.limit)
        costs = [*zip(self._fleets[-1], problem.prices, strict=True)]
        for months, fleet in zip(problem.periods, self._fleets, strict=True):
            costs += zip(fleet, (len(months) * cost for cost in problem.monthly), strict=True)
        numerator = gcd(*(cost.numerator for _, cost in costs)) or 1
        self._unit = Fraction(numerator, lcm(*(cost.denominator for _, cost in costs)))
        self._cost = total((count, int(cost / self._unit)) for count, cost in costs)
        for need in needs:
            self.require(need)

    def _new_fleet(self, period: int) -> list[cp_model.IntVar]:
        problem, fleet = self._problem, []
        for place, (least, most) in enumerate(problem.bounds(period)):
            is_offer, before = place < len(problem.offers), self._fleets[-1:]
            if before and is_offer and not problem.can_buy(period):
                fleet.append(before[0][place])
                continue
            fleet.append(count := self._model.new_int_var(least, most, ""))
            if before:
                self._model.add(
                    count >= before[0][place] if is_offer else count <= before[0][place]
                )
        return fleet

    def require(self, need: FleetNeed) -> None:
        if need.amount + max(need.lost or 0, 0) <= 0:
            return
        self._needs.append(need)
        fleet, offers = self._fleets[need.period], len(self._problem.offers)
        step = max(1, int(np.gcd.reduce(need.room))) if len(need.room) else 1
        room = weighted(fleet, need.room // step)
        self._model.add(room >= -(-(need.amount + (need.lost or 0)) // step))
        for count, size in zip(fleet[:offers], need.room.tolist(), strict=False):
            if need.lost is not None and size > need.lost and need.amount > 0:
                enough = room >= -(-(need.amount + size) // step)
                self._model.add(enough).only_enforce_if(self._any(count))

    def _any(self, count: cp_model.IntVar) -> cp_model.IntVar:
        if count.index not in self._has_any:
            flag = self._has_any[count.index] = self._model.new_bool_var("")
            self._model.add(count == 0).only_enforce_if(~flag)
        return self._has_any[count.index]

    def allows(self, schedule: Schedule) -> bool:
        """Whether it meets the needs."""
        offers = len(self._problem.offers)
        return all(need.is_met(schedule[need.period], offers) for need in self._needs)

    def rule_out_up_to(self, period: int, fleet: Fleet) -> None:
        """The period must have more of something than this fleet has."""
        pairs = zip(self._fleets[period], fleet, strict=True)
        self._require_one(count > n for count, n in pairs)

    def rule_out(self, beginning: Schedule) -> None:
        """No schedule begins with just these fleets."""
        fleets = zip(self._fleets, beginning, strict=False)
        self._require_one(c != n for own, fleet in fleets for c, n in zip(own, fleet, strict=True))

    def _require_one(self, conditions: Iterable[cp_model.BoundedLinearExpression | bool]) -> None:
        flags = []
        for condition in conditions:
            flags.append(flag := self._model.new_bool_var(""))
            self._model.add(condition).only_enforce_if(flag)
        self._model.add_bool_or(flags)

    def nearest(self, wanted: Iterable[FleetNeed], budget: Budget) -> Schedule | None:
        """A schedule that lacks the least of these further needs, counted in hosts."""
        model, lacks = self._model.clone(), []
        for need in (need for need in wanted if need.amount > 0 and need.room.max(initial=0) > 0):
            lack = model.new_int_var(0, need.amount - int(need.room.clip(max=0).sum()), "")
            model.add(weighted(self._fleets[need.period], need.room) + lack >= need.amount)
            lacks.append(lack * (1 / int(need.room.max())))
        model.minimize(sum(lacks))
        run = CpSatRun(model, budget, **_PARAMETERS)
        return self._schedule(run.solver) if run.found else None

    def _schedule(self, solver: cp_model.CpSolver) -> Schedule:
        return tuple(tuple(map(solver.value, fleet)) for fleet in self._fleets)

    def cheapest(
        self, budget: Budget, beginning: Schedule = (), below: Fraction | None = None
    ) -> Candidate:
        """Of those that begin so and cost less than `below`. Its hosts come as late as may be."""
        model = self._model.clone()
        for own, fleet in zip(self._fleets, beginning, strict=False):
            for count, n in zip(own, fleet, strict=True):
                model.add(count == n)
        if below is not None:
            model.add(self._cost < int(below / self._unit))
        model.minimize(self._cost)
        run = CpSatRun(model, budget.part(0.7), **_PARAMETERS)
        bound = None if run.infeasible else max(run.bound, 0) * self._unit
        if not run.found:
            return Candidate(None, bound)
        model.add(self._cost <= run.solver.value(self._cost))
        for count in self._fleets[-1]:
            model.add(count <= run.solver.value(count))
        model.minimize(sum(count for fleet in self._fleets for count in fleet))
        later = CpSatRun(model, budget, **_PARAMETERS)
        return Candidate(self._schedule((later if later.found else run).solver), bound)
