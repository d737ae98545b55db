"""One host's CPUs, cells, memory and devices as bars, split by who holds them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from instances.formats.result import Placement
from instances.model.demand import Demand
from instances.model.hardware import Hardware

CPU_CLASSES = ("VCPU", "PCPU")

BarKey = tuple[str, int | None]
"""What is counted, and in which cell."""


class Occupant(NamedTuple):
    """A guest on a host, without its name, so that guests that are alike compare equal."""

    demand: Demand
    running: bool
    cells: tuple[int, ...]
    pci: tuple[tuple[str, int], ...]
    provided: tuple[tuple[str, int], ...]
    """By resource class, from child and shared providers."""

    @classmethod
    def of(cls, demand: Demand, running: bool, placement: Placement) -> "Occupant":
        provided = (item for held in placement.providers.values() for item in held.items())
        return cls(demand, running, placement.cells, (*placement.pci.items(),), (*provided,))

    @property
    def flavor(self) -> str | None:
        """None for a running server: those share a colour."""
        return None if self.running else self.demand.flavor.name


@dataclass(frozen=True)
class ResourceBar:
    """One resource of a host or of a cell, and the amount that each flavor holds."""

    label: str
    capacity: int
    held: Mapping[str | None, int]

    @property
    def used(self) -> int:
        return sum(self.held.values())


def fullness(hardware: Hardware, occupants: Mapping[Occupant, int]) -> float:
    """The larger of the used shares of CPU and of memory."""
    shares = [0.0]
    for classes in (CPU_CLASSES, ("MEMORY_MB",)):
        if capacity := sum(map(hardware.capacity, classes)):
            used = (s.demand.resources.get(c, 0) * n for s, n in occupants.items() for c in classes)
            shares.append(sum(used) / capacity)
    return max(shares)


def bars(hardware: Hardware, occupants: Mapping[Occupant, int]) -> list[ResourceBar]:
    capacities: Counter[BarKey] = Counter()
    for key, amount in _offered(hardware):
        capacities[key] += amount
    held: defaultdict[BarKey, Counter[str | None]] = defaultdict(Counter)
    for occupant in sorted(occupants, key=lambda occupant: occupant.flavor or ""):
        for key, amount in _held(hardware, occupant):
            if amount:
                held[key][occupant.flavor] += amount * occupants[occupant]
    return [ResourceBar(_label(*key), size, held[key]) for key, size in capacities.items() if size]


def _offered(hardware: Hardware) -> Iterator[tuple[BarKey, int]]:
    for provider in (hardware.root, *hardware.children):
        for name, inventory in provider.inventories.items():
            yield (name, None), inventory.capacity
            for cell in hardware.cells if provider is hardware.root else ():
                if name == "PCPU":
                    yield (name, cell.id), cell.dedicated_cpus
                elif name == "VCPU":
                    yield (name, cell.id), int(cell.shared_cpus * hardware.ratio(name))
    for pool in hardware.pools:
        yield (_device(pool.resource_class, pool.name), pool.cell), pool.count


def _held(hardware: Hardware, occupant: Occupant) -> Iterator[tuple[BarKey, int]]:
    own = Counter(occupant.demand.on(hardware).resources)
    local = {name for child in hardware.children for name in child.inventories}
    for name, amount in occupant.provided:
        if name not in local:  # from a shared provider
            own[name] -= amount
    for name, amount in own.items():
        yield (name, None), amount
    if topology := occupant.demand.topology:
        for index, (guest, cell) in enumerate(zip(topology.cells, occupant.cells, strict=False)):
            yield ("VCPU", cell), guest.shared_cpus
            yield ("PCPU", cell), guest.dedicated_cpus + (topology.isolated_emulator and not index)
    taken = dict(occupant.pci)
    for pool in hardware.pools:
        yield (_device(pool.resource_class, pool.name), pool.cell), taken.get(pool.name, 0)


def _device(resource_class: str, pool: str) -> str:
    unnamed = resource_class.startswith("CUSTOM_PCI_")
    return f"PCI {pool if unnamed else resource_class.removeprefix('CUSTOM_')}"


def _label(name: str, cell: int | None) -> str:
    name = name.removeprefix("CUSTOM_")
    return name if cell is None else f"{name}, cell {cell}"
