"""What every host has left, in the rows of the shared model."""

import numpy as np

from instances.model.cloud import Cloud
from solvers.model.compiler import Compiler
from solvers.model.fits import Ints
from solvers.model.modes import Way
from solvers.model.rows import Row, capacities, standing_usage


class Stock:
    def __init__(self, cloud: Cloud) -> None:
        self.cloud = cloud
        self.compiler = Compiler()
        self.free = np.zeros((len(cloud.hosts), 0), dtype=np.int64)
        """By host and row. Negative where the host is already over a limit."""
        self.shared_free: list[int] = []
        self.changes: list[int] = []
        """The host of each arrival and departure so far."""
        kinds = {host.hardware for host in cloud.hosts}
        self.offered = {hardware: capacities(hardware) for hardware in kinds}
        self.running = standing_usage(cloud)

    def add_new_rows(self) -> None:
        """Catch up with the compiler, which numbers a row when a guest first needs it."""
        ledger = self.compiler.ledger
        if rows := list(ledger.rows)[self.free.shape[1] :]:
            self.free = np.hstack([self.free, self._left_by_servers(rows)])
        providers = {provider.name: provider for provider in self.cloud.shared_providers}
        for row in list(ledger.shared_rows)[len(self.shared_free) :]:
            capacity = providers[str(row.place)].inventories[str(row.detail)].capacity
            self.shared_free.append(capacity - sum(used[row] for used in self.running.values()))

    def _left_by_servers(self, rows: list[Row]) -> Ints:
        empty = {kind: [has.get(row, 0) for row in rows] for kind, has in self.offered.items()}
        left = np.array([empty[host.hardware] for host in self.cloud.hosts], dtype=np.int64)
        for host, used in self.running.items():
            left[host] -= [used[row] for row in rows]
        return left

    def take(self, host: int, way: Way, times: int) -> None:
        """Hold what a guest uses, or with -1 give it back."""
        free = self.free[host]
        for row, amount in way.usage:
            free[row] -= amount * times
        for row, amount in way.shared_usage:
            self.shared_free[row] -= amount * times
        self.changes.append(host)
