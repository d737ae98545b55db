"""The CP-SAT model of a fleet: how many hosts of each class are on, judged by volume alone."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from ortools.sat.python import cp_model

from solvers.budget import Budget
from solvers.exact.bounds.volume import distinct_lines
from solvers.exact.cpsat.engine import CpSatRun, weighted
from solvers.model.fits import Floats, Ints, Mask

_SLACK_STEPS = 2**20  # Spare capacity is measured in this many parts of the need.
_PARAMETERS = {"num_workers": 1, "linearization_level": 2}


class Minimum(NamedTuple):
    """The hosts that are on must have this much between them."""

    amount: int
    room: Ints


def host_classes(pinned: Mask, *facts: Ints | Mask) -> list[Ints]:
    """The hosts that may be off, in classes that agree in all of the facts."""
    hosts = np.flatnonzero(~pinned)
    _, class_of = distinct_lines(np.column_stack(facts)[hosts])
    return np.split(hosts[np.argsort(class_of, kind="stable")], np.bincount(class_of).cumsum())[:-1]


class FleetModel:
    """Fleets that meet the needs. A host that is in none of the `classes` is always on."""

    def __init__(
        self, cost: Ints, classes: list[Ints], needs: Iterable[Minimum], with_slack: bool = False
    ) -> None:
        self.model = model = cp_model.CpModel()
        self._classes, self._first = classes, [hosts[0] for hosts in classes]
        self._pinned = ~np.isin(np.arange(len(cost)), np.concatenate([[], *classes]))
        self.counts = [model.new_int_var(0, len(hosts), "") for hosts in classes]
        """By class, the hosts that are on."""
        self.slack = model.new_int_var(0, _SLACK_STEPS if with_slack else 0, "")
        """The least share of a need that is to spare."""
        needs = [need for need in needs if self._lacking(need) > 0]
        # Classes that differ only in their zone would multiply the branches. So the cost and the
        # tightest need are stated on totals over such classes.
        tightest = max(needs, key=self._tightness, default=Minimum(0, cost))
        types, type_of = distinct_lines(np.column_stack([cost, tightest.room])[self._first])
        totals = [self._add_total(np.flatnonzero(type_of == n)) for n in range(len(types))]
        self.cost = weighted(totals, types[:, 0]) + int(cost @ self._pinned)
        for need in needs:
            rooms = (
                (totals, types[:, 1]) if need is tightest else (self.counts, need.room[self._first])
            )
            scale = max(1, 64 * _SLACK_STEPS // need.amount) if with_slack else 1
            spare = scale * (weighted(*rooms) - self._lacking(need))
            model.add(spare >= scale * need.amount // _SLACK_STEPS * self.slack)

    def total(self, by_host: Ints) -> cp_model.LinearExpr:
        """The sum, over the hosts that are on, of a fact in which each class agrees."""
        return weighted(self.counts, by_host[self._first]) + int(by_host @ self._pinned)

    def solve(self, budget: Budget, presolve: bool = False) -> CpSatRun | None:
        """None if the sums are too large for CP-SAT. Presolve substitutes the totals away."""
        parameters = _PARAMETERS | {"cp_model_presolve": presolve}
        return None if self.model.validate() else CpSatRun(self.model, budget, **parameters)

    def hosts_on(self, run: CpSatRun, load: Floats | Ints) -> Mask:
        """A solution's hosts. Of each class, they are those with the most load."""
        on = self._pinned.copy()
        for hosts, count in zip(self._classes, self.counts, strict=True):
            on[hosts[np.argsort(-load[hosts], kind="stable")[: run.solver.value(count)]]] = True
        return on

    def _lacking(self, need: Minimum) -> int:
        return need.amount - int(need.room @ self._pinned)

    def _tightness(self, need: Minimum) -> float:
        return self._lacking(need) / max(1, int(need.room @ ~self._pinned))

    def _add_total(self, classes: Ints) -> cp_model.IntVar:
        hosts = self.model.new_int_var(0, sum(len(self._classes[n]) for n in classes), "")
        self.model.add(sum(self.counts[n] for n in classes) == hosts)
        return hosts
