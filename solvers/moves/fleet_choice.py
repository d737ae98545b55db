"""Which hosts to leave on, judged by volume alone. It gives the bounds, and the hosts to try."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from copy import copy
from functools import cached_property

import numpy as np
from ortools.sat.python import cp_model

from instances.model.groups import Group
from solvers.budget import Budget
from solvers.exact.bounds.fleet_model import FleetModel, Minimum, host_classes
from solvers.exact.bounds.volume import confinements
from solvers.exact.cpsat.engine import weighted
from solvers.model.fits import Ints, Mask
from solvers.moves.problem import MoveProblem
from solvers.moves.volumes import Volumes

_MOST_JOINED = 12  # This many of the sets of hosts that guests are confined to are joined in pairs.
_MOST_GROUPS = 8  # This many anti-affinity groups, the largest, are counted.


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
        promised: Iterable[Minimum] = (),
    ) -> None:
        self._cost, self._pinned, self._protected = problem.packing.cost, pinned, protected
        self._promised, regions = list(promised), problem.limits.regions or [None]
        self._needs = [
            *_volume_needs(volumes, volumes.eligible, volumes.room),
            *_group_needs(problem, volumes, volumes.eligible, hard_only=False),
            *(problem.load.needs(map(problem.cloud.mask, regions)) if problem.load else ()),
        ]
        # After a loss, a guest may use more hosts than in a plan, and fill has no limit.
        refuges = volumes.refuges.any(axis=1, keepdims=True) & (volumes.refuges | volumes.eligible)
        self._after_loss = [
            *_volume_needs(volumes, refuges, volumes.full_room),
            *_group_needs(problem, volumes, refuges, hard_only=True),
        ] * bool(protected.any())
        self._weight = volumes.today @ volumes.weight
        self._most_moves: int | None = None
        self._guests = np.bincount(problem.home, minlength=len(pinned))

    @cached_property
    def classes(self) -> list[Ints]:
        """Hosts of one class differ here only in their guests."""
        rooms = (need.room for need in (*self._needs, *self._after_loss, *self._promised))
        return host_classes(self._pinned, self._cost, self._protected, *rooms)

    def within(self, most_moves: int | None, kept: Mask) -> "FleetChoice":
        """The same choice with a limit on the moves, and with more hosts that stay on."""
        other = copy(self)
        other._most_moves, other._pinned = most_moves, self._pinned | kept
        vars(other).pop("classes", None)
        return other

    def cheapest(self, budget: Budget) -> tuple[int, Mask | None]:
        """A bound on the cost, and the hosts to switch off in the cheapest fleet found."""
        fleet, off = self._model(by_host=self._most_moves is not None)
        return self._minimise(fleet.cost, fleet, off, budget)

    def lightest(self, most_cost: int, budget: Budget) -> tuple[int, Mask | None]:
        """A bound on the weight moved within this cost, and the hosts to switch off for it."""
        fleet, off = self._model(by_host=True)
        fleet.model.add(fleet.cost <= most_cost)
        return self._minimise(weighted(off, self._weight), fleet, off, budget)

    def target(self, standby: Mask, frozen: Mask, budget: Budget) -> Mask | None:
        """The hosts to switch off, if these stay on and those on `standby` hold nothing."""
        fleet, off = self._model(by_host=True, standby=standby)
        for host in np.flatnonzero(standby | frozen).tolist():
            fleet.model.add(off[host] == 0)
        times = budget.timetable(cost=1, weight=1)
        if (cheapest := self._minimise(fleet.cost, fleet, off, times["cost"])[1]) is None:
            return None
        fleet.model.add(fleet.cost <= int(self._cost @ ~cheapest))
        lighter = self._minimise(weighted(off, self._weight), fleet, off, times["weight"])[1]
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

    def _minimise(
        self,
        goal: cp_model.LinearExpr,
        fleet: FleetModel,
        off: list[cp_model.IntVar],
        budget: Budget,
    ) -> tuple[int, Mask | None]:
        fleet.model.minimize(goal)
        # Presolve finds good fleets among many classes, and the totals prove them among few.
        bound, best = 0, None
        for presolve, turn in budget.each((True, False)):
            if not (run := fleet.solve(turn, presolve)) or run.infeasible:
                return 0, None
            bound = max(bound, run.bound)
            if run.found and (not best or run.solver.value(goal) < best.solver.value(goal)):
                best = run
            if run.finished:
                break
        if best and off:
            return bound, np.array([best.solver.value(host) for host in off], dtype=bool)
        return bound, ~fleet.hosts_on(best, self._weight) if best else None

    def _model(
        self, by_host: bool, standby: Mask | None = None
    ) -> tuple[FleetModel, list[cp_model.IntVar]]:
        """The model, and if it is `by_host`, whether each host goes off."""
        idle = np.zeros_like(self._pinned) if standby is None else standby
        needs = (Minimum(amount + int(room @ idle), room) for amount, room in self._needs)
        fleet = FleetModel(self._cost, self.classes, [*needs, *self._promised])
        self._survive_each_loss(fleet)
        if not by_host:
            return fleet, []
        off = [fleet.model.new_int_var(0, int(not pinned), "") for pinned in self._pinned]
        for hosts, count in zip(self.classes, fleet.counts, strict=True):
            fleet.model.add(count + sum(off[host] for host in hosts) == len(hosts))
        if self._most_moves is not None:
            fleet.model.add(weighted(off, self._guests) <= self._most_moves)
        return fleet, off

    def _survive_each_loss(self, fleet: FleetModel) -> None:
        model, some_on = fleet.model, {}
        for hosts, count in zip(self.classes, fleet.counts, strict=True):
            if self._protected[hosts[0]]:
                some_on[hosts[0]] = on = model.new_bool_var("")
                model.add(count <= len(hosts) * on)
        for amount, room in self._after_loss:
            if room[self._protected].any():
                least = int(room[self._protected & self._pinned].max(initial=0))
                lost = model.new_int_var(least, int(room.max()), "")
                model.add(fleet.total(room) - lost >= amount)
                for host, on in some_on.items():
                    if room[host] > least:
                        model.add(lost >= int(room[host]) * on)


def _volume_needs(volumes: Volumes, eligible: Mask, room: Ints) -> Iterator[Minimum]:
    """For each resource and set of hosts: the guests that fit nowhere else must fit there."""
    units = volumes.today.sum(axis=0) * eligible.any(axis=1)
    for hosts, confined in confinements(eligible, units, _MOST_JOINED):
        for resource, amount in enumerate(((units * confined) @ volumes.use).tolist()):
            if amount:
                yield Minimum(amount, room[:, resource] * hosts)


def _group_needs(
    problem: MoveProblem, volumes: Volumes, eligible: Mask, hard_only: bool
) -> Iterator[Minimum]:
    members: defaultdict[Group, list[int]] = defaultdict(list)
    for index, (guest, server) in enumerate(zip(problem.guests, problem.servers, strict=True)):
        group = server.group if hard_only else guest.group
        if group and group.must_be_apart and eligible[volumes.type_of[index]].any():
            members[group].append(index)
    for group in sorted(members, key=lambda group: -len(members[group]))[:_MOST_GROUPS]:
        hosts = eligible[volumes.type_of[members[group]]].any(axis=0)
        today = np.bincount(problem.home[members[group]], minlength=len(volumes.room))
        yield Minimum(len(members[group]), np.maximum(today, group.max_per_host * hosts))
