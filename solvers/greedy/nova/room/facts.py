"""Reads from the replay the facts that the weigher reads from Nova."""

from collections.abc import Iterator
from functools import lru_cache

from instances.model.demand import Demand
from instances.model.devices import DeviceRequest
from instances.model.hardware import Pool
from instances.model.pages import SMALL_PAGE_KB
from room_weigher.score import Guest
from room_weigher.settings import Cell, Devices, HostRoom, PciRequest, ProviderRequest, Settings
from solvers.greedy.nova import arrays as at
from solvers.greedy.nova.host_manager import HostManager
from solvers.greedy.nova.placement import AllocationCandidate
from solvers.greedy.nova.state import HostState, Layout


def room_of(settings: Settings, manager: HostManager, index: int) -> HostRoom:
    state, host = manager.state(index), manager.hosts[index]
    layout, figures = state.layout, manager.views.figures
    cells = []
    for cell, now in zip(layout.cells, state.cells, strict=True):
        pages = zip(layout.page_sizes, now.pages_free, strict=True)
        huge = sum(free for size, free in pages if size > SMALL_PAGE_KB)
        cells.append(Cell(cell.id, sum(now.cores), huge, now.memory_free))
    dedicated = sum(cell.dedicated_cpus for cell in layout.cells)
    # Nova counts pinned CPUs among the vCPUs in use, though not among those that the host has.
    vcpus = figures[at.FREE_VCPUS, index] + dedicated - sum(cell.pinned for cell in cells)
    memory = host.hardware.root.inventories.get("MEMORY_MB")
    total, ratio = (memory.total, memory.allocation_ratio) if memory else (0, 1)
    return settings.room(
        (figures[at.VCPU_LIMIT, index] + dedicated, total * ratio),
        (vcpus, figures[at.FREE_RAM_MB, index] + total * (ratio - 1), figures[at.GUESTS, index]),
        {aggregate.name for aggregate in host.aggregates},
        cells,
        _devices(settings, state),
    )


def _devices(settings: Settings, state: HostState) -> Iterator[Devices]:
    pools, slots = _known_devices(settings, state.layout)
    for free, known in (state.devices, pools), (state.free, slots):
        for number, (kind, cell, provider, _) in known.items():
            yield Devices(kind, cell, provider, free[number])


def devices_in(
    settings: Settings, layout: Layout, candidate: AllocationCandidate
) -> Iterator[Devices]:
    """The pools and child providers on which a candidate draws."""
    pools, slots = _known_devices(settings, layout)
    for slot, _ in candidate.slots:
        pool = layout.pool_of.get(layout.slots[slot].provider)
        if devices := slots.get(slot) if pool is None else pools.get(pool):
            yield devices


@lru_cache(maxsize=2**10)
def _known_devices(
    settings: Settings, layout: Layout
) -> tuple[dict[int, Devices], dict[int, Devices]]:
    """By pool and by slot, the devices that the weights know, with none of them free."""
    pools, slots = {}, {}
    for number, pool in enumerate(layout.pools):
        if (kind := settings.pci_kind(pci_facts(pool))) is not None:
            pools[number] = Devices(kind, pool.cell, "", 0)
    for number, (provider, resource, _) in enumerate(layout.slots):
        kind = settings.provider_kind(resource, provider.traits)
        if kind is not None and provider in layout.hardware.children:
            slots[number] = Devices(kind, None, provider.name, 0)
    return pools, slots


def pci_facts(pool: Pool) -> dict[str, str]:
    ids = {"vendor_id": pool.vendor_id, "product_id": pool.product_id}
    facts = ids | {"physical_network": pool.physical_network, "resource_class": pool.resource_class}
    return {key: value for key, value in facts.items() if value}


def guest_of(settings: Settings, demand: Demand, pci_in_placement: bool) -> Guest:
    flavor, topology = demand.flavor, demand.topology
    pinned = sum(cell.dedicated_cpus for cell in topology.cells) if topology else 0
    pages = topology.page_size if topology else None
    return settings.guest(
        (flavor.vcpus - pinned, pinned, flavor.ram),
        len(topology.cells) if topology else 0,
        pages == "large" or (isinstance(pages, int) and pages > SMALL_PAGE_KB),
        [_pci_request(request) for request in demand.devices],
        [ProviderRequest(dict(g.resources), g.required, g.forbidden) for g in demand.groups],
        pci_in_placement,
    )


def _pci_request(request: DeviceRequest) -> PciRequest:
    keys = {"vendor_id", "product_id", "resource_class"}
    specs = [alias.model_dump(include=keys) for alias in request.aliases]
    near = request.numa_policy in ("required", "legacy")
    return PciRequest(request.count, specs or [{"physical_network": request.name}], near)
