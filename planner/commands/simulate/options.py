"""The options of `planner simulate`."""

import planner
from planner.command import Reply, command
from planner.options import InstanceFile, OptionalTimeLimit, PolicyName, ReleaseName, Seed, Value


@command
def simulate(
    instance: InstanceFile,
    policy: PolicyName = None,
    release: ReleaseName = None,
    value: Value = None,
    seed: Seed = 0,
    time_limit: OptionalTimeLimit = None,
) -> Reply:
    """Replay a policy on the requests, in order of arrival."""
    from instances.model.values import valued
    from planner.commands.solve.report import PackingReport

    cloud = valued(planner.load(instance), value)
    return Reply(
        PackingReport(
            cloud,
            planner.simulate(cloud, policy, release=release, seed=seed, time_limit=time_limit),
        )
    )
