"""The answer of `layouts`, and its JSON form."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from instances.formats.result import Objective, Placement
from instances.formats.schema import Instance


@dataclass(frozen=True)
class CardChange:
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
    best: Objective
    placements: tuple[Placement, ...]
    """Behind `best`."""

    def to_dict(self) -> dict[str, Any]:
        placements = [placement.to_dict() for placement in self.placements]
        return {"scheduler": self.scheduler, "best": asdict(self.best), "placements": placements}


@dataclass(frozen=True)
class LayoutReport:
    status: Literal["optimal", "feasible"]
    policy: str
    asked: float
    cards: int
    idle_cards: int
    today: Admitted
    advised: Admitted
    """Its bound holds for every legal layout of the idle cards."""
    changes: tuple[CardChange, ...]
    fewest_changes: int
    """Proven, for layouts that admit as much."""
    warnings: tuple[str, ...]
    not_modelled: tuple[str, ...]
    instance: Instance = field(repr=False)
    """With the advised layouts."""

    def to_dict(self) -> dict[str, Any]:
        return {
            "status": self.status,
            "policy": self.policy,
            "asked": self.asked,
            "cards": self.cards,
            "idle_cards": self.idle_cards,
            "changes": [asdict(change) for change in self.changes],
            "fewest_changes": self.fewest_changes,
            "today": self.today.to_dict(),
            "advised": self.advised.to_dict(),
            "warnings": list(self.warnings),
            "not_modelled": list(self.not_modelled),
        }
