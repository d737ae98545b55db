"""A change to the scheduler that might remove regret."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

from instances.formats.json_fields import json_fields, json_value
from instances.formats.schema import AggregateSpec
from instances.nova.commands import Command, create_aggregate, in_safe_order
from solvers import Policy

Kind = Literal["multipliers", "aggregate", "weigher"]
"""The simplest comes first."""
Changes = Mapping[str, Mapping[str, Any]]
"""Each option that changes, with its value `before` and `after`."""


@dataclass(frozen=True, eq=False)
class Cure:
    """The policy after the change, and what an operator must do to get it."""

    kind: Kind
    policy: Policy
    changes: Changes
    lines: tuple[str, ...] = ()
    """The lines to paste. A weigher has none, since Nova does not start until it is installed."""
    is_proposal: bool = False
    """Whether stock Nova cannot run it."""
    aggregates: tuple[AggregateSpec, ...] = ()
    """The aggregates to create."""
    other_servers: Mapping[str, int] = field(default_factory=dict)
    """By reserved host, how many servers of other flavors run there today."""
    keeps_room_for: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return "proposal" if self.is_proposal and self.kind == "weigher" else self.kind

    @property
    def complexity(self) -> tuple[bool, int, int]:
        return self.is_proposal, get_args(Kind).index(self.kind), len(self.changes)

    @property
    def rests_on_local_disks(self) -> bool:
        return self.kind == "multipliers" and "disk_weight_multiplier" in self.changes

    @property
    def commands(self) -> tuple[Command, ...]:
        return in_safe_order(c for added in self.aggregates for c in create_aggregate(added))

    def to_dict(self) -> dict[str, Any]:
        return json_fields(self, omit={"policy", "aggregates"}) | {
            "aggregates": [added.model_dump(mode="json") for added in self.aggregates],
            "commands": json_value(self.commands),
            "rests_on_local_disks": self.rests_on_local_disks,
        }


def changes_to(policy: Policy, present: Policy) -> Changes:
    before, after = present.option_values(), policy.option_values()
    return {n: {"before": before[n], "after": new} for n, new in after.items() if new != before[n]}
