"""The answer of `planner moves`, and its JSON form."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from instances import (
    Caveat,
    Cloud,
    Doubt,
    Figure,
    Instance,
    Move,
    Objective,
    Plan,
    Wave,
    WithCaveats,
    caveat_fields,
    doubt_of,
)
from instances.export import as_instance
from solvers import Saving


@dataclass(frozen=True)
class MovesReport(WithCaveats):
    """A verified plan with its bounds, or the reason why there is none."""

    cloud: Cloud = field(repr=False)
    policy: str
    question: str
    status: str
    """`optimal`, `feasible`, `impossible` with a proof, or `unknown`."""
    objectives: Mapping[str, Objective]
    plan: Plan
    reason: str
    caveats: tuple[Caveat, ...]
    curve: tuple[Saving, ...] = ()
    """After `reclaim`: the cost freed as more moves are allowed. The last point is the plan."""
    largest_safe_wave: Objective | None = None
    """The most hosts that every wave can take without stopping more guests than the plan does."""

    @property
    def doubt(self) -> Doubt:
        """A restriction may forbid a plan, and missing capacity may beat a bound."""
        return doubt_of(self.caveats, [Figure.BOUND, *[Figure.BEST] * self.has_plan])

    @property
    def waves(self) -> tuple[Wave, ...]:
        return self.plan.waves

    @property
    def has_plan(self) -> bool:
        return self.objectives["moves"].value is not None

    @property
    def moves(self) -> tuple[Move, ...]:
        return self.plan.moves

    @property
    def emptied(self) -> tuple[str, ...]:
        return self.plan.emptied

    @property
    def after(self) -> Cloud:
        """The cloud after the moves. The emptied hosts are disabled, and no new guest is added."""
        return self.cloud.move(self.moves).disable_hosts(self.emptied)

    @property
    def instance(self) -> Instance:
        return as_instance(self.after)

    def to_dict(self) -> dict[str, Any]:
        return {
            "status": self.status,
            "question": self.question,
            "policy": self.policy,
            "objectives": {name: asdict(entry) for name, entry in self.objectives.items()},
            "reason": self.reason or None,
            "largest_safe_wave": self.largest_safe_wave and asdict(self.largest_safe_wave),
            **self.plan.to_dict(),
            "curve": [asdict(point) for point in self.curve],
            **caveat_fields(self.caveats, self.doubt),
        }
