"""What a scoring function sees of the cloud."""

from collections import defaultdict
from collections.abc import Mapping
from copy import copy, deepcopy
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from instances.model.guests import Request
from instances.model.hardware import Hardware
from solvers.greedy.classic.free_rows import row_class
from solvers.greedy.classic.scheduler import ClassicScheduler
from solvers.greedy.classic.vacancies import Mask
from solvers.model.fits import Floats, Ints
from solvers.model.modes import Way
from solvers.model.rows import Row

_Number = TypeVar("_Number", bound=np.generic)


class Hosts:
    """Every host as it is now. Each array is read-only, with an entry a host, in file order.

    A resource class is summed over the host, its child providers and its PCI pools.
    """

    def __init__(self, scheduler: ClassicScheduler, random: np.random.Generator) -> None:
        self.all = scheduler.cloud.hosts
        self.cost: Floats = _read_only(np.array([float(host.cost) for host in self.all]))
        self.guests: Ints = _read_only(scheduler.guests)
        self.fitting: Mask = np.zeros(len(self.all), dtype=bool)
        """Where the request in hand fits. No other host can win."""
        self.random = random
        self._scheduler = scheduler
        self._capacity: defaultdict[str, Floats] = defaultdict(self._zeros)
        self._used: defaultdict[str, Floats] = defaultdict(self._zeros)
        self._divisors: dict[str, Floats] = {}
        self._amounts: dict[tuple[Way, Hardware], dict[str, int]] = {}
        left = scheduler.left.initial
        offered = {kind: _by_class(rows, kind) for kind, rows in left.offered.items()}
        for index, host in enumerate(self.all):
            for resource, amount in offered[host.hardware].items():
                self._capacity[resource][index] = amount
            for resource, amount in _by_class(left.running.get(index, {}), host.hardware).items():
                self._used[resource][index] = amount

    def __len__(self) -> int:
        return len(self.all)

    def capacity(self, resource: str) -> Floats:
        """After reservations and allocation ratios."""
        return _read_only(self._capacity[resource])

    def used(self, resource: str) -> Floats:
        return _read_only(self._used[resource])

    def free(self, resource: str) -> Floats:
        return self._capacity[resource] - self._used[resource]

    def share(self, resource: str, amount: float | Floats) -> Floats:
        """An amount as a part of each host's capacity; 0 where the host has none."""
        if resource not in self._divisors:
            capacity = self._capacity[resource]
            self._divisors[resource] = np.where(capacity > 0, capacity, np.inf)
        return amount / self._divisors[resource]

    def members(self, request: Request) -> Floats:
        """The live members of the request's server group."""
        counts = self._zeros()
        if request.group:
            members = self._scheduler.members[request.group.name]
            counts[list(members)] = list(members.values())
        return counts

    def copy_for(self, scheduler: ClassicScheduler) -> "Hosts":
        """The same view, for a fork of its scheduler."""
        other = copy(self)
        other._scheduler, other.guests = scheduler, _read_only(scheduler.guests)
        other._used = defaultdict(self._zeros, {name: n.copy() for name, n in self._used.items()})
        other.random = deepcopy(self.random)
        return other

    def clear(self, hosts: list[int]) -> None:
        """These hosts are gone, so nothing runs on them."""
        for used in self._used.values():
            used[hosts] = 0

    def account(self, host: int, way: Way, times: int) -> None:
        key = way, self.all[host].hardware
        if key not in self._amounts:
            rows = list(self._scheduler.left.registry.rows)
            self._amounts[key] = _by_class({rows[row]: n for row, n in way.usage}, key[1])
        for resource, amount in self._amounts[key].items():
            self._used[resource][host] += amount * times

    def _zeros(self) -> Floats:
        return np.zeros(len(self.all))


def _by_class(rows: Mapping[Row, int], hardware: Hardware) -> dict[str, int]:
    totals: defaultdict[str, int] = defaultdict(int)
    for row, amount in rows.items():
        if resource := row_class(row, hardware):
            totals[resource] += amount
    return totals


def _read_only(array: NDArray[_Number]) -> NDArray[_Number]:
    view = array.view()
    view.flags.writeable = False
    return view
