"""The best packing, under a policy's filters and never worse than the policy itself."""

from dataclasses import replace

from instances.formats.result import LoadWeights, Result
from instances.model.cloud import Cloud
from instances.model.over_time import with_peak_hosts
from solvers import Budget, Policy, simulate, solve

_REPLAY_SECONDS_A_REQUEST = 1e-3
_SHARE_FOR_REPLAY = 0.25


def best_packing(
    cloud: Cloud, budget: Budget, weights: LoadWeights | None = None, policy: Policy | None = None
) -> Result:
    """The policy's own outcome is a starting point, if there is time to replay it."""
    if policy is None:
        return with_peak_hosts(cloud, solve(cloud, budget, weights))
    affordable = (
        len(cloud.requests) * _REPLAY_SECONDS_A_REQUEST < budget.remaining * _SHARE_FOR_REPLAY
    )
    starts = [simulate(cloud, policy, budget.seed).placements] if affordable else []
    result = solve(cloud.under(policy.rules), budget, weights, starts=starts)
    scheduler = policy.start(replace(cloud, servers=()))
    return replace(
        with_peak_hosts(cloud, result),
        policy=policy.name,
        warnings=tuple(dict.fromkeys((*result.warnings, *scheduler.warnings()))),
        not_modelled=tuple(dict.fromkeys((*result.not_modelled, *scheduler.not_modelled()))),
    )
