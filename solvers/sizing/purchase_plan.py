"""The two answers to a purchase problem: what a scheduler needs, and what the best packing does."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from math import inf

from instances.formats.fields import plain
from instances.formats.result import Rejection
from instances.host_types import HostType
from instances.model.cloud import Cloud
from instances.purchases import Order, Quote
from solvers.budget import Budget
from solvers.greedy.policy import Policy
from solvers.overheads import keeping_back
from solvers.sizing.admission import admit_by_policy, left_out
from solvers.sizing.evacuation import Evacuator
from solvers.sizing.purchases import (
    Purchase,
    PurchaseCheck,
    PurchaseProblem,
    PurchaseSearch,
    Quantities,
    cheapest,
)
from solvers.sizing.redundancy import RedundancyChecker, least_to_survive
from solvers.verify import check


def plan_purchases(
    cloud: Cloud, types: Sequence[HostType], policy: Policy, survive: bool, budget: Budget
) -> tuple[Quote, Quote, tuple[Rejection, ...]]:
    """The quotes for the scheduler and at best, and the requests that are left out of both.

    With `survive`, there must also be room to lose any one host.
    """
    problem = PurchaseProblem(cloud, types, policy.rules).with_requests(cloud.requests)
    budget = keeping_back(budget, cloud, passes=2)  # Both quotes are verified at the end.
    times = budget.timetable(
        hopeless=1, cheapest=2 if survive else 4, spares=4 * survive, scheduler=4
    )
    hopeless = {
        rejection.request: rejection for rejection in problem.unplaceable(times["hopeless"])
    }
    problem = problem.with_requests(r for r in cloud.requests if r.name not in hopeless)
    best, most = cheapest(problem, times["cheapest"])
    if best.quantities is None:
        quote = _quote(problem, best, False)
        return quote, quote, tuple(hopeless.values())
    missing = left_out(problem.cloud.requests, best.placements)
    proven = most == len(best.placements)
    reason = "no purchase has room" if proven else "no room was found in time"
    reason += " for it beside the other requests"
    unplaced = {request: Rejection(request.name, "capacity", reason) for request in missing}
    problem = problem.with_requests(r for r in problem.cloud.requests if r not in unplaced)
    if survive:
        _report(budget, problem, replace(best, quantities=None), "adding spares")
        best = _with_spares(problem, best, policy, times["spares"])
    _report(budget, problem, best, f"replaying {policy.name}")
    scheduler = _for_scheduler(problem, best, policy, survive, budget.part(0.95))
    if _price(problem, scheduler) < _price(problem, best):
        best = replace(scheduler, bound=best.bound)
    rejections = *hopeless.values(), *unplaced.values()
    return _quote(problem, scheduler, proven), _quote(problem, best, proven), rejections


def _quote(problem: PurchaseProblem, purchase: Purchase, most_placed: bool) -> Quote:
    """`most_placed` says whether it is proven that no purchase leaves fewer requests out."""
    bought, bound = purchase.quantities, None if purchase.bound is None else plain(purchase.bound)
    if bought is None:
        homeless = tuple(request.name for request in purchase.homeless)
        return Quote(
            "impossible" if bound is None else "unknown", {}, None, bound, (), homeless, None
        )
    cloud, price = problem.after_buying(bought), problem.price(bought)
    if len(check(cloud, purchase.placements).valid) != len(cloud.requests):
        raise RuntimeError("the packing behind a purchase is invalid")
    counts = [(kind, n) for kind, n in zip(problem.types, bought, strict=True) if n]
    orders = (Order(kind.lead_months, 0, kind.name, n, kind.pattern.zone) for kind, n in counts)
    return Quote(
        "optimal" if most_placed and price == purchase.bound else "feasible",
        {kind.name: n for kind, n in counts},
        plain(price),
        bound,
        purchase.placements,
        (),
        cloud,
        cost=plain(price),
        schedule=tuple(orders),
    )


def _price(problem: PurchaseProblem, purchase: Purchase) -> Fraction | float:
    return inf if purchase.quantities is None else problem.price(purchase.quantities)


def _report(budget: Budget, problem: PurchaseProblem, best: Purchase, step: str) -> None:
    bound = inf if best.bound is None else best.bound
    budget.count("host_cost", float(_price(problem, best)), float(bound), step)


def _with_spares(
    problem: PurchaseProblem, no_spare: Purchase, policy: Policy, budget: Budget
) -> Purchase:
    checker = RedundancyChecker(policy)

    def test(quantities: Quantities, part: Budget) -> PurchaseCheck:
        return checker.can_survive(problem.after_buying(quantities), no_spare.placements, part)

    assert no_spare.quantities is not None
    offered = problem.after_buying(tuple(map(max, no_spare.quantities, problem.up_to(1))))
    losses = Evacuator(offered.commit(no_spare.placements), policy, budget.seed, room_only=True)
    if tied := [s.as_request() for s in losses.cloud.servers if losses.targets(s) == frozenset()]:
        return Purchase(None, None, homeless=tuple(tied))
    floor = least_to_survive(problem, no_spare.bound or Fraction(0), budget.part(0.3))
    if floor is None:
        return Purchase(None, None, homeless=test(no_spare.quantities, budget).homeless)
    return PurchaseSearch(problem, test, floor, budget).run(no_spare.quantities)


def _for_scheduler(
    problem: PurchaseProblem, best: Purchase, policy: Policy, survive: bool, budget: Budget
) -> Purchase:
    checker = RedundancyChecker(policy)

    def test(quantities: Quantities, _: Budget) -> PurchaseCheck:
        """Half a replay tells nothing, so it may take all the time that is left."""
        cloud = problem.after_buying(quantities)
        replay = admit_by_policy(cloud, policy, budget)
        if not replay.complete:
            return PurchaseCheck(None)
        if survive and not replay.left_out:
            return checker.survives(cloud, replay.valid, budget)
        return PurchaseCheck(not replay.left_out, replay.valid, replay.left_out)

    if best.bound is None:  # No packing will do, so no scheduler will.
        return best
    start = best.quantities or problem.up_to(0)
    return PurchaseSearch(problem, test, best.bound, budget).run(start)
