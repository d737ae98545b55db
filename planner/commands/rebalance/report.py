"""A rebalancing report as data. docs/operators/rebalancing.md explains the figures."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

from instances.formats.caveats import Caveat, WithCaveats, caveat_fields
from solvers import MethodReport, Overfill, Reachable


@dataclass(frozen=True)
class RebalanceReport(WithCaveats):
    """Proxmox's moves beside the best ones. Imbalances are fractions of 1."""

    figure_kinds = ()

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
    """It ends before the number of moves that was asked for if time ran out."""
    caveats: tuple[Caveat, ...]

    def to_dict(self) -> dict[str, Any]:
        figures: dict[str, Any] = json.loads(json.dumps(asdict(replace(self, caveats=()))))
        return figures | caveat_fields(self.caveats, self.doubt)
