"""The answer of `planner moves`, and its JSON form."""

from dataclasses import dataclass, field
from typing import Any

from instances.export import as_instance
from instances.formats.caveats import WithCaveats, caveat_fields
from instances.formats.doubt import Doubt
from instances.formats.json_fields import json_fields, json_value
from instances.formats.plan import Move, MoveOutcome, Wave
from instances.formats.schema import Instance
from instances.model.cloud import Cloud
from planner.commands.moves.most_guests import RoomPoint
from planner.questions.effects import PoolEffect
from planner.questions.load import LoadCheck
from planner.questions.moving import doubt_about
from planner.questions.reclaim import Reclaim, Terms


@dataclass(frozen=True, kw_only=True)
class MovesReport(MoveOutcome, WithCaveats):
    """A verified plan with its bounds, or the reason why there is none."""

    cloud: Cloud = field(repr=False)
    policy: str
    question: str
    pools: tuple[PoolEffect, ...]
    load: LoadCheck | None
    terms: Terms
    reclaim: Reclaim | None
    room_curve: tuple[RoomPoint, ...] = ()
    """With a count of "max": the most guests found to fit, as more moves are allowed."""

    @property
    def doubt(self) -> Doubt:
        return doubt_about(self)

    @property
    def waves(self) -> tuple[Wave, ...]:
        return self.plan.waves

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
        found = self.reclaim
        return {
            **json_fields(self, omit={"cloud", "plan", "terms", "reclaim", "caveats"}),
            "reason": self.reason or None,
            **self.plan.to_dict(),
            "reserve": found and self.terms.kept_free,
            "with_downtime": found and json_value(found.with_downtime),
            "by_allocations": found and found.by_allocations,
            **caveat_fields(self.caveats, self.doubt),
        }
