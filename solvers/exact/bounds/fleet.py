"""The fleet in whole numbers: how many hosts of each class to open. It is a bound and a target."""

from collections import Counter
from collections.abc import Sequence
from math import ceil

import numpy as np
from numpy.typing import NDArray
from ortools.sat.python import cp_model

from solvers.budget import Budget
from solvers.exact.bounds.groups import GroupNeeds
from solvers.exact.bounds.volume import Surrogate, distinct_lines
from solvers.exact.cpsat.engine import CpSatRun, total
from solvers.exact.packing import Score
from solvers.model.fits import Floats, Ints
from solvers.model.problem import Problem

Needs = Sequence[tuple[Surrogate, int]]
"""Constraints, each with the capacity that the hosts in use must have."""

_SLACK_STEPS = 2**20  # Spare capacity is measured in so many parts of the need.
# Presolve is off, because it would substitute the totals away.
_PARAMETERS = {"num_workers": 1, "cp_model_presolve": False, "linearization_level": 2}


class FleetModel:
    """Fleets that meet the needs, and the groups' within `caps`. Free hosts are always open."""

    def __init__(self, problem: Problem, needs: Needs, groups: GroupNeeds, caps: Score) -> None:
        self._problem, self._groups, self._caps = problem, groups, caps
        self._paid, self._always = np.flatnonzero(problem.cost), problem.cost == 0
        needs = [(s, need) for s, need in needs if need > s.capacity[self._always].sum()]
        facts = np.column_stack([problem.kind_of, problem.cost, *(s.capacity for s, _ in needs)])
        classes, self._class_of = distinct_lines(facts[self._paid])
        self._kind, self._cost, *capacities = classes.T
        self._sizes = np.bincount(self._class_of, minlength=len(classes))
        self._needs = [
            (capacity, need, need - int(s.capacity[self._always].sum()))
            for capacity, (s, need) in zip(capacities, needs, strict=True)
        ]
        self._wanted = self._hosts_wanted()

    def least_cost(self, known: int, budget: Budget) -> int:
        """A proven bound, given one that is `known`."""
        model, _, cost, _ = self._model(with_slack=False)
        model.add(cost >= known)
        model.minimize(cost)
        if model.validate():  # sums too large for CP-SAT
            return known
        bound = CpSatRun(model, budget, **_PARAMETERS).solver.best_objective_bound
        return ceil(max(known, bound - 0.25))

    def roomiest(
        self, most_cost: int, load: Floats, most_new: int | None, budget: Budget
    ) -> NDArray[np.bool_] | None:
        """The hosts of the fleet within `most_cost` whose tightest need has the most to spare.

        `load` is what each host holds now. The fullest of a class stay open, and at most
        `most_new` empty hosts are opened.
        """
        model, opened, cost, slack = self._model(with_slack=True)
        model.add(cost <= most_cost)
        if most_new is not None:
            used = np.bincount(self._class_of, load[self._paid] > 0, len(opened)).astype(int)
            new = [model.new_int_var(0, size, "") for size in self._sizes.tolist()]
            for count, more, now in zip(opened, new, used.tolist(), strict=True):
                model.add(count <= now + more)
            model.add(sum(new) <= most_new)
        model.maximize(slack)
        if model.validate() or not (outcome := CpSatRun(model, budget, **_PARAMETERS)).found:
            return None
        counts = np.array([outcome.solver.value(count) for count in opened], dtype=np.int64)
        order = np.lexsort((-load[self._paid], self._class_of))
        firsts = self._sizes.cumsum() - self._sizes
        rank_in_class = np.arange(len(order)) - firsts.repeat(self._sizes)
        chosen: NDArray[np.bool_] = self._always.copy()
        chosen[self._paid[order]] = rank_in_class < counts.repeat(self._sizes)
        return chosen

    def _model(
        self, with_slack: bool
    ) -> tuple[cp_model.CpModel, list[cp_model.IntVar], cp_model.LinearExpr, cp_model.IntVar]:
        """The model, the hosts opened of each class, their cost, and the least spare capacity."""
        model = cp_model.CpModel()
        # Classes that differ only in their zone would multiply the branches. So the cost and the
        # tightest need are stated on totals over such classes.
        tightest = max(self._needs, key=lambda n: n[2] / max(1, n[0] @ self._sizes), default=None)
        alike = np.column_stack([self._cost, tightest[0] if tightest else self._cost])
        types, type_of = distinct_lines(alike)
        totals = [model.new_int_var(0, int(n), "") for n in np.bincount(type_of, self._sizes)]
        opened = [model.new_int_var(0, size, "") for size in self._sizes.tolist()]
        parts: list[list[cp_model.IntVar]] = [[] for _ in totals]
        for count, index in zip(opened, type_of.tolist(), strict=True):
            parts[index].append(count)
        for hosts, counts in zip(totals, parts, strict=True):
            model.add(sum(counts) == hosts)
        slack = model.new_int_var(0, _SLACK_STEPS if with_slack else 0, "")
        for entry in self._needs:
            capacity, need, to_buy = entry
            held = (
                _weighted(totals, types[:, 1]) if entry is tightest else _weighted(opened, capacity)
            )
            scale = max(1, 64 * _SLACK_STEPS // need) if with_slack else 1
            model.add(scale * (held - to_buy) >= scale * need // _SLACK_STEPS * slack)
        self._spread_groups(model, opened)
        return model, opened, _weighted(totals, types[:, 0]), slack

    def _hosts_wanted(self) -> Counter[tuple[tuple[bool, ...], bool, int]]:
        """How many groups have each set of kinds, softness, and number of hosts to open there."""
        groups, lost = self._groups, self._caps.lost
        kinds = len(self._problem.kinds)
        always = np.bincount(self._problem.kind_of[self._always], minlength=kinds)
        wanted: Counter[tuple[tuple[bool, ...], bool, int]] = Counter()
        for spread in groups.spreads:
            soft = spread.group.is_soft
            gone = 0 if soft else groups.members_lost(lost, spread.least_value)
            hosts = -(-(spread.members - gone + spread.taken) // spread.per_host)
            if (to_open := hosts - int(always @ spread.kinds)) > 0:
                wanted[tuple(spread.kinds.tolist()), soft, to_open] += 1
        return wanted

    def _spread_groups(self, model: cp_model.CpModel, opened: list[cp_model.IntVar]) -> None:
        groups, lost = self._groups, self._caps.lost
        misses = []
        for (allowed, soft, to_open), count in self._wanted.items():
            short = model.new_int_var(0, to_open if soft else 0, "")
            model.add(
                _weighted(opened, np.array(allowed, dtype=int)[self._kind]) + short >= to_open
            )
            misses.append((short, count))
        model.add(total(misses) <= min(self._caps.misses + groups.soft_members_lost(lost), 2**40))


def _weighted(hosts: Sequence[cp_model.IntVar], weights: Ints) -> cp_model.LinearExpr:
    return cp_model.LinearExpr.weighted_sum(hosts, weights.tolist())
