"""A scheduler that keeps every rule, and leaves only the choice among fitting hosts open."""

from abc import abstractmethod
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence

import numpy as np

from instances.formats.result import Placement, Rejection
from instances.model.cloud import Cloud, Group, Request
from solvers.greedy.fitting.sieve import Sieve
from solvers.greedy.fitting.stock import Stock
from solvers.greedy.fitting.vacancies import Mask
from solvers.greedy.policy import Scheduler
from solvers.model.caveats import caveats
from solvers.model.modes import Way
from solvers.model.placements import placement_of


class FittingScheduler(Scheduler):
    def __init__(self, cloud: Cloud) -> None:
        self.cloud = cloud
        self.stock = Stock(cloud)
        self.sieve = Sieve(self.stock)
        self.guests = np.zeros(len(cloud.hosts), dtype=np.int64)
        self.members: defaultdict[Group, Counter[int]] = defaultdict(Counter)
        """The hosts of each group's live members."""
        for server in cloud.servers:
            host = cloud.host_index[server.placement.host]
            self.guests[host] += 1
            if server.group:
                self.members[server.group][host] += 1
        self._limits = {
            index: limit
            for index, host in enumerate(cloud.hosts)
            if (limit := cloud.rules.guest_limit(host))
        }
        self._most_guests = np.full(len(cloud.hosts), np.inf)
        self._most_guests[list(self._limits)] = [most for _, most in self._limits.values()]
        self._seats: dict[Request, tuple[int, Way]] = {}
        self._spelt: dict[Hashable, Placement] = {}

    @abstractmethod
    def choose(self, request: Request, fitting: Mask) -> int:
        """The position of one of the fitting hosts, of which there is at least one."""

    def place(self, request: Request) -> Placement | Rejection:
        fitting = self.fitting(request)
        if not fitting.any():
            return Rejection(request.name, *self._cause(request))
        host = self.choose(request, fitting)
        way = self.sieve.vacancies(request).way(host)
        assert way
        return self.seat(request, host, way)

    def release(self, request: Request) -> None:
        self.account(request, *self._seats.pop(request), -1)

    def warnings(self) -> Sequence[str]:
        return [c.text for c in caveats(self.cloud)]

    def not_modelled(self) -> Sequence[str]:
        return [c.not_modelled for c in caveats(self.cloud)]

    def fitting(self, request: Request) -> Mask:
        """For each host, whether the request could be placed there now."""
        return self.within_group(request, self._under_limit(self.sieve.vacancies(request).now()))

    def within_group(self, request: Request, hosts: Mask) -> Mask:
        """Those of the hosts that the request's hard server group allows."""
        group = request.group
        if not group or not (members := self.members[group]):
            return hosts
        if group.policy == "affinity":
            homes = np.zeros_like(hosts)
            homes[list(members)] = True
            return hosts & homes
        if group.policy == "anti-affinity":
            hosts = hosts.copy()
            hosts[[host for host, count in members.items() if count >= group.max_per_host]] = False
        return hosts

    def seat(self, request: Request, index: int, way: Way) -> Placement:
        self._seats[request] = index, way
        self.account(request, index, way, 1)
        host = self.cloud.hosts[index]
        key = way, request.demand, host.hardware, host.shared_providers
        like = self._spelt.get(key) or self._spelt.setdefault(key, placement_of(request, host, way))
        return Placement(
            request.name, host.name, like.cells, like.pci, like.providers, like.page_sizes_kb
        )

    def account(self, request: Request, host: int, way: Way, times: int) -> None:
        """Book an arrival (1) or a departure (-1). Subclasses add their own books."""
        self.stock.take(host, way, times)
        self.guests[host] += times
        if request.group:
            members = self.members[request.group]
            members[host] += times
            if not members[host]:
                del members[host]

    def _under_limit(self, hosts: Mask) -> Mask:
        return hosts & (self.guests < self._most_guests) if self._limits else hosts

    def _cause(self, request: Request) -> tuple[str, str]:
        roomy = self.sieve.vacancies(request).now()
        if not roomy.any():
            return self.sieve.cause(request)
        if not self._under_limit(roomy).any():
            stage, _ = self._limits[int(roomy.argmax())]
            return stage, "every host that it fits is at its limit of instances"
        return group_cause(request)


def group_cause(request: Request) -> tuple[str, str]:
    """For a request that its server group keeps off the last hosts."""
    group = request.group
    assert group
    if group.policy == "affinity":
        return "ServerGroupAffinityFilter", f"it fits no host on which {group.name} runs"
    return "ServerGroupAntiAffinityFilter", f"{group.name} runs on every host that it fits"
