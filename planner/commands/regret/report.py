"""A regret report as data. docs/developers/regret.md explains the figures."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

from instances.formats.caveats import Caveat, WithCaveats, caveat_fields, doubt_of, merged
from instances.formats.doubt import Doubt, Figure, Range
from instances.formats.fields import exact, plain
from instances.formats.json_fields import json_fields
from instances.formats.result import Interval, Objective, Result
from instances.model.cloud import Cloud
from planner.commands.regret.comparisons import PairedComparison, Runs, compare_in_pairs
from planner.commands.regret.refusals import FlavorRefusals, LargeGuestsRefused
from planner.estimates import Estimate
from solvers import FleetNeeded, Stranded


@dataclass(frozen=True, slots=True)
class Spread:
    """The range of a figure over the shuffles."""

    least: float
    median: float
    most: float


@dataclass(frozen=True)
class ShuffleRun:
    """A policy's replay in one shuffled order. Runs of the same number have the same order."""

    shuffle: int
    objectives: Mapping[str, float]
    refused_by_flavor: Mapping[str, int]


@dataclass(frozen=True)
class Shuffles:
    """The same requests in other arrival orders."""

    count: int
    objectives: Mapping[str, Spread]
    admitted_regret: Mapping[str, Spread]
    """The spread of its `low` end and of its `high` end."""
    means: Mapping[str, Estimate] = field(default_factory=dict)
    runs: Sequence[ShuffleRun] = ()


@dataclass(frozen=True)
class PolicyReport:
    """One policy, beside the optimum under its filters."""

    policy: str
    rank: int
    """1 is the best. Policies with equal outcomes share a rank."""
    outcome: Result
    optimum: Result
    regret: Mapping[str, Interval]
    """Soft misses and host cost are compared on the requests that the policy admitted."""
    first_rejection: str | None
    """The first request that the policy did not admit."""
    placed_prefix: int
    """How many arrivals came before that one; all of them if there is none."""
    longest_prefix: Interval
    """The most arrivals, from the first on, that can all be placed."""
    stranded: tuple[Stranded, ...]
    shuffles: Shuffles | None = None
    refusals: tuple[FlavorRefusals, ...] = ()
    large_guests_refused: LargeGuestsRefused | None = None
    """It is set if the optimum gains only by refusing large guests."""
    fleet_needed: FleetNeeded | None = None
    """None unless it was asked for."""

    @property
    def caveats(self) -> tuple[Caveat, ...]:
        """Those of its replay, its optimum and its fleet."""
        of_fleet = self.fleet_needed.caveats if self.fleet_needed else ()
        return merged(self.outcome.caveats, self.optimum.caveats, of_fleet)

    @property
    def doubt(self) -> Doubt:
        return doubt_of(self.caveats)

    def to_dict(self) -> dict[str, Any]:
        outcome, large = self.outcome, self.large_guests_refused
        return {
            "policy": self.policy,
            "rank": self.rank,
            "objectives": {name: asdict(entry) for name, entry in outcome.objectives.items()},
            "regret": {name: asdict(interval) for name, interval in self.regret.items()},
            "optimum_objectives": {
                n: asdict(entry) for n, entry in self.optimum.objectives.items()
            },
            "rejected": len(outcome.rejected),
            **({} if outcome.peak_hosts is None else {"peak_hosts": outcome.peak_hosts}),
            "refusals": [asdict(entry) for entry in self.refusals],
            "large_guests_refused": large and asdict(large) | {"flavors": list(large.flavors)},
            "first_rejection": self.first_rejection,
            "placed_prefix": self.placed_prefix,
            "longest_prefix": asdict(self.longest_prefix),
            "stranded": [asdict(entry) for entry in self.stranded],
            "shuffles": asdict(self.shuffles) if self.shuffles else None,
            "fleet_needed": self.fleet_needed and self.fleet_needed.to_dict(),
            "counts": dict(outcome.counts),
            "violations": [asdict(violation) for violation in outcome.violations],
            **caveat_fields(outcome.caveats, self.doubt),
        }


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
        least = self.least.host_cost
        ends = (exact(self.host_cost) - exact(end or 0) for end in (least.value, least.bound))
        low, high = (plain(max(0, end)) for end in ends)
        return Interval(0 if Figure.BEST in self.doubt else low, high)

    def to_dict(self) -> dict[str, Any]:
        own = json_fields(self, omit={"caveats"})
        return own | {"regret": asdict(self.regret), **caveat_fields(self.caveats)}


@dataclass(frozen=True)
class RegretReport(WithCaveats):
    """The policies, each beside its optimum. Unless it is `complete`, time ran out first."""

    cloud: Cloud
    """It has only the requests that were replayed, which every figure is about."""
    policies: tuple[PolicyReport, ...]
    """They are in the order in which they were given."""
    caveats: tuple[Caveat, ...] = ()
    unreplayed: int = 0
    """How many of the last arrivals the replays did not reach."""
    skipped_policies: tuple[str, ...] = ()
    today: Today | None = None
    """None if no server runs."""

    @property
    def complete(self) -> bool:
        return not self.unreplayed and not self.skipped_policies

    @property
    def doubt(self) -> Doubt:
        """That of the first policy, which the headline is about. Each of the others has its own."""
        graded = self.today.caveats if self.today and not self.cloud.requests else ()
        return doubt_of((*graded, *self.policies[0].caveats))

    @property
    def optimum(self) -> Result:
        """The optimum under the first policy's filters."""
        return self.policies[0].optimum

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
        return tuple(c for each in (*fleets.values(), shuffles) for c in compare_in_pairs(each))

    def to_dict(self) -> dict[str, Any]:
        return {
            "optimum": self.optimum.to_dict(),
            "policies": [entry.to_dict() for entry in self.policies],
            "comparisons": [comparison.to_dict() for comparison in self.comparisons],
            "today": self.today.to_dict() if self.today else None,
            "complete": self.complete,
            "unreplayed": self.unreplayed,
            "skipped_policies": list(self.skipped_policies),
            **caveat_fields(self.caveats, self.doubt),
        }
