"""Replays the measured load on the hosts, and counts how often they are overloaded."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from instances.formats.result import Placement
from instances.model.cloud import Cloud
from instances.model.guests import Server
from instances.model.measurements import Load, Resource, allocated, physical

BUSIEST_HOSTS = 30
"""A plan's load after a loss is replayed for this many hosts, since each replay is slow."""


@dataclass(frozen=True)
class Overload:
    """A host is overloaded in an interval in which its guests ask for more than it has."""

    share: float
    """The share of the intervals of all hosts in use in which they are overloaded."""
    hottest: str | None
    """The host that is overloaded longest, or else the one with the highest peak."""
    hottest_share: float
    """The share of its own time in which it is overloaded."""
    hottest_peak: float
    """Its highest load, as a share of what it has."""


class _HostLoad(NamedTuple):
    overloaded: int
    """The number of intervals."""
    peak: float


class LoadReplay:
    """The load of a measured cloud's hosts, from the interval `first` on."""

    def __init__(self, cloud: Cloud, first: int = 0, resource: Resource = "cpu") -> None:
        assert cloud.measurements
        self._cloud, self._measurements = cloud, cloud.measurements
        self._first, self._resource = first, resource
        self.times = cloud.measurements.times[first:]
        self._loads = {
            host.name: self._total(servers)
            for host in cloud.hosts
            if (servers := self._burdening(host.name)) and physical(host, resource)
        }
        self._hosts = {host: self._judge(host, load) for host, load in self._loads.items()}

    def overload(self, hosts: Iterable[str] | None = None) -> Overload:
        """The overload of these hosts, or of all if none are given."""
        among = self._hosts if hosts is None else (h for h in hosts if h in self._hosts)
        return self._summary({host: self._hosts[host] for host in among})

    def after_losing(self, lost: Collection[str], placements: Iterable[Placement]) -> Overload:
        """The placements are those of the lost hosts' servers. One that has none adds no load."""
        left = {host: load for host, load in self._hosts.items() if host not in lost}
        return self._summary(left | self._receiving(lost, placements))

    def added_by_losing(self, lost: Collection[str], placements: Iterable[Placement]) -> float:
        """The overloaded time that the same loss adds to all hosts, as a share of the period."""
        receiving, none = self._receiving(lost, placements), _HostLoad(0, 0)
        added = (
            new.overloaded - self._hosts.get(h, none).overloaded for h, new in receiving.items()
        )
        return sum(added) / len(self.times)

    def busiest(self) -> list[str]:
        """The hosts whose loss would put the most load on the others."""
        return sorted(self._loads, key=lambda host: -int(self._loads[host].sum()))[:BUSIEST_HOSTS]

    def level(self, hosts: Iterable[str], quantile: float) -> float:
        """The share of a host that this quantile of these hosts' intervals stays under."""
        shares = [self._loads[h] / self._physical(h) for h in hosts if h in self._loads]
        return float(np.quantile(shares, quantile)) if shares else 0

    def highest(self) -> NDArray[np.float64]:
        """By interval, the load of the host that is fullest then, as a share of what it has."""
        shares = np.zeros(len(self.times))
        for host, load in self._loads.items():
            np.maximum(shares, load / self._physical(host), out=shares)
        return shares

    def _receiving(
        self, lost: Collection[str], placements: Iterable[Placement]
    ) -> dict[str, _HostLoad]:
        servers = {server.name: server for host in lost for server in self._burdening(host)}
        arrivals = defaultdict[str, list[Server]](list)
        for placement in placements:
            if placement.request in servers and self._physical(placement.host):
                arrivals[placement.host].append(servers[placement.request])
        return {
            host: self._judge(host, self._total(new) + self._loads.get(host, 0))
            for host, new in arrivals.items()
        }

    def _burdening(self, host: str) -> list[Server]:
        return [s for s in self._cloud.servers_on(host) if allocated(s, self._resource)]

    def _total(self, servers: Iterable[Server]) -> Load:
        return self._measurements.total(servers, self._resource)[self._first :]

    def _physical(self, host: str) -> int:
        return physical(self._cloud.host_named[host], self._resource)

    def _judge(self, host: str, load: Load) -> _HostLoad:
        has = self._physical(host)
        return _HostLoad(int(np.count_nonzero(load > has)), int(load.max()) / has)

    def _summary(self, hosts: Mapping[str, _HostLoad]) -> Overload:
        if not hosts:
            return Overload(0, None, 0, 0)
        hottest, intervals = max(hosts, key=hosts.__getitem__), len(self.times)
        share = sum(load.overloaded for load in hosts.values()) / len(hosts) / intervals
        own = hosts[hottest]
        return Overload(share, hottest, own.overloaded / intervals, round(own.peak, 4))
