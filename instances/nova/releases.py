"""Nova's releases from Yoga on, and what each changed for scheduling, by the tagged source."""

import re
from dataclasses import dataclass

from instances.errors import InputError, suggestion
from instances.nova import catalogue

_OPTIONS_SINCE = {
    "report_in_placement": 26,
    "pci_in_placement": 27,
    "hypervisor_version_weight_multiplier": 28,
    "num_instances_weight_multiplier": 28,
    "image_props_weight_multiplier": 31,
    "image_props_weight_setting": 31,
}
_WEIGHERS_SINCE = {
    "HypervisorVersionWeigher": 28,
    "NumInstancesWeigher": 28,
    "ImagePropertiesWeigher": 31,
}


@dataclass(frozen=True, order=True)
class Release:
    """An OpenStack release, which decides Nova's defaults, options and weighers."""

    nova: int
    """Nova's major version."""
    name: str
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
        cpu, ram = (16.0, 1.5) if self.nova < 27 else (4.0, 1.0)
        return {"VCPU": cpu, "MEMORY_MB": ram}

    @property
    def replay_note(self) -> str:
        if self == LATEST:
            return "The replay is Nova 34's."
        return f"Defaults and options are those of {self}; the replay is Nova 34's."

    def has_option(self, name: str) -> bool:
        return self.nova >= _OPTIONS_SINCE.get(name, 0)

    def has_weigher(self, name: str) -> bool:
        return self.nova >= _WEIGHERS_SINCE.get(catalogue.class_name(name), 0)


RELEASES = (
    Release(25, "Yoga"),
    Release(26, "Zed"),
    Release(27, "Antelope", "2023.1"),
    Release(28, "Bobcat", "2023.2"),
    Release(29, "Caracal", "2024.1"),
    Release(30, "Dalmatian", "2024.2"),
    Release(31, "Epoxy", "2025.1"),
    Release(32, "Flamingo", "2025.2"),
    Release(33, "Gazpacho", "2026.1"),
    Release(34, "Hibiscus", "2026.2"),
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
