"""Whether a policy loses on a cloud. A better packing that the verifier accepts is the proof."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf

from instances.formats.result import Placement, Result
from instances.model.cloud import Cloud
from planner.questions.replay import simulate
from solvers import Budget, Policy, admit_most, check, place_all, repack

ALL_FIT = "all_fit"
"""A stricter goal than `admitted`: the policy rejects a request although all of them fit."""

Placements = tuple[Placement, ...]


@dataclass(frozen=True)
class PolicyComparison:
    """A policy's replay, and a packing that beats it if one was found."""

    cloud: Cloud
    """The cloud, with the policy's filters as its rules."""
    policy: Policy
    outcome: Result
    better: Placements | None
    decided: bool
    """False if time ran out with neither a better packing nor a proof that there is none."""


def compare(
    cloud: Cloud, policy: Policy, objective: str, budget: Budget, seconds: float = inf
) -> PolicyComparison:
    """The replay may take the whole budget. The solver gets `seconds`, or else 30% of the rest."""
    cloud = cloud.under(policy.rules)
    outcome = simulate(cloud, policy, budget.seed, budget)
    if outcome.undecided:
        return PolicyComparison(cloud, policy, outcome, None, False)
    solving = budget.part(0.3 if seconds == inf else 1, seconds)
    better, decided = _better(cloud, outcome.valid_placements, objective, solving)
    return PolicyComparison(cloud, policy, outcome, better, decided)


def best(
    cloud: Cloud, valid: Sequence[Placement], objective: str, budget: Budget
) -> tuple[Placements, bool]:
    """The best packing, and whether that is proven. Only `admitted` may change who is placed."""
    if objective == "admitted" and cloud.requests:
        return admit_most(cloud, valid, budget)
    if not valid:
        return (), True
    repacking = repack(cloud, valid, budget)
    figure = getattr(repacking, objective)
    return repacking.packings[objective == "host_cost"], figure.value == figure.bound


def _better(
    cloud: Cloud, valid: Placements, objective: str, budget: Budget
) -> tuple[Placements | None, bool]:
    achieved = check(cloud, valid)
    if objective in (ALL_FIT, "admitted"):
        if achieved.admitted == sum(request.value for request in cloud.requests):
            return None, True
        if objective == "admitted":
            packing, settled = admit_most(cloud, achieved.valid, budget, any_gain=True)
            return packing or None, settled
        answer = place_all(cloud, cloud.requests, budget, [valid])
        return answer.placements if answer.all_fit else None, answer.all_fit is not None
    if not achieved.minimised(objective):
        return None, True
    packing, proven = best(cloud, valid, objective, budget)
    if check(cloud, packing).minimised(objective) < achieved.minimised(objective):
        return packing, True
    return None, proven
