"""The new guests for which `buy` buys: the requests, and growth."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from instances.formats.caveats import Caveat
from instances.model.cloud import Cloud, Request
from planner.commands.buy.terms import Question
from planner.questions.growth import Growth, PoolGrowth, grown, pool_growth
from solvers import Budget, Standing


@dataclass(frozen=True)
class NewGuests:
    """The guests of each month. There is only month 0 if all is bought at once."""

    by_month: Sequence[Sequence[Request]]
    growth: Growth | None
    requests: Sequence[Request]
    """Those of all months, as a purchase must take them."""
    caveats: tuple[Caveat, ...]

    @classmethod
    def of(cls, question: Question, cloud: Cloud, start: Cloud, today: Standing) -> Self:
        """`start` is the cloud as it was loaded, with its history if it has one."""
        growth = _growth(question, cloud, start, today)
        by_month = [list(cloud.requests), *[[]] * question.horizon * question.needs_dates]
        if growth and growth.is_known:
            pools = () if growth.percent else today.pools
            by_month = grown(cloud, growth, question.horizon, pools, confined=False)
        requests = [request for month in by_month for request in month]
        caveats = [*cloud.caveats, *(growth.caveats if growth else ())]
        if question.survive_failure and cloud.is_timed:
            text = "to survive a failure, every request is taken to stay: `depart` is not used"
            caveats.append(Caveat(text))
            requests = [replace(request, depart=None) for request in requests]
        return cls(by_month, growth, requests, tuple(caveats))

    def forecasts(
        self, cloud: Cloud, today: Standing, only: set[str] | None, budget: Budget
    ) -> tuple[PoolGrowth, ...]:
        """The growth in the history of each pool, or of those with `only` these hosts."""
        if not ((growth := self.growth) and growth.forecasts):
            return ()
        known = (pool for pool in today.pools if pool.name in growth.forecasts)
        pools = [pool for pool in known if only is None or not only.isdisjoint(pool.hosts)]
        turns = budget.each(pools, shares=len(pools)) if pools else ()
        return tuple(
            pool_growth(cloud, own, today.policy, growth, turn, at_best=False)
            for own, turn in turns
        )


def _growth(question: Question, cloud: Cloud, start: Cloud, today: Standing) -> Growth | None:
    """A history that is too short is an error only if `--months` has nothing else to plan for."""
    if question.growth is not None or (question.months and not question.needs_dates):
        return Growth.asked(question.growth, question.horizon, start, today)
    if start.history_file and (question.needs_dates or not cloud.requests):
        return Growth.from_history(start, today, question.horizon)
    return None
