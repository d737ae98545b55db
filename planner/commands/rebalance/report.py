"""A rebalancing report as data. docs/operators/rebalancing.md explains the figures."""

from dataclasses import dataclass
from typing import Any

from instances.formats.caveats import WithCaveats, caveat_fields, doubt_of
from instances.formats.doubt import Doubt
from instances.formats.json_fields import json_fields
from instances.model.present_load import UNKNOWN_LOAD
from planner.commands.rebalance.overload import RebalanceLoad
from solvers import Grading


@dataclass(frozen=True)
class RebalanceReport(Grading, WithCaveats):
    """The answer of `planner.rebalance`."""

    load: RebalanceLoad | None
    """None unless the cloud is measured."""

    @property
    def doubt(self) -> Doubt:
        """The figures rest on no packing, so only a missing load leaves them unknown."""
        return doubt_of(caveat for caveat in self.caveats if caveat.not_modelled == UNKNOWN_LOAD)

    def to_dict(self) -> dict[str, Any]:
        return json_fields(self) | caveat_fields(self.caveats, self.doubt)
