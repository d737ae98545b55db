"""The cloud that solvers work on: every copy spelt out and every name looked up."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from instances.errors import InputError, unknown
from instances.formats.caveats import Caveat, WithCaveats
from instances.formats.plan import Move, Plan
from instances.formats.result import Placement
from instances.formats.schema import (
    AggregateSpec,
    AliasSpec,
    AllocationSpec,
    FlavorSpec,
    GpuModelSpec,
    Instance,
    MigrationSpec,
    RequestSpec,
    StoppedGuestSpec,
)
from instances.model.demand import Demand
from instances.model.features import Listing
from instances.model.groups import Group
from instances.model.guests import GuestFactory, Request, Server
from instances.model.hardware import Provider
from instances.model.host import DEFAULT_ZONE, Host
from instances.model.measurements import Measurements
from instances.model.names import FreeNames, copies_by_name
from instances.model.node_affinity import UNLISTED, priority
from instances.model.rules import Rules
from instances.model.running import ServerFactory

__all__ = ["DEFAULT_ZONE", "Cloud", "Group", "Host", "Request", "Server"]


@dataclass(frozen=True, eq=False)
class Cloud(WithCaveats):
    """Hosts, running servers and requests. It is immutable: each edit returns a new cloud."""

    source: str
    """The file that it was read from, if any."""
    hosts: tuple[Host, ...]
    shared_providers: tuple[Provider, ...]
    groups: Mapping[str, Group]
    servers: tuple[Server, ...]
    requests: tuple[Request, ...]
    allocations: tuple[AllocationSpec, ...]
    """They take capacity, but are no guests and bring no host into use."""
    migrations: tuple[MigrationSpec, ...] | None
    """None if they are unknown."""
    aggregates: tuple[AggregateSpec, ...]
    flavors: tuple[FlavorSpec, ...]
    pci_aliases: tuple[AliasSpec, ...]
    gpu_models: tuple[GpuModelSpec, ...]
    caveats: tuple[Caveat, ...]
    file_remainder: Instance
    """The file without the entries that became hosts and guests, so that it can be written back."""
    rules: Rules = field(default_factory=Rules)
    """What a policy's filters add to the instance's own rules."""
    history_file: Instance | None = None
    """The whole file, if this cloud is the start of its history."""
    recent: tuple[Request, ...] = ()
    """The guests that came or went in the last 30 days, if this cloud is the end of a history."""
    measurements: Measurements | None = None
    """The servers' series, if the file has any."""

    @cached_property
    def measured(self) -> Measurements | None:
        """The measurements, if some server has enough samples to count at less than full size."""
        found = self.measurements
        return found if found and any(map(found.is_measured, self.servers)) else None

    @property
    def stopped_guests(self) -> list[StoppedGuestSpec]:
        return [g for g in self.file_remainder.stopped_guests if g.host in self.host_index]

    def with_file_fields(self, **fields: Any) -> "Cloud":
        """Only for the fields that `resolve` leaves as they are, such as `qdevice`."""
        return replace(self, file_remainder=self.file_remainder.model_copy(update=fields))

    def is_paid_for(self, host: Host) -> bool:
        """An empty host that is disabled or down is taken to be off already."""
        return host.in_service or bool(self.server_indices[host.name])

    @property
    def may_lack_consumers(self) -> bool:
        """Whether a server or a migration that holds an allocation may not have been imported."""
        return not {"servers", "migrations"}.isdisjoint(self.file_remainder.incomplete_lists)

    @property
    def policy(self) -> str | None:
        """The built-in policy that the file records, with its options."""
        return self.file_remainder.policy

    @property
    def release(self) -> str | None:
        """The OpenStack release that the file records."""
        return self.file_remainder.release

    @property
    def cost_unit(self) -> str | None:
        """What the hosts' costs count, if the file says."""
        return self.file_remainder.cost_unit

    def under(self, rules: Rules) -> "Cloud":
        rules = rules.on(self)
        same = rules == self.rules and rules.filters_known == self.rules.filters_known
        return self if same else replace(self, rules=rules)

    def with_requests(self, requests: Iterable[Request]) -> "Cloud":
        return replace(self, requests=tuple(requests))

    def add_hosts(self, hosts: Iterable[Host]) -> "Cloud":
        return replace(self, hosts=(*self.hosts, *hosts))

    def add_aggregates(self, added: Sequence[AggregateSpec]) -> "Cloud":
        """These aggregates name single hosts, and no zone."""

        def joined(host: Host) -> Host:
            own = [aggregate for aggregate in added if host.name in aggregate.hosts]
            return replace(host, aggregates=(*host.aggregates, *own)) if own else host

        if not added:
            return self
        hosts = tuple(map(joined, self.hosts))
        return replace(self, hosts=hosts, aggregates=(*self.aggregates, *added))

    def disable_hosts(self, names: Collection[str]) -> "Cloud":
        """These hosts take no new guest. What runs on them stays."""
        hosts = (replace(h, enabled=False) if h.name in names else h for h in self.hosts)
        return replace(self, hosts=tuple(hosts))

    def switch_off_hosts(self, names: Collection[str]) -> "Cloud":
        """These hosts are disabled and down, but still belong to their aggregates and cluster."""
        hosts = (replace(h, enabled=False, up=False) if h.name in names else h for h in self.hosts)
        return replace(self, hosts=tuple(hosts))

    def remove_hosts(self, names: Collection[str]) -> "Cloud":
        """These hosts are gone, with all that is on them. To keep their servers, `evict` first."""
        return replace(
            self,
            hosts=tuple(host for host in self.hosts if host.name not in names),
            servers=tuple(s for s in self.servers if s.placement.host not in names),
            allocations=tuple(held for held in self.allocations if held.host not in names),
        )

    def only_hosts(self, names: Collection[str]) -> "Cloud":
        """All other hosts are removed. After the first call, this reads only the hosts kept."""
        kept = {name for name in names if name in self.host_index}
        servers = sorted(index for name in kept for index in self.server_indices[name])
        return replace(
            self,
            hosts=tuple(self.hosts[index] for index in sorted(self.host_index[n] for n in kept)),
            servers=tuple(self.servers[index] for index in servers),
            allocations=tuple(held for held in self.allocations if held.host in kept),
        )

    def without_costs(self) -> "Cloud":
        """The same hosts, each of which costs nothing to use."""
        return replace(self, hosts=tuple(replace(host, cost=0) for host in self.hosts))

    def evict(
        self,
        servers: Iterable[Server],
        targets: Callable[[Server], frozenset[str] | None] = lambda server: None,
    ) -> "Cloud":
        """These servers become the first requests, in file order, and arrive before the others.

        Their allocations and migrations go too. One that has a request's name becomes NAME.2.
        `targets` gives the only hosts that may take each.
        """
        leaving = set(servers)
        arrival = min((request.arrive for request in self.requests), default=1) - 1
        evicted = [s.as_request(arrival, targets(s)) for s in self.servers if s in leaving]
        consumers = {key for server in leaving for key in (server.name, server.id)}
        moves = self.migrations or ()
        consumers |= {move.id for move in moves if move.server in consumers}
        return replace(
            self,
            servers=tuple(server for server in self.servers if server not in leaving),
            requests=(*_named_apart(evicted, self.request_named), *self.requests),
            allocations=tuple(held for held in self.allocations if held.consumer not in consumers),
            migrations=self.migrations and tuple(m for m in moves if m.id not in consumers),
        )

    def commit(self, placements: Iterable[Placement]) -> "Cloud":
        """The requests of these valid placements become the last servers, and so never depart.

        One that has a server's name becomes NAME.2.
        """
        placed = {placement.request: placement for placement in placements}
        requests = [self.request_named[name] for name in placed]
        factory = ServerFactory()
        for server in self.servers:
            factory.hold(server, self.host_named[server.placement.host])
        renamed = _named_apart(requests, {server.name for server in self.servers})
        new = (
            factory.placed(request, placement, self.host_named[placement.host])
            for request, placement in zip(renamed, placed.values(), strict=True)
        )
        waiting = tuple(request for request in self.requests if request.name not in placed)
        return replace(self, servers=(*self.servers, *new), requests=waiting)

    def move(self, moves: Iterable[Move]) -> "Cloud":
        """The cloud after these valid moves.

        The servers keep their order. Only those with cells come last, since they pin in order.
        """
        servers, last = {server.name: server for server in self.servers}, dict[str, Placement]()
        for move in moves:
            last.pop(move.server, None)
            last[move.server] = move.placement
        factory = ServerFactory()
        for server in (server for name, server in servers.items() if name not in last):
            factory.hold(server, self.host_named[server.placement.host])
        for name, placement in last.items():
            server = servers.pop(name) if placement.cells else servers[name]
            servers[name] = factory.moved(server, placement, self.host_named[placement.host])
        return replace(self, servers=tuple(servers.values()))

    def after(self, plan: Plan) -> "Cloud":
        """The cloud once a valid plan is carried out. The plan's new guests are not added."""
        homes = {(move.server, move.source): move.target for move in plan.stopped_guests}
        stopped = (
            guest.model_copy(update={"host": homes.get((guest.name, guest.host), guest.host)})
            for guest in self.stopped_guests
        )
        cloud = self.move(plan.moves).with_file_fields(stopped_guests=tuple(stopped))
        return (cloud.switch_off_hosts if plan.switches_off else cloud.disable_hosts)(
            {*plan.emptied}
        )

    def emptied(self) -> "Cloud":
        """The same hosts, with nothing running and nothing allocated."""
        return replace(self, servers=(), allocations=())

    def guest(self, flavor: str, **fields: Any) -> Request:
        """A new request, named after its flavor. `fields` are those of a request in a file."""
        fields.setdefault("name", flavor)
        return self.guests(RequestSpec.model_construct(flavor=flavor, **fields))[0]

    def usual_guest(self, flavor: str, **fields: Any) -> Request:
        """As `guest`, but it boots from a volume if most servers of its flavor do."""
        return self.guest(flavor, **{"boot_from_volume": flavor in self.on_volumes} | fields)

    def usual_guests(self) -> list[Request]:
        """One of each flavor, but for those that Nova refuses to boot. `audit` names these."""
        return list(self.try_flavors()[0].values())

    def try_flavors(self, **fields: Any) -> tuple[dict[str, Request], dict[str, InputError]]:
        """By flavor, its usual guest with these fields, or else why Nova refuses to boot it."""
        guests, refused = {}, {}
        for name in (flavor.name for flavor in self.flavors):
            try:
                guests[name] = self.usual_guest(name, **fields)
            except InputError as error:
                refused[name] = error
        return guests, refused

    @cached_property
    def on_volumes(self) -> frozenset[str]:
        """The flavors with a root disk, most of whose servers have a volume in its place."""
        votes = Counter[str]()
        for demand in (server.demand for server in self.servers if server.demand.flavor.disk):
            votes[demand.flavor.name] += 1 if demand.boot_from_volume else -1
        return frozenset(+votes)

    def guests(self, spec: RequestSpec) -> list[Request]:
        """The new requests that an entry of a file stands for. They are not added to the cloud."""
        return self._guest_factory.requests(spec)

    def hosts_named(self, names: Iterable[str]) -> list[str]:
        """The hosts that a user means: a host with `count` stands for all of its copies."""
        found: list[str] = []
        for name in names:
            if name not in self.host_sets and name not in self.host_index:
                raise unknown("host", name, (*self.host_sets, *self.host_index))
            found += self.host_sets.get(name, [name])
        return [name for name in dict.fromkeys(found) if name in self.host_index]

    def hosts_within(self, names: Iterable[str]) -> list[str]:
        """The hosts that names of hosts or of aggregates stand for. A host's name comes first."""
        members, found = self.aggregate_members, list[str]()
        for name in names:
            if name in self.host_index or name in self.host_sets:
                found += self.hosts_named([name])
            elif name in members:
                found += [self.hosts[index].name for index in members[name]]
            else:
                known = (*members, *self.host_sets, *self.host_index)
                raise unknown("host or aggregate", name, known)
        return list(dict.fromkeys(found))

    @property
    def name(self) -> str:
        return self.file_remainder.name or self.source or "instance"

    @cached_property
    def host_index(self) -> dict[str, int]:
        return {host.name: index for index, host in enumerate(self.hosts)}

    def mask(self, names: frozenset[str] | None) -> NDArray[np.bool_]:
        """For each host, whether it is named. None names them all. Do not change the array."""
        if names not in self._masks:
            named = (names is None or host.name in names for host in self.hosts)
            self._masks[names] = np.fromiter(named, np.bool_, len(self.hosts))
        return self._masks[names]

    @cached_property
    def _masks(self) -> dict[frozenset[str] | None, NDArray[np.bool_]]:
        return {}

    @cached_property
    def host_sets(self) -> dict[str, list[str]]:
        """The names of the copies of each host that has a `count`. Some may have been removed."""
        specs = {host.spec.name: host.spec for host in self.hosts if host.spec.count is not None}
        return copies_by_name((*specs.values(), *self.file_remainder.hosts))

    @cached_property
    def host_named(self) -> dict[str, Host]:
        return {host.name: host for host in self.hosts}

    @cached_property
    def server_indices(self) -> dict[str, list[int]]:
        """The indices of the servers on each host."""
        indices: dict[str, list[int]] = {host.name: [] for host in self.hosts}
        for index, server in enumerate(self.servers):
            indices[server.placement.host].append(index)
        return indices

    def servers_on(self, host: str) -> list[Server]:
        return [self.servers[index] for index in self.server_indices[host]]

    @cached_property
    def aggregate_members(self) -> dict[str, list[int]]:
        """The indices of each aggregate's hosts. `AggregateSpec.hosts` does not follow edits."""
        members: dict[str, list[int]] = {aggregate.name: [] for aggregate in self.aggregates}
        for index, host in enumerate(self.hosts):
            for aggregate in host.aggregates:
                members[aggregate.name].append(index)
        return members

    @cached_property
    def is_timed(self) -> bool:
        """Whether some request departs."""
        return any(request.depart is not None for request in self.requests)

    @cached_property
    def _guest_factory(self) -> GuestFactory:
        return GuestFactory(self.flavors, self.pci_aliases, self.groups, self.zones, self.listing)

    @cached_property
    def listing(self) -> Listing:
        """Which features of guests, such as a vTPM, the hosts list."""
        return Listing(self.hosts, self.flavors, [s.spec for s in self.servers if s.spec])

    @cached_property
    def request_named(self) -> dict[str, Request]:
        return {request.name: request for request in self.requests}

    @cached_property
    def zones(self) -> frozenset[str]:
        return frozenset(host.zone for host in self.hosts if host.zone)

    @cached_property
    def zone_members(self) -> dict[str, list[int]]:
        """The hosts of each zone. Those in no zone are in Nova's default one."""
        members: dict[str, list[int]] = {}
        for index, host in enumerate(self.hosts):
            members.setdefault(host.zone or DEFAULT_ZONE, []).append(index)
        return members

    @cached_property
    def top_priorities(self) -> dict[str, int]:
        """For each node-affinity rule, the highest priority among the hosts in service."""
        top: dict[str, int] = {}
        for host in self.hosts:
            for rule, level in host.hardware.node_priorities.items() if host.in_service else ():
                top[rule] = max(level, top.get(rule, level))
        return top

    def prefers_elsewhere(self, demand: Demand, host: Host) -> bool:
        """Whether the guest's node-affinity rule ranks some host in service above this one."""
        rule = demand.flavor.node_affinity
        if rule is None:
            return False
        return priority(rule, host) < self.top_priorities.get(rule.rule, UNLISTED)

    def timeline(self) -> Iterator[tuple[bool, Request]]:
        """(arrives, request) as they happen: departures first, then arrivals in file order."""
        leaving = [request for request in self.requests if request.depart is not None]
        times = [request.depart for request in leaving] + [r.arrive for r in self.requests]
        order = np.argsort(np.array(times, np.float64), kind="stable")
        guests = np.fromiter((*leaving, *self.requests), object, len(times))
        return zip((order >= len(leaving)).tolist(), guests[order].tolist(), strict=True)


def _named_apart(requests: Sequence[Request], taken: Collection[str]) -> Iterator[Request]:
    """Only a request whose name is taken gets another."""
    free = FreeNames((*taken, *(request.name for request in requests)))
    return (replace(r, name=free.take(r.name)) if r.name in taken else r for r in requests)
