"""The cloud that solvers work on: every copy spelt out and every name looked up."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property

from instances.demand import Demand
from instances.hardware import Hardware, Provider
from instances.result import Placement
from instances.rules import Rules
from instances.schema import AggregateSpec, AllocationSpec, GroupPolicy, Instance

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
class Group:
    name: str
    policy: GroupPolicy
    max_per_host: int
    """Binds only under `anti-affinity`."""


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


@dataclass(frozen=True, eq=False)
class Cloud:
    instance: Instance
    source: str
    """The file that it was read from, if any."""
    hosts: tuple[Host, ...]
    shared_providers: tuple[Provider, ...]
    groups: Mapping[str, Group]
    servers: tuple[Server, ...]
    requests: tuple[Request, ...]
    warnings: tuple[str, ...]
    not_modelled: tuple[str, ...]
    """What may affect the placement of a request and is left out, each also in a warning."""
    rules: Rules = field(default_factory=Rules)
    """What a policy's filters add to the instance's own rules."""

    def under(self, rules: Rules) -> "Cloud":
        rules = rules.on(self)
        return self if rules == self.rules else replace(self, rules=rules)

    @property
    def name(self) -> str:
        return self.instance.name or self.source or "instance"

    @property
    def allocations(self) -> tuple[AllocationSpec, ...]:
        """They take capacity, but are no guests and bring no host into use."""
        return self.instance.allocations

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
