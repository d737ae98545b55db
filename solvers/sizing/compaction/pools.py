"""The demand that a fleet must serve, split into pools, and the orders in which hosts go."""

import random
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from instances.formats.result import Placement
from instances.model.cloud import Cloud
from instances.model.guests import Request
from instances.model.host import Host
from instances.model.likeness import fit_key
from instances.model.names import FreeNames
from instances.model.rules import Rules
from instances.parcel import Parcel
from solvers.model.problem import Problem
from solvers.sizing.free_capacity import FreeCapacity
from solvers.sizing.host_pools import linked_sets, pool_name

MOST_HOSTS = 20_000  # A pool is not cloned past this size, or past twice its own.
_STEPS_OF_A_HOST = 10_000  # A guest's size is a whole number of these.

Worth = int | Fraction


class _Contents(NamedTuple):
    anew: Cloud
    running: Cloud
    worth: Mapping[str, Worth]


@dataclass(frozen=True, eq=False)
class DemandPool:
    """Some hosts, and the guests that can run on them and on no others."""

    name: str
    parcel: Parcel[_Contents]
    total_worth: Worth
    is_worthless: bool
    """Whether its requests have no value at all, so that their sizes stand in."""

    @property
    def cloud(self) -> Cloud:
        """The empty hosts under the policy's rules. The servers are its first requests."""
        return self.parcel.value.anew

    @property
    def running(self) -> Cloud:
        """The hosts with their servers and allocations where they are today."""
        return self.parcel.value.running

    @property
    def is_in_use(self) -> bool:
        """Whether the two clouds differ."""
        running = self.running
        return bool(running.servers or running.allocations) or len(self.worth) < len(
            self.cloud.requests
        )

    @property
    def worth(self) -> Mapping[str, Worth]:
        """What it costs to refuse each request, by name. The running servers are not among them."""
        return self.parcel.value.worth

    def worth_of(self, names: Collection[str]) -> Worth | None:
        """None if one of these guests is a running server."""
        worth = self.worth
        return sum(worth[name] for name in names) if all(n in worth for n in names) else None

    def share(self, worth: Worth) -> float:
        return float(worth / self.total_worth) if worth else 0

    def flavor_of(self, name: str) -> str:
        return self.cloud.request_named[name].demand.flavor.name

    def by_flavor(self, names: Collection[str]) -> dict[str, int]:
        """How many of these requests each flavor has. The flavor with the most worth is first."""
        counts, worth = Counter(map(self.flavor_of, names)), defaultdict[str, Worth](int)
        for name in names:
            worth[self.flavor_of(name)] += self.worth[name]
        return {flavor: counts[flavor] for flavor in sorted(counts, key=lambda f: -worth[f])}


@dataclass(frozen=True)
class FleetDemand:
    """All that a fleet must serve under one set of rules."""

    pools: tuple[DemandPool, ...]
    left_out: tuple[Request, ...]
    """No empty host can take one of these, so no fleet serves them."""
    by_size: bool
    """Whether a request is worth its size, and not its value."""


def fleet_demand(today: Cloud, rules: Rules, by_size: bool = True) -> FleetDemand:
    """The cloud's servers and requests. Its hosts that are out of service do not count."""
    by_size = by_size or not any(request.value for request in today.requests)
    cloud = today.evict(today.servers).emptied()
    cloud = cloud.only_hosts([host.name for host in cloud.hosts if host.in_service]).under(rules)
    if not cloud.hosts or not cloud.requests:
        return FleetDemand((), cloud.requests, by_size)
    free = FreeCapacity(cloud)
    shapes = free.problem.shapes
    of_shape = [frozenset(free.most(shape).nonzero()[0].tolist()) for shape in shapes]
    shape_of = {r: item.shape for item in free.problem.items for r in item.requests}
    homes = {request: of_shape[shape] for request, shape in shape_of.items()}
    sizes = _sizes(free.problem, of_shape)
    usable = frozenset[int]().union(*of_shape)
    pools, names = [], FreeNames(())
    for members in linked_sets([*of_shape, *(usable & s for s in _coupled(cloud, homes))]):
        requests = [r for r in cloud.requests if not members.isdisjoint(homes[r])]
        own = cloud.only_hosts([cloud.hosts[index].name for index in members])
        name = pool_name(cloud, members, [requests[0].demand.flavor.name])
        new = [request for request in requests if request.name in today.request_named]
        running = replace(today.only_hosts(own.host_index), rules=own.rules).with_requests(new)
        is_worthless = not by_size and not any(request.value for request in new)
        worth = {r.name: sizes[shape_of[r]] if by_size or is_worthless else r.value for r in new}
        contents = Parcel(_Contents(own.with_requests(requests), running, worth))
        pools.append(DemandPool(names.take(name), contents, sum(worth.values()), is_worthless))
    return FleetDemand(tuple(pools), tuple(r for r in cloud.requests if not homes[r]), by_size)


def _sizes(problem: Problem, homes: Sequence[frozenset[int]]) -> list[int]:
    """For each shape, the largest share that it takes of any resource of its average host."""
    table, sizes = problem.table, []
    by_host = np.zeros((len(problem.free), table.resources))
    np.add.at(by_host.T, table.resource_of_row, problem.free.T)
    for use, hosts in zip(table.least_use, homes, strict=True):
        share = use * len(hosts) / np.maximum(by_host[sorted(hosts)].sum(axis=0), 1)
        sizes.append(max(1, round(_STEPS_OF_A_HOST * float(share.max(initial=0)))))
    return sizes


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
        self.pool, cloud = pool, pool.cloud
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
        return self.pool.cloud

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

    def as_it_runs(self, size: int) -> Cloud:
        """A fleet that has all of the pool's own hosts, with the servers where they are."""
        return self.pool.running.add_hosts(self.hosts(size)[self.owned :])

    def cost(self, size: int) -> int | Fraction:
        return sum(host.cost for host in self.hosts(size))

    def has_spares(self, size: int, placements: Iterable[Placement]) -> bool:
        """Whether a copy of every host went unused, so that more clones would be of no use."""
        taken = {placement.host for placement in placements}
        idle = {n % self.owned for n, host in enumerate(self.hosts(size)) if host.name not in taken}
        return len(idle) == self.owned
