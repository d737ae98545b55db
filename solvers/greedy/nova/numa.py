"""Nova's fit of guest cells to host cells, with its side effects.

Nova fits by writing into the guest's cells, and what one try wrote steers the next. `Marks` is
that writing, passed along as a value.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import permutations
from typing import NamedTuple

from instances.model.hardware import Cell
from instances.model.pages import SMALL_PAGE_KB
from instances.model.topology import GuestCell, PageSize, Topology
from solvers.greedy.nova.pinning import pin
from solvers.greedy.nova.state import Amounts, CellState, CellUsage, HostState, Layout

_MOST_PERMUTATIONS = 2_000  # orders of cells tried as Nova does, before a quicker search


class Mark(NamedTuple):
    """What Nova has written into one guest cell so far."""

    id: int
    """At first the guest cell's number; then the id of the last host cell that it fitted."""
    page_size: PageSize
    """`large` and `any` become the first size found, and stay so."""
    pinned_on: Cell | None = None
    threads: Amounts = ()


Marks = tuple[Mark, ...]


class CellFit(NamedTuple):
    """The outcome of fitting a guest's cells to a host's."""

    cells: tuple[int, ...] | None
    """The index of each guest cell's host cell."""
    marks: Marks
    tried_devices: bool


def fresh_marks(topology: Topology) -> Marks:
    return tuple(Mark(number, topology.page_size) for number in range(len(topology.cells)))


def cell_order(topology: Topology, state: HostState, pack: bool, device_sign: int) -> Sequence[int]:
    """`device_sign` is -1 to put cells with free devices first, 1 for last, 0 to ignore them."""
    layout, order = state.layout, range(len(state.cells))
    if len(order) <= len(topology.cells):
        return order
    sign = 1 if pack else -1

    def rank(index: int) -> tuple[int, int, int]:
        cell, home = state.cells[index], layout.cells[index].id
        pools = zip(layout.pools, state.devices, strict=True)
        devices = sum(free for pool, free in pools if pool.cell == home and free > 0)
        cpus = -cell.shared_used if topology.cpu_policy == "shared" else sum(cell.cores)
        return device_sign * devices, sign * cpus, sign * cell.memory_free

    return sorted(order, key=rank)


def fit(
    topology: Topology,
    state: HostState,
    order: Sequence[int],
    start: Marks,
    limited: bool,
    has_devices: Callable[[Iterable[int]], bool] | None,
) -> CellFit:
    """The first permutation that fits. Allocation ratios bind only if `limited`."""
    layout, marks, tried_devices = state.layout, list(start), False
    # Keyed by the id in the mark, which changes: so Nova can miss a fit, or see a false one.
    known: dict[tuple[int, int], bool] = {}
    for tried, chosen in enumerate(permutations(order, len(marks))):
        if tried == _MOST_PERMUTATIONS:
            return _first_true_fit(topology, state, order, start, limited, has_devices)
        for number, index in enumerate(chosen):
            mark, home = marks[number], layout.cells[index].id
            key = home, mark.id
            if key not in known:
                known[key], marks[number] = _try_cell(topology, number, mark, state, index, limited)
            elif known[key]:
                marks[number] = mark._replace(id=home)
            if not known[key]:
                break
        else:
            tried_devices = has_devices is not None
            if not has_devices or has_devices(chosen):
                return CellFit(chosen, tuple(marks), tried_devices)
    return CellFit(None, tuple(marks), tried_devices)


def _first_true_fit(
    topology: Topology,
    state: HostState,
    order: Sequence[int],
    start: Marks,
    limited: bool,
    has_devices: Callable[[Iterable[int]], bool] | None,
) -> CellFit:
    """Nova may try millions of orders. This finds the same one, but for the faults of its cache."""
    tries = [
        {n: _try_cell(topology, number, mark, state, n, limited) for n in order}
        for number, mark in enumerate(start)
    ]
    able = [[index for index in order if tried[index][0]] for tried in tries]
    near_devices = has_devices or (lambda cells: True)

    @cache
    def rest(taken: frozenset[int]) -> tuple[int, ...] | None:
        if len(taken) == len(able):
            return () if near_devices(taken) else None
        if len(set().union(*able[len(taken) :]) - taken) >= len(able) - len(taken):
            for index in able[len(taken)]:
                if index not in taken and (after := rest(taken | {index})) is not None:
                    return index, *after
        return None

    chosen = rest(frozenset()) if all(able) and near_devices(set().union(*able)) else None
    marks = tuple(tries[number][index][1] for number, index in enumerate(chosen or ()))
    return CellFit(chosen, marks or start, has_devices is not None)


def is_order_free(topology: Topology) -> bool:
    """Whether its cells are so alike that neither order nor marks decide if it fits."""
    alike = topology.cells.count(topology.cells[0]) == len(topology.cells) and not isinstance(
        topology.page_size, str
    )
    return alike and not (topology.isolated_emulator and len(topology.cells) > 1)


def has_enough_cells(topology: Topology, state: HostState) -> bool:
    """Whether an order-free topology fits, under the NUMA filter's limits."""
    missing, mark = len(topology.cells), Mark(0, topology.page_size)
    for index in range(len(state.cells)):
        missing -= _try_cell(topology, 0, mark, state, index, True)[0]
        if not missing:
            return True
    return False


def cell_usages(topology: Topology, cells: Sequence[int], marks: Marks) -> tuple[CellUsage, ...]:
    return tuple(
        CellUsage(index, guest.shared_cpus, guest.memory_mb, page_kb(mark.page_size), mark.threads)
        for guest, index, mark in zip(topology.cells, cells, marks, strict=True)
    )


def page_kb(size: PageSize) -> int:
    return size if isinstance(size, int) else SMALL_PAGE_KB


def allowed_page_sizes(wish: PageSize, layout: Layout) -> Sequence[int]:
    """The page sizes that would do, largest first."""
    if isinstance(wish, str):
        return layout.page_sizes[:0:-1] if wish == "large" else layout.page_sizes[::-1]
    return (page_kb(wish),)


def page_room(topology: Topology, layout: Layout, index: int, cell: CellState, size: int) -> int:
    """The MiB on offer. Some guests only have to be no larger than all the small pages."""
    by_total = topology.cpu_policy == "shared" or layout.pins_against_cell_memory
    if topology.page_size is None and by_total:
        return layout.cells[index].page_memory_mb[SMALL_PAGE_KB]
    return cell.pages_free[layout.page_sizes.index(size)] if size in layout.page_sizes else 0


def ratio_shortages(
    guest: GuestCell, layout: Layout, index: int, cell: CellState
) -> list[tuple[str, float]]:
    """The allocation ratios that a guest with shared CPUs would exceed: the class, what is free."""
    host, found = layout.cells[index], []
    cpus, memory = host.shared_cpus * layout.cpu_ratio, host.memory_mb * layout.ram_ratio
    memory_used = host.memory_mb - cell.memory_free
    if cell.shared_used + guest.shared_cpus > cpus:
        found.append(("VCPU", cpus - cell.shared_used))
    if memory_used + guest.memory_mb > memory:
        found.append(("MEMORY_MB", memory - memory_used))
    return found


def _try_cell(
    topology: Topology, number: int, mark: Mark, state: HostState, index: int, limited: bool
) -> tuple[bool, Mark]:
    """Whether guest cell `number` fits host cell `index`, and its mark afterwards."""
    layout, cell = state.layout, state.cells[index]
    guest, host = topology.cells[number], layout.cells[index]
    for size in allowed_page_sizes(mark.page_size, layout):
        room = page_room(topology, layout, index, cell, size)
        if guest.memory_mb <= room and guest.memory_mb * 1024 % size == 0:
            break
    else:
        return False, mark
    if isinstance(mark.page_size, str):
        mark = mark._replace(page_size=size)
    if guest.shared_cpus > host.shared_cpus:
        return False, mark
    if topology.cpu_policy != "shared":
        if layout.pins_against_cell_memory and guest.memory_mb > cell.memory_free:
            return False, mark
        emulator = topology.isolated_emulator and number == 0
        threads = pin(host, cell.cores, guest.dedicated_cpus, topology.thread_policy, emulator)
        if threads is None:
            return False, mark
        mark = Mark(host.id, mark.page_size, host, threads)
        if topology.cpu_policy == "dedicated":
            return True, mark
    if limited and ratio_shortages(guest, layout, index, cell):
        return False, mark
    return True, Mark(host.id, mark.page_size, mark.pinned_on, mark.threads)
