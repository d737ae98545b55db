"""The weigher's options in nova.conf, and how the facts of hosts and guests become its numbers.

Nova and the planner each gather the facts in their own way, and hand them to the same methods.
"""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from math import isfinite
from typing import AbstractSet, Any, Iterable, Mapping, NamedTuple, Sequence

from room_weigher.score import (
    ANYWHERE,
    NOVAS_CHOICE,
    SUPPLY_LEVELS,
    FlavorWeights,
    Guest,
    Host,
    HostWeights,
    KindWeights,
    Weights,
    first_device,
)

SECTION = "room_weigher"
CLASS_PATH = "room_weigher.weigher.RoomWeigher"
AGGREGATE_KEY = "room_weight_multiplier"
"""In an aggregate's metadata, it overrides the multiplier."""
MOST_ENTRIES = 62
"""Of flavors and of kinds of device, since each has a bit of one integer."""
PCI_KEYS = "vendor_id", "product_id", "physical_network", "resource_class"
_SIZES = "vcpus", "pinned", "memory", "cells", "devices", "units"
_CURVES = "part_of_device", "short_of_cpus", "short_of_memory"


class Kind(NamedTuple):
    """A kind of PCI device, or else one resource class of the child providers with some traits."""

    name: str
    pci: Mapping[str, str]
    resource_class: str
    traits: frozenset[str]


class Flavor(NamedTuple):
    name: str
    aggregates: frozenset[str]
    """It runs only on the hosts of these. If there are none, any host will do."""


class Cell(NamedTuple):
    """What a NUMA cell has free."""

    id: int
    pinned: float
    huge_pages: float
    memory: float


class Devices(NamedTuple):
    """Free units of one kind, in a pool or a provider."""

    kind: int
    cell: int | None
    provider: str
    """It tells child providers apart, and is empty for PCI devices."""
    free: float


class PciRequest(NamedTuple):
    number: int
    specs: Sequence[Mapping[str, Any]]
    """A device must match one of them."""
    near: bool


class ProviderRequest(NamedTuple):
    """A request group of Placement."""

    resources: Mapping[str, int]
    required: AbstractSet[str]
    forbidden: AbstractSet[str]


class HostRoom(NamedTuple):
    """A host as the score reads it."""

    host: Host
    free: tuple[float, ...]
    groups: tuple[tuple[int, int, str], ...]
    """The kind, the cell's position and the provider of each group of devices."""
    positions: Mapping[int | None, int]
    """The position of each cell, by its id."""

    def drawn_on(self, guest: Guest, devices: Iterable[Devices]) -> tuple[int, int]:
        """The first group from which a candidate with these devices serves the guest, and how many.

        Like groups count as the first of them, so that rounding cannot choose between them.
        """
        keys = {
            (kind, self.positions.get(cell, ANYWHERE), provider)
            for kind, cell, provider, _ in devices
            if guest.kinds >> kind & 1
        }
        numbers = [number for number, key in enumerate(self.groups) if key in keys]
        if not numbers:
            return NOVAS_CHOICE, 0
        states = list(zip(self.host.kinds, self.host.near, self.free[first_device(self.host) :]))
        return states.index(states[numbers[0]]), len(numbers)


@dataclass(frozen=True, eq=False)
class Settings:
    """The options of one nova.conf."""

    weights: Weights
    flavors: Sequence[Flavor]
    kinds: Sequence[Kind]

    @property
    def reads_providers(self) -> bool:
        """Whether it needs the use of child providers, which stock Nova hands no weigher."""
        return any(kind.resource_class for kind in self.kinds)

    def pci_kind(self, pool: Mapping[str, Any]) -> int | None:
        for number, kind in enumerate(self.kinds):
            known = (key for key in kind.pci if key != "resource_class")  # Nova's pools lack it.
            if kind.pci and all(_same(key, pool.get(key), kind.pci[key]) for key in known):
                return number
        return None

    def provider_kind(self, resource_class: str, traits: AbstractSet[str]) -> int | None:
        for number, kind in enumerate(self.kinds):
            if kind.resource_class == resource_class and kind.traits <= traits:
                return number
        return None

    def room(
        self,
        size: tuple[float, float],
        free: tuple[float, float, float],
        aggregates: AbstractSet[str],
        cells: Sequence[Cell],
        devices: Iterable[Devices],
    ) -> HostRoom:
        """`size` is the host's CPUs and MiB, and `free` its free vCPUs, free MiB and guests."""
        cells = sorted(cells)
        position: dict[int | None, int] = {cell.id: number for number, cell in enumerate(cells)}
        units: dict[tuple[int, int, str], float] = {}
        for kind, cell, provider, amount in devices:
            if amount > 0 or provider:  # Nova forgets a pool that is empty.
                key = kind, position.get(cell, ANYWHERE), provider
                units[key] = units.get(key, 0) + max(amount, 0)
        # Nova knows a provider by its UUID and the planner by its name, so neither may matter.
        groups = tuple(sorted(units, key=lambda key: (key[0], key[1], units[key])))
        allowed = sum(
            1 << number
            for number, flavor in enumerate(self.flavors)
            if not flavor.aggregates or not flavor.aggregates.isdisjoint(aggregates)
        )
        kinds, near = tuple(group[0] for group in groups), tuple(group[1] for group in groups)
        host = Host(
            float(max(size[0], 1)), float(max(size[1], 1)), allowed, len(cells), kinds, near
        )
        figures = *free, *(n for cell in cells for n in cell[1:]), *(units[g] for g in groups)
        return HostRoom(host, tuple(map(float, figures)), groups, position)

    def guest(
        self,
        size: tuple[float, float, float],
        cells: int,
        huge_pages: bool,
        pci: Sequence[PciRequest],
        providers: Sequence[ProviderRequest],
        pci_in_placement: bool,
    ) -> Guest:
        """`size` is its shared CPUs, pinned CPUs and MiB. Only its first kind of device counts."""
        vcpus, pinned, memory = map(float, size)
        guest = Guest(vcpus, pinned, max(memory, 1.0), cells, huge_pages, 0, 0, 1.0, False, False)
        asked = [(request, self._pci_kinds(request.specs)) for request in pci if request.number > 0]
        for request, kinds in asked:
            if kinds:
                number = sum(other.number for other, its_kinds in asked if its_kinds == kinds)
                is_port = any(spec.get("physical_network") for spec in request.specs)
                near, chooses = request.near and cells > 0, pci_in_placement and not is_port
                return guest._replace(kinds=kinds, devices=number, near=near, chooses=chooses)
        for group in providers:
            for name, units in sorted(group.resources.items()):
                suit = (
                    kind.resource_class == name and kind.traits.isdisjoint(group.forbidden)
                    for kind in self.kinds
                )
                if units and (kinds := self._having(self._bits(suit), group.required)):
                    number = sum(name in other.resources for other in providers)
                    return guest._replace(
                        kinds=kinds, devices=number, units=float(units), chooses=True
                    )
        return guest

    def _pci_kinds(self, specs: Sequence[Mapping[str, Any]]) -> int:
        """Kinds that differ only in their resource class count as one, as their pools do."""
        found = {self.pci_kind(kind.pci) for kind in self.kinds if _is_asked_for(kind, specs)}
        return sum(1 << number for number in found if number is not None)

    def _having(self, kinds: int, required: AbstractSet[str]) -> int:
        """A trait that no kind lists is the host's own."""
        listed = {trait for kind in self.kinds for trait in kind.traits if trait in required}
        return kinds & self._bits(listed <= kind.traits for kind in self.kinds)

    @staticmethod
    def _bits(flags: Iterable[bool]) -> int:
        return sum(flag << number for number, flag in enumerate(flags))


def _is_asked_for(kind: Kind, specs: Sequence[Mapping[str, Any]]) -> bool:
    def matches(spec: Mapping[str, Any]) -> bool:
        asked = [key for key in PCI_KEYS if spec.get(key)]
        return bool(asked) and all(_same(key, kind.pci.get(key), spec[key]) for key in asked)

    return any(map(matches, specs))


def _same(key: str, one: str | None, other: str) -> bool:
    """Nova ignores the case of a PCI tag, and makes a custom resource class of any name."""
    if key == "resource_class" and one:
        one, other = (re.sub("[^A-Z0-9]+", "_", name.upper()) for name in (one, other))
        return other in (one, f"CUSTOM_{one}") or one == f"CUSTOM_{other}"
    return one is not None and one.lower() == other.lower()


def read_settings(
    host: str, flavors: Sequence[str], devices: Sequence[str], packs_cells: bool
) -> Settings:
    """From the options `host`, `flavor` and `device`. Raises ValueError if they are broken."""
    if not host:
        raise ValueError(f"[{SECTION}] host is not set")
    if max(len(flavors), len(devices)) > MOST_ENTRIES:
        raise ValueError(f"[{SECTION}] has more than {MOST_ENTRIES} flavors or devices")
    option = "device"
    try:
        kinds = [_read_kind(json.loads(text)) for text in devices]
        option = "flavor"
        listed = [_read_flavor(json.loads(text), [k.name for k, _ in kinds]) for text in flavors]
        option = "host"
        own = json.loads(host)
        of_host = HostWeights(*(_number(own[name]) for name in HostWeights._fields))
        parts, cpus, memory = (tuple(map(_number, own[name])) for name in _CURVES)
        if not len(cpus) == len(memory) == len(SUPPLY_LEVELS):
            raise ValueError
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError):
        raise ValueError(f"[{SECTION}] {option} is not as `planner tune` writes it") from None
    guests, of_flavors = tuple(f[1] for f in listed), tuple(f[2] for f in listed)
    of_kinds = tuple(rates for _, rates in kinds)
    weights = Weights(guests, of_flavors, of_kinds, of_host, parts, cpus, memory, packs_cells)
    return Settings(weights, [entry[0] for entry in listed], [kind for kind, _ in kinds])


def _read_kind(entry: Mapping[str, Any]) -> tuple[Kind, KindWeights]:
    pci = {key: str(value) for key, value in entry.get("pci", {}).items()}
    traits = frozenset(map(str, entry.get("traits", ())))
    rates = KindWeights(*(_number(entry[name]) for name in KindWeights._fields))
    if rates.units < 1:
        raise ValueError
    return Kind(str(entry["name"]), pci, str(entry.get("resource_class", "")), traits), rates


def _read_flavor(
    entry: Mapping[str, Any], kinds: Sequence[str]
) -> tuple[Flavor, Guest, FlavorWeights]:
    sizes = [_number(entry.get(name, int(name == "units"))) for name in _SIZES]
    vcpus, pinned, memory, cells, devices, units = sizes
    if min(sizes) < 0 or min(memory, units) < 1 or (entry.get("near") and devices < 1):
        raise ValueError
    if not all(size.is_integer() for size in sizes):
        raise ValueError
    bits = sum(1 << kinds.index(name) for name in set(entry.get("kinds", ())))
    pages, near = bool(entry.get("huge_pages")), bool(entry.get("near"))
    guest = Guest(vcpus, pinned, memory, int(cells), pages, bits, int(devices), units, near, False)
    rates = FlavorWeights(*(_number(entry.get(name, 0)) for name in FlavorWeights._fields))
    aggregates = frozenset(map(str, entry.get("aggregates", ())))
    return Flavor(str(entry["name"]), aggregates), guest, rates


def _number(value: Any) -> float:
    if not (isfinite(number := float(value)) and abs(number) < 1e12):
        raise ValueError
    return number
