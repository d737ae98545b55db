"""The answer of `buy`, and its JSON form."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from instances.formats.caveats import Caveat, WithCaveats, caveat_fields
from instances.formats.json_fields import json_fields
from instances.formats.result import Placement, Rejection
from instances.model.cloud import Cloud
from planner.questions.growth import RunOut


@dataclass(frozen=True)
class Quote:
    """One purchase, its price, and how much is proven about it."""

    status: Literal["optimal", "feasible", "impossible", "unknown"]
    hosts: Mapping[str, int]
    """How many of each type to buy."""
    price: float | None
    bound: float | None
    """Proven: no cheaper purchase will do."""
    placements: tuple[Placement, ...]
    homeless: tuple[str, ...]
    """Where no purchase was found: the guests that were last left without a host."""
    cloud: Cloud | None = field(repr=False, compare=False)
    """The cloud after the purchase, with the requests that `placements` places."""

    def to_dict(self) -> dict[str, Any]:
        return json_fields(self, omit={"cloud"})


@dataclass(frozen=True)
class PurchaseReport(WithCaveats):
    """What to buy for the scheduler, and for the best packing."""

    policy: str
    requests: int
    survive_failure: bool
    prices: Mapping[str, float]
    scheduler: Quote
    best: Quote
    unplaced: tuple[Rejection, ...]
    """The requests that are left out of both quotes."""
    runs_out: RunOut | None
    caveats: tuple[Caveat, ...]

    def to_dict(self) -> dict[str, Any]:
        return json_fields(self, omit={"caveats"}) | caveat_fields(self.caveats)
