"""Nova's releases from Yoga on, and what each changed for scheduling, by the tagged source."""

import re
from dataclasses import dataclass
from enum import Enum, auto

from instances.errors import InputError, suggestion


class Behaviour(Enum):
    """Something that only some releases do."""

    PACKS_CELLS_BY_DEFAULT = auto()
    HIGH_INITIAL_RATIOS = auto()
    PINS_AGAINST_CELL_MEMORY = auto()
    """A pinned guest needs free memory in its cell, and free pages only if it names their size."""
    READS_ONE_TENANT_KEY = auto()
    """AggregateMultiTenancyIsolation reads `filter_tenant_id`, and no key that only starts so."""
    REQUIRES_SOUND_TRAIT = auto()
    CLAIMS_ANY_CELL = auto()
    """In the claim, unlike the filter, a guest without devices does not avoid their cells."""
    MOVES_MDEVS_LIVE = auto()
    MOVES_PCI_DEVICES_LIVE = auto()
    MOVES_VTPMS_LIVE = auto()
    KEEPS_ZONES_OF_USED_HOSTS = auto()
    """A host with servers may not join or leave an aggregate if that changes its zone."""


def _until(last: int) -> range:
    return range(last + 1)


def _since(first: int) -> range:
    return range(first, 1000)


DIFFERENCES: dict[Behaviour | str, range] = {
    Behaviour.PACKS_CELLS_BY_DEFAULT: _until(25),
    "report_in_placement": _since(26),
    Behaviour.HIGH_INITIAL_RATIOS: _until(26),
    "pci_in_placement": _since(27),
    "AvailabilityZoneFilter": _until(27),
    "query_placement_for_availability_zone": _until(27),
    "HypervisorVersionWeigher": _since(28),
    "hypervisor_version_weight_multiplier": _since(28),
    "NumInstancesWeigher": _since(28),
    "num_instances_weight_multiplier": _since(28),
    Behaviour.MOVES_MDEVS_LIVE: _since(29),
    Behaviour.KEEPS_ZONES_OF_USED_HOSTS: _since(29),
    Behaviour.PINS_AGAINST_CELL_MEMORY: _until(29),
    Behaviour.READS_ONE_TENANT_KEY: _until(29),
    "ImagePropertiesWeigher": _since(31),
    "image_props_weight_multiplier": _since(31),
    "image_props_weight_setting": _since(31),
    Behaviour.MOVES_PCI_DEVICES_LIVE: _since(31),
    Behaviour.REQUIRES_SOUND_TRAIT: _since(32),
    Behaviour.MOVES_VTPMS_LIVE: _since(33),
    Behaviour.CLAIMS_ANY_CELL: _until(33),
}
"""The major versions of Nova that have each behaviour, option, filter and weigher."""

_RUN = {29: "29.4", 34: "34"}  # The replay is compared with these versions of the real Nova.


@dataclass(frozen=True, order=True)
class Release:
    """An OpenStack release, which decides Nova's defaults, options and weighers."""

    nova: int
    """Nova's major version."""
    name: str
    microversion: int
    """The newest microversion of its compute API, such as 96 for 2.96."""
    year: str = ""
    """Its number, such as 2024.1. Yoga and Zed have none."""

    def __str__(self) -> str:
        return f"{' '.join(filter(None, (self.year, self.name)))} (Nova {self.nova})"

    @property
    def label(self) -> str:
        """The short name that a file or an option gives it."""
        return self.year or self.name

    @property
    def initial_ratios(self) -> dict[str, float]:
        """What a new compute node starts with."""
        cpu, ram = (16.0, 1.5) if self.has(Behaviour.HIGH_INITIAL_RATIOS) else (4.0, 1.0)
        return {"VCPU": cpu, "MEMORY_MB": ram}

    @property
    def replay_note(self) -> str:
        if self.nova in _RUN:
            return f"The replay is Nova {_RUN[self.nova]}'s."
        return f"The replay follows the source of {self}, and was not compared with a run of it."

    def has(self, what: Behaviour | str) -> bool:
        """What `DIFFERENCES` does not list is in every release."""
        return what not in DIFFERENCES or self.nova in DIFFERENCES[what]


RELEASES = (
    Release(25, "Yoga", 90),
    Release(26, "Zed", 93),
    Release(27, "Antelope", 95, "2023.1"),
    Release(28, "Bobcat", 95, "2023.2"),
    Release(29, "Caracal", 96, "2024.1"),
    Release(30, "Dalmatian", 96, "2024.2"),
    Release(31, "Epoxy", 100, "2025.1"),
    Release(32, "Flamingo", 100, "2025.2"),
    Release(33, "Gazpacho", 103, "2026.1"),
    Release(34, "Hibiscus", 104, "2026.2"),
)
LATEST = RELEASES[-1]
_NAMED = {key.lower(): r for r in RELEASES for key in (r.name, r.year, str(r.nova)) if key}
_FILLERS = {"", "nova", "openstack", "stable", "unmaintained"}


def find_release(written: str | int | Release | None) -> Release:
    """The release written as `Caracal`, `2024.1`, `29` or `29.2.0`. None is the latest."""
    if written is None or isinstance(written, Release):
        return written or LATEST
    words = [w for w in re.split(r"[\s/()_-]+", str(written).lower()) if w not in _FILLERS]
    found = {_NAMED.get(word) or _NAMED.get(word.partition(".")[0]) for word in words}
    if len(found) == 1 and (release := found.pop()):
        return release
    hint = suggestion(str(written)[:40], (release.name for release in RELEASES), cutoff=0.75)
    known = f"give a name, a year or Nova's number, from {RELEASES[0]} to {LATEST}"
    raise InputError(f"no release is named {written!r}{hint or f'; {known}'}")


def implied_release(microversion: tuple[int, int]) -> tuple[Release, str | None]:
    """The release whose compute API ends at this version, and a note if that leaves a doubt.

    Of two with one version it is the earlier, since operators may skip the later.
    """
    reached = [r.microversion for r in RELEASES if (2, r.microversion) <= microversion]
    release, *others = (
        r for r in RELEASES if r.microversion == max(reached, default=RELEASES[0].microversion)
    )
    ends = f"Nova's API ends at {microversion[0]}.{microversion[1]}"
    if not reached:
        return release, f"{ends}; so old a release is not modelled, and {release} stands in for it"
    if microversion > (2, LATEST.microversion):
        return release, f"{ends}; so new a release is not modelled, and {release} stands in for it"
    for other in others:
        if any(release.has(what) != other.has(what) for what in DIFFERENCES):
            advice = f"if it is {other.name}, give --release {other.label}"
            return release, f"{ends}, so the release is taken for {release}; {advice}"
    return release, None
