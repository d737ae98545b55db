"""For each host, a bound on what must leave it before a guest can arrive there."""

import numpy as np

from solvers.model.fits import Floats, Ints
from solvers.moves.assignment import Assignment

NEVER = 2**40
"""The bound where the guest has no room even if every server leaves that may."""


class EvictionBound:
    """Each row alone is a fractional covering knapsack, and the dearest row gives the bound."""

    def __init__(self, today: Assignment) -> None:
        self._today, self._problem = today, today.problem
        servers = len(self._problem.servers)
        self._homes = self._problem.home[:servers]
        held = [held.rows for held in self._problem.at_home]
        self._uses = np.array(held, dtype=np.int64).reshape(servers, today.free.shape[1])
        self._curves: dict[tuple[int, bool], tuple[Floats, Floats, Floats]] = {}
        self._known: dict[tuple[int, bool], Ints] = {}

    def weight(self, guest: int) -> Ints:
        """In the units of the objective."""
        return self._least(guest, self._problem.limits.minimize == "memory")

    def moves(self, guest: int) -> Ints:
        return self._least(guest, False)

    def _least(self, guest: int, in_memory: bool) -> Ints:
        key = self._problem.shape(guest), in_memory
        if key not in self._known:
            least = self._known[key] = np.full(len(self._today.free), NEVER)
            for fit, hosts in self._problem.fits(guest):
                hosts = hosts[fit.most(np.maximum(self._problem.room[hosts], 0)) > 0]
                if not fit.complete:  # Its ways are only a sample, so they prove nothing.
                    least[hosts] = fit.most(np.maximum(self._today.free[hosts], 0)) == 0
                for way in fit.ways if fit.complete else ():
                    rows = [self._cover(row, n, hosts, in_memory) for row, n in way.usage]
                    dearest = np.max([np.zeros(len(hosts), int), *rows], axis=0)
                    least[hosts] = np.minimum(least[hosts], dearest)
        return self._known[key]

    def _cover(self, row: int, amount: int, hosts: Ints, in_memory: bool) -> Ints:
        """The least that frees this much of one row on each of these hosts."""
        if (row, in_memory) not in self._curves:
            # The servers lie host by host, and within a host those that free most for their cost.
            costs = self._problem.memory[: len(self._homes)] if in_memory else 1 + 0 * self._homes
            uses = self._uses[:, row]
            order = np.lexsort((-uses / costs, self._homes))
            order = order[uses[order] > 0]
            freed, paid = (np.append(0, n[order].cumsum()).astype(float) for n in (uses, costs))
            starts = np.searchsorted(self._homes[order], np.arange(len(self._today.free) + 1))
            self._curves[row, in_memory] = freed, paid, freed[starts]
        freed, paid, before = self._curves[row, in_memory]
        target = before[hosts] + np.maximum(amount - self._today.free[hosts, row], 0)
        cost = np.interp(target, freed, paid) - np.interp(before[hosts], freed, paid)
        return np.where(target > before[hosts + 1], NEVER, np.ceil(cost - 1e-4)).astype(np.int64)
