"""What a host offers: inventories, NUMA cells, PCI pools and child providers."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from typing import Any

from instances.errors import InputError, located, unknown
from instances.formats.schema import (
    CellSpec,
    DeviceType,
    GpuModelSpec,
    GpuSpec,
    HostSpec,
    Inventories,
    PoolSpec,
)
from instances.model import gpus, names
from instances.model.pages import SMALL_PAGE_KB, parse_page_size

ROOT = ""  # the provider name of the host itself

_GPU_VENDORS = ("10de", "1002")  # NVIDIA, and AMD's graphics


@dataclass(frozen=True, slots=True)
class Inventory:
    """How much of one resource class a provider has, and in what units it gives it."""

    total: int
    reserved: int
    min_unit: int
    max_unit: int
    step_size: int
    allocation_ratio: float
    power_stepping: bool

    @property
    def capacity(self) -> int:
        return int((self.total - self.reserved) * self.allocation_ratio)


@dataclass(frozen=True, slots=True, eq=False)
class Provider:
    """A resource provider: the host itself, a child such as a GPU, or a shared one."""

    name: str
    inventories: Mapping[str, Inventory]
    traits: frozenset[str]
    shared: bool = False


@dataclass(frozen=True, slots=True, eq=False)
class Cell:
    """A NUMA cell of a host."""

    id: int
    socket: int | None
    shared_cpus: int
    dedicated_cpus: int
    threads_per_core: int
    memory_mb: int
    page_memory_mb: Mapping[int, int]
    """The MiB held in pages of each size (KiB), small pages included."""


@dataclass(frozen=True, slots=True)
class Pool:
    """Like PCI devices on one cell, or on none."""

    name: str
    vendor_id: str | None
    product_id: str | None
    device_type: DeviceType
    cell: int | None
    count: int
    resource_class: str
    physical_network: str | None = None
    traits: frozenset[str] = frozenset()

    @property
    def is_gpu(self) -> bool:
        return self.vendor_id in _GPU_VENDORS or is_gpu_class(self.resource_class)


@dataclass(frozen=True, slots=True, eq=False)
class Hardware:
    """What a host offers. Like hosts share one, so its identity is a quick cache key."""

    root: Provider
    children: tuple[Provider, ...]
    """The host's `providers`, then its mdev cards."""
    cells: tuple[Cell, ...]
    pools: tuple[Pool, ...]
    """The host's `pci`, then its PCI-attached cards."""
    cards: tuple[GpuSpec, ...]
    node_priorities: Mapping[str, int]
    """Its priority under each node-affinity rule that lists it."""

    @property
    def pins_on_vcpu(self) -> bool:
        """Whether no CPU sets are configured, so that it can pin CPUs but reports them as VCPU."""
        return "PCPU" not in self.root.inventories and any(c.dedicated_cpus for c in self.cells)

    def capacity(self, resource: str) -> int:
        inventory = self.root.inventories.get(resource)
        return inventory.capacity if inventory else 0

    def ratio(self, resource: str) -> float:
        inventory = self.root.inventories.get(resource)
        return inventory.allocation_ratio if inventory else 1.0


def is_gpu_class(resource: str) -> bool:
    named = {"GPU", "VGPU", "PGPU", "MIG"}.intersection(resource.split("_"))
    return bool(named) and resource != "VGPU_DISPLAY_HEAD"


def build_provider(
    name: str, inventories: Inventories, traits: tuple[str, ...], shared: bool = False
) -> Provider:
    built = {}
    for resource, spec in inventories.items():
        place = f"inventories.{resource}"
        if spec.reserved > spec.total:
            raise InputError(f"reserved {spec.reserved} exceeds total {spec.total}", place)
        if spec.max_unit is not None and spec.min_unit > spec.max_unit > 0:
            raise InputError(f"min_unit {spec.min_unit} exceeds max_unit {spec.max_unit}", place)
        if spec.power_stepping and spec.step_size < 2:
            raise InputError("power_stepping needs a step_size of 2 or more", place)
        max_unit = spec.total if spec.max_unit is None else spec.max_unit
        fields: dict[str, Any] = spec.model_dump() | {"max_unit": max_unit}
        built[names.resource_class(resource, place)] = Inventory(**fields)
    return Provider(name, built, frozenset(names.trait(t, "traits") for t in traits), shared)


def build_hardware(spec: HostSpec, models: Mapping[str, GpuModelSpec]) -> Hardware:
    _check_references(spec)
    cells, cards, children = [], [], []
    for index, cell in enumerate(spec.cells):
        with located(f"cells[{index}]"):
            cells.append(_cell(cell))
    for index, child in enumerate(spec.providers):
        with located(f"providers[{index}]"):
            children.append(build_provider(child.name, child.inventories, child.traits))
    for index, card in enumerate(spec.gpus):
        with located(f"gpus[{index}]"):
            cards.append(gpus.checked_card(card, models))
    children += [mdev_provider(card) for card in cards if card.attach == "mdev"]
    pools = [_pool(pool) for pool in spec.pci]
    for card in cards:
        if card.attach == "pci":
            pools += card_pools(card, models[card.model])
    names.refuse_duplicates("provider name", (child.name for child in children), "providers")
    names.refuse_duplicates("pool name", (pool.name for pool in pools), "pci")

    threaded = any(cell.threads_per_core > 1 for cell in cells)
    implied = (names.SOCKET_AFFINITY,) + ((names.HYPERTHREADING,) if threaded else ())
    root = build_provider(ROOT, spec.inventories, spec.traits + implied)
    return Hardware(
        root, tuple(children), tuple(cells), tuple(pools), tuple(cards), spec.node_priorities
    )


def _check_references(spec: HostSpec) -> None:
    cell_ids = [cell.id for cell in spec.cells]
    names.refuse_duplicates("cell id", cell_ids, "cells")
    names.refuse_duplicates("card name", (card.name for card in spec.gpus), "gpus")
    homes = {"pci": [pool.cell for pool in spec.pci], "gpus": [card.cell for card in spec.gpus]}
    for field, cells in homes.items():
        for index, cell in enumerate(cells):
            if cell_ids and cell is not None and cell not in cell_ids:
                cause = f"the host has no cell {cell}, only {cell_ids}"
                raise InputError(cause, f"{field}[{index}].cell")
    parents = {child.name: child.parent for child in spec.providers if child.parent}
    known = [child.name for child in spec.providers]
    for child, parent in parents.items():
        if parent not in known:
            raise unknown("provider", parent, known, f"providers[{known.index(child)}].parent")
    try:
        TopologicalSorter({child: [parent] for child, parent in parents.items()}).prepare()
    except CycleError:
        raise InputError("the parents form a cycle", "providers") from None


def _cell(spec: CellSpec) -> Cell:
    huge: dict[int, int] = {}
    for written, pages in spec.hugepages.items():
        size_kb = parse_page_size(written, "hugepages")
        if size_kb % 1024 or size_kb in huge:
            raise InputError(f"{written!r} is not a distinct huge page size", "hugepages")
        huge[size_kb] = pages * size_kb // 1024
    small = spec.memory_mb - sum(huge.values())
    if small < 0:
        cause = f"{sum(huge.values())} MiB of huge pages exceed memory_mb {spec.memory_mb}"
        raise InputError(cause, "hugepages")
    pages_mb = {SMALL_PAGE_KB: small} | dict(sorted(huge.items()))
    return Cell(**spec.model_dump(exclude={"hugepages"}), page_memory_mb=pages_mb)


def _pool(spec: PoolSpec) -> Pool:
    fields = spec.model_dump()
    resource = names.device_class(spec.resource_class, spec.vendor_id, spec.product_id)
    fields.update(resource_class=resource, traits=names.device_traits(spec.traits))
    return Pool(**fields)


def mdev_provider(card: GpuSpec) -> Provider:
    inventories = {
        gpus.partition_class(profile): Inventory(count, 0, 1, count, 1, 1.0, False)
        for profile, count in card.partitions.items()
    }
    return Provider(card.name, inventories, frozenset())


def card_pools(card: GpuSpec, model: GpuModelSpec) -> Iterator[Pool]:
    vendor = model.vendor_id
    if not card.partitions:
        resource = gpus.whole_card_class(model.name)
        product = card.product_id or model.product_id
        yield Pool(card.name, vendor, product, "type-PCI", card.cell, 1, resource)
    for profile, count in card.partitions.items():
        resource = gpus.partition_class(profile)
        yield Pool(f"{card.name}/{profile}", vendor, None, "type-VF", card.cell, count, resource)
