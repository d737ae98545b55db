"""A host as Nova sees it. States are values, so like hosts in like states share their answers."""

from collections.abc import Iterable, Sequence
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from instances.model.hardware import Cell, Hardware, Inventory, Pool, Provider
from instances.model.pages import SMALL_PAGE_KB
from instances.nova.releases import Behaviour, Release

_ALWAYS_LISTED_KB = frozenset({SMALL_PAGE_KB, 2048, 1048576})

Amounts = tuple[tuple[int, int], ...]
"""(index, amount) pairs: of a layout's slots or pools, or of a cell's cores."""


class Slot(NamedTuple):
    """One inventory of one provider."""

    provider: Provider
    resource: str
    inventory: Inventory


class CellState(NamedTuple):
    """What is used or free in one NUMA cell."""

    shared_used: int
    memory_free: int
    pages_free: tuple[int, ...]
    """MiB, for each of the layout's page sizes."""
    cores: tuple[int, ...]
    """The free dedicated threads of each core."""


class CellUsage(NamedTuple):
    """What a guest cell holds of a host cell."""

    cell: int
    shared_cpus: int
    memory_mb: int
    page_kb: int
    threads: Amounts


class Holding(NamedTuple):
    """All that one guest holds on a host."""

    slots: Amounts
    cells: tuple[CellUsage, ...]
    devices: Amounts


class PciTracking(Enum):
    """Whether Placement holds the PCI devices."""

    OFF = auto()
    ON = auto()
    SOUND = auto()
    """On, but no guest lands with fewer devices than it asked for, as it can in Nova."""


class Layout:
    """The fixed part of a host, numbered so that a state can be plain tuples."""

    def __init__(
        self,
        hardware: Hardware,
        shared: tuple[Provider, ...],
        tracking: PciTracking,
        release: Release,
    ) -> None:
        self.pins_against_cell_memory = release.has(Behaviour.PINS_AGAINST_CELL_MEMORY)
        self.sound_pci, tracked = tracking is PciTracking.SOUND, tracking is not PciTracking.OFF
        self.hardware = hardware
        self.cells = hardware.cells
        # Nova sorts pools by their number of tags.
        self.pools = tuple(sorted(hardware.pools, key=lambda pool: bool(pool.physical_network)))
        reported = [pool for pool in self.pools if tracked and not pool.physical_network]
        self.pool_of = {_as_provider(pool): index for index, pool in enumerate(reported)}
        self.providers = (hardware.root, *hardware.children, *self.pool_of, *shared)
        self.slots = tuple(
            Slot(provider, resource, inventory)
            for provider in self.providers
            for resource, inventory in provider.inventories.items()
        )
        self.slot_of = {(slot.provider, slot.resource): n for n, slot in enumerate(self.slots)}
        self.own_slots = sum(not slot.provider.shared for slot in self.slots)
        sizes = _ALWAYS_LISTED_KB.union(*(cell.page_memory_mb for cell in self.cells))
        self.page_sizes = tuple(sorted(sizes))
        self.cpu_ratio, self.ram_ratio = hardware.ratio("VCPU"), hardware.ratio("MEMORY_MB")
        self.empty = HostState(
            self,
            tuple(slot.inventory.capacity for slot in self.slots[: self.own_slots]),
            tuple(_empty_cell(cell, self.page_sizes) for cell in self.cells),
            tuple(pool.count for pool in self.pools),
        )

    def is_one_by_one(self, provider: Provider) -> bool:
        """Whether this stands for devices of which Placement lists each as its own provider."""
        index = self.pool_of.get(provider)
        return index is not None and self.pools[index].device_type != "type-VF"


layout_of = lru_cache(maxsize=2**12)(Layout)
"""Replays of the same hosts share their layouts, and so what is cached about them."""


class HostState(NamedTuple):
    """What is free. A figure is negative where running servers exceed a limit."""

    layout: Layout
    free: tuple[int, ...]
    """For each of the host's own slots; shared providers are kept apart."""
    cells: tuple[CellState, ...]
    devices: tuple[int, ...]

    @property
    def pinnable(self) -> int:
        """The most free dedicated CPUs in any one cell."""
        return max([0, *[sum(cell.cores) for cell in self.cells]])

    @property
    def free_devices(self) -> int:
        return sum([free for free in self.devices if free > 0])

    def after(self, holding: Holding, sign: int) -> "HostState":
        """The state once the holding is taken (+1) or given back (-1)."""
        cells, sizes = list(self.cells), self.layout.page_sizes
        for index, shared_cpus, memory_mb, page_kb, threads in holding.cells:
            shared_used, memory_free, pages, cores = cells[index]
            if page_kb in sizes:
                pages = _less(pages, [(sizes.index(page_kb), memory_mb)], sign)
            shared_used, memory_free = (
                shared_used + sign * shared_cpus,
                memory_free - sign * memory_mb,
            )
            cells[index] = CellState(shared_used, memory_free, pages, _less(cores, threads, sign))
        free, own = list(self.free), len(self.free)
        for slot, amount in holding.slots:
            if slot < own:
                free[slot] -= sign * amount
        devices = _less(self.devices, holding.devices, sign) if holding.devices else self.devices
        return HostState(self.layout, tuple(free), tuple(cells), devices)


def _less(free: Sequence[int], amounts: Iterable[tuple[int, int]], sign: int) -> tuple[int, ...]:
    left = list(free)
    for index, amount in amounts:
        left[index] -= sign * amount
    return tuple(left)


def _as_provider(pool: Pool) -> Provider:
    largest = pool.count if pool.device_type == "type-VF" else 1
    inventory = Inventory(pool.count, 0, 1, largest, 1, 1.0, False)
    return Provider(pool.name, {pool.resource_class: inventory}, pool.traits)


def _empty_cell(cell: Cell, page_sizes: Sequence[int]) -> CellState:
    whole, rest = divmod(cell.dedicated_cpus, cell.threads_per_core)
    cores = (cell.threads_per_core,) * whole + (rest,) * bool(rest)
    pages = tuple(cell.page_memory_mb.get(size, 0) for size in page_sizes)
    return CellState(0, cell.memory_mb, pages, cores)
