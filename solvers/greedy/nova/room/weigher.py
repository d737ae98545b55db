"""`RoomWeigher` in the replay: its scores of hosts, and its order of a host's candidates."""

import time
from collections.abc import Iterable
from functools import lru_cache

import numpy as np

from instances.model.demand import Demand
from instances.model.guests import Request
from instances.nova.config import NovaConfig
from room_weigher.score import ANYWHERE, Guest
from room_weigher.settings import HostRoom, Settings
from solvers.greedy.nova.arrays import Floats, Indices, Ints
from solvers.greedy.nova.host_manager import HostManager
from solvers.greedy.nova.placement import Candidate
from solvers.greedy.nova.room.compiled import IN_PYTHON, as_arrays, blank_fleet, compiled, set_host
from solvers.greedy.nova.room.facts import guest_of, pci_facts, provider_kind, room_of
from solvers.greedy.nova.weighers import BoundWeigher

_SECONDS_IN_PYTHON = 0.5  # Loading the compiled score takes about this long.
_KEPT = 2**10  # The scores of this many kinds of guest are kept.


class RoomScores:
    """Each host is read and scored again only once it has changed. Forks share it."""

    def __init__(self, manager: HostManager, settings: Settings, pci_in_placement: bool) -> None:
        self._settings, self._weights, self._loops = settings, settings.weights, IN_PYTHON
        cells = max((len(layout.cells) for layout in manager.layouts), default=0)
        groups = max((len(own.pools) + own.own_slots for own in manager.layouts), default=0)
        self._fleet, self._read = blank_fleet(len(manager.hosts), cells, groups), manager.unseen()
        self._trial, self._spent = np.zeros(self._fleet.free.shape[1]), 0.0
        self._rooms: dict[int, HostRoom] = {}
        self.guest = lru_cache(_KEPT)(lambda demand: guest_of(settings, demand, pci_in_placement))
        self._scores = lru_cache(_KEPT)(self._blank_scores)

    def bound(self, config: NovaConfig) -> BoundWeigher:
        return BoundWeigher("RoomWeigher", self._values, config.room_weight_multiplier)

    def best(
        self, manager: HostManager, index: int, demand: Demand, candidates: Iterable[Candidate]
    ) -> Candidate:
        """The first of those that leave the room worth most, and that draw on the fewest groups."""
        self._read_changes(manager)
        guest, worths = self.guest(demand), dict[int, float]()

        def rank(candidate: Candidate) -> tuple[float, int]:
            groups = self._groups(manager, index, guest, candidate)
            if (first := min(groups, default=-1)) not in worths:
                arguments = self._fleet, index, guest, first, self._weights, self._trial
                worths[first] = self._loops.worth_with(*arguments)
            return -worths[first], len(groups)

        return min(candidates, key=rank)

    def _groups(
        self, manager: HostManager, index: int, guest: Guest, candidate: Candidate
    ) -> set[int]:
        """The groups of devices from which the candidate serves the guest."""
        layout, groups, found = manager.layout(index), self._rooms[index].groups, set[int]()
        cells = sorted(cell.id for cell in layout.cells)
        for slot, _ in candidate.slots:
            provider = layout.slots[slot].provider
            key = provider_kind(self._settings, layout, slot), ANYWHERE, provider.name
            if provider in layout.pool_of:
                pool = layout.pools[layout.pool_of[provider]]
                cell = cells.index(pool.cell) if pool.cell in cells else ANYWHERE
                key = self._settings.pci_kind(pci_facts(pool)), cell, ""
            if key in groups and guest.kinds >> groups[number := groups.index(key)][0] & 1:
                found.add(number)
        return found

    def _values(self, manager: HostManager, request: Request, hosts: Indices) -> Floats:
        self._read_changes(manager)
        guest, started = self.guest(request.demand), time.perf_counter()
        scores, scored = self._scores(guest)
        stale = hosts[scored[hosts] != self._read[hosts]]
        self._loops.score_hosts(self._fleet, stale, guest, self._weights, self._trial, scores)
        scored[stale] = self._read[stale]
        self._spent += time.perf_counter() - started
        if self._loops is IN_PYTHON and self._spent > _SECONDS_IN_PYTHON:
            self._loops, self._weights = compiled(), as_arrays(self._weights)
        return scores[hosts]

    def _blank_scores(self, _: Guest) -> tuple[Floats, Ints]:
        """By host, a kind of guest's score and the version of the host that was scored."""
        return np.zeros(len(self._read)), np.full(len(self._read), -1)

    def _read_changes(self, manager: HostManager) -> None:
        for index in manager.changed_since(self._read).tolist():
            self._rooms[index] = room_of(self._settings, manager, index)
            set_host(self._fleet, index, self._rooms[index])
