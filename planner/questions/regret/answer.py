"""Regret as data. docs/developers/regret.md explains the figures."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from instances.formats.caveats import Caveat, WithCaveats, caveat_fields, doubt_of, merged
from instances.formats.doubt import Doubt
from instances.formats.fleet import FleetNeeded
from instances.formats.json_fields import json_fields, json_value
from instances.formats.result import Interval, Result, Stranded
from instances.model.cloud import Cloud
from instances.model.names import some_of
from planner.estimates import Estimate
from planner.questions.regret.refusals import FlavorRefusals, LargeGuestsRefused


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
    means: Mapping[str, Estimate]
    runs: Sequence[ShuffleRun]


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
        outcome = self.outcome
        of_results = {
            "objectives": outcome.objectives,
            "optimum_objectives": self.optimum.objectives,
            "rejected": len(outcome.rejected),
            **({} if outcome.peak_hosts is None else {"peak_hosts": outcome.peak_hosts}),
            "counts": outcome.counts,
            "violations": outcome.violations,
        }
        own = json_fields(self, omit={"outcome", "optimum"})
        return {**own, **json_value(of_results), **caveat_fields(outcome.caveats, self.doubt)}


@dataclass(frozen=True)
class Regret(WithCaveats):
    """The policies, each beside its optimum. Unless it is `complete`, time ran out first."""

    cloud: Cloud
    """It has only the requests that were replayed, which every figure is about."""
    policies: tuple[PolicyReport, ...]
    """They are in the order in which they were given."""
    caveats: tuple[Caveat, ...] = ()
    unreplayed: int = 0
    """How many of the last arrivals the replays did not reach."""
    skipped_policies: tuple[str, ...] = ()

    @property
    def complete(self) -> bool:
        return not self.unreplayed and not self.skipped_policies

    @property
    def doubt(self) -> Doubt:
        """That of the first policy. Each of the others has its own."""
        return self.policies[0].doubt

    @property
    def optimum(self) -> Result:
        """The optimum under the first policy's filters."""
        return self.policies[0].optimum


def caveats_of(entries: Sequence[PolicyReport]) -> tuple[Caveat, ...]:
    """A missing fact that does not bear on the first policy names those on which it does."""
    caveats = {entry.policy: entry.caveats for entry in entries}
    first = {c.not_modelled for c in entries[0].caveats if c.is_missing_fact}

    def attributed(caveat: Caveat) -> Caveat:
        if not caveat.is_missing_fact or caveat.not_modelled in first:
            return caveat
        names = (name for name, own in caveats.items() if caveat in own)
        return replace(caveat, text=f"{some_of(names)}: {caveat.text}")

    return merged(*(map(attributed, own) for own in caveats.values()))
