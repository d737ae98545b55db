"""The function `planner.buy`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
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
from instances.model.relevance import judge_caveats
from instances.reshape.orders import with_orders
from instances.resolve import resolve
from planner.commands.buy.report import PurchaseReport
from planner.policies.lookup import PolicySpec, policy_for
from planner.questions.growth import grown, run_out
from planner.run import run, start_budget
from planner.sources import Document, InstanceSource, load
from solvers import (
    Policy,
    Quote,
    Standing,
    existing_violations,
    plan_purchases,
)

_AT_BEST = Figure.BEST, Figure.BOUND


def buy(
    instance: InstanceSource,
    catalogue: Document | Sequence[Mapping[str, Any]] | None = None,
    *,
    orders: str | PathLike[str] | None = None,
    growth: float | None = None,
    months: int | None = None,
    survive_failure: bool = False,
    policy: PolicySpec | None = None,
    release: str | None = None,
    time_limit: float = 60,
    workers: int | None = None,
    seed: int = 0,
) -> PurchaseReport:
    """The cheapest hosts to buy, for the scheduler and at best. `growth` is percent a month."""
    budget = start_budget(time_limit, workers, seed)
    if (growth is None) != (months is None):
        raise InputError("give the growth and the number of months together")
    cloud = load(instance)
    chosen = policy_for(cloud, policy, release)
    if orders is not None:
        cloud = resolve(with_orders(as_instance(cloud), orders), cloud.source)
    types = own_host_types(cloud) if catalogue is None else read_host_types(catalogue, cloud)
    by_month = [list(cloud.requests)] if growth is None else grown(cloud, growth, months)
    asked, notes = [request for month in by_month for request in month], list(cloud.caveats)
    if survive_failure and any(request.depart is not None for request in asked):
        text = "to survive a failure, every request is taken to stay: `depart` is not used"
        notes.append(Caveat(text))
        asked = [replace(request, depart=None) for request in asked]

    def answer() -> PurchaseReport:
        order, prices = cloud.with_requests(asked), {t.name: plain(t.price) for t in types}
        caveats = _caveats(order, types, chosen, survive_failure, notes)
        runs_out = run_out(cloud, by_month, chosen, budget) if len(by_month) > 1 else None
        scheduler, best, unplaced = plan_purchases(order, types, chosen, survive_failure, budget)
        quotes = (
            _qualified(scheduler, doubt_of(caveats)),
            _qualified(best, doubt_of(caveats, _AT_BEST)),
        )
        return PurchaseReport(
            chosen.name, len(asked), survive_failure, prices, *quotes, unplaced, runs_out, caveats
        )

    return run(budget, answer)


def _caveats(
    cloud: Cloud, types: Sequence[HostType], policy: Policy, survive: bool, notes: Sequence[Caveat]
) -> tuple[Caveat, ...]:
    """They are judged with a host of each type, and also for the servers that a loss moves."""
    on_sale = (host for kind in types if kind.limit != 0 for host in kind.copies(1))
    offered, guests = cloud.add_hosts(on_sale).under(policy.rules), list(cloud.requests)
    notes = [*notes, *existing_violations(cloud)]
    if survive:
        mobility = Mobility(offered, policy.nova_config)
        notes += doubted(mobility.unknowns("restart"))
        targets = ((s, mobility.targets(s, "restart", doubtful=True)) for s in cloud.servers)
        guests += (server.as_request() for server, hosts in targets if hosts != frozenset())
    general = Standing(offered, policy).caveats(guests)
    return judge_caveats(offered.with_requests(guests), merged(notes, general))


def _qualified(quote: Quote, doubt: Doubt) -> Quote:
    if not doubt or (quote.status == "impossible" and Figure.BOUND not in doubt):
        return quote
    return replace(quote, status="unknown", bound=quote.bound and doubt.bound(quote.bound))
