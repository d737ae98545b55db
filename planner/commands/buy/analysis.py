"""The function `planner.buy`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date
from os import PathLike
from typing import Any

from instances.errors import InputError
from instances.export import as_instance
from instances.formats.caveats import Caveat, doubt_of, merged
from instances.formats.doubt import Doubt, Figure
from instances.formats.fields import plain
from instances.host_types import HostType, own_host_types, read_host_types
from instances.mobility.rule import Mobility, doubted
from instances.model.cloud import Cloud
from instances.model.names import some_of
from instances.model.relevance import judge_caveats
from instances.purchases import PlanTerms, Quote
from instances.reshape.orders import with_orders
from instances.resolve import as_it_runs, resolve
from planner.commands.buy.report import Assumptions, PurchaseReport
from planner.commands.buy.terms import USUAL_MONTHS, chosen_hosts, counts_owned_cost, retirements
from planner.policies.lookup import PolicySpec, policy_for
from planner.questions.growth import MOST_MONTHS, Growth, PoolGrowth, grown, pool_growth, run_out
from planner.questions.load import parse_ceilings, unmeasured_caveats
from planner.questions.reclaim import parse_reserve
from planner.run import listed, run, start_budget, whole_number
from planner.sources import Document, InstanceSource, load
from solvers import Budget, Policy, Standing, existing_violations, plan_purchases, plan_schedule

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
    needs_dates = bool(leaving or pool) or any(n is not None for n in (every, reserve, ceiling))
    if needs_dates and cloud.is_timed:
        cause = "a dated plan starts from a running cloud, but these requests depart"
        raise InputError(
            f"{cause}; save one with `simulate --at TIME --save FILE`", file=cloud.source
        )
    has_history = bool(loaded.history_file)
    if months is not None and growth is None and not (needs_dates or has_history):
        raise InputError("--months needs something that changes: give --growth or --retire")
    horizon = _horizon(months, max((entry.month for entry in leaving), default=0))
    by_month = [list(cloud.requests), *[[]] * horizon * needs_dates]
    today, growing = Standing(cloud, chosen), None
    if growth is not None or (has_history and (needs_dates or months or not cloud.requests)):
        growing = _growth(
            growth, horizon, loaded, today, is_needed=bool(months and not needs_dates)
        )
    if growing and growing.is_known:
        by_month = grown(cloud, growing, horizon, () if growth else today.pools, confined=False)
    terms = None
    if len(by_month) > 1 and not cloud.is_timed:
        terms = PlanTerms(
            by_month,
            whole_number(
                "the months between purchases", 1 if every is None else every, 1, MOST_MONTHS
            ),
            leaving,
            parse_reserve(reserve),
            _ceiling(cloud, ceiling),
            survive_failure,
            counts_owned_cost(cloud, types),
        )
    asked, notes = [request for month in by_month for request in month], list(cloud.caveats)
    notes += growing.caveats if growing else ()
    if survive_failure and cloud.is_timed:
        text = "to survive a failure, every request is taken to stay: `depart` is not used"
        notes.append(Caveat(text))
        asked = [replace(request, depart=None) for request in asked]

    def answer() -> PurchaseReport:
        order = cloud.with_requests(asked)
        caveats = _caveats(order, types, chosen, survive_failure, terms, notes)
        runs_out = run_out(cloud, by_month, chosen, budget.part(0.25)) if growth else None
        only = chosen_hosts(cloud, today.pools if pool else (), listed(pool))
        forecasts = growing and _forecasts(cloud, today, growing, only, budget.part(0.25))
        if terms:
            planning = budget.part(_SHARE_FOR_THE_PLAN)
            scheduler, best, unplaced = plan_schedule(cloud, types, terms, chosen, planning, only)
        else:
            scheduler, best, unplaced = plan_purchases(
                order, types, chosen, survive_failure, budget
            )
        return PurchaseReport(
            cloud.name,
            date.today().isoformat(),
            chosen.name,
            len(asked),
            survive_failure,
            {kind.name: plain(kind.price) for kind in types},
            _qualified(scheduler, doubt_of(caveats)),
            _qualified(best, doubt_of(caveats, _AT_BEST)),
            unplaced,
            runs_out,
            forecasts or (),
            Assumptions.of(terms, growth, catalogue is not None) if terms else None,
            caveats,
        )

    return run(budget, answer)


def _growth(
    percent: float | None, months: int, start: Cloud, today: Standing, is_needed: bool
) -> Growth | None:
    """Unless growth `is_needed`, a history that is too short gives only a warning."""
    if percent is None and not is_needed:
        return Growth.from_history(start, today, months)
    return Growth.asked(percent, months, start, today)


def _forecasts(
    cloud: Cloud, today: Standing, growth: Growth, only: set[str] | None, budget: Budget
) -> tuple[PoolGrowth, ...]:
    known = (
        pool for pool in (today.pools if growth.forecasts else ()) if pool.name in growth.forecasts
    )
    pools = [pool for pool in known if only is None or not only.isdisjoint(pool.hosts)]
    turns = budget.each(pools, shares=len(pools)) if pools else ()
    return tuple(
        pool_growth(cloud, own, today.policy, growth, turn, at_best=False) for own, turn in turns
    )


def _horizon(months: int | None, last_retirement: int) -> int:
    if months is None:
        return max(USUAL_MONTHS, last_retirement)
    if (horizon := whole_number("the months", months, 1, MOST_MONTHS)) < last_retirement:
        raise InputError(f"hosts retire in month {last_retirement}, after the last of --months")
    return horizon


def _ceiling(cloud: Cloud, given: float | str | None) -> float | None:
    ceiling = parse_ceilings(given).cpu
    if ceiling and given is not None and not cloud.measured:
        raise InputError("--ceiling needs measured load; attach it with `reshape --usage`")
    return ceiling if cloud.measured else None


def _caveats(
    cloud: Cloud,
    types: Sequence[HostType],
    policy: Policy,
    survive: bool,
    terms: PlanTerms | None,
    notes: Sequence[Caveat],
) -> tuple[Caveat, ...]:
    """They are judged with a host of each type, and also for the servers that must move."""
    on_sale = (host for kind in types if kind.limit != 0 for host in kind.copies(1))
    offered, guests = cloud.add_hosts(on_sale).under(policy.rules), list(cloud.requests)
    notes = [*notes, *existing_violations(cloud), *(unmeasured_caveats(cloud) if terms else ())]
    mobility = Mobility(offered, policy.nova_config)
    retiring = {host for entry in (terms.retirements if terms else ()) for host in entry.hosts}
    if survive:
        notes += doubted(mobility.unknowns("restart"))
        targets = ((s, mobility.targets(s, "restart", doubtful=True)) for s in cloud.servers)
        guests += (server.as_request() for server, hosts in targets if hosts != frozenset())
    else:
        guests += (server.as_request() for server in cloud.only_hosts(retiring).servers)
    if retiring:
        moving = {server.name for server in cloud.only_hosts(retiring).servers}
        if unsure := [name for name in mobility.unknowns("move") if name in moving]:
            text = f"moves of {some_of(unsure)} that may be impossible are left out"
            notes.append(Caveat(text, (Figure.BOUND,), "where some servers can move"))
    general = Standing(offered, policy).caveats(guests)
    return judge_caveats(offered.with_requests(guests), merged(notes, general))


def _qualified(quote: Quote, doubt: Doubt) -> Quote:
    if not doubt or (quote.status == "impossible" and Figure.BOUND not in doubt):
        return quote
    bounds = ((own, own.bound and doubt.bound(own.bound)) for own in quote.pools)
    pools = tuple(replace(own, status="unknown", bound=bound) for own, bound in bounds)
    bound = quote.bound and doubt.bound(quote.bound)
    return replace(quote, status="unknown", bound=bound, pools=pools)
