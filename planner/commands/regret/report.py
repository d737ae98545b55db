"""A regret report as data. docs/regret.md defines each figure."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from instances import Caveat, Cloud, Interval, Result, WithCaveats, caveat_fields
from solvers import Stranded


@dataclass(frozen=True, slots=True)
class Spread:
    """The range of a figure over the shuffles."""

    least: float
    median: float
    most: float


@dataclass(frozen=True)
class Shuffles:
    """The same requests in other arrival orders."""

    count: int
    objectives: Mapping[str, Spread]
    admitted_regret: Mapping[str, Spread]
    """The spread of its `low` end and of its `high` end."""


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

    def to_dict(self) -> dict[str, Any]:
        outcome = self.outcome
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
            "first_rejection": self.first_rejection,
            "placed_prefix": self.placed_prefix,
            "longest_prefix": asdict(self.longest_prefix),
            "stranded": [asdict(entry) for entry in self.stranded],
            "shuffles": asdict(self.shuffles) if self.shuffles else None,
            "counts": dict(outcome.counts),
            "violations": [asdict(violation) for violation in outcome.violations],
            **caveat_fields(outcome.caveats),
        }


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

    @property
    def complete(self) -> bool:
        return not self.unreplayed and not self.skipped_policies

    @property
    def optimum(self) -> Result:
        """The optimum under the first policy's filters."""
        return self.policies[0].optimum

    def to_dict(self) -> dict[str, Any]:
        return {
            "optimum": self.optimum.to_dict(),
            "policies": [entry.to_dict() for entry in self.policies],
            "complete": self.complete,
            "unreplayed": self.unreplayed,
            "skipped_policies": list(self.skipped_policies),
            **caveat_fields(self.caveats),
        }
