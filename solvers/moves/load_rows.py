"""Measured load as more rows of each host: one for each interval of each resource with a ceiling.

There are thousands, so only an arrival is checked against all of them. Searches and bounds take
the few that bind, and add another when it is broken.
"""

from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from functools import lru_cache

import numpy as np

from instances.formats.fields import exact
from instances.formats.plan import Ceilings
from instances.model.cloud import Cloud
from instances.model.guests import Server
from instances.model.measurements import RESOURCES, allocated, physical
from solvers.exact.bounds.fleet_model import Minimum
from solvers.model.fits import Ints, Mask

_KEPT = 512  # The rows of this many guests are kept spelt out.


def has_load_rows(cloud: Cloud, ceilings: Ceilings) -> bool:
    return bool(cloud.measured and (ceilings.cpu or ceilings.memory))


class LoadRows:
    """What each host has left under its ceilings. Guests are positions among the `servers`."""

    def __init__(self, cloud: Cloud, servers: Sequence[Server], ceilings: Ceilings) -> None:
        """It starts as the cloud runs today."""
        measured = cloud.measured
        assert measured
        self._cloud, self._servers, self._measured = cloud, servers, measured
        shares = {name: exact(share) for name in RESOURCES if (share := getattr(ceilings, name))}
        self.resources, self.intervals = list(shares), len(measured.times)
        self.ceilings: Ints = np.array(
            [
                [int(share * physical(host, r)) for r, share in shares.items()]
                for host in cloud.hosts
            ]
        )
        """By host and resource."""
        self.is_known = all(
            measured.is_measured(server, name) or not allocated(server, name)
            for server in cloud.servers
            for name in shares
        )
        """Whether no server counts at its full size for want of samples."""
        self.use = lru_cache(_KEPT)(self._use)
        """By row, what a guest takes. A new guest takes nothing, as the scheduler places it."""
        self.free: list[Ints] = [
            own.repeat(self.intervals) - self._total(cloud.servers_on(host.name))
            for host, own in zip(cloud.hosts, self.ceilings, strict=True)
        ]
        """By host and row. Copies share the arrays, so each is replaced and never changed."""
        self.tightest: Ints = np.array([free.argmin() for free in self.free])
        """By host, the row in which it has least left."""
        self.least: Ints = np.array([free.min() for free in self.free])
        """By host, what it has left in that row. It is negative above a ceiling."""

    def copy(self) -> "LoadRows":
        other = copy(self)
        other.free, other.tightest = self.free.copy(), self.tightest.copy()
        other.least = self.least.copy()
        return other

    def account(self, guest: int, host: int, sign: int) -> None:
        """The guest comes to the host with a sign of +1, and leaves it with -1."""
        free = self.free[host] = self.free[host] - sign * self.use(guest)
        self.tightest[host] = row = free.argmin()
        self.least[host] = free[row]

    def broken(self, guest: int, host: int, leaving: Iterable[int] = ()) -> int | None:
        """The row that the guest's arrival would break most once those have left, if any."""
        use, free = self.use(guest), sum(map(self.use, leaving), self.free[host])
        lacking = np.where(use > 0, use - free, 0)
        row = int(lacking.argmax())
        return row if lacking[row] > 0 else None

    def may_fit(self, guest: int) -> Mask:
        """The hosts that have room for it in their tightest row."""
        return self.use(guest)[self.tightest] <= np.maximum(self.least, 0)

    def needs(self, regions: Iterable[Mask]) -> Iterator[Minimum]:
        """The hosts of a region that stay on must carry its load at its peak.

        A host that is above its ceiling then may keep what it has.
        """
        for region in regions:
            hosts = np.flatnonzero(region).tolist()
            free = sum((self.free[host] for host in hosts), np.int64(0))
            for number, rows in enumerate(np.reshape(free, (len(self.resources), -1))):
                row, ceilings = number * self.intervals + rows.argmin(), self.ceilings[:, number]
                load = (ceilings - [free[row] for free in self.free]) * region
                yield Minimum(int(load.sum()), np.maximum(ceilings * region, load))

    def _use(self, guest: int) -> Ints:
        return self._total(self._servers[guest : guest + 1])

    def _total(self, servers: Sequence[Server]) -> Ints:
        return np.concatenate([self._measured.total(servers, name) for name in self.resources])
