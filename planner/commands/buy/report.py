"""The answer of `buy`, and its JSON form."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from instances.formats.caveats import Caveat, WithCaveats, caveat_fields
from instances.formats.json_fields import json_fields
from instances.formats.result import Rejection
from planner.questions.growth import RunOut
from solvers import Quote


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
