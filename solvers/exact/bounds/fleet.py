"""The fleet in whole numbers: how many hosts of each class to open. It is a bound and a target."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from solvers.budget import Budget
from solvers.exact.bounds.fleet_model import FleetModel, Minimum, host_classes
from solvers.exact.bounds.groups import GroupNeeds
from solvers.exact.bounds.volume import Surrogate
from solvers.exact.cpsat.engine import total
from solvers.exact.packing import Score
from solvers.model.fits import Floats, Mask
from solvers.model.problem import Problem


class Fleets:
    """Fleets that meet the needs, and the groups' within `caps`. Free hosts are always open.

    The `needs` are constraints, each with the capacity that the hosts in use must have.
    """

    def __init__(
        self,
        problem: Problem,
        needs: Sequence[tuple[Surrogate, int]],
        groups: GroupNeeds,
        caps: Score,
    ) -> None:
        self._problem, self._groups, self._caps = problem, groups, caps
        self._always = problem.cost == 0
        self._needs = [Minimum(n, s.capacity) for s, n in needs if n > s.capacity @ self._always]
        rooms = (need.room for need in self._needs)
        self._classes = host_classes(self._always, problem.kind_of, problem.cost, *rooms)
        self._wanted = self._hosts_wanted()

    def least_cost(self, known: int, budget: Budget) -> int:
        """A proven bound, given one that is `known`."""
        fleet = self._model(with_slack=False)
        fleet.model.add(fleet.cost >= known)
        fleet.model.minimize(fleet.cost)
        run = fleet.solve(budget)
        return max(known, run.bound) if run else known

    def roomiest(
        self, most_cost: int, load: Floats, most_new: int | None, budget: Budget
    ) -> Mask | None:
        """The hosts of the fleet within `most_cost` whose tightest need has the most to spare.

        `load` is what each host holds now. The fullest of a class stay open, and at most
        `most_new` empty hosts are opened.
        """
        fleet = self._model(with_slack=True)
        model = fleet.model
        model.add(fleet.cost <= most_cost)
        if most_new is not None:
            new = [model.new_int_var(0, len(hosts), "") for hosts in self._classes]
            for hosts, count, more in zip(self._classes, fleet.counts, new, strict=True):
                model.add(count <= int((load[hosts] > 0).sum()) + more)
            model.add(sum(new) <= most_new)
        model.maximize(fleet.slack)
        run = fleet.solve(budget)
        return fleet.hosts_on(run, load) if run and run.found else None

    def _model(self, with_slack: bool) -> FleetModel:
        fleet = FleetModel(self._problem.cost, self._classes, self._needs, with_slack)
        misses = []
        for (kinds, soft, wanted), count in self._wanted.items():
            short = fleet.model.new_int_var(0, wanted if soft else 0, "")
            allowed = np.array(kinds, dtype=np.int64)[self._problem.kind_of]
            fleet.model.add(fleet.total(allowed) + short >= wanted)
            misses.append((short, count))
        most = self._caps.misses + self._groups.soft_members_lost(self._caps.lost)
        fleet.model.add(total(misses) <= min(most, 2**40))
        return fleet

    def _hosts_wanted(self) -> Counter[tuple[tuple[bool, ...], bool, int]]:
        """How many groups have each set of kinds, softness, and number of hosts needed there."""
        groups, lost = self._groups, self._caps.lost
        kinds = len(self._problem.kinds)
        always = np.bincount(self._problem.kind_of[self._always], minlength=kinds)
        wanted: Counter[tuple[tuple[bool, ...], bool, int]] = Counter()
        for spread in groups.spreads:
            soft = spread.group.is_soft
            gone = 0 if soft else groups.members_lost(lost, spread.least_value)
            hosts = -(-(spread.members - gone + spread.taken) // spread.per_host)
            if hosts > always @ spread.kinds:
                wanted[tuple(spread.kinds.tolist()), soft, hosts] += 1
        return wanted
