"""The demand that a fleet must serve, split into pools, and the orders in which hosts go."""

import random
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import accumulate

from instances.formats.result import Placement
from instances.model.cloud import Cloud
from instances.model.guests import Request
from instances.model.host import Host
from instances.model.likeness import fit_key
from instances.model.names import FreeNames
from instances.model.rules import Rules
from instances.parcel import Parcel
from solvers.sizing.free_capacity import FreeCapacity
from solvers.sizing.host_pools import linked_sets, pool_name

MOST_HOSTS = 20_000  # A pool is not cloned past this size, or past twice its own.


@dataclass(frozen=True, eq=False)
class DemandPool:
    """Empty hosts, and the requests that can run on them and on no others."""

    name: str
    parcel: Parcel[Cloud]

    @property
    def cloud(self) -> Cloud:
        """It is under the policy's rules."""
        return self.parcel.value


@dataclass(frozen=True)
class FleetDemand:
    """All that a fleet must serve under one set of rules."""

    pools: tuple[DemandPool, ...]
    left_out: tuple[Request, ...]
    """No empty host can take one of these, so no fleet serves them."""


def fleet_demand(cloud: Cloud, rules: Rules) -> FleetDemand:
    """The cloud has no running servers. Its hosts that are out of service do not count."""
    cloud = cloud.only_hosts([host.name for host in cloud.hosts if host.in_service]).under(rules)
    if not cloud.hosts or not cloud.requests:
        return FleetDemand((), cloud.requests)
    free = FreeCapacity(cloud)
    shapes = free.problem.shapes
    of_shape = [frozenset(free.most(shape).nonzero()[0].tolist()) for shape in shapes]
    homes = {r: of_shape[item.shape] for item in free.problem.items for r in item.requests}
    usable = frozenset[int]().union(*of_shape)
    pools, names = [], FreeNames(())
    for members in linked_sets([*of_shape, *(usable & s for s in _coupled(cloud, homes))]):
        requests = [r for r in cloud.requests if not members.isdisjoint(homes[r])]
        own = cloud.only_hosts([cloud.hosts[index].name for index in members])
        name = pool_name(cloud, members, [requests[0].demand.flavor.name])
        pools.append(DemandPool(names.take(name), Parcel(own.with_requests(requests))))
    return FleetDemand(tuple(pools), tuple(r for r in cloud.requests if not homes[r]))


def _coupled(cloud: Cloud, homes: dict[Request, frozenset[int]]) -> Iterator[set[int]]:
    """The hosts of each hard affinity group, and of each shared provider that may run out."""
    by_group = defaultdict[str, set[int]](set)
    for request, hosts in homes.items():
        if request.group and request.group.policy == "affinity":
            by_group[request.group.name] |= hosts
    yield from by_group.values()
    for provider in cloud.shared_providers:
        if any(_peak(cloud, name) > held.capacity for name, held in provider.inventories.items()):
            yield {n for n, host in enumerate(cloud.hosts) if provider in host.shared_providers}


def _peak(cloud: Cloud, resource: str) -> int:
    events = cloud.timeline()
    return max(accumulate((2 * up - 1) * r.demand.resources.get(resource, 0) for up, r in events))


class HostOrder:
    """A pool's hosts in a seeded order, which then repeats as clones. A fleet is its first hosts.

    Each kind of host is spread evenly along the order, so every fleet has nearly the pool's mix
    of hardware and zones.
    """

    def __init__(self, pool: DemandPool, seed: int, turn: int) -> None:
        self._pool, cloud = pool, pool.cloud
        self.seed = seed + turn
        """It seeds the random choices of a policy or a search."""
        rng = random.Random(f"{seed}/{turn}")
        kinds = defaultdict[Hashable, list[Host]](list)
        for host in cloud.hosts:
            kinds[fit_key(host, cloud.rules), host.cost].append(host)
        position: dict[Host, float] = {}
        for hosts in kinds.values():
            rng.shuffle(hosts)
            offset = rng.random()
            position |= {host: (n + offset) / len(hosts) for n, host in enumerate(hosts)}
        hosts = sorted(position, key=position.__getitem__)
        self._order = [cloud.host_index[host.name] for host in hosts]
        self._clones: list[Host] = []
        self._names = FreeNames(cloud.host_index)
        self.owned = owned = len(self._order)
        self.most = min(owned * len(cloud.requests), max(MOST_HOSTS, 2 * owned))
        """No larger fleet is tried."""

    @property
    def cloud(self) -> Cloud:
        return self._pool.cloud

    def hosts(self, size: int) -> Sequence[Host]:
        own = [self.cloud.hosts[index] for index in self._order]
        for index in range(self.owned + len(self._clones), size):
            model = own[index % self.owned]
            name = self._names.take(model.name)
            self._clones.append(replace(model, name=name, id=None, hypervisor_hostname=None))
        return [*own, *self._clones][:size]

    def fleet(self, size: int) -> Cloud:
        """The pool's own hosts keep the order of the file, and the clones follow them."""
        hosts = self.hosts(size)
        kept = self.cloud.only_hosts([host.name for host in hosts[: self.owned]])
        return kept.add_hosts(hosts[self.owned :])

    def cost(self, size: int) -> int | Fraction:
        return sum(host.cost for host in self.hosts(size))

    def has_spares(self, size: int, placements: Iterable[Placement]) -> bool:
        """Whether a copy of every host went unused, so that more clones would be of no use."""
        taken = {placement.host for placement in placements}
        idle = {n % self.owned for n, host in enumerate(self.hosts(size)) if host.name not in taken}
        return len(idle) == self.owned
