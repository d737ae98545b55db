"""Packings for requests that come and go, made in one sweep that knows every departure."""

from collections.abc import Collection
from heapq import heappop, heappush

import numpy as np

from solvers.budget import Budget
from solvers.exact.first_fit import FirstFit
from solvers.exact.packing import Packing
from solvers.model.fits import room
from solvers.model.modes import Way
from solvers.model.problem import Problem

_ALWAYS_PLACED = 1_000  # This many items take no time to speak of, and small answers stay whole.


class Sweep(FirstFit):
    """Places items in order of arrival.

    A guest that finds no room takes the place of one that would be a greater burden from here on,
    which then was never admitted. With `aligned`, a guest goes first to the host whose guests
    leave closest to when it does, so that hosts empty all at once.
    """

    def __init__(self, problem: Problem, aligned: bool = False) -> None:
        super().__init__(Packing(problem))
        self._aligned = aligned
        self._by_cost = self.order
        self._unopened = problem.cost[self.order] > 0
        self._position = np.argsort(self.order)
        self._horizon = np.zeros(len(self.order))
        self._leaving: list[tuple[int, int]] = []
        self._placed: dict[int, tuple[int, int, Way]] = {}
        guests = sum(self.packing.left)
        self._host = np.zeros(guests, dtype=np.int64)
        self._last, self._weight = np.zeros(guests), np.zeros(guests)
        self._way = np.zeros(guests, dtype=np.int64)
        self._way_numbers: dict[Way, int] = {}
        self._usage = np.zeros((0, self.free.shape[1]), dtype=np.int64)
        self._alive = np.zeros(guests, dtype=bool)
        self._serial = 0

    def run(self, budget: Budget, refused: Collection[int] = ()) -> Packing:
        """If time runs out, the later requests are left out."""
        for index, item in enumerate(self.problem.items):
            if index > _ALWAYS_PLACED and not budget.remaining:
                break
            while self._leaving and self._leaving[0][0] < item.first:
                self._release(heappop(self._leaving)[1])
            if not item.value or index in refused:
                continue
            if self._aligned:
                self._align(item.first, item.last)
            self.place_items([index])
            while self.packing.left[index] and self._evict_for(index):
                self.place_items([index])
        return self.packing

    def _align(self, now: int, last: int) -> None:
        stay = np.maximum(self._horizon - now, 0) + 1
        mismatch = np.log(stay / (last - now + 1))
        # Prolonging a host's stay is worse than leaving it early. Whole steps keep some first fit.
        steps = np.floor(np.where(mismatch < 0, -2 * mismatch, mismatch) / 2)
        self.order = self._by_cost[
            np.argsort(np.where(self._unopened, np.inf, steps), kind="stable")
        ]
        self.full_up_to.clear()

    def admit(self, host: int, item: int, way: Way, count: int) -> None:
        super().admit(host, item, way, count)
        spec, position = self.problem.items[item], self._position[host]
        self._unopened[position] = False
        self._horizon[position] = max(self._horizon[position], spec.last)
        if way not in self._way_numbers:
            self._way_numbers[way] = len(self._usage)
            self._usage = np.vstack([self._usage, way.vector(self.free.shape[1])])
        for guest in range(self._serial, self._serial + count):
            self._placed[guest] = host, item, way
            self._host[guest], self._last[guest] = host, spec.last
            self._way[guest], self._alive[guest] = self._way_numbers[way], spec.movable
            self._weight[guest] = self.problem.sizes[spec.shape] / spec.value
            heappush(self._leaving, (spec.last, guest))
        self._serial += count

    def _release(self, guest: int) -> None:
        if guest in self._placed:
            self.charge(*self._placed.pop(guest), -1)
            self._alive[guest] = False
            self.full_up_to.clear()

    def _evict_for(self, item: int) -> bool:
        spec = self.problem.items[item]
        if spec.group or self.shared_free:  # then room on the host might not be enough
            return False
        guests = np.flatnonzero(self._alive[: self._serial])
        burden = self._weight[guests] * (self._last[guests] - spec.first + 1)
        own = self.problem.sizes[spec.shape] / spec.value * (spec.last - spec.first + 1)
        guests, burden = guests[burden > own], burden[burden > own]
        hosts = self._host[guests]
        freed = self.free[hosts] + self._usage[self._way[guests]]
        helps = np.zeros(len(guests), dtype=bool)
        for way, on_kind in self.ways_of(spec.shape):
            helps |= room(way, freed) * on_kind[self.problem.kind_of[hosts]] > 0
        if not helps.any():
            return False
        guest = int(guests[helps][burden[helps].argmax()])
        self.packing.add(*self._placed[guest], -1)
        self._release(guest)
        return True
