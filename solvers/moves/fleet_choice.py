"""Which hosts to leave on, judged by volume alone. It gives the bounds, and the hosts to try."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np
from ortools.sat.python import cp_model

from instances.model.groups import Group
from solvers.budget import Budget
from solvers.exact.bounds.volume import distinct_lines
from solvers.exact.cpsat.engine import CpSatRun
from solvers.model.fits import Ints
from solvers.moves.problem import Mask, MoveProblem
from solvers.moves.volumes import Volumes

_MOST_SETS = 40  # Of the sets of hosts that guests are confined to, the most asked for are used.
_MOST_JOINED = 12  # So many of those sets are also joined in pairs.
_MOST_GROUPS = 8  # So many anti-affinity groups, the largest, are counted.
_PARAMETERS = {"num_workers": 1, "cp_model_presolve": False, "linearization_level": 2}
_weighted = cp_model.LinearExpr.weighted_sum


class Need(NamedTuple):
    """The hosts that are on must have so much between them."""

    amount: int
    room: Ints


class FleetChoice:
    """The `pinned` hosts stay on. The loss of any `protected` host must leave enough room.

    The `promised` needs also count the hosts that are emptied and stay on.
    """

    def __init__(
        self,
        problem: MoveProblem,
        volumes: Volumes,
        pinned: Mask,
        protected: Mask,
        promised: Iterable[Need] = (),
    ) -> None:
        self._cost, self._pinned, self._protected = problem.packing.cost, pinned, protected
        self._promised = list(promised)
        self._needs = [
            *_volume_needs(volumes, volumes.eligible, volumes.room),
            *_group_needs(problem, volumes, volumes.eligible, hard_only=False),
        ]
        # After a loss, a guest may use more hosts than in a plan, and fill has no limit.
        refuges = volumes.refuges.any(axis=1, keepdims=True) & (volumes.refuges | volumes.eligible)
        self._after_loss = [
            *_volume_needs(volumes, refuges, volumes.full_room),
            *_group_needs(problem, volumes, refuges, hard_only=True),
        ] * bool(protected.any())
        self._weight, self._most_moves = volumes.today @ volumes.weight, problem.limits.max_moves
        self._guests = np.bincount(problem.home, minlength=len(pinned))
        rooms = (need.room for need in (*self._needs, *self._after_loss, *self._promised))
        _, self.class_of = distinct_lines(np.column_stack([self._cost, pinned, protected, *rooms]))
        """By host. Hosts of one class differ here only in their guests."""
        order = np.lexsort((-self._weight, self.class_of))
        self._classes = np.split(order, np.bincount(self.class_of).cumsum()[:-1])

    def cheapest(self, budget: Budget) -> tuple[int, Mask | None]:
        """A bound on the cost, and the hosts to switch off in the cheapest fleet found."""
        model, counts, cost, off = self._model(by_host=self._most_moves is not None)
        model.minimize(cost)
        return self._solve(model, counts, off, budget)

    def lightest(self, most_cost: int, budget: Budget) -> tuple[int, Mask | None]:
        """A bound on the weight moved within this cost, and the hosts to switch off for it."""
        model, counts, cost, off = self._model(by_host=True)
        model.add(cost <= most_cost)
        model.minimize(_weighted(off, self._weight.tolist()))
        return self._solve(model, counts, off, budget)

    def target(self, standby: Mask, frozen: Mask, budget: Budget) -> Mask | None:
        """The hosts to switch off, if these stay on and those on `standby` hold nothing."""
        model, counts, cost, off = self._model(by_host=True, standby=standby)
        for host in np.flatnonzero(standby | frozen).tolist():
            model.add(off[host] == 0)
        model.minimize(cost)
        if (cheapest := self._solve(model, counts, off, budget.part(0.5))[1]) is None:
            return None
        model.add(cost <= int(self._cost @ ~cheapest))
        model.minimize(_weighted(off, self._weight.tolist()))
        lighter = self._solve(model, counts, off, budget)[1]
        return (cheapest if lighter is None else lighter) & (self._cost > 0)

    def has_room(self, emptied: Mask) -> bool:
        """Whether the other hosts can hold every guest, by volume."""
        return all(need.room @ ~emptied >= need.amount for need in self._needs)

    def keeps_promises(self, off: Mask) -> bool:
        return all(room @ ~off >= amount for amount, room in self._promised)

    def allows(self, off: Mask) -> bool:
        """Whether they also can after each loss that must be survived, and keep the promises."""
        exposed = self._protected & ~off
        return (
            not (off & self._pinned).any()
            and self.has_room(off)
            and self.keeps_promises(off)
            and all(room @ ~off - room[exposed].max(initial=0) >= n for n, room in self._after_loss)
        )

    def _solve(
        self,
        model: cp_model.CpModel,
        counts: list[cp_model.IntVar],
        off: list[cp_model.IntVar],
        budget: Budget,
    ) -> tuple[int, Mask | None]:
        if model.validate():  # The sums are too large for CP-SAT.
            return 0, None
        run = CpSatRun(model, budget, **_PARAMETERS)
        bound = 0 if run.infeasible else max(0, round(run.solver.best_objective_bound - 0.25))
        if not run.found:
            return bound, None
        if off:
            return bound, np.array([run.solver.value(host) for host in off], dtype=bool)
        chosen = np.zeros(len(self._cost), dtype=bool)
        for hosts, count in zip(self._classes, counts, strict=True):
            chosen[hosts[run.solver.value(count) :]] = True
        return bound, chosen

    def _model(
        self, by_host: bool, standby: Mask | None = None
    ) -> tuple[cp_model.CpModel, list[cp_model.IntVar], cp_model.LinearExpr, list[cp_model.IntVar]]:
        """The model, how many hosts of each class stay on, their cost, and which go off."""
        model, first = cp_model.CpModel(), np.array([hosts[0] for hosts in self._classes])
        counts = [
            model.new_int_var(len(hosts) * int(self._pinned[hosts[0]]), len(hosts), "")
            for hosts in self._classes
        ]
        some_on = {}
        for index in np.flatnonzero(self._protected[first]).tolist():
            some_on[first[index]] = on = model.new_bool_var("")
            model.add(counts[index] <= len(self._classes[index]) * on)
        for amount, room in self._needs:
            idle = 0 if standby is None else int(room @ standby)
            model.add(_weighted(counts, room[first].tolist()) >= amount + idle)
        for amount, room in self._promised:
            model.add(_weighted(counts, room[first].tolist()) >= amount)
        for amount, room in self._after_loss:
            if losses := [int(room[host]) * on for host, on in some_on.items() if room[host]]:
                lost = model.new_int_var(0, int(room.max()), "")
                model.add(_weighted(counts, room[first].tolist()) - lost >= amount)
                for loss in losses:
                    model.add(lost >= loss)
        off = [model.new_bool_var("") for _ in self._cost] if by_host else []
        for hosts, count in zip(self._classes, counts, strict=True) if by_host else ():
            model.add(count + sum(off[host] for host in hosts) == len(hosts))
        if self._most_moves is not None:
            model.add(_weighted(off, self._guests.tolist()) <= self._most_moves)
        return model, counts, _weighted(counts, self._cost[first].tolist()), off


def _volume_needs(volumes: Volumes, eligible: Mask, room: Ints) -> Iterator[Need]:
    """For each resource and set of hosts: the guests that fit nowhere else must fit there."""
    units = volumes.today.sum(axis=0) * eligible.any(axis=1)
    sets, set_of = distinct_lines(eligible)
    chosen = sets[np.argsort(-np.bincount(set_of, units, len(sets)))[:_MOST_SETS]]
    joined = (a | b for a, b in combinations(chosen[:_MOST_JOINED], 2) if (a & b).any())
    for hosts in distinct_lines(np.array([sets.any(axis=0), *chosen, *joined]))[0]:
        confined = ~(sets & ~hosts).any(axis=1)[set_of]
        for resource, amount in enumerate(((units * confined) @ volumes.use).tolist()):
            if amount:
                yield Need(amount, room[:, resource] * hosts)


def _group_needs(
    problem: MoveProblem, volumes: Volumes, eligible: Mask, hard_only: bool
) -> Iterator[Need]:
    members: defaultdict[Group, list[int]] = defaultdict(list)
    for index, (guest, server) in enumerate(zip(problem.guests, problem.servers, strict=True)):
        group = server.group if hard_only else guest.group
        if group and group.must_be_apart and eligible[volumes.sort_of[index]].any():
            members[group].append(index)
    for group in sorted(members, key=lambda group: -len(members[group]))[:_MOST_GROUPS]:
        hosts = eligible[volumes.sort_of[members[group]]].any(axis=0)
        today = np.bincount(problem.home[members[group]], minlength=len(volumes.room))
        yield Need(len(members[group]), np.maximum(today, group.max_per_host * hosts))
