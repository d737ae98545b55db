"""What has no effect in a configuration, and what the replay cannot follow."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from instances.errors import suggestion
from instances.nova import catalogue

Kind = Literal[
    "nothing-set",
    "ignored-option",
    "removed-filter",
    "unavailable-filter",
    "out-of-tree-filter",
    "out-of-tree-weigher",
]


@dataclass(frozen=True)
class ConfigFinding:
    """One setting that Nova ignores or refuses, or that is not modelled."""

    kind: Kind
    subject: str
    """The option, filter or weigher."""
    message: str
    release: str = ""
    """The release that removed it."""
    place: str = ""
    """The file and line."""
    setting: tuple[str, str] | None = None
    """The section and key of an option that is ignored."""

    @property
    def not_modelled(self) -> bool:
        return self.kind in ("out-of-tree-filter", "out-of-tree-weigher")

    def __str__(self) -> str:
        return f"{self.place}: {self.message}" if self.place else self.message


def weigher_findings(weight_classes: Sequence[str]) -> Iterator[ConfigFinding]:
    for path in weight_classes:
        if path != catalogue.ALL_WEIGHERS and path not in catalogue.WEIGHERS:
            paths = {catalogue.class_name(known): known for known in catalogue.WEIGHERS}
            meant = paths.get(catalogue.class_name(path))
            hint = f"; did you mean {meant!r}?" if meant else ""
            message = f"{path} is not one of Nova's weighers, and is not modelled{hint}"
            yield ConfigFinding("out-of-tree-weigher", path, message)


def filter_findings(enabled: Sequence[str], classes: Sequence[str]) -> Iterator[ConfigFinding]:
    available = {catalogue.class_name(path) for path in classes}
    everything = catalogue.ALL_FILTERS in classes
    hinted = {catalogue.class_name(p) for p in classes if p in catalogue.OTHER_HINT_FILTERS}
    followed = {*hinted, catalogue.BLAZAR_FILTER}
    for name in dict.fromkeys(name for name in enabled if name not in followed):
        if name in catalogue.REMOVED_FILTERS and name not in available:
            release = catalogue.REMOVED_FILTERS[name]
            message = f"{name} was removed in {release} and stops the scheduler; it is left out"
            yield ConfigFinding("removed-filter", name, message, release)
        elif name not in catalogue.FILTERS:
            hint = suggestion(name, catalogue.FILTERS, cutoff=0.85)
            message = f"{name} is not one of Nova's filters, and is not modelled{hint}"
            yield ConfigFinding("out-of-tree-filter", name, message)
        elif not everything and name not in available:
            message = (
                f"{name} is not among available_filters, which stops the scheduler; "
                f"it is applied as if {catalogue.ALL_FILTERS} were listed"
            )
            yield ConfigFinding("unavailable-filter", name, message)
