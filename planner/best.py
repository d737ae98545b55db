"""The best packing, under a policy's filters and never worse than the policy itself."""

from dataclasses import replace

from instances.cloud import Cloud
from instances.result import LoadWeights, Result
from planner.comparison.over_time import with_peak_hosts
from solvers.exact.driver import solve
from solvers.greedy.policy import Policy
from solvers.greedy.simulate import simulate
from solvers.search import Search

_REPLAY_SECONDS_A_REQUEST = 1e-3
_SHARE_FOR_REPLAY = 0.25


def best_packing(
    cloud: Cloud, search: Search, weights: LoadWeights | None = None, policy: Policy | None = None
) -> Result:
    """The policy's own outcome is a starting point, if there is time to replay it."""
    if policy is None:
        return with_peak_hosts(cloud, solve(cloud, search, weights))
    affordable = (
        len(cloud.requests) * _REPLAY_SECONDS_A_REQUEST < search.remaining * _SHARE_FOR_REPLAY
    )
    starts = [simulate(cloud, policy, search.seed).placements] if affordable else []
    result = solve(cloud.under(policy.rules), search, weights, starts=starts)
    scheduler = policy.start(replace(cloud, servers=()))
    return replace(
        with_peak_hosts(cloud, result),
        policy=policy.name,
        warnings=tuple(dict.fromkeys((*result.warnings, *scheduler.warnings()))),
        not_modelled=tuple(dict.fromkeys((*result.not_modelled, *scheduler.not_modelled()))),
    )
