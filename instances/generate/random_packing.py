"""Fills one host at random with guests that fit.

It knows only the rules that generated flavors use, and puts each device on a cell of its guest.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations, product
from math import inf
from random import Random

from instances.model.demand import Demand
from instances.model.hardware import Hardware
from instances.model.pages import SMALL_PAGE_KB

_Limit = tuple[str | int, ...]


@dataclass(frozen=True, slots=True)
class FlavorFit:
    """One way in which a flavor can sit on a kind of host."""

    flavor: str
    vcpus: int
    cells: tuple[int, ...]
    pci: dict[str, int]
    providers: dict[str, dict[str, int]]
    usage: tuple[tuple[int, int], ...]
    """Amounts, each with the index of its limit."""


class HostTemplate:
    """A kind of host: its limits, and every way in which each flavor fits it."""

    def __init__(self, hardware: Hardware, demands: Iterable[Demand]) -> None:
        limits = dict(_limits(hardware))
        index = {limit: number for number, limit in enumerate(limits)}
        fits = {d.flavor.name: list(_flavor_fits(hardware, d, index)) for d in demands}
        self.cpus = hardware.capacity("VCPU") + hardware.capacity("PCPU")
        self.capacities = tuple(limits.values())
        self.fits = {flavor: found for flavor, found in fits.items() if found}


class RandomFiller:
    """Adds random guests to one host, and keeps what is left of it."""

    def __init__(self, kind: HostTemplate, random: Random) -> None:
        self._kind, self._random, self._free = kind, random, list(kind.capacities)

    def fill(self, popularity: Mapping[str, int], cpus: float = inf) -> Iterator[FlavorFit]:
        """Add guests until none fits, or until about `cpus` more are taken."""
        weights = {name: n for name, n in popularity.items() if name in self._kind.fits}
        while weights:
            [flavor] = self._random.choices(list(weights), list(weights.values()))
            fits = [f for f in self._kind.fits[flavor] if f.vcpus < 2 * cpus and self._has_room(f)]
            if not fits:
                del weights[flavor]
                continue
            fit = self._random.choice(fits)
            for limit, amount in fit.usage:
                self._free[limit] -= amount
            cpus -= fit.vcpus
            yield fit

    def _has_room(self, fit: FlavorFit) -> bool:
        return all(self._free[limit] >= amount for limit, amount in fit.usage)


def _limits(hardware: Hardware) -> Iterator[tuple[_Limit, int]]:
    for provider in (hardware.root, *hardware.children):
        for resource, inventory in provider.inventories.items():
            yield ("inventory", provider.name, resource), inventory.capacity
    for cell in hardware.cells:
        yield ("pinned", cell.id), cell.dedicated_cpus
        for size_kb, memory_mb in cell.page_memory_mb.items():
            yield ("pages", cell.id, size_kb), memory_mb
    for pool in hardware.pools:
        yield ("pool", pool.name), pool.count


def _flavor_fits(
    hardware: Hardware, demand: Demand, index: Mapping[_Limit, int]
) -> Iterator[FlavorFit]:
    flavor, guests = demand.flavor, demand.topology.cells if demand.topology else ()
    size_kb = (demand.topology and demand.topology.page_size) or SMALL_PAGE_KB
    suppliers = [
        [p.name for p in (hardware.root, *hardware.children) if resource in p.inventories]
        for resource in demand.resources
    ]
    for cells in combinations([cell.id for cell in hardware.cells], len(guests)):
        near = [
            [pool.name for pool in hardware.pools if device.matches(pool) and pool.cell in cells]
            for device in demand.devices
        ]
        for pools, owners in product(product(*near), product(*suppliers)):
            pci = {pool: device.count for pool, device in zip(pools, demand.devices, strict=True)}
            usage: dict[_Limit, int] = {("pool", pool): count for pool, count in pci.items()}
            providers: dict[str, dict[str, int]] = {}
            for owner, (resource, amount) in zip(owners, demand.resources.items(), strict=True):
                usage["inventory", owner, resource] = amount
                if owner != hardware.root.name:
                    providers.setdefault(owner, {})[resource] = amount
            for cell, guest in zip(cells, guests, strict=True):
                usage["pinned", cell] = guest.dedicated_cpus
                usage["pages", cell, size_kb] = guest.memory_mb
            if usage.keys() <= index.keys():
                amounts = tuple((index[limit], amount) for limit, amount in usage.items())
                yield FlavorFit(flavor.name, flavor.vcpus, cells, pci, providers, amounts)
