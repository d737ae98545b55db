"""Two ways to empty many hosts at once. Each leaves some of them on after all where it must."""

from typing import NamedTuple

import numpy as np

from solvers.budget import Budget
from solvers.model.fits import Ints, Mask
from solvers.moves.assignment import Assignment
from solvers.moves.ejection import EjectionSearch
from solvers.moves.eviction_bound import EvictionBound
from solvers.moves.flow import FlowProgram
from solvers.moves.problem import NOWHERE
from solvers.moves.rounding import Rounding
from solvers.moves.volumes import Volumes

_PATIENCE = 60  # A host is left on after this many ejections in a row that bring no progress.
_MOST_VARIABLES = 12_000  # With more, solving the flow again for each host takes too long.
_MOST_TIME = 0.8


class Target(NamedTuple):
    """What is to become of the hosts. The others stay on, and take guests."""

    off: Mask
    standby: Mask
    """They are emptied but stay on, as the spare."""
    frozen: Mask
    """They take no guest."""
    remedial: tuple[tuple[int, int], ...] = ()
    """Guests that move so that a flavor can boot, each with the host that it tries first."""

    @property
    def emptied(self) -> Mask:
        return self.off | self.standby

    @property
    def receiving(self) -> Mask:
        return ~(self.emptied | self.frozen)

    def freezing(self, hosts: Mask) -> "Target":
        return Target(self.off & ~hosts, self.standby & ~hosts, self.frozen | hosts, self.remedial)


Emptied = tuple[Assignment, Target]
"""Where the guests end up, and the target that this meets."""


class Emptier:
    """Finds where the guests end up. The order of the moves is the caller's concern."""

    def __init__(self, today: Assignment, volumes: Volumes, classes: list[Ints], seed: int) -> None:
        self._today, self._problem, self._volumes = today, today.problem, volumes
        self._classes, self._evictions = classes, EvictionBound(today)
        self._rng = np.random.default_rng(seed % 2**63)
        small = 0 < np.count_nonzero(volumes.eligible) <= _MOST_VARIABLES
        self.suits_flow = small and not today.load  # A flow cannot tell like servers apart.

    def by_ejection(self, target: Target, budget: Budget) -> Emptied | None:
        """Quick, and good where there is room to spare or the guests are small."""
        return self._settle(self._cleared(self._today, target), target, budget)

    def one_more(self, start: Assignment, target: Target, budget: Budget) -> Assignment | None:
        """Goes on from `start`, and meets the target in full or not at all."""
        state = self._cleared(start, target)
        return state if self._place(state, target, budget) else None

    def by_flow(self, target: Target, budget: Budget, improving: float = 0.8) -> Emptied | None:
        """Moves little even where hosts end up full. It may switch off others of the same class.

        `improving` is the share of the budget for a local search after the rounding.
        """
        hosts = ~(target.standby | target.frozen)
        if not target.receiving.any():
            return None
        program = FlowProgram(self._volumes, hosts, target.standby)
        if (off := program.switch_off(target.off, self._classes, budget)) is None:
            return None
        target = target._replace(off=off)
        rounding = Rounding(self._volumes, program, target.receiving, budget.seed)
        if not rounding.dive(budget):
            return None
        # On a machine that is too slow to finish, some time must be left to order the moves.
        rounding.improve(budget.part(improving).ending_in(_MOST_TIME * budget.seconds_left))
        return self._settle(self._following(rounding.counts, target), target, budget)

    def _cleared(self, start: Assignment, target: Target) -> Assignment:
        state = start.copy()
        for guest in np.flatnonzero(target.emptied[state.host]).tolist():
            state.put(guest, NOWHERE, None)
        return self._with_remedies(state, target)

    def _with_remedies(self, state: Assignment, target: Target) -> Assignment:
        for guest, host in target.remedial:
            unit = self._problem.units[guest]
            at_home = state.host[guest] == self._problem.home[guest]
            if at_home and (target.emptied[host] or not state.move_together(unit, host)):
                for member in unit:
                    state.put(member, NOWHERE, None)
        return state

    def _following(self, counts: Ints, target: Target) -> Assignment:
        """Servers are chosen to match the counts. Those that a finer rule stops are nowhere."""
        problem, volumes, state = self._problem, self._volumes, self._today.copy()
        lacking = np.where(target.frozen[:, None], 0, counts - volumes.today)
        leaving = []
        for unit_type, units in enumerate(volumes.units):
            for unit in sorted(units, key=lambda unit: problem.guests[unit[0]].group is not None):
                if lacking[home := problem.home[unit[0]], unit_type] < 0:
                    lacking[home, unit_type] += 1
                    leaving.append(unit)
                    for guest in unit:
                        state.put(guest, NOWHERE, None)
        # Members of groups choose first.
        for unit in reversed(leaving):
            wanted = lacking[:, volumes.type_of[unit[0]]]
            for host in np.flatnonzero(wanted > 0).tolist():
                if state.move_together(unit, host):
                    wanted[host] -= 1
                    break
        return self._with_remedies(state, target)

    def _place(self, state: Assignment, target: Target, budget: Budget) -> bool:
        search = EjectionSearch(state, target.receiving, self._evictions, self._rng)
        return search.place(state.on(NOWHERE), budget, _PATIENCE)

    def _settle(self, state: Assignment, target: Target, budget: Budget) -> Emptied | None:
        """Place the guests that are nowhere, and leave on the cheapest hosts that this takes.

        Once its work is done it ejects nobody, and so ends soon with more hosts left on.
        """
        problem, volumes = self._problem, self._volumes
        while not self._place(state, target, budget):
            left = state.on(NOWHERE)
            guest = max(left, key=lambda guest: problem.packing.sizes[problem.shape(guest)])
            hosts = np.flatnonzero(target.off & volumes.eligible[volumes.type_of[guest]])
            if not (len(hosts) and budget.seconds_left):
                return None
            weights = volumes.today[hosts] @ volumes.weight
            ranks = -weights, hosts != problem.home[guest], problem.packing.cost[hosts]
            target = target._replace(off=target.off.copy())
            target.off[hosts[np.lexsort(ranks)[0]]] = False
        search = EjectionSearch(state, target.receiving, self._evictions, self._rng)
        for guest in np.flatnonzero(state.host != problem.home).tolist():
            search.return_home(guest)
        return state, target
