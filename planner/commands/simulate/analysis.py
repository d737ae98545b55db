"""A policy's replay of the requests."""

from instances import Result, with_peak_hosts
from instances.model.values import ValueSpec, valued
from planner.policies.lookup import PolicySpec, policy_for
from planner.run import MOST_SECONDS, run, start_budget
from planner.sources import InstanceSource, load
from solvers import simulate as replay


def simulate(
    instance: InstanceSource,
    policy: PolicySpec | None = None,
    *,
    release: str | None = None,
    value: ValueSpec | None = None,
    seed: int = 0,
    time_limit: float | None = None,
) -> Result:
    """What a policy does with the requests, in order of arrival."""
    budget = start_budget(MOST_SECONDS if time_limit is None else time_limit, seed=seed)
    cloud = valued(load(instance), value)
    chosen = policy_for(cloud, policy, release)
    return run(budget, lambda: with_peak_hosts(cloud, replay(cloud, chosen, budget.seed, budget)))
