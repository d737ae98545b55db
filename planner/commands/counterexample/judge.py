"""Whether a policy loses on a cloud. A better packing that the verifier accepts is the proof."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

from instances.formats.result import Placement, Result
from instances.model.cloud import Cloud
from solvers import Budget, Policy, check, place_all, repack, simulate
from solvers.exact.driver import verified
from solvers.exact.packing import Rank
from solvers.exact.search import LexicographicSearch
from solvers.exact.subproblems import EVERYTHING
from solvers.exact.warm_start import first_packing
from solvers.verify import Evaluation

OBJECTIVES = "admitted", "soft_misses", "host_cost"
ALL_FIT = "all_fit"
"""The plainest loss of admitted value: a request is turned away although all of them fit."""

Packed = tuple[Placement, ...]


@dataclass(frozen=True)
class Trial:
    cloud: Cloud
    """Under the policy's filters."""
    outcome: Result
    better: Packed | None
    decided: bool
    """False if time ran out with neither a better packing nor a proof that there is none."""


def badness(verdict: Evaluation, objective: str) -> int | Fraction:
    figure: int | Fraction = getattr(verdict, objective)
    return -figure if objective == "admitted" else figure


def judge(cloud: Cloud, policy: Policy, objective: str, budget: Budget) -> Trial:
    cloud = cloud.under(policy.rules)
    outcome = simulate(cloud, policy, budget.seed)
    return Trial(cloud, outcome, *_better(cloud, outcome.valid_placements, objective, budget))


def best(
    cloud: Cloud, valid: Sequence[Placement], objective: str, budget: Budget
) -> tuple[Packed, bool]:
    """The best packing to set against `valid`, and whether it is proven to be the best."""
    if objective == "admitted" and cloud.requests:
        solver = LexicographicSearch(first_packing(cloud, budget, [valid]), budget.seed)
        solver.run([Rank.LOST], budget)
        return verified(solver.best)[0], solver.bound(Rank.LOST) >= solver.score.lost
    if not valid:
        return (), True
    repacking = repack(cloud, valid, budget)
    figure = getattr(repacking, objective)
    return repacking.packings[objective == "host_cost"], figure.value == figure.bound


def _better(
    cloud: Cloud, valid: Packed, objective: str, budget: Budget
) -> tuple[Packed | None, bool]:
    achieved = check(cloud, valid)
    if objective in (ALL_FIT, "admitted"):
        if achieved.admitted == sum(request.value for request in cloud.requests):
            return None, True
        if objective == "admitted":
            return _more_value(cloud, achieved, budget)
        attempt = place_all(cloud, cloud.requests, budget, [valid])
        return attempt.placements if attempt.all_fit else None, attempt.all_fit is not None
    if not badness(achieved, objective):
        return None, True
    packing, proven = best(cloud, valid, objective, budget)
    if badness(check(cloud, packing), objective) < badness(achieved, objective):
        return packing, True
    return None, proven


def _more_value(cloud: Cloud, achieved: Evaluation, budget: Budget) -> tuple[Packed | None, bool]:
    solver = LexicographicSearch(first_packing(cloud, budget, [achieved.valid]), budget.seed)
    problem = solver.problem
    lost = problem.total_value - int(achieved.admitted / problem.value_unit)
    if lost <= 0:
        return None, True
    reached = solver.reach(EVERYTHING._replace(lost=lost - 1), budget)
    return verified(solver.best)[0] if reached else None, reached is not None
