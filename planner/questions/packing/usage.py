"""How much of each resource a packing uses."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from instances.formats.result import Placement
from instances.model.cloud import Cloud
from instances.model.demand import Demand
from instances.model.hardware import Hardware, Pool, Provider
from instances.model.holdings import resource_order
from instances.model.host import Host
from instances.model.pages import SMALL_PAGE_KB, page_size_name


class ResourceKey(NamedTuple):
    """Something of which hosts have a limited amount."""

    kind: Literal["inventory", "pages", "pci"]
    name: str
    """A resource class, a huge page size (counted in pages), or a type of device."""


@dataclass(frozen=True, slots=True)
class ResourceUse:
    """How much of one resource there is in the whole cloud, and who holds it."""

    resource: ResourceKey
    capacity: int
    running: int
    new: int
    """The most that the placed requests hold at one moment."""

    @property
    def share(self) -> float | None:
        return (self.running + self.new) / self.capacity if self.capacity else None


@dataclass(frozen=True, slots=True)
class PackingUsage:
    """The hosts and resources that a packing uses."""

    hosts_used: int
    """Ever in use, by a running server or a placed request."""
    timed: bool
    """Some request departs, so each resource is taken at its own peak."""
    resources: tuple[ResourceUse, ...]


def measure_usage(cloud: Cloud, placements: Sequence[Placement]) -> PackingUsage:
    """The capacity counted is that of the hosts that are in service or hold anything."""
    used = {placement.host for placement in placements}
    used.update(server.placement.host for server in cloud.servers)
    holding = used | {allocation.host for allocation in cloud.allocations}
    capacity = _capacity([host for host in cloud.hosts if host.in_service or host.name in holding])
    running = _total(_footprint(cloud, s.demand, s.placement) for s in cloud.servers)
    running = _sum([*(e for e in running.items() if e[0].kind != "inventory"), *_allocated(cloud)])
    placed = {
        p.request: _footprint(cloud, cloud.request_named[p.request].demand, p) for p in placements
    }
    new = _peak(cloud, placed) if cloud.is_timed else _total(placed.values())
    uses = (
        ResourceUse(resource, capacity[resource], running[resource], new[resource])
        for resource in sorted(
            capacity + running + new, key=lambda r: (r.kind, resource_order(r.name))
        )
    )
    return PackingUsage(len(used), cloud.is_timed, tuple(uses))


def _allocated(cloud: Cloud) -> Iterator[tuple[ResourceKey, int]]:
    """What Placement has given out, which need not be what the servers' flavors imply."""
    totals: Counter[str] = Counter()
    held = [(server.resources, server.placement.providers) for server in cloud.servers]
    held += [(allocation.resources, allocation.providers) for allocation in cloud.allocations]
    for own, providers in held:
        for amounts in (own, *providers.values()):
            totals.update(amounts)
    yield from ((ResourceKey("inventory", name), amount) for name, amount in totals.items())
    for allocation in cloud.allocations:
        pools = cloud.host_named[allocation.host].hardware.pools
        yield from ((_device(p), allocation.pci[p.name]) for p in pools if p.name in allocation.pci)


class _Footprint(NamedTuple):
    """All that decides what a guest holds, so that it is worked out once for like guests."""

    demand: Demand
    hardware: Hardware
    cells: tuple[int, ...]
    page_sizes_kb: tuple[int, ...]
    pci: tuple[tuple[str, int], ...]


def _footprint(cloud: Cloud, demand: Demand, placed: Placement) -> _Footprint:
    hardware, pci = cloud.host_named[placed.host].hardware, tuple(placed.pci.items())
    return _Footprint(demand, hardware, placed.cells, placed.page_sizes_kb, pci)


def _total(footprints: Iterable[_Footprint]) -> Counter[ResourceKey]:
    alike = Counter(footprints).items()
    return _sum((r, amount * guests) for each, guests in alike for r, amount in _held(each))


def _peak(cloud: Cloud, placed: Mapping[str, _Footprint]) -> Counter[ResourceKey]:
    held = {footprint: list(_held(footprint)) for footprint in set(placed.values())}
    now, peak = Counter[ResourceKey](), Counter[ResourceKey]()
    for arrives, request in cloud.timeline():
        for resource, amount in held[placed[request.name]] if request.name in placed else ():
            now[resource] += amount if arrives else -amount
            peak[resource] = max(peak[resource], now[resource])
    return peak


def _held(placed: _Footprint) -> Iterator[tuple[ResourceKey, int]]:
    demand, hardware, pci = placed.demand, placed.hardware, dict(placed.pci)
    for name, amount in demand.on(hardware).resources.items():
        yield ResourceKey("inventory", name), amount
    yield from ((_device(pool), pci[pool.name]) for pool in hardware.pools if pool.name in pci)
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
        else:  # The size is left open, and Nova tries the largest first.
            size = max(kb for kb in offers[cell] if memory_kb % kb == 0)
        if size > SMALL_PAGE_KB:
            yield _pages(size), memory_kb // size


def _capacity(hosts: Sequence[Host]) -> Counter[ResourceKey]:
    offers = [
        (resource, amount * copies)
        for hardware, copies in Counter(host.hardware for host in hosts).items()
        for resource, amount in _offered(hardware)
    ]
    shared = {provider for host in hosts for provider in host.shared_providers}
    return _sum(offers) + _sum(_inventories(shared))


def _offered(hardware: Hardware) -> Iterator[tuple[ResourceKey, int]]:
    yield from _inventories((hardware.root, *hardware.children))
    for pool in hardware.pools:
        yield _device(pool), pool.count
    for cell in hardware.cells:
        for size, memory_mb in cell.page_memory_mb.items():
            if size > SMALL_PAGE_KB:
                yield _pages(size), memory_mb * 1024 // size


def _inventories(providers: Iterable[Provider]) -> Iterator[tuple[ResourceKey, int]]:
    for provider in providers:
        for name, inventory in provider.inventories.items():
            yield ResourceKey("inventory", name), inventory.capacity


def _device(pool: Pool) -> ResourceKey:
    if pool.physical_network:
        return ResourceKey("pci", f"on {pool.physical_network}")
    if pool.resource_class.startswith("CUSTOM_PCI_") and pool.vendor_id and pool.product_id:
        return ResourceKey("pci", f"{pool.vendor_id}:{pool.product_id}")
    unnamed = pool.resource_class.startswith("CUSTOM_PCI_") and "_NONE" in pool.resource_class
    return ResourceKey("pci", pool.name if unnamed else pool.resource_class)


def _pages(size_kb: int) -> ResourceKey:
    return ResourceKey("pages", page_size_name(size_kb))


def _sum(amounts: Iterable[tuple[ResourceKey, int]]) -> Counter[ResourceKey]:
    totals: Counter[ResourceKey] = Counter()
    for resource, amount in amounts:
        totals[resource] += amount
    return totals
