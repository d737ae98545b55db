"""What ran in each pool during a history, in the pool's scarcest resource."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from instances.model.cloud import Cloud
from instances.model.guests import Request
from instances.model.holdings import GPUS, resource_order
from planner.questions.usage import Usage
from solvers import HostPool, Standing

Floats = NDArray[np.float64]

_DELETIONS_MISSED = 5  # A gap in which this many deletions were due is no accident.
_LIKENESSES: tuple[Callable[[Request], Hashable], ...] = (
    lambda guest: (guest.demand, guest.zone, guest.project),
    lambda guest: (guest.demand.flavor.name, guest.zone),
    lambda guest: guest.demand.flavor.name,
)


@dataclass(frozen=True)
class Stays:
    """The guests of one pool, with their times in days. One that still runs departs at infinity."""

    resource: str
    arrive: Floats
    depart: Floats
    size: Floats

    def running(self, days: Floats, only_departed: bool = False) -> Floats:
        """How much of the resource was held at each of these times."""
        size = self.size * np.isfinite(self.depart) if only_departed else self.size
        return np.array([size[(self.arrive <= day) & (day < self.depart)].sum() for day in days])


class PastDemand:
    """Reads the history of a cloud that was loaded at its `start`."""

    def __init__(self, start: Cloud, today: Standing) -> None:
        file = start.history_file
        assert file and file.history
        self._start, self._today, self._day = start, today, file.history.day
        self._usage = Usage(today.cloud)
        entries = file.requests[: file.history.requests]
        past = start.requests[: sum(1 if spec.count is None else spec.count for spec in entries)]
        self._booted = {request.name: request.arrive / self._day for request in past}
        self._departed = [r for r in past if r.depart is not None]
        self.end = file.history.end / self._day
        """The day on which the history ends."""
        self.first_day = self._first_complete_day()
        """The day from which the history has every server that ran."""

    @property
    def has_deletions(self) -> bool:
        return bool(self._departed)

    def stays(self, pool: HostPool) -> Stays:
        """A request that never departs and is no server today has failed, and is left out."""
        servers = [server for host in pool.hosts for server in self._today.cloud.servers_on(host)]
        running = [server.as_request() for server in servers]
        resource = self._scarcest(pool, running)
        rows: list[tuple[float, float, float]] = [
            (
                self._booted.get((s.spec and s.spec.request) or "", -np.inf),
                np.inf,
                _sizes(g)[resource],
            )
            for s, g in zip(servers, running, strict=True)
        ]
        rows += [
            (g.arrive / self._day, (g.depart or 0) / self._day, share * _sizes(g)[resource])
            for g, share in self._departed_by_pool[pool.name]
        ]
        return Stays(resource, *np.array(rows, dtype=float).reshape(-1, 3).T)

    def _first_complete_day(self) -> float:
        """Old deletions may have been purged. All since the first on record are known."""
        first = min(self._booted.values(), default=self.end)
        deleted = min(((r.depart or 0) / self._day for r in self._departed), default=first)
        is_gap = len(self._departed) * (deleted - first) > _DELETIONS_MISSED * (self.end - deleted)
        return min(deleted if is_gap else first, self.end)

    def _scarcest(self, pool: HostPool, guests: Sequence[Request]) -> str:
        """Growth copies the whole mix, so only a resource that most guests use can measure it."""
        capacity = self._usage.capacity(map(self._today.cloud.host_named.__getitem__, pool.hosts))
        asked, users = Counter[str](), Counter[str]()
        for sizes in map(_sizes, guests):
            asked.update(sizes)
            users.update((+sizes).keys())
        names = sorted((r for r in capacity if 2 * users[r] >= len(guests)), key=resource_order)
        return max(names, key=lambda name: asked[name] / capacity[name], default="MEMORY_MB")

    @cached_property
    def _departed_by_pool(self) -> Mapping[str, list[tuple[Request, float]]]:
        """A deleted server has no host, so it is shared among the pools as today's like it are."""
        pool_of = {host: pool.name for pool in self._today.pools for host in pool.hosts}
        alike = defaultdict[Hashable, Counter[str]](Counter)
        for server in self._today.cloud.servers:
            guest = server.as_request()
            for likeness in _LIKENESSES:
                alike[likeness(guest)][pool_of[server.placement.host]] += 1
        found = defaultdict[str, list[tuple[Request, float]]](list)
        for guest in self._departed:
            known = filter(None, (alike.get(likeness(guest)) for likeness in _LIKENESSES))
            weights = next(known, None) or self._hosts_for[guest.demand.flavor.name]
            for name, weight in weights.items():
                found[name].append((guest, weight / weights.total()))
        return found

    @cached_property
    def _hosts_for(self) -> Mapping[str, Counter[str]]:
        """For a flavor that no server has today, the hosts of each pool that it suits."""
        pool_of = {host: pool.name for pool in self._today.pools for host in pool.hosts}
        found = defaultdict[str, Counter[str]](Counter)
        for pool in Standing(self._start, self._today.policy).pools:
            for flavor in pool.flavors:
                found[flavor].update(pool_of[host] for host in pool.hosts)
        return found


def _sizes(guest: Request) -> Counter[str]:
    sizes = Counter(guest.demand.resources)
    sizes["VCPU"] = sizes["VCPU"] or sizes["PCPU"]  # A host without PCPU counts them as VCPU.
    sizes[GPUS] = sum(device.count for device in guest.demand.devices if device.aliases)
    return sizes
