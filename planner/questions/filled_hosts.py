"""Hosts that are filled with seeded draws of a pool's servers, and the load that they carry.

A project's servers often boot together and peak together. So a drawn host takes one project's
servers until they run out, and only then those of another.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from random import Random

import numpy as np
from numpy.typing import NDArray

from instances.formats.series import FULL_SIZE
from instances.model.guests import Server
from instances.model.measurements import RESOURCE_CLASS, Load, Measurements, Resource, allocated


class Population:
    """The servers from which hosts are filled, and what each uses of one resource."""

    def __init__(self, servers: Sequence[Server], found: Measurements, resource: Resource) -> None:
        self.servers = [server for server in servers if allocated(server, resource)]
        self.measurements, self.resource = found, resource
        self._projects = defaultdict[str, list[Server]](list)
        for server in self.servers:
            self._projects[server.project].append(server)

    def is_measured(self, server: Server) -> bool:
        return not self._is_locked(server) and self.measurements.is_measured(server, self.resource)

    def use(self, server: Server) -> Load | int:
        if self._is_locked(server):
            return FULL_SIZE * allocated(server, self.resource)
        return self.measurements.use(server, self.resource)

    def _is_locked(self, server: Server) -> bool:
        """Memory that is bound to cells or locked for a device cannot be overcommitted."""
        return self.resource == "memory" and bool(server.demand.topology or server.demand.devices)

    def arrivals(self, random: Random) -> Iterator[Server]:
        """An endless stream. Each project's servers come in file order, from a random one on."""
        while True:
            project = self._projects[random.choice(self.servers).project]
            first = random.randrange(len(project))
            yield from (project[n] for n in range(first - len(project), first))


class FilledHost:
    """A host that is filled completely: of the last server it takes the part that fits."""

    def __init__(
        self, population: Population, size: int, others: Mapping[str, float], random: Random
    ) -> None:
        """It has `size` CPUs or MiB, and this capacity of `others`, which every server needs."""
        self._population, self._size = population, size
        self._own = RESOURCE_CLASS[population.resource]
        self._room = {self._own: 0.0, **others}
        self._arrivals = population.arrivals(random)
        self._next = next(self._arrivals)
        self._next_use = population.use(self._next)
        self._load = np.zeros(len(population.measurements.times), dtype=np.int64)
        self._ratio = 0.0
        self.filled_by: str | None = None
        """The other resource that has run out, if any."""

    def fill(self, ratio: float) -> NDArray[np.float64]:
        """Its load at this higher ratio, by interval, as a share of what it has."""
        room = self._room
        room[self._own] += (ratio - self._ratio) * self._size
        self._ratio = ratio
        while True:
            needs = self._next.resources
            fits = {name: left / needs[name] for name, left in room.items()}
            scarcest = min(fits, key=fits.__getitem__)
            if fits[scarcest] < 1:
                break
            self._load += self._next_use
            for name in room:
                room[name] -= needs[name]
            self._next = next(self._arrivals)
            self._next_use = self._population.use(self._next)
        self.filled_by = None if scarcest == self._own else scarcest
        load: NDArray[np.float64] = self._load + fits[scarcest] * self._next_use
        load *= 1 / (FULL_SIZE * self._size)
        return load
