"""A rebalancing report as data. docs/rebalancing.md defines each figure."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any


@dataclass(frozen=True)
class Overfill:
    node: str
    used_mb: int
    memory_mb: int


@dataclass(frozen=True)
class Migration:
    unit: str
    guests: tuple[str, ...]
    source: str
    target: str
    imbalance: float
    """What it really leaves."""
    predicted: float | None = None
    """What Proxmox expects it to leave."""
    score: float | None = None
    """Under TOPSIS."""


@dataclass(frozen=True)
class MethodReport:
    method: str
    candidates: tuple[Migration, ...]
    """For the first move, the best first."""
    moves: tuple[Migration, ...]
    imbalance: float
    stop: str
    """`threshold`, `margin`, `no_candidates` or `moves`."""
    refused: Migration | None
    """The top move, if it missed the margin."""
    overfilled: tuple[Overfill, ...]


@dataclass(frozen=True)
class Reachable:
    """With at most `k` moves."""

    k: int
    imbalance: float
    bound: float
    proven: bool
    moves: tuple[Migration, ...]
    overfilled: tuple[Overfill, ...]


@dataclass(frozen=True)
class RebalanceReport:
    """Imbalances are fractions of 1."""

    name: str
    nodes: int
    guests: int
    units: int
    candidate_count: int
    threshold_percent: float
    margin_percent: float
    load_weights: Mapping[str, float]
    topsis_weights: Mapping[str, float]
    configured_method: str | None
    """The one that the cluster's `crs` setting selects, if it has that setting."""
    imbalance: float
    overfilled: tuple[Overfill, ...]
    methods: tuple[MethodReport, ...]
    reachable: tuple[Reachable, ...]
    warnings: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        return dict(_as_json(asdict(self)))


def _as_json(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _as_json(entry) for key, entry in value.items()}
    return [_as_json(entry) for entry in value] if isinstance(value, tuple) else value
