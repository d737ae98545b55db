"""The two quotes: what the scheduler needs, and what the best packing needs."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from math import inf

from instances.formats.caveats import texts
from instances.formats.fields import plain
from instances.formats.result import Rejection
from instances.host_types import HostType
from instances.model.cloud import Cloud, Request
from planner.commands.buy.growth import run_out
from planner.commands.buy.report import PurchaseReport, Quote
from solvers import Budget, Policy, Progress, check, existing_violations
from solvers.model.caveats import caveats
from solvers.sizing.purchases import (
    Basket,
    Purchase,
    Shop,
    Trial,
    beyond_help,
    cheapest,
    cheapest_passing,
)
from solvers.sizing.redundancy import Drill, least_to_survive, replayed


def quote_purchases(
    cloud: Cloud,
    types: Sequence[HostType],
    by_month: Sequence[Sequence[Request]],
    policy: Policy,
    survive: bool,
    budget: Budget,
) -> PurchaseReport:
    asked = [request for month in by_month for request in month]
    notes = []
    if survive and any(request.depart is not None for request in asked):
        notes.append("to survive a failure, every request is taken to stay: `depart` is not used")
        asked = [replace(request, depart=None) for request in asked]
    shop = Shop(cloud, types, policy.rules).serving(asked)
    offered = shop.stocked(shop.up_to(1))
    unplaced = beyond_help(shop, budget.part(0.1))
    hopeless = {rejection.request for rejection in unplaced}
    months = [[r for r in month if r.name not in hopeless] for month in by_month]
    runs_out = run_out(cloud, months, policy, budget.part(0.2)) if len(months) > 1 else None

    shop = shop.serving([r for r in asked if r.name not in hopeless])
    best, most = cheapest(shop, budget.part(0.2 if survive else 0.5))
    placed = {placement.request for placement in best.placements}
    settled = most == len(placed)
    reason = "no purchase has room" if settled else "no room was found in time"
    unplaced += [
        Rejection(request.name, "capacity", f"{reason} for it beside the other requests")
        for request in shop.cloud.requests
        if request.name not in placed
    ]
    shop = shop.serving([r for r in asked if r.name in placed])
    if survive:
        _tell(budget, shop, replace(best, basket=None), "adding spares")
        best = _surviving(shop, best, policy, budget.part(0.5))
    _tell(budget, shop, best, f"replaying {policy.name}")
    scheduler = _scheduled(shop, best, policy, survive, budget.part(0.95))
    if scheduler.basket is not None and (
        best.basket is None or shop.price(scheduler.basket) < shop.price(best.basket)
    ):
        best = replace(scheduler, bound=best.bound)

    idle, unapplied = (
        policy.start(replace(offered, servers=())),
        {c.not_modelled: c.text for c in caveats(offered)},
    )
    warnings = *cloud.warnings, *notes, *idle.warnings(), *unapplied.values()
    return PurchaseReport(
        policy.name,
        len(asked),
        survive,
        {kind.name: plain(kind.price) for kind in types},
        _quote(shop, scheduler, settled),
        _quote(shop, best, settled),
        tuple(unplaced),
        runs_out,
        tuple(dict.fromkeys((*warnings, *texts(existing_violations(cloud))))),
        tuple(dict.fromkeys((*cloud.not_modelled, *idle.not_modelled(), *unapplied))),
    )


def _tell(budget: Budget, shop: Shop, best: Purchase, step: str) -> None:
    if budget.on_progress:
        price = inf if best.basket is None else shop.price(best.basket)
        bound = inf if best.bound is None else best.bound
        budget.on_progress(Progress("host_cost", float(price), float(bound), step))


def _surviving(shop: Shop, bare: Purchase, policy: Policy, budget: Budget) -> Purchase:
    drill = Drill(policy)

    def test(basket: Basket, part: Budget) -> Trial:
        return drill.can_survive(shop.stocked(basket), bare.placements, part)

    assert bare.basket is not None
    floor = least_to_survive(shop, bare.bound or Fraction(0), budget.part(0.3))
    if floor is None:
        return Purchase(None, None, homeless=test(bare.basket, budget).homeless)
    return cheapest_passing(shop, test, bare.basket, floor, budget)


def _scheduled(
    shop: Shop, best: Purchase, policy: Policy, survive: bool, budget: Budget
) -> Purchase:
    drill = Drill(policy)

    def test(basket: Basket, _: Budget) -> Trial:
        """Half a replay tells nothing, so it may take all the time that is left."""
        cloud = shop.stocked(basket)
        trial = replayed(cloud, policy, budget)
        if survive and trial.passed:
            return drill.survives(cloud, trial.placements, budget)
        return trial

    if best.bound is None:
        return best
    return cheapest_passing(shop, test, best.basket or shop.up_to(0), best.bound, budget)


def _quote(shop: Shop, purchase: Purchase, settled: bool) -> Quote:
    basket, bound = purchase.basket, None if purchase.bound is None else plain(purchase.bound)
    if basket is None:
        homeless = tuple(request.name for request in purchase.homeless)
        return Quote(
            "impossible" if bound is None else "unknown", {}, None, bound, (), homeless, None
        )
    cloud, price = shop.stocked(basket), shop.price(basket)
    if len(check(cloud, purchase.placements).valid) != len(cloud.requests):
        raise RuntimeError("the packing behind a purchase is invalid")
    return Quote(
        "optimal" if settled and price == purchase.bound else "feasible",
        {kind.name: n for kind, n in zip(shop.types, basket, strict=True) if n},
        plain(price),
        bound,
        purchase.placements,
        (),
        cloud,
    )
