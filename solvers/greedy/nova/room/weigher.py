"""`RoomWeigher` in the replay: its scores of hosts, and its order of a host's candidates."""

import time
from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache

import numpy as np

from instances.model.demand import Demand
from instances.model.guests import Request
from instances.nova.config import NovaConfig
from room_weigher.score import Guest
from room_weigher.settings import AGGREGATE_KEY, CLASS_PATH, HostRoom, Settings
from solvers.greedy.nova.arrays import Floats, Indices, Ints
from solvers.greedy.nova.host_manager import HostManager
from solvers.greedy.nova.pci import pci_tracking
from solvers.greedy.nova.placement import AllocationCandidate
from solvers.greedy.nova.room.compiled import IN_PYTHON, as_arrays, blank_fleet, compiled, set_host
from solvers.greedy.nova.room.facts import devices_in, guest_of, room_of
from solvers.greedy.nova.state import PciTracking
from solvers.greedy.nova.weighers import BoundWeigher, multiplier_by_host, stock_weighers

_SECONDS_IN_PYTHON = 0.5  # Loading the compiled score takes about this long.
_KEPT = 2**10  # The scores of this many kinds of guest are kept.


class RoomScores:
    """Each host is read and scored again only once it has changed. Forks share it."""

    def __init__(self, manager: HostManager, settings: Settings, config: NovaConfig) -> None:
        pci_in_placement = pci_tracking(manager.cloud, config) is not PciTracking.OFF
        multiplier = multiplier_by_host(manager.hosts, AGGREGATE_KEY, config.room_weight_multiplier)
        self.weigher = BoundWeigher("RoomWeigher", self._values, multiplier)
        self._has_a_say = np.zeros(len(manager.hosts)) + multiplier != 0
        self._settings, self._weights, self._loops = settings, settings.weights, IN_PYTHON
        cells = max((len(layout.cells) for layout in manager.layouts), default=0)
        groups = max((len(own.pools) + own.own_slots for own in manager.layouts), default=0)
        self._fleet, self._read = blank_fleet(len(manager.hosts), cells, groups), manager.unseen()
        self._trial, self._spent = np.zeros(self._fleet.free.shape[1]), 0.0
        self._rooms: dict[int, HostRoom] = {}
        self.guest = lru_cache(_KEPT)(lambda demand: guest_of(settings, demand, pci_in_placement))
        self._scores = lru_cache(_KEPT)(self._blank_scores)

    def best(
        self,
        manager: HostManager,
        index: int,
        demand: Demand,
        candidates: Iterable[AllocationCandidate],
    ) -> AllocationCandidate:
        """The first of those that leave the room worth most, and that draw on the fewest groups."""
        if not self._has_a_say[index]:
            return next(iter(candidates))
        self._read_changes(manager)
        guest, layout, worths = self.guest(demand), manager.layout(index), dict[int, float]()

        def rank(candidate: AllocationCandidate) -> tuple[float, int]:
            devices = devices_in(self._settings, layout, candidate)
            first, groups = self._rooms[index].drawn_on(guest, devices)
            if first not in worths:
                arguments = self._fleet, index, guest, first, self._weights, self._trial
                worths[first] = self._loops.worth_with(*arguments)
            return -worths[first], groups

        return min(candidates, key=rank)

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


def listed_weighers(
    manager: HostManager, config: NovaConfig
) -> tuple[list[BoundWeigher], RoomScores | None]:
    """Nova's own weighers and this one, in the order of `weight_classes`, and this one's scores."""
    weighers = [*stock_weighers(manager, config)]
    if not (settings := config.room_settings):
        return weighers, None
    room, classes = RoomScores(manager, settings, config), config.weight_classes
    for position in reversed(range(len(classes))):
        if classes[position] == CLASS_PATH:
            before = replace(config, weight_classes=classes[:position]).weighers
            weighers.insert(len(before), room.weigher)
    return weighers, room
