"""The best packing, under a policy's filters and never worse than the policy itself."""

from collections.abc import Callable
from dataclasses import replace
from typing import Literal

from instances.formats.caveats import merged
from instances.formats.result import LoadWeights, Result
from instances.model.cloud import Cloud
from instances.model.over_time import with_peak_hosts
from instances.model.relevance import judge_caveats
from instances.model.values import ValueSpec, valued
from planner.commands.solve.weights import load_weights
from planner.policies.lookup import PolicySpec, in_release, policy_for
from planner.questions.replay import simulate
from planner.run import run, start_budget
from planner.sources import InstanceSource, load
from solvers import Budget, Policy, Progress
from solvers import solve as solve_exactly

_REQUESTS_A_SECOND = 250  # With more for each second of the limit, a replay would take too much.


def solve(
    instance: InstanceSource,
    *,
    policy: PolicySpec | None = None,
    release: str | None = None,
    value: ValueSpec | None = None,
    time_limit: float = 60,
    workers: int | None = None,
    seed: int = 0,
    objective: Literal["cost", "balance"] = "cost",
    cpu_weight: float | None = None,
    memory_weight: float | None = None,
    on_progress: Callable[[Progress], None] | None = None,
) -> Result:
    """The best packing found within `time_limit` seconds, verified, with proven bounds.

    The weights, 1 by default, apply to the objective `balance`. A `policy` adds its filters.
    """
    budget = start_budget(time_limit, workers, seed, on_progress)
    weights = load_weights(objective, cpu_weight, memory_weight)
    cloud = in_release(valued(load(instance), value), release)
    obeyed = None if policy is None else policy_for(cloud, policy, release)
    return with_peak_hosts(cloud, run(budget, lambda: _best(cloud, budget, weights, obeyed)))


def _best(
    cloud: Cloud, budget: Budget, weights: LoadWeights | None, policy: Policy | None
) -> Result:
    """The policy's own outcome is a starting point, if there is time to replay it."""
    if policy is None:
        return solve_exactly(cloud, budget, weights)
    affordable = len(cloud.requests) < budget.remaining * _REQUESTS_A_SECOND
    starts = [simulate(cloud, policy, budget.seed, budget).placements] if affordable else []
    result = solve_exactly(cloud.under(policy.rules), budget, weights, starts=starts)
    of_policy = judge_caveats(cloud, policy.start(cloud.emptied()).caveats(), result.placements)
    return replace(result, policy=policy.name, caveats=merged(result.caveats, of_policy))
