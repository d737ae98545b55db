"""How much of each resource a packing uses."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from instances.formats.result import Placement
from instances.model.cloud import Cloud
from instances.model.demand import Demand
from instances.model.guests import Request
from instances.model.hardware import Hardware, Pool, Provider
from instances.model.host import Host
from instances.model.pages import SMALL_PAGE_KB, page_size_name

_LEADING = ("VCPU", "PCPU", "MEMORY_MB", "DISK_GB")
_KINDS = ("inventory", "pages", "pci")


class Resource(NamedTuple):
    """Something of which hosts have a limited amount."""

    kind: Literal["inventory", "pages", "pci"]
    name: str
    """A resource class, a huge page size (counted in pages), or a type of device."""


@dataclass(frozen=True, slots=True)
class ResourceUse:
    """How much of one resource there is in the whole cloud, and who holds it."""

    resource: Resource
    capacity: int
    running: int
    new: int
    """The most that the placed requests hold at one moment."""

    @property
    def share(self) -> float | None:
        return (self.running + self.new) / self.capacity if self.capacity else None


@dataclass(frozen=True, slots=True)
class Usage:
    """The hosts and resources that a packing uses."""

    hosts_used: int
    """Ever in use, by a running server or a placed request."""
    timed: bool
    """Some request departs, so each resource is taken at its own peak."""
    resources: tuple[ResourceUse, ...]


def measure_usage(cloud: Cloud, placements: Sequence[Placement]) -> Usage:
    """The capacity counted is that of the hosts that are in service or hold anything."""
    used = {placement.host for placement in placements}
    used.update(server.placement.host for server in cloud.servers)
    holding = used | {allocation.host for allocation in cloud.allocations}
    capacity = _capacity([host for host in cloud.hosts if host.in_service or host.name in holding])
    timed = cloud.is_timed
    footprints = _Footprints(cloud)
    running = footprints.total(footprints.index(s.demand, s.placement) for s in cloud.servers)
    running = _sum([*(e for e in running.items() if e[0].kind != "inventory"), *_allocated(cloud)])
    requests = [cloud.request_named[placement.request] for placement in placements]
    indices = [footprints.index(r.demand, p) for r, p in zip(requests, placements, strict=True)]
    if timed:
        new = footprints.peak(cloud.timeline(), dict(zip(requests, indices, strict=True)))
    else:
        new = footprints.total(indices)
    uses = (
        ResourceUse(resource, capacity[resource], running[resource], new[resource])
        for resource in sorted(capacity + running + new, key=_customary_order)
    )
    return Usage(len(used), timed, tuple(uses))


def _allocated(cloud: Cloud) -> Iterator[tuple[Resource, int]]:
    """What Placement has given out, which need not be what the servers' flavors imply."""
    totals: Counter[str] = Counter()
    held = [(server.resources, server.placement.providers) for server in cloud.servers]
    held += [(allocation.resources, allocation.providers) for allocation in cloud.allocations]
    for own, providers in held:
        for amounts in (own, *providers.values()):
            totals.update(amounts)
    yield from ((Resource("inventory", name), amount) for name, amount in totals.items())
    for allocation in cloud.allocations:
        pools = cloud.hosts[cloud.host_index[allocation.host]].hardware.pools
        yield from ((_device(p), allocation.pci[p.name]) for p in pools if p.name in allocation.pci)


class _Footprints:
    """What guests hold, worked out once for all that sit alike."""

    def __init__(self, cloud: Cloud) -> None:
        self._hardware = {host.name: host.hardware for host in cloud.hosts}
        self._indices: dict[tuple[object, ...], int] = {}
        self._held: list[Counter[Resource]] = []

    def index(self, demand: Demand, placed: Placement) -> int:
        hardware = self._hardware[placed.host]
        key = demand, hardware, placed.cells, placed.page_sizes_kb, *placed.pci.items()
        index = self._indices.setdefault(key, len(self._held))
        if index == len(self._held):
            self._held.append(_sum(_held(demand, hardware, placed)))
        return index

    def total(self, indices: Iterable[int]) -> Counter[Resource]:
        return _sum(
            (resource, amount * guests)
            for index, guests in Counter(indices).items()
            for resource, amount in self._held[index].items()
        )

    def peak(
        self, timeline: Iterable[tuple[bool, Request]], placed: Mapping[Request, int]
    ) -> Counter[Resource]:
        now: Counter[Resource] = Counter()
        peak: Counter[Resource] = Counter()
        for arrives, request in timeline:
            if request in placed:
                for resource, amount in self._held[placed[request]].items():
                    now[resource] += amount if arrives else -amount
                    peak[resource] = max(peak[resource], now[resource])
        return peak


def _held(demand: Demand, hardware: Hardware, placed: Placement) -> Iterator[tuple[Resource, int]]:
    for name, amount in demand.on(hardware).resources.items():
        yield Resource("inventory", name), amount
    for pool in hardware.pools:
        if pool.name in placed.pci:
            yield _device(pool), placed.pci[pool.name]
    if not demand.topology or demand.topology.page_size is None:
        return
    wish = demand.topology.page_size
    offers = {cell.id: cell.page_memory_mb for cell in hardware.cells}
    for index, (guest, cell) in enumerate(zip(demand.topology.cells, placed.cells, strict=False)):
        memory_kb = guest.memory_mb * 1024
        if isinstance(wish, int):
            size = wish
        elif placed.page_sizes_kb:
            size = placed.page_sizes_kb[index]
        else:  # left open: Nova tries the largest size first
            size = max(kb for kb in offers[cell] if memory_kb % kb == 0)
        if size > SMALL_PAGE_KB:
            yield _pages(size), memory_kb // size


def _capacity(hosts: Sequence[Host]) -> Counter[Resource]:
    offers = [
        (resource, amount * copies)
        for hardware, copies in Counter(host.hardware for host in hosts).items()
        for resource, amount in _offered(hardware)
    ]
    shared = {provider for host in hosts for provider in host.shared_providers}
    return _sum(offers) + _sum(_inventories(shared))


def _offered(hardware: Hardware) -> Iterator[tuple[Resource, int]]:
    yield from _inventories((hardware.root, *hardware.children))
    for pool in hardware.pools:
        yield _device(pool), pool.count
    for cell in hardware.cells:
        for size, memory_mb in cell.page_memory_mb.items():
            if size > SMALL_PAGE_KB:
                yield _pages(size), memory_mb * 1024 // size


def _inventories(providers: Iterable[Provider]) -> Iterator[tuple[Resource, int]]:
    for provider in providers:
        for name, inventory in provider.inventories.items():
            yield Resource("inventory", name), inventory.capacity


def _device(pool: Pool) -> Resource:
    if pool.physical_network:
        return Resource("pci", f"on {pool.physical_network}")
    if pool.resource_class.startswith("CUSTOM_PCI_") and pool.vendor_id and pool.product_id:
        return Resource("pci", f"{pool.vendor_id}:{pool.product_id}")
    unnamed = pool.resource_class.startswith("CUSTOM_PCI_") and "_NONE" in pool.resource_class
    return Resource("pci", pool.name if unnamed else pool.resource_class)


def _pages(size_kb: int) -> Resource:
    return Resource("pages", page_size_name(size_kb))


def _sum(amounts: Iterable[tuple[Resource, int]]) -> Counter[Resource]:
    totals: Counter[Resource] = Counter()
    for resource, amount in amounts:
        totals[resource] += amount
    return totals


def _customary_order(resource: Resource) -> tuple[int, int, str]:
    rank = _LEADING.index(resource.name) if resource.name in _LEADING else len(_LEADING)
    return _KINDS.index(resource.kind), rank, resource.name
