"""The answer of `layouts`, and its JSON form."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from instances.export import as_instance
from instances.formats.caveats import Caveat, WithCaveats, caveat_fields
from instances.formats.json_fields import json_fields
from instances.formats.result import Objective, Placement
from instances.formats.schema import Instance
from instances.model.cloud import Cloud


@dataclass(frozen=True)
class CardChange:
    """A card whose partitions should change."""

    host: str
    card: str
    model: str
    today: Mapping[str, int]
    advised: Mapping[str, int]
    """Empty passes the whole card through."""


@dataclass(frozen=True)
class Admitted:
    """The value admitted under one set of layouts."""

    scheduler: float | None
    """None if time ran out in the replay."""
    best: Objective
    placements: tuple[Placement, ...]
    """The packing behind `best`."""


@dataclass(frozen=True)
class LayoutReport(WithCaveats):
    """The advised changes, and what is admitted with and without them."""

    status: Literal["optimal", "feasible", "unknown"]
    policy: str
    asked: float
    cards: int
    idle_cards: int
    today: Admitted
    advised: Admitted
    """Its bound holds for every legal layout of the idle cards."""
    changes: tuple[CardChange, ...]
    fewest_changes: int
    """No layouts admit as much with fewer changes than this."""
    caveats: tuple[Caveat, ...]
    cloud: Cloud = field(repr=False, compare=False)
    """The cloud with the advised layouts."""

    @cached_property
    def instance(self) -> Instance:
        """That cloud as a file. It is made only when asked for, since a large one takes seconds."""
        return as_instance(self.cloud)

    def to_dict(self) -> dict[str, Any]:
        return json_fields(self, omit={"cloud", "caveats"}) | caveat_fields(self.caveats)
