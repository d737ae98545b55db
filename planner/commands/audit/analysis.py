"""The function `planner.audit`."""

from instances.errors import InputError
from instances.model.ha import is_cluster
from instances.nova.releases import find_release
from planner.commands.audit.report import AuditReport
from planner.policies.lookup import PolicySpec, policy_for, release_for
from planner.questions.audit.checks import audit_cloud
from planner.run import MOST_SECONDS, run, start_budget
from planner.sources import InstanceSource, load_running


def audit(
    instance: InstanceSource,
    *,
    policy: PolicySpec | None = None,
    release: str | None = None,
    time_limit: float | None = None,
) -> AuditReport:
    """What is wrong with a cloud as it stands. `policy` is its nova.conf.

    What there is no time for is listed in `not_checked`.
    """
    budget = start_budget(MOST_SECONDS if time_limit is None else time_limit)
    cloud = load_running(instance)
    chosen = None if policy is None else policy_for(cloud, policy, release)
    config = chosen.nova_config if chosen else None
    if chosen and not config:
        raise InputError(f"an audit needs a nova.conf or a Nova policy; {chosen.name} is neither")
    version = config.release if config else find_release(release_for(cloud, release))
    return AuditReport(
        instance=cloud.name,
        policy=chosen.name if chosen else None,
        release=version if chosen or not is_cluster(cloud) else None,
        audited={kind: len(getattr(cloud, kind)) for kind in ("hosts", "servers", "flavors")},
        **vars(run(budget, lambda: audit_cloud(cloud, chosen, version, budget))),
    )
