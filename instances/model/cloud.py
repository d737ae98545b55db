"""The cloud that solvers work on: every copy spelt out and every name looked up."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property

from instances.formats.caveats import Caveat, WithCaveats
from instances.formats.result import Placement
from instances.formats.schema import (
    AggregateSpec,
    AliasSpec,
    AllocationSpec,
    FlavorSpec,
    GpuModelSpec,
    Instance,
    MigrationSpec,
)
from instances.model.demand import Demand
from instances.model.groups import Group as Group
from instances.model.hardware import Hardware, Provider
from instances.model.rules import Rules

DEFAULT_ZONE = "nova"


@dataclass(frozen=True, slots=True, eq=False)
class Host:
    name: str
    hardware: Hardware
    enabled: bool
    cost: int | Fraction
    hypervisor_version: int
    aggregates: tuple[AggregateSpec, ...]
    zone: str | None
    shared_providers: tuple[Provider, ...]
    failed_builds: int = 0
    up: bool = True
    hypervisor_hostname: str | None = None
    id: str | None = None

    @property
    def in_service(self) -> bool:
        """Whether it takes new guests."""
        return self.enabled and self.up

    @property
    def providers(self) -> tuple[Provider, ...]:
        """All that can serve a guest here, in file order: the host, its children, the shared."""
        return (self.hardware.root, *self.hardware.children, *self.shared_providers)


@dataclass(frozen=True, slots=True, eq=False)
class Request:
    name: str
    demand: Demand
    group: Group | None = None
    zone: str | None = None
    """None where any zone will do."""
    project: str = "default"
    value: int | Fraction = 1
    arrive: float = 0
    depart: float | None = None


@dataclass(frozen=True, slots=True, eq=False)
class Server:
    """A running guest. It holds its resources throughout and never moves."""

    name: str
    demand: Demand
    group: Group | None
    project: str
    placement: Placement
    """With a page size for each cell. Cells and devices are absent if the host lists none."""
    resources: Mapping[str, int]
    """What it holds of the host's own inventories."""
    id: str | None = None
    status: str | None = None
    zone: str | None = None
    """The zone that it asked for, and must stay in."""
    value: int | Fraction = 1

    def as_request(self, arrive: float = 0) -> Request:
        """What it asks for when it needs a new host."""
        return Request(
            self.name, self.demand, self.group, self.zone, self.project, self.value, arrive
        )


@dataclass(frozen=True, eq=False)
class Cloud(WithCaveats):
    """Hosts, running servers and requests. It is immutable: each edit returns a new cloud."""

    instance: Instance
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
    rules: Rules = field(default_factory=Rules)
    """What a policy's filters add to the instance's own rules."""

    def under(self, rules: Rules) -> "Cloud":
        rules = rules.on(self)
        return self if rules == self.rules else replace(self, rules=rules)

    def with_requests(self, requests: Iterable[Request]) -> "Cloud":
        return replace(self, requests=tuple(requests))

    def add_hosts(self, hosts: Iterable[Host]) -> "Cloud":
        return replace(self, hosts=(*self.hosts, *hosts))

    def disable_hosts(self, names: Collection[str]) -> "Cloud":
        """These hosts take no new guest. What runs on them stays."""
        hosts = (replace(h, enabled=False) if h.name in names else h for h in self.hosts)
        return replace(self, hosts=tuple(hosts))

    def remove_hosts(self, names: Collection[str]) -> "Cloud":
        """These hosts are gone, with all that is on them. To keep their servers, `evict` first."""
        return replace(
            self,
            hosts=tuple(host for host in self.hosts if host.name not in names),
            servers=tuple(s for s in self.servers if s.placement.host not in names),
            allocations=tuple(held for held in self.allocations if held.host not in names),
        )

    def evict(self, servers: Iterable[Server]) -> "Cloud":
        """These servers become requests, which arrive in file order before all the others."""
        leaving = set(servers)
        first = min((request.arrive for request in self.requests), default=1) - 1
        evicted = (server.as_request(first) for server in self.servers if server in leaving)
        staying = tuple(server for server in self.servers if server not in leaving)
        return replace(self, servers=staying, requests=(*evicted, *self.requests))

    def emptied(self) -> "Cloud":
        """The same hosts, with nothing running and nothing allocated."""
        return replace(self, servers=(), allocations=())

    @property
    def name(self) -> str:
        return self.instance.name or self.source or "instance"

    @cached_property
    def host_index(self) -> dict[str, int]:
        return {host.name: index for index, host in enumerate(self.hosts)}

    @cached_property
    def request_named(self) -> dict[str, Request]:
        return {request.name: request for request in self.requests}

    @cached_property
    def zones(self) -> frozenset[str]:
        return frozenset(host.zone for host in self.hosts if host.zone)

    def timeline(self) -> Iterator[tuple[bool, Request]]:
        """(arrives, request) as they happen: departures first, then arrivals in file order."""
        requests = self.requests
        events = [(request.arrive, True, index) for index, request in enumerate(requests)]
        events += [(r.depart, False, i) for i, r in enumerate(requests) if r.depart is not None]
        return ((arrives, requests[index]) for _, arrives, index in sorted(events))
