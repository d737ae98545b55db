"""The check of a result from any source."""

from os import PathLike

from instances import Bearing, Figure, Objective, Result, doubt_of, merged, plain
from instances.examples import locate
from instances.formats.result_file import parse_result, read_result
from planner.commands.verify.report import Verdict
from planner.policies.lookup import PolicySpec, in_release, policy_for
from planner.sources import Document, InstanceSource, load
from solvers import existing_violations, verify_result


def verify(
    instance: InstanceSource,
    result: Document | Result,
    *,
    policy: PolicySpec | None = None,
    release: str | None = None,
) -> Verdict:
    """Check a packing, from any source, against every rule and against its own figures."""

    cloud = in_release(load(instance), release)
    caveats = cloud.caveats
    if policy is not None:
        obeyed = policy_for(cloud, policy, release)
        cloud = cloud.under(obeyed.rules)
        caveats += tuple(obeyed.start(cloud.emptied()).caveats())
    if isinstance(result, str | PathLike):
        claimed = read_result(locate(result))
    else:
        claimed = parse_result(result.to_dict() if isinstance(result, Result) else result)
    found = verify_result(cloud, claimed)
    values = {"admitted": found.admitted, "soft_misses": found.soft_misses}
    if found.peak_load is None:
        values["host_cost"] = found.host_cost
    else:
        values["peak_load"] = found.peak_load
    objectives = {name: Objective(plain(value)) for name, value in values.items()}
    caveats = merged(caveats, cloud.rules.unapplied(cloud), existing_violations(cloud))
    judge, broken = Bearing(cloud), {violation.request for violation in found.violations}
    names = broken or {placement.request for placement in claimed.placements}
    guests = [request for request in cloud.requests if request.name in names]
    # One fault that no missing fact can excuse settles it.
    for guest in guests if broken else ():
        if Figure.BOUND not in doubt_of(judge.on(caveats, [guest])):
            guests = [guest]
            break
    return Verdict(found.violations, objectives, judge.on(caveats, guests))
