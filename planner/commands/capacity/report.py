"""The answers of `planner capacity`, and their JSON form."""

from dataclasses import dataclass
from typing import Any

from instances.formats.caveats import Caveat, WithCaveats, caveat_fields
from instances.formats.json_fields import json_fields, json_value
from planner.questions.headroom import Headroom


@dataclass(frozen=True)
class CapacityReport(WithCaveats):
    """The headroom of each flavor that was asked about."""

    name: str
    policy: str
    scope: str
    basis: str
    """What the new guests come on top of."""
    answers: tuple[Headroom, ...]
    caveats: tuple[Caveat, ...]

    def to_dict(self) -> dict[str, Any]:
        fields = json_fields(self, omit={"name", "answers", "caveats"})
        return fields | {"flavors": json_value(self.answers)} | caveat_fields(self.caveats)
