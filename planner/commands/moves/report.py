"""The answer of `planner moves`, and its JSON form."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from instances.export import as_instance
from instances.formats.caveats import Caveat, WithCaveats, caveat_fields
from instances.formats.doubt import Doubt
from instances.formats.json_fields import json_fields
from instances.formats.plan import Move, Plan, Wave
from instances.formats.result import Objective
from instances.formats.schema import Instance
from instances.model.cloud import Cloud
from planner.questions.effects import PoolEffect
from planner.questions.moving import doubt_about
from planner.questions.reclaim import Reclaim, Terms
from solvers import MoveOutcome, Saving


@dataclass(frozen=True)
class MovesReport(WithCaveats):
    """A verified plan with its bounds, or the reason why there is none."""

    cloud: Cloud = field(repr=False)
    policy: str
    question: str
    outcome: MoveOutcome
    pools: tuple[PoolEffect, ...]
    terms: Terms
    reclaim: Reclaim | None
    caveats: tuple[Caveat, ...]

    @property
    def status(self) -> str:
        """`optimal`, `feasible`, `impossible` with a proof, or `unknown`."""
        return self.outcome.status

    @property
    def objectives(self) -> Mapping[str, Objective]:
        return self.outcome.objectives

    @property
    def plan(self) -> Plan:
        return self.outcome.plan

    @property
    def reason(self) -> str:
        return self.outcome.reason

    @property
    def curve(self) -> tuple[Saving, ...]:
        """After `reclaim`: the cost freed as more moves are allowed. The last point is the plan."""
        return self.outcome.curve

    @property
    def largest_safe_wave(self) -> Objective | None:
        """The most hosts that every wave can take without stopping more guests than the plan."""
        return self.outcome.largest_safe_wave

    @property
    def doubt(self) -> Doubt:
        return doubt_about(self.outcome)

    @property
    def waves(self) -> tuple[Wave, ...]:
        return self.plan.waves

    @property
    def has_plan(self) -> bool:
        return self.outcome.has_plan

    @property
    def moves(self) -> tuple[Move, ...]:
        return self.plan.moves

    @property
    def emptied(self) -> tuple[str, ...]:
        return self.plan.emptied

    @property
    def after(self) -> Cloud:
        """The cloud after the moves. The emptied hosts are disabled, and no new guest is added."""
        return self.cloud.after(self.plan)

    @property
    def instance(self) -> Instance:
        return as_instance(self.after)

    def to_dict(self) -> dict[str, Any]:
        bolder = self.reclaim and self.reclaim.with_downtime
        return {
            "status": self.status,
            "question": self.question,
            "policy": self.policy,
            "objectives": {name: asdict(entry) for name, entry in self.objectives.items()},
            "reason": self.reason or None,
            "staying": dict(self.outcome.staying),
            "cut_short": self.outcome.cut_short,
            "largest_safe_wave": self.largest_safe_wave and asdict(self.largest_safe_wave),
            **self.plan.to_dict(),
            "pools": list(map(json_fields, self.pools)),
            "reserve": self.reclaim and self.terms.kept_free,
            "with_downtime": bolder and asdict(bolder),
            "by_allocations": self.reclaim and self.reclaim.by_allocations,
            "curve": [asdict(point) for point in self.curve],
            **caveat_fields(self.caveats, self.doubt),
        }
