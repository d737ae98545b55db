"""A regret report as data. docs/developers/regret.md explains the figures."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from instances.formats.caveats import Caveat, WithCaveats, caveat_fields, doubt_of
from instances.formats.doubt import Doubt, Figure, Range
from instances.formats.fleet import FEWEST_ORDERS
from instances.formats.json_fields import json_fields, json_value
from instances.formats.result import Interval, Objective
from planner.commands.regret.comparisons import PairedComparison, Runs, compare_in_pairs
from planner.questions.regret.answer import Regret
from planner.questions.regret.optimum import distance


@dataclass(frozen=True)
class Repacked:
    """The running servers after a verified plan of moves."""

    hosts: int
    """The number left on. One that is kept as the spare may hold no server."""
    host_cost: Objective
    moves: int


@dataclass(frozen=True)
class FlavorHeadroom:
    """How many more guests of a flavor fit at best: now, and after the tightest repacking."""

    flavor: str
    now: Range
    repacked: Range


@dataclass(frozen=True)
class Today(WithCaveats):
    """The real placement of the running servers, beside the best that moves could make of it."""

    policy: str
    hosts: int
    """The number of hosts that are in service or hold a server."""
    host_cost: float
    cost_unit: str | None
    least: Repacked
    """The plan of `planner moves --reclaim`, which leaves the cloud no worse."""
    least_without_spare: Repacked
    """The plan by allocations alone, with neither a spare nor a reserve."""
    headroom: tuple[FlavorHeadroom, ...]
    caveats: tuple[Caveat, ...]

    @property
    def regret(self) -> Interval:
        """The cost in use beyond the least that keeps the spare. A missing fact proves none."""
        found = distance("host_cost", self.host_cost, self.least.host_cost)
        return Interval(0, found.high) if Figure.BEST in self.doubt else found

    def to_dict(self) -> dict[str, Any]:
        own = json_fields(self, omit={"caveats"})
        return own | {"regret": json_fields(self.regret), **caveat_fields(self.caveats)}


@dataclass(frozen=True)
class RegretReport(Regret):
    """The regret of the policies, and that of the placement of the running servers."""

    today: Today | None = None
    """None if no server runs."""

    @property
    def doubt(self) -> Doubt:
        """That of the first policy, which the headline is about. Each of the others has its own."""
        graded = self.today.caveats if self.today and not self.cloud.requests else ()
        return doubt_of((*graded, *self.policies[0].caveats))

    @cached_property
    def comparisons(self) -> tuple[PairedComparison, ...]:
        """Each policy against each earlier one, over the orders of hosts and the shuffles.

        Fleets are compared only if they serve the same guests, or refusing would look cheap.
        """
        fleets: dict[frozenset[str], list[tuple[str, Runs]]] = {}
        for entry in self.policies:
            if (fleet := entry.fleet_needed) and fleet.pools:
                runs = [{"fleet_hosts": run.hosts, "fleet_cost": run.cost} for run in fleet.runs]
                fleets.setdefault(fleet.left_out_names, []).append((entry.policy, runs))
        shuffles: list[tuple[str, Runs]] = [
            (e.policy, [run.objectives for run in e.shuffles.runs])
            for e in self.policies
            if e.shuffles
        ]
        of_fleets = [
            found if found.estimate.runs >= FEWEST_ORDERS else found.without_interval()
            for alike in fleets.values()
            for found in compare_in_pairs(alike)
        ]
        return *of_fleets, *compare_in_pairs(shuffles)

    def to_dict(self) -> dict[str, Any]:
        derived = {
            "optimum": self.optimum,
            "comparisons": self.comparisons,
            "complete": self.complete,
        }
        own = json_fields(self, omit={"cloud", "caveats"})
        return {**json_value(derived), **own, **caveat_fields(self.caveats, self.doubt)}
