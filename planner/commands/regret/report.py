"""A regret report as data. docs/regret.md defines each figure."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from instances.formats.result import Interval, Result
from instances.model.cloud import Cloud
from solvers import Stranded


@dataclass(frozen=True, slots=True)
class Spread:
    least: float
    median: float
    most: float


@dataclass(frozen=True)
class Shuffles:
    """The same requests in other arrival orders."""

    count: int
    objectives: Mapping[str, Spread]
    admitted_regret: Mapping[str, Spread]
    """Of its `low` end and of its `high` end."""


@dataclass(frozen=True)
class PolicyReport:
    policy: str
    rank: int
    """1 is the best. Policies with equal outcomes share a rank."""
    outcome: Result
    optimum: Result
    """Under this policy's filters."""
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
            "warnings": list(outcome.warnings),
            "not_modelled": list(outcome.not_modelled),
        }


@dataclass(frozen=True)
class RegretReport:
    cloud: Cloud
    policies: tuple[PolicyReport, ...]
    """In the order in which they were given."""

    @property
    def optimum(self) -> Result:
        """Under the first policy's filters."""
        return self.policies[0].optimum

    @property
    def warnings(self) -> tuple[str, ...]:
        results = [result for entry in self.policies for result in (entry.outcome, entry.optimum)]
        return tuple(dict.fromkeys(warning for result in results for warning in result.warnings))

    def to_dict(self) -> dict[str, Any]:
        return {
            "optimum": self.optimum.to_dict(),
            "policies": [entry.to_dict() for entry in self.policies],
            "warnings": list(self.warnings),
        }
