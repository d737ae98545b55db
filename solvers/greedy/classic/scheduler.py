"""A scheduler that keeps every rule, and leaves only the choice among fitting hosts open."""

from abc import abstractmethod
from collections.abc import Collection, Iterator, Sequence
from copy import copy
from typing import Self

import numpy as np

from instances.formats.caveats import Caveat
from instances.formats.result import Placement, Rejection
from instances.model.cloud import Cloud
from instances.model.guests import Request, Server
from solvers.greedy.classic.free_rows import FreeRows
from solvers.greedy.classic.host_finder import HostFinder
from solvers.greedy.classic.vacancies import Mask
from solvers.greedy.host_counts import HostCounts
from solvers.greedy.policy import ForkableScheduler
from solvers.model.caveats import caveats
from solvers.model.modes import Way
from solvers.model.placements import PlacementCache


class ClassicScheduler(ForkableScheduler):
    """A scheduler that finds the hosts that a guest fits. A subclass chooses among them."""

    def __init__(self, cloud: Cloud) -> None:
        self.cloud = cloud
        self.left = FreeRows(cloud)
        self.finder = HostFinder(self.left)
        self.guests = np.zeros(len(cloud.hosts), dtype=np.int64)
        self.members = HostCounts()
        """The hosts of each server group's live members, by the group's name."""
        for server in cloud.servers:
            self._count(server, cloud.host_index[server.placement.host], 1)
        self._caveats = tuple(caveats(cloud))
        self._limits = {
            index: limit
            for index, host in enumerate(cloud.hosts)
            if (limit := cloud.rules.guest_limit(host))
        }
        self._most_guests = np.full(len(cloud.hosts), np.inf)
        self._most_guests[list(self._limits)] = [most for _, most in self._limits.values()]
        self._held: dict[Request, tuple[int, Way]] = {}
        self._placements = PlacementCache()

    @abstractmethod
    def choose(self, request: Request, fitting: Mask) -> int:
        """The position of one of the fitting hosts, of which there is at least one."""

    def place(self, request: Request) -> Placement | Rejection:
        fitting = self.fitting(request)
        if not fitting.any():
            return Rejection(request.name, *self._cause(request))
        host = self.choose(request, fitting)
        return self.hold(request, host, self.way_on(request, host))

    def way_on(self, request: Request, host: int) -> Way:
        """The cells and devices that the guest takes on the chosen host."""
        way = self.finder.vacancies(request).way(self.left, host)
        assert way
        return way

    def release(self, request: Request) -> None:
        if request in self._held:  # unless it went with an excluded host
            self.account(request, *self._held.pop(request), -1)

    def caveats(self) -> Sequence[Caveat]:
        return self._caveats

    def fork(self) -> Self:
        fork = copy(self)
        fork.left, fork.guests = self.left.copy(), self.guests.copy()
        fork.members, fork._held = self.members.copy(), self._held.copy()
        return fork

    def exclude(self, hosts: Collection[str]) -> None:
        gone = {n for name in hosts if self.left.present[n := self.cloud.host_index[name]]}
        for request in [request for request, (host, _) in self._held.items() if host in gone]:
            self.release(request)
        for host in gone:
            for server in self.cloud.servers_on(self.cloud.hosts[host].name):
                self._count(server, host, -1)
                self.left.return_shared(server)
        self._close(list(gone))

    def fill_hosts(self, request: Request, hosts: Sequence[int]) -> Iterator[Placement | None]:
        fork = self.fork()
        fork._close(np.delete(np.arange(len(self.guests)), list(hosts)).tolist())
        while isinstance(outcome := fork.place(request), Placement):
            yield outcome

    def fitting(self, request: Request) -> Mask:
        """For each host, whether the request could be placed there now."""
        roomy = self.finder.vacancies(request).now(self.left)
        if request.only_hosts is not None:
            roomy = roomy & self.cloud.mask(request.only_hosts)
        return self.within_group(request, self._under_limit(roomy))

    def within_group(self, request: Request, hosts: Mask) -> Mask:
        """Those of the hosts that the request's hard server group allows."""
        group = request.group
        if not group or group.is_soft or not (members := self.members[group.name]):
            return hosts
        if (required := group.required_hosts(members)) is None:
            allowed = np.ones_like(hosts)
            allowed[group.full_hosts(members)] = False
        else:
            allowed = np.zeros_like(hosts)
            allowed[list(required)] = True
        return hosts & allowed

    def hold(self, request: Request, index: int, way: Way) -> Placement:
        self._held[request] = index, way
        self.account(request, index, way, 1)
        return self._placements.placement_of(request, self.cloud.hosts[index], way)

    def account(self, request: Request, host: int, way: Way, times: int) -> None:
        """Count an arrival (1) or a departure (-1). Subclasses add their own counts."""
        self.left.take(host, way, times)
        self._count(request, host, times)

    def _count(self, guest: Request | Server, host: int, times: int) -> None:
        self.guests[host] += times
        if guest.group:
            self.members.add(guest.group.name, host, times)

    def _close(self, hosts: list[int]) -> None:
        """These hosts take no more guests."""
        self.left.exclude(hosts)

    def _under_limit(self, hosts: Mask) -> Mask:
        return hosts & (self.guests < self._most_guests) if self._limits else hosts

    def _cause(self, request: Request) -> tuple[str, str]:
        roomy = self.finder.vacancies(request).now(self.left)
        if not roomy.any():
            return self.finder.cause(self.left, request)
        if not (roomy := roomy & self.cloud.mask(request.only_hosts)).any():
            return "placement", "it fits only hosts on which it cannot restart"
        if not self._under_limit(roomy).any():
            stage, _ = self._limits[int(roomy.argmax())]
            return stage, "every host that it fits is at its limit of instances"
        assert request.group
        return request.group.refusal
