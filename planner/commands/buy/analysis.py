"""The function `planner.buy`."""

from collections.abc import Mapping, Sequence
from datetime import date
from os import PathLike
from typing import Any

from instances.export import as_instance
from instances.formats.caveats import doubt_of
from instances.formats.doubt import Figure
from instances.formats.fields import plain
from instances.host_types import own_host_types, read_host_types
from instances.reshape.orders import with_orders
from instances.resolve import as_it_runs, resolve
from planner.commands.buy.demand import NewGuests
from planner.commands.buy.doubts import purchase_caveats, qualified
from planner.commands.buy.report import Assumptions, PurchaseReport
from planner.commands.buy.terms import Question, chosen_hosts, retirements
from planner.policies.lookup import PolicySpec, policy_for
from planner.questions.growth import run_out
from planner.run import listed, run, start_budget
from planner.sources import Document, InstanceSource, load
from solvers import Standing, plan_purchases, plan_schedule

_AT_BEST = Figure.BEST, Figure.BOUND
_SHARE_FOR_THE_PLAN = 0.93  # The rest of the time is for verifying the whole, and for writing.


def buy(
    instance: InstanceSource,
    catalogue: Document | Sequence[Mapping[str, Any]] | None = None,
    *,
    orders: str | PathLike[str] | None = None,
    growth: float | None = None,
    months: int | None = None,
    retire: str | Sequence[str] = (),
    every: int | None = None,
    pool: str | Sequence[str] = (),
    reserve: float | str | None = None,
    ceiling: float | str | None = None,
    survive_failure: bool = False,
    policy: PolicySpec | None = None,
    release: str | None = None,
    time_limit: float = 60,
    workers: int | None = None,
    seed: int = 0,
) -> PurchaseReport:
    """The cheapest hosts to buy, for the scheduler and at best. `growth` is percent a month.

    With none of the arguments from `growth` to `ceiling`, it buys at once for the requests alone.
    Otherwise it makes a dated plan, as it does for a history with no requests. Without `growth`,
    it plans for the high end of each pool's growth in the history.
    Each entry of `retire` is written `HOSTS@MONTH`.
    """
    budget = start_budget(time_limit, workers, seed)
    cloud = as_it_runs(loaded) if (loaded := load(instance)).history_file else loaded
    chosen = policy_for(cloud, policy, release)
    if orders is not None:
        cloud = resolve(with_orders(as_instance(cloud), orders), cloud.source)
    types = own_host_types(cloud) if catalogue is None else read_host_types(catalogue, cloud)
    leaving = retirements(cloud, listed(retire))
    question = Question(
        growth, months, leaving, every, listed(pool), reserve, ceiling, survive_failure
    )
    question.check(cloud, has_history=bool(loaded.history_file))

    today = Standing(cloud, chosen)
    only = chosen_hosts(cloud, today.pools if question.pools else (), question.pools)
    new = NewGuests.of(question, cloud, loaded, today)
    terms = question.terms(cloud, types, new.by_month)

    def answer() -> PurchaseReport:
        order = cloud.with_requests(new.requests)
        caveats = purchase_caveats(order, types, chosen, survive_failure, terms, new.caveats)
        runs_out = run_out(cloud, new.by_month, chosen, budget.part(0.25)) if growth else None
        forecasts = new.forecasts(cloud, today, only, budget.part(0.25))
        scheduler, best, unplaced = (
            plan_schedule(cloud, types, terms, chosen, budget.part(_SHARE_FOR_THE_PLAN), only)
            if terms
            else plan_purchases(order, types, chosen, survive_failure, budget)
        )
        return PurchaseReport(
            cloud.name,
            date.today().isoformat(),
            chosen.name,
            len(new.requests),
            survive_failure,
            {kind.name: plain(kind.price) for kind in types},
            qualified(scheduler, doubt_of(caveats)),
            qualified(best, doubt_of(caveats, _AT_BEST)),
            unplaced,
            runs_out,
            forecasts,
            Assumptions.of(terms, question, catalogue is not None) if terms else None,
            caveats,
        )

    return run(budget, answer)
