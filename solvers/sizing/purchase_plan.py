"""The two answers to a purchase problem: what a scheduler needs, and what the best packing does."""

from dataclasses import dataclass, replace
from fractions import Fraction
from math import inf

from instances.formats.result import Rejection
from solvers.budget import Budget, Progress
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


@dataclass(frozen=True)
class PurchasePlan:
    """Both purchases. They place all the requests of `problem`; the `unplaced` are not in it."""

    problem: PurchaseProblem
    scheduler: Purchase
    best: Purchase
    unplaced: tuple[Rejection, ...] = ()
    most_placed: bool = False
    """Whether it is proven that no purchase leaves fewer unplaced."""


def plan_purchases(
    problem: PurchaseProblem, policy: Policy, survive: bool, budget: Budget
) -> PurchasePlan:
    """With `survive`, there must also be room to lose any one host."""
    budget = keeping_back(budget, problem.cloud, passes=2)  # The caller verifies both answers.
    best, most = cheapest(problem, budget.part(0.2 if survive else 0.5))
    if best.quantities is None:
        return PurchasePlan(problem, best, best)
    missing = left_out(problem.cloud.requests, best.placements)
    proven = most == len(best.placements)
    reason = "no purchase has room" if proven else "no room was found in time"
    reason += " for it beside the other requests"
    unplaced = {request: Rejection(request.name, "capacity", reason) for request in missing}
    problem = problem.with_requests(r for r in problem.cloud.requests if r not in unplaced)
    if survive:
        _report(budget, problem, replace(best, quantities=None), "adding spares")
        best = _with_spares(problem, best, policy, budget.part(0.5))
    _report(budget, problem, best, f"replaying {policy.name}")
    scheduler = _for_scheduler(problem, best, policy, survive, budget.part(0.95))
    if _price(problem, scheduler) < _price(problem, best):
        best = replace(scheduler, bound=best.bound)
    return PurchasePlan(problem, scheduler, best, tuple(unplaced.values()), proven)


def _price(problem: PurchaseProblem, purchase: Purchase) -> Fraction | float:
    return inf if purchase.quantities is None else problem.price(purchase.quantities)


def _report(budget: Budget, problem: PurchaseProblem, best: Purchase, step: str) -> None:
    if budget.on_progress:
        bound = inf if best.bound is None else best.bound
        budget.on_progress(Progress("host_cost", float(_price(problem, best)), float(bound), step))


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
