"""What every host has left, in the rows of the shared model."""

from collections import Counter
from copy import copy
from itertools import count

import numpy as np

from instances.model.cloud import Cloud
from instances.model.guests import Server
from instances.model.hardware import Hardware
from solvers.model.compiler import Compiler
from solvers.model.modes import Way
from solvers.model.rows import Limit, Row, capacities, existing_usage


def row_class(row: Row, hardware: Hardware) -> str | None:
    """The resource class that one of the hardware's rows counts, if it counts one."""
    if row.limit is Limit.DEVICES:
        return hardware.pools[int(row.place)].resource_class
    return str(row.detail) if row.limit is Limit.INVENTORY else None


class InitialRows:
    """What the running servers and allocations leave. All forks of a scheduler share it."""

    def __init__(self, cloud: Cloud) -> None:
        self.cloud, self.compiler = cloud, Compiler()
        self.offered = {kind: capacities(kind) for kind in {host.hardware for host in cloud.hosts}}
        self.running = existing_usage(cloud)
        self.free = np.zeros((len(cloud.hosts), 0), dtype=np.int64)
        self.shared_free: list[int] = []

    def add_new_rows(self) -> None:
        registry = self.compiler.registry
        if rows := list(registry.rows)[self.free.shape[1] :]:
            empty = {kind: [has.get(row, 0) for row in rows] for kind, has in self.offered.items()}
            left = np.array([empty[host.hardware] for host in self.cloud.hosts], dtype=np.int64)
            for host, used in self.running.items():
                left[host] -= [used[row] for row in rows]
            self.free = np.hstack([self.free, left])
        providers = {provider.name: provider for provider in self.cloud.shared_providers}
        for row in list(registry.shared_rows)[len(self.shared_free) :]:
            capacity = providers[str(row.place)].inventories[str(row.detail)].capacity
            self.shared_free.append(capacity - sum(used[row] for used in self.running.values()))


class FreeRows:
    """What is free now on each host and in each shared provider."""

    def __init__(self, cloud: Cloud) -> None:
        self.initial = InitialRows(cloud)
        self.registry = self.initial.compiler.registry
        self.free = self.initial.free.copy()
        """By host and row. Negative where the host is already over a limit."""
        self.shared_free: list[int] = []
        self.present = np.ones(len(self.free), dtype=bool)
        """False for a host that has been excluded."""
        self.versions = np.zeros(len(self.free), dtype=np.uint32)
        """Each change to a host gives it a number that no copy has used, so copies share caches."""
        self._next_version = count(1)
        self._returned: Counter[Row] = Counter()

    def copy(self) -> "FreeRows":
        other = copy(self)
        for name in "free", "shared_free", "present", "versions", "_returned":
            setattr(other, name, getattr(self, name).copy())
        return other

    def add_new_rows(self) -> None:
        """Catch up with the compiler, which numbers a row when a guest first needs it."""
        initial, registry, known = self.initial, self.registry, self.free.shape[1]
        if (known, len(self.shared_free)) != (len(registry.rows), len(registry.shared_rows)):
            initial.add_new_rows()
            self.free = np.hstack([self.free, initial.free[:, known:]])
            for row, number in list(registry.shared_rows.items())[len(self.shared_free) :]:
                self.shared_free.append(initial.shared_free[number] + self._returned[row])

    def exclude(self, hosts: list[int]) -> None:
        self.present[hosts], self.versions[hosts] = False, next(self._next_version)

    def return_shared(self, server: Server) -> None:
        """Give back what a running server holds of shared providers."""
        self.add_new_rows()
        for provider, held in server.placement.providers.items():
            for resource, amount in held.items():
                self._returned[row := Row(Limit.SHARED, provider, resource)] += amount
                if row in self.registry.shared_rows:
                    self.shared_free[self.registry.shared_rows[row]] += amount

    def take(self, host: int, way: Way, times: int) -> None:
        """Hold what a guest uses, or with -1 give it back."""
        free = self.free[host]
        for row, amount in way.usage:
            free[row] -= amount * times
        for row, amount in way.shared_usage:
            self.shared_free[row] -= amount * times
        self.versions[host] = next(self._next_version)
