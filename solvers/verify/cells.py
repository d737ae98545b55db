"""NUMA cells: the CPUs and memory that a guest takes from each."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from instances.model.hardware import Cell, Hardware
from instances.model.pages import SMALL_PAGE_KB, page_size_name
from instances.model.topology import GuestCell, Topology
from solvers.verify.limits import Amounts, BrokenRule, HostLimit


class CellUse(NamedTuple):
    """A guest cell on a host cell."""

    cell: int
    cpus: Amounts
    memory: tuple[Amounts, ...]
    """What it would take on each page size that it may use, largest first."""


def cell_uses(
    topology: Topology | None,
    hardware: Hardware,
    ids: Sequence[int],
    page_sizes: Sequence[int],
    by_cell_memory: bool,
) -> Iterator[CellUse]:
    """`by_cell_memory` is `Rules.pins_against_cell_memory`."""
    known = {cell.id: cell for cell in hardware.cells}
    count = len(topology.cells) if topology else 0
    if absent := set(ids) - known.keys():
        raise BrokenRule("unknown-cell", f"the host has no cell {min(absent)}")
    if not count == len(ids) == len(set(ids)):
        reason = f"has {count} guest cells, each needing a host cell of its own; got {list(ids)}"
        raise BrokenRule("cells", reason)
    if page_sizes and len(page_sizes) != count:
        raise BrokenRule("page-size", f"has {count} guest cells, but {len(page_sizes)} page sizes")
    if topology is None:
        return
    for index, guest in enumerate(topology.cells):
        cell = known[ids[index]]
        _require_shape(topology, guest, cell)
        sizes = _page_sizes(topology, guest, cell, page_sizes[index] if page_sizes else None)
        cpus = cpu_amounts(topology, index, hardware, cell) + _core_amounts(topology, guest, cell)
        older = by_cell_memory and topology.cpu_policy != "shared"
        if older and topology.page_size is None:
            _require_small_pages(guest, cell)
        amounts = _pinned_memory_amounts if older else _memory_amounts
        memory = (amounts(topology, guest, hardware, cell, size) for size in sizes)
        yield CellUse(cell.id, cpus, tuple(memory))


def cpu_amounts(topology: Topology, index: int, hardware: Hardware, cell: Cell) -> Amounts:
    guest, where = topology.cells[index], f"of cell {cell.id}"
    pinned = guest.dedicated_cpus + (topology.isolated_emulator and index == 0)
    shared = int(cell.shared_cpus * hardware.ratio("VCPU"))
    amounts = (
        (HostLimit("dedicated-cpus", "dedicated CPUs", where, cell.dedicated_cpus), pinned),
        (HostLimit("shared-cpus", "shared vCPUs", where, shared), guest.shared_cpus),
    )
    return tuple((limit, amount) for limit, amount in amounts if amount)


def core_limit(cell: Cell) -> HostLimit:
    return HostLimit("whole-cores", "whole cores", f"of cell {cell.id}", cell.dedicated_cpus // 2)


def page_limit(cell: Cell, size_kb: int) -> HostLimit:
    where = f"in {page_size_name(size_kb)} pages of cell {cell.id}"
    return HostLimit("pages", "MiB", where, cell.page_memory_mb.get(size_kb, 0))


def memory_limit(hardware: Hardware, cell: Cell) -> HostLimit:
    capacity = int(cell.memory_mb * hardware.ratio("MEMORY_MB"))
    return HostLimit("cell-memory", "MiB", f"of cell {cell.id}", capacity)


def pinned_memory_limit(cell: Cell) -> HostLimit:
    return HostLimit("pinned-memory", "MiB", f"for pinned guests of cell {cell.id}", cell.memory_mb)


def _floats(topology: Topology) -> bool:
    return topology.cpu_policy == "shared" and topology.page_size is None


def _require_shape(topology: Topology, guest: GuestCell, cell: Cell) -> None:
    """The rules that hold however empty the cell is."""
    if guest.shared_cpus > cell.shared_cpus:
        reason = f"has {guest.shared_cpus} shared vCPUs on the {cell.shared_cpus} shared CPUs"
        raise BrokenRule("shared-cpus", f"{reason} of cell {cell.id}")
    if topology.thread_policy == "require" and guest.dedicated_cpus and cell.threads_per_core == 1:
        raise BrokenRule("thread-policy", f"requires sibling threads, and cell {cell.id} has none")
    if _floats(topology):
        _require_small_pages(guest, cell)


def _require_small_pages(guest: GuestCell, cell: Cell) -> None:
    small = cell.page_memory_mb[SMALL_PAGE_KB]
    if guest.memory_mb > small:
        reason = f"has {guest.memory_mb} MiB on the {small} MiB of small pages of cell {cell.id}"
        raise BrokenRule("pages", reason)


def _core_amounts(topology: Topology, guest: GuestCell, cell: Cell) -> Amounts:
    if topology.thread_policy == "require" and guest.dedicated_cpus and cell.threads_per_core == 2:
        return ((core_limit(cell), (guest.dedicated_cpus + 1) // 2),)
    return ()


def _page_sizes(topology: Topology, guest: GuestCell, cell: Cell, stated: int | None) -> list[int]:
    wish = topology.page_size or SMALL_PAGE_KB
    if isinstance(wish, int):
        allowed, asked = [wish], page_size_name(wish)
    else:
        offered = (size for size, memory in cell.page_memory_mb.items() if memory)
        allowed, asked = [kb for kb in offered if wish == "any" or kb > SMALL_PAGE_KB], wish
    if stated is not None and stated not in allowed:
        reason = f"asks for {asked} pages, which on cell {cell.id} cannot be of {stated} KiB"
        raise BrokenRule("page-size", reason)
    sizes = [kb for kb in allowed if stated in (None, kb) and guest.memory_mb * 1024 % kb == 0]
    if not sizes:
        pages = page_size_name(stated) if stated else asked
        reason = f"cell {cell.id} cannot give {guest.memory_mb} MiB in whole {pages} pages"
        raise BrokenRule("page-size", reason)
    return sorted(sizes, reverse=True)


def _memory_amounts(
    topology: Topology, guest: GuestCell, hardware: Hardware, cell: Cell, size_kb: int
) -> Amounts:
    undersubscribed = hardware.ratio("MEMORY_MB") < 1
    limits = []
    if undersubscribed or not _floats(topology):
        limits.append(page_limit(cell, size_kb))
    if topology.cpu_policy != "dedicated" or (size_kb == SMALL_PAGE_KB and not undersubscribed):
        limits.append(memory_limit(hardware, cell))
    return tuple((limit, guest.memory_mb) for limit in limits)


def _pinned_memory_amounts(
    topology: Topology, guest: GuestCell, hardware: Hardware, cell: Cell, size_kb: int
) -> Amounts:
    """What a pinned guest takes in a release that checks it against the cell's free memory."""
    limits = [page_limit(cell, size_kb)] if topology.page_size else []
    if topology.cpu_policy != "dedicated" or hardware.ratio("MEMORY_MB") >= 1:
        limits.append(memory_limit(hardware, cell))
    return tuple((limit, guest.memory_mb) for limit in (*limits, pinned_memory_limit(cell)))
