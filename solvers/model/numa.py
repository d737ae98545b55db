"""NUMA and PCI rules as choices: which cells a guest takes, and which pools its devices."""

from collections.abc import Hashable, Iterator

from instances.model.devices import DeviceRequest
from instances.model.hardware import Cell, Hardware, Pool
from instances.model.pages import SMALL_PAGE_KB, page_size_name
from instances.model.rules import Rules
from instances.model.topology import GuestCell, Topology
from solvers.model.modes import Choice, FromPool, Misfit, OnCell, Option, WayRegistry
from solvers.model.rows import Limit, Row

NUMA_STAGE = "NUMATopologyFilter"
PCI_STAGE = "PciPassthroughFilter"


def cell_choices(
    topology: Topology, hardware: Hardware, registry: WayRegistry, rules: Rules
) -> Iterator[Choice]:
    """One choice for each set of like guest cells."""
    if len(topology.cells) > len(hardware.cells):
        reason = f"it needs {len(topology.cells)} NUMA cells, the host has {len(hardware.cells)}"
        raise Misfit(NUMA_STAGE, reason)
    alike: dict[tuple[GuestCell, bool], list[int]] = {}
    for index, guest in enumerate(topology.cells):
        alike.setdefault((guest, topology.isolated_emulator and index == 0), []).append(index)
    for (guest, emulator), indices in alike.items():
        options, faults = [], []
        for position, cell in enumerate(hardware.cells):
            sizes = _page_sizes(topology, guest, cell)
            if fault := _cell_fault(topology, guest, emulator, cell, sizes):
                faults.append(fault)
                continue
            for size_kb in sizes:
                usage = _cpu_usage(topology, guest, emulator, cell, position)
                usage |= _memory_usage(topology, guest, size_kb, position, hardware, rules)
                way = registry.way([OnCell(tuple(indices), position, size_kb)], usage)
                options.append(Option(way, holds=((("cell", position), 1),)))
        if len(hardware.cells) - len(faults) < len(indices):
            raise Misfit(NUMA_STAGE, faults[0])
        yield Choice(len(indices), tuple(options))


def _page_sizes(topology: Topology, guest: GuestCell, cell: Cell) -> list[int]:
    wish = topology.page_size or SMALL_PAGE_KB
    return [
        size_kb
        for size_kb, memory_mb in reversed(list(cell.page_memory_mb.items()))
        if wish in (size_kb, "any") or (wish == "large" and size_kb > SMALL_PAGE_KB)
        if guest.memory_mb <= memory_mb and guest.memory_mb * 1024 % size_kb == 0
    ]


def _cell_fault(
    topology: Topology, guest: GuestCell, emulator: bool, cell: Cell, page_sizes: list[int]
) -> str:
    if guest.shared_cpus > cell.shared_cpus:
        return f"too few cells have {guest.shared_cpus} shared CPUs"
    if guest.dedicated_cpus + emulator > cell.dedicated_cpus:
        return f"too few cells have {guest.dedicated_cpus + emulator} dedicated CPUs"
    if topology.thread_policy == "require" and guest.dedicated_cpus and cell.threads_per_core < 2:
        return "too few cells have the sibling threads that hw:cpu_thread_policy=require needs"
    if not page_sizes:
        wish = topology.page_size or SMALL_PAGE_KB
        size = wish if isinstance(wish, str) else page_size_name(wish)
        return f"too few cells hold {guest.memory_mb} MiB in whole {size} pages"
    return ""


def _cpu_usage(
    topology: Topology, guest: GuestCell, emulator: bool, cell: Cell, position: int
) -> dict[Row, int]:
    paired = topology.thread_policy == "require" and cell.threads_per_core == 2
    return {
        Row(Limit.PINNED_CPUS, position): guest.dedicated_cpus + emulator,
        Row(Limit.SHARED_CPUS, position): guest.shared_cpus,
        Row(Limit.WHOLE_CORES, position): (guest.dedicated_cpus + 1) // 2 if paired else 0,
    }


def _memory_usage(
    topology: Topology,
    guest: GuestCell,
    size_kb: int,
    position: int,
    hardware: Hardware,
    rules: Rules,
) -> dict[Row, int]:
    """Nova checks some guests only against pages and some only against the cell's memory."""
    undersubscribed = hardware.ratio("MEMORY_MB") < 1
    if rules.pins_against_cell_memory and topology.cpu_policy != "shared":
        rows = [Row(Limit.PINNED_MEMORY, position)]
        if topology.page_size is not None:
            rows.append(Row(Limit.PAGES, position, size_kb))
        if topology.cpu_policy == "mixed" or not undersubscribed:
            rows.append(Row(Limit.CELL_MEMORY, position))
        return dict.fromkeys(rows, guest.memory_mb)
    floats = topology.cpu_policy == "shared" and topology.page_size is None
    unchecked = topology.cpu_policy == "dedicated" and (size_kb > SMALL_PAGE_KB or undersubscribed)
    usage = {}
    if undersubscribed or not floats:
        usage[Row(Limit.PAGES, position, size_kb)] = guest.memory_mb
    if not unchecked:
        usage[Row(Limit.CELL_MEMORY, position)] = guest.memory_mb
    return usage


def device_choice(
    request: DeviceRequest, has_cells: bool, hardware: Hardware, registry: WayRegistry
) -> Choice:
    pools = {n: pool for n, pool in enumerate(hardware.pools) if request.matches(pool)}
    if sum(pool.count for pool in pools.values()) < request.count:
        raise Misfit(PCI_STAGE, f"fewer than {request.count} devices match {request}")
    options, distant = [], []
    for position, pool in pools.items():
        picks, usage = [FromPool(position)], {Row(Limit.DEVICES, position): 1}
        way, most = registry.way(picks, usage), min(request.count, pool.count)
        if not has_cells or (pool.cell is None and request.numa_policy == "legacy"):
            options.append(Option(way, most))
        elif pool.cell is not None:
            options.append(Option(way, most, near=_cells_near(pool, request, hardware)))
        if has_cells and request.numa_policy == "preferred":
            distant.append(Option(registry.way(picks, usage, misses=1), most))
    if not options and not distant:
        reason = f"{request} has NUMA policy {request.numa_policy}, and its devices are on no cell"
        raise Misfit(NUMA_STAGE, reason)
    return Choice(request.count, (*options, *distant))


def _cells_near(pool: Pool, request: DeviceRequest, hardware: Hardware) -> frozenset[Hashable]:
    sockets = {cell.id: cell.socket for cell in hardware.cells}
    by_socket = request.numa_policy == "socket" and None not in sockets.values()
    assert pool.cell is not None
    return frozenset(
        ("cell", position)
        for position, cell in enumerate(hardware.cells)
        if cell.id == pool.cell or (by_socket and cell.socket == sockets[pool.cell])
    )
