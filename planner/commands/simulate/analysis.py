"""A policy's replay of the requests."""

from instances.export import as_instance
from instances.formats.result import Result
from instances.model import over_time
from instances.model.cloud import Cloud
from instances.model.over_time import with_peak_hosts
from instances.model.values import ValueSpec, valued
from instances.resolve import resolve
from planner.policies.lookup import PolicySpec, policy_for
from planner.questions.replay import simulate as replay
from planner.run import MOST_SECONDS, run, start_budget
from planner.sources import InstanceSource, load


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


def cloud_at(instance: InstanceSource, result: Result, time: float | None = None) -> Cloud:
    """The cloud at a time of a replay, by default its last arrival, with its guests as servers."""
    return resolve(as_instance(over_time.cloud_at(load(instance), result, time)))
