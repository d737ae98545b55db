"""What is dead in a configuration, and what the replay cannot follow."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from instances.errors import suggestion
from instances.nova import catalogue

if TYPE_CHECKING:
    from instances.nova.config import NovaConfig

Kind = Literal[
    "nothing-set",
    "ignored-option",
    "removed-filter",
    "unavailable-filter",
    "out-of-tree-filter",
    "out-of-tree-weigher",
    "not-in-snapshot",
]


@dataclass(frozen=True)
class Finding:
    kind: Kind
    subject: str
    """The option, filter or weigher."""
    message: str
    release: str = ""
    """The release that removed it."""
    place: str = ""
    """The file and line."""

    @property
    def not_modelled(self) -> bool:
        return self.kind in ("out-of-tree-filter", "out-of-tree-weigher", "not-in-snapshot")

    def __str__(self) -> str:
        return f"{self.place}: {self.message}" if self.place else self.message


def findings_in(config: NovaConfig) -> Iterator[Finding]:
    yield from _filters(config)
    for path in config.weight_classes:
        if path != catalogue.ALL_WEIGHERS and path not in catalogue.WEIGHERS:
            paths = {catalogue.class_name(known): known for known in catalogue.WEIGHERS}
            meant = paths.get(catalogue.class_name(path))
            hint = f"; did you mean {meant!r}?" if meant else ""
            message = f"{path} is not one of Nova's weighers, and is not modelled{hint}"
            yield Finding("out-of-tree-weigher", path, message)
    for subject, lacking in _beyond_a_snapshot(config):
        message = f"{subject} is not modelled: an instance does not hold {lacking}"
        yield Finding("not-in-snapshot", subject, message)


def _filters(config: NovaConfig) -> Iterator[Finding]:
    available = {catalogue.class_name(path) for path in config.available_filters}
    everything = catalogue.ALL_FILTERS in config.available_filters
    for name in dict.fromkeys(config.enabled_filters):
        if name in catalogue.REMOVED_FILTERS and name not in available:
            release = catalogue.REMOVED_FILTERS[name]
            message = f"{name} was removed in {release} and stops the scheduler; it is left out"
            yield Finding("removed-filter", name, message, release)
        elif name not in catalogue.FILTERS:
            hint = suggestion(name, catalogue.FILTERS, cutoff=0.85)
            message = f"{name} is not one of Nova's filters, and is not modelled{hint}"
            yield Finding("out-of-tree-filter", name, message)
        elif not everything and name not in available:
            message = (
                f"{name} is not among available_filters, which stops the scheduler; "
                f"it is applied as if {catalogue.ALL_FILTERS} were listed"
            )
            yield Finding("unavailable-filter", name, message)


def _beyond_a_snapshot(config: NovaConfig) -> Iterator[tuple[str, str]]:
    for name in config.filters:
        if name in catalogue.HINT_FILTERS:
            yield name, "scheduler hints, so the filter passes every host"
    if config.metrics_weight_setting:
        for name in ("MetricsFilter", "MetricsWeigher"):
            if name in config.filters + config.weighers:
                yield name, "host metrics"
    if config.isolated_images and "IsolatedHostsFilter" in config.filters:
        yield "isolated_images", "image ids, so no image counts as isolated"
    if config.query_placement_for_image_type_support:
        yield "query_placement_for_image_type_support", "the disk formats of images"
    if config.query_placement_for_routed_network_aggregates:
        yield "query_placement_for_routed_network_aggregates", "network segments"
