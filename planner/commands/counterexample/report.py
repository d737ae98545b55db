"""What `planner.counterexample` answers, and its JSON form."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from instances.export import as_instance
from instances.formats.caveats import Caveat, WithCaveats, caveat_fields
from instances.formats.json_fields import json_fields, json_value
from instances.formats.result import Placement, Result
from instances.formats.schema import Instance
from instances.model.cloud import Cloud


@dataclass(frozen=True)
class TurningPoint:
    """The first decision after which the better packing's figure is out of reach."""

    request: str
    cause: str
    summary: str
    weigher: str | None = None
    weights: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    """The weights of the chosen host and of the better one, by each weigher where they differ."""


@dataclass(frozen=True)
class Counterexample:
    """A cloud on which the policy does worse than a packing that is shown."""

    cloud: Cloud
    objective: str
    achieved: float
    best: float
    best_is_optimal: bool
    outcome: Result
    better: tuple[Placement, ...]
    """It is verified, and agrees with the policy before the turning point."""
    turning_point: TurningPoint | None
    """None if time ran out."""
    nova_conf: str | None
    """None if the policy is not Nova."""

    @property
    def instance(self) -> Instance:
        return as_instance(self.cloud)

    def to_dict(self) -> dict[str, Any]:
        own = json_fields(self, omit={"cloud", "better"})
        better = {"placements": json_value(self.better)}
        return own | {"better": better, "instance": self.instance.to_dict()}


@dataclass(frozen=True)
class CounterexampleReport(WithCaveats):
    """Whether the policy loses on the instance, and the smallest loss that was found."""

    status: Literal["minimal", "unfinished", "no_regret", "undecided"]
    policy: str
    original: Cloud
    loss: Counterexample | None
    caveats: tuple[Caveat, ...]

    def to_dict(self) -> dict[str, Any]:
        sizes = {k: len(getattr(self.original, k)) for k in ("hosts", "requests", "servers")}
        own = json_fields(self, omit={"original", "caveats"})
        return own | {"original": sizes, **caveat_fields(self.caveats)}
