"""The answer of `buy`, and its JSON form."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from instances.formats.caveats import Caveat, WithCaveats, caveat_fields
from instances.formats.json_fields import json_fields
from instances.formats.result import Rejection
from instances.purchases import PlanTerms, Quote
from planner.commands.buy.terms import Question
from planner.questions.growth import PoolGrowth, RunOut


@dataclass(frozen=True)
class Retired:
    """Hosts that the user retires."""

    name: str
    hosts: int
    month: int


@dataclass(frozen=True)
class Assumptions:
    """What a dated plan takes as given."""

    months: int
    growth: float | None
    every: int
    retirements: tuple[Retired, ...]
    reserve: float | None
    ceiling: float | None
    has_catalogue: bool
    chosen_pools: tuple[str, ...]
    """The names given with `--pool`. Without any, all pools are planned."""

    @classmethod
    def of(cls, terms: PlanTerms, question: Question, has_catalogue: bool) -> Self:
        retired = tuple(Retired(r.name, len(r.hosts), r.month) for r in terms.retirements)
        kept = terms.reserve, terms.ceiling
        return cls(
            terms.horizon,
            question.growth,
            terms.every,
            retired,
            *kept,
            has_catalogue,
            tuple(question.pools),
        )


@dataclass(frozen=True)
class PurchaseReport(WithCaveats):
    """What to buy for the scheduler, and for the best packing."""

    name: str
    date: str
    """The day on which month 0 begins."""
    policy: str
    requests: int
    survive_failure: bool
    prices: Mapping[str, float]
    scheduler: Quote
    best: Quote
    unplaced: tuple[Rejection, ...]
    """The requests that are left out of both quotes."""
    runs_out: RunOut | None
    forecasts: tuple[PoolGrowth, ...]
    """Each pool's growth, if it comes from the history."""
    plan: Assumptions | None
    """None if all is bought at once."""
    caveats: tuple[Caveat, ...]

    @property
    def undecided_pools(self) -> list[str]:
        """Those that have no plan for the scheduler, and no proof or shortfall to say why."""
        explained = {shortfall.pool for shortfall in self.scheduler.shortfalls}
        unplanned = (p for p in self.scheduler.pools if p.cost is None and p.status == "unknown")
        return [pool.name for pool in unplanned if pool.name not in explained]

    @property
    def is_undecided(self) -> bool:
        """Whether a dated plan leaves a pool open, or is not known to hold."""
        quote = self.scheduler
        is_unsure = bool(self.plan) and quote.status == "unknown" and quote.price is not None
        return is_unsure or bool(self.undecided_pools)

    def to_dict(self) -> dict[str, Any]:
        return json_fields(self, omit={"caveats"}) | caveat_fields(self.caveats)
