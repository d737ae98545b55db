"""A policy's replay of the requests."""

from instances import Result, with_peak_hosts
from planner.policies.lookup import PolicySpec, find_policy
from planner.run import MOST_SECONDS, run, start_budget
from planner.sources import InstanceSource, load
from solvers import simulate as replay


def simulate(
    instance: InstanceSource,
    policy: PolicySpec = "nova",
    *,
    seed: int = 0,
    time_limit: float | None = None,
) -> Result:
    """What a policy does with the requests, in order of arrival."""
    budget = start_budget(MOST_SECONDS if time_limit is None else time_limit, seed=seed)
    chosen, cloud = find_policy(policy), load(instance)
    return run(budget, lambda: with_peak_hosts(cloud, replay(cloud, chosen, budget.seed, budget)))
