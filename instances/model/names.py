"""Placement's names for resource classes and traits, and the names of copies."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import cache

import os_resource_classes
import os_traits

from instances.errors import InputError, suggestion
from instances.formats import limits
from instances.formats.schema import HostSpec

HYPERTHREADING = "HW_CPU_HYPERTHREADING"
SOCKET_AFFINITY = "COMPUTE_SOCKET_PCI_NUMA_AFFINITY"
VIRTIO_SOUND = "COMPUTE_SOUND_MODEL_VIRTIO"
IMAGE_TYPE = "COMPUTE_IMAGE_TYPE_"
SEGMENT = "Neutron segment id "
"""Neutron names the aggregate of each segment of a routed network so."""
SHARING = "MISC_SHARES_VIA_AGGREGATE"

_CUSTOM = re.compile(r"CUSTOM_[A-Z0-9_]+")
_STANDARD_CLASSES = frozenset(os_resource_classes.STANDARDS)
_STANDARD_TRAITS = frozenset(os_traits.get_traits())
_ROOM_FOR_SUFFIX = 10  # A long name is cut by this much, so that a number still fits.


def custom_name(text: str) -> str:
    name = re.sub(r"[^A-Z0-9]+", "_", text.upper())
    return name if name.startswith("CUSTOM_") else f"CUSTOM_{name}"


def resource_class(name: str, place: str = "") -> str:
    """The name itself, if Placement would accept it."""
    if name in _STANDARD_CLASSES or _CUSTOM.fullmatch(name):
        return name
    hint = suggestion(name, _STANDARD_CLASSES) or f"; did you mean {custom_name(name)!r}?"
    raise InputError(f"{name!r} is not a standard or CUSTOM_ resource class{hint}", place)


def is_standard_trait(name: str) -> bool:
    return name in _STANDARD_TRAITS


def trait(name: str, place: str = "") -> str:
    """The name itself, if Placement would accept it."""
    if name in _STANDARD_TRAITS or _CUSTOM.fullmatch(name):
        return name
    hint = suggestion(name, [*_STANDARD_TRAITS, custom_name(name)])
    raise InputError(f"{name!r} is not a standard or CUSTOM_ trait{hint}", place)


@cache
def device_class(written: str | None, vendor_id: str | None, product_id: str | None) -> str:
    """The resource class under which Nova reports a PCI device."""
    if written is None:
        return custom_name(f"PCI_{vendor_id}_{product_id}")
    return written.upper() if written.upper() in _STANDARD_CLASSES else custom_name(written)


def device_traits(written: Iterable[str]) -> frozenset[str]:
    """Nova makes a custom trait of any PCI trait that is not a standard one."""
    return frozenset(
        t.upper() if t.upper() in _STANDARD_TRAITS else custom_name(t) for t in written
    )


def copy_names(name: str, count: int | None) -> list[str]:
    return [name] if count is None else [f"{name}-{number}" for number in range(1, count + 1)]


class FreeNames:
    """Hands out names for new guests that clash with no other, copies included."""

    def __init__(self, taken: Iterable[str]) -> None:
        self._taken = set(taken)
        self._repeats: Counter[str] = Counter()

    def take(self, wish: str, count: int | None = None) -> str:
        """The name itself if it is free, and otherwise NAME.2, NAME.3 and so on."""
        name = wish
        while not self._taken.isdisjoint(copy_names(name, count)):
            self._repeats[wish] += 1
            name = f"{wish[: limits.NAME_LENGTH - _ROOM_FOR_SUFFIX]}.{self._repeats[wish] + 1}"
        self._taken.update(copy_names(name, count))
        return name


def copies_by_name(hosts: Iterable[HostSpec]) -> dict[str, list[str]]:
    """The names of the copies of each host that has a `count`."""
    return {
        host.name: copy_names(host.name, host.count) for host in hosts if host.count is not None
    }


def refuse_duplicates(kind: str, names: Iterable[object], place: str) -> None:
    seen = set()
    for name in names:
        if name in seen:
            raise InputError(f"duplicate {kind} {name!r}", place)
        seen.add(name)


def some_of(names: Iterable[str], most: int = 3) -> str:
    """A list for a message: 'a, b, c and 7 more'."""
    listed = list(names)
    rest = f" and {len(listed) - most:,} more" if len(listed) > most else ""
    return ", ".join(listed[:most]) + rest
