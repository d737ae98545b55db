"""Converts between placements, which use names, and holdings, which use a layout's numbers."""

from collections.abc import Iterator, Mapping

from instances.formats.result import Placement
from instances.formats.schema import AllocationSpec
from instances.model.guests import Request, Server
from solvers.greedy.nova.pinning import pin, pin_anyhow
from solvers.greedy.nova.state import Amounts, CellUsage, Holding, HostState, Layout

Providers = Mapping[str, Mapping[str, int]]


def providers_of(layout: Layout, holding: Holding) -> Providers:
    """What is held of child and shared providers."""
    providers: dict[str, dict[str, int]] = {}
    for index, amount in holding.slots:
        provider, resource, _ = layout.slots[index]
        if provider is not layout.hardware.root and provider not in layout.pool_of:
            providers.setdefault(provider.name, {})[resource] = amount
    return providers


def placement_of(request: Request, host: str, layout: Layout, holding: Holding) -> Placement:
    providers = providers_of(layout, holding)
    topology = request.demand.topology
    if topology is None and not holding.devices:
        return Placement(request.name, host, (), {}, providers)
    open_size = topology is not None and isinstance(topology.page_size, str)
    return Placement(
        request.name,
        host,
        tuple(layout.cells[usage.cell].id for usage in holding.cells),
        {layout.pools[pool].name: count for pool, count in holding.devices},
        providers,
        tuple(usage.page_kb for usage in holding.cells) if open_size else (),
    )


def holding_of(server: Server, state: HostState) -> Holding:
    layout, placed = state.layout, server.placement
    slots = slots_of(server, layout)
    return Holding(slots, tuple(_cell_usages(server, state)), _devices(layout, placed.pci))


def slots_of(server: Server, layout: Layout) -> Amounts:
    return _slots(layout, server.resources, server.placement)


def allocation_holding(allocation: AllocationSpec, layout: Layout) -> Holding:
    """Only Placement knows of it. A pool that this replay does not track there loses devices."""
    tracked = {provider.name for provider in layout.pool_of}
    devices = {name: count for name, count in allocation.pci.items() if name not in tracked}
    return Holding(_slots(layout, allocation.resources, allocation), (), _devices(layout, devices))


def _slots(layout: Layout, own: Mapping[str, int], placed: Placement | AllocationSpec) -> Amounts:
    slots = []
    for index, (provider, resource, _) in enumerate(layout.slots):
        if provider in layout.pool_of:
            amount = placed.pci.get(provider.name, 0)
        elif provider is layout.hardware.root:
            amount = own.get(resource, 0)
        else:
            amount = placed.providers.get(provider.name, {}).get(resource, 0)
        if amount:
            slots.append((index, amount))
    return tuple(slots)


def _devices(layout: Layout, held: Mapping[str, int]) -> Amounts:
    return tuple((n, held[pool.name]) for n, pool in enumerate(layout.pools) if pool.name in held)


def _cell_usages(server: Server, state: HostState) -> Iterator[CellUsage]:
    """A snapshot does not say which threads a server has, so it is pinned as Nova would now."""
    topology, placed, cells = server.demand.topology, server.placement, state.layout.cells
    if not topology or not placed.cells:
        return
    ids = [cell.id for cell in cells]
    for number, guest in enumerate(topology.cells):
        index = ids.index(placed.cells[number])
        cores, count = state.cells[index].cores, guest.dedicated_cpus
        emulator = topology.isolated_emulator and number == 0
        threads = pin(cells[index], cores, count, topology.thread_policy, emulator)
        if threads is None:
            threads = pin_anyhow(cores, count + emulator)
        yield CellUsage(
            index, guest.shared_cpus, guest.memory_mb, placed.page_sizes_kb[number], threads
        )
