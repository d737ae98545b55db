"""A rebalancing report as data. docs/operators/rebalancing.md explains the figures."""

from typing import Any

from instances.formats.caveats import WithCaveats, caveat_fields
from instances.formats.json_fields import json_fields
from solvers import Grading


class RebalanceReport(Grading, WithCaveats):
    """The answer of `planner.rebalance`."""

    figure_kinds = ()

    def to_dict(self) -> dict[str, Any]:
        return json_fields(self) | caveat_fields(self.caveats, self.doubt)
