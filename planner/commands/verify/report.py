"""What `planner.verify` answers."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from instances.formats.caveats import Caveat, WithCaveats, caveat_fields, doubt_of
from instances.formats.doubt import Doubt, Figure
from instances.formats.json_fields import json_fields
from instances.formats.result import Objective, Violation


@dataclass(frozen=True)
class Verdict(WithCaveats):
    """Whether a result keeps every rule, and its true objective values."""

    violations: tuple[Violation, ...]
    objectives: Mapping[str, Objective]
    """Recomputed from the placements that break no rule. They carry no bounds."""
    caveats: tuple[Caveat, ...]

    @property
    def doubt(self) -> Doubt:
        """A restriction may forbid what passes here, and missing capacity may allow what fails."""
        return doubt_of(self.caveats, [Figure.BOUND if self.violations else Figure.BEST])

    @property
    def valid(self) -> bool | None:
        """None if a missing fact may change the verdict."""
        return self.doubt.fits_at_best(not self.violations)

    def __bool__(self) -> bool:
        """So that `assert planner.verify(...)` can fail."""
        return bool(self.valid)

    def to_dict(self) -> dict[str, Any]:
        fields = json_fields(self, omit={"caveats"})
        return {"valid": self.valid, **fields, **caveat_fields(self.caveats, self.doubt)}
