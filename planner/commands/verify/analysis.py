"""The check of a result from any source."""

from collections.abc import Mapping
from fractions import Fraction
from os import PathLike

from instances.errors import located
from instances.examples import locate
from instances.formats.caveats import doubt_of, merged
from instances.formats.doubt import Figure
from instances.formats.fields import plain
from instances.formats.json_fields import json_value
from instances.formats.json_file import read_json
from instances.formats.result import Objective, Result
from instances.formats.result_file import parse_plan, parse_result
from instances.mobility.rule import Mobility
from instances.model.relevance import Relevance
from instances.model.values import ValueSpec, valued
from instances.resolve import as_it_runs
from planner.commands.verify.report import Verdict
from planner.policies.lookup import PolicySpec, in_release, policy_for
from planner.sources import Document, InstanceSource, load, load_running
from solvers import Evaluation, MoveOutcome, existing_violations, verify_plan, verify_result


def verify(
    instance: InstanceSource,
    result: Document | Result | MoveOutcome,
    *,
    policy: PolicySpec | None = None,
    release: str | None = None,
    value: ValueSpec | None = None,
    qdevice: bool = False,
) -> Verdict:
    """Check a packing or a plan from any source against every rule, and against its figures."""
    cloud = load_running(instance, qdevice) if qdevice else load(instance)
    file = locate(result) if isinstance(result, str | PathLike) else ""
    with located(file=file):
        document = read_json(file) if file else result
    document = json_value(document) if isinstance(document, Result | MoveOutcome) else document
    is_plan = isinstance(document, Mapping) and "moves" in document
    cloud = in_release(valued(as_it_runs(cloud) if is_plan else cloud, value), release)
    obeyed, caveats, rules = policy_for(cloud, policy, release), cloud.caveats, cloud.rules
    if policy is not None:
        cloud, rules = cloud.under(obeyed.rules), obeyed.rules
        caveats += tuple(obeyed.start(cloud.emptied()).caveats())
    with located(file=file):
        if is_plan:
            plan, stated = parse_plan(document)
            violations, values = verify_plan(
                Mobility(cloud, obeyed.nova_config), plan, stated, rules
            )
            names = {move.server for move in plan.moves}
            moved = (server.as_request() for server in cloud.servers if server.name in names)
            cloud = cloud.with_requests(moved).under(rules)
        else:
            claimed = parse_result(document)
            found = verify_result(cloud, claimed)
            violations, values = found.violations, _values(found)
            names = {placement.request for placement in claimed.placements}
    objectives = {name: Objective(plain(value)) for name, value in values.items()}
    caveats = merged(caveats, cloud.rules.unapplied(cloud), existing_violations(cloud))
    judge, broken = Relevance(cloud), {violation.request for violation in violations}
    guests = [request for request in cloud.requests if request.name in (broken or names)]
    # One fault that no missing fact can excuse settles it.
    for guest in guests if broken else ():
        if Figure.BOUND not in doubt_of(judge.on(caveats, [guest])):
            guests = [guest]
            break
    return Verdict(violations, objectives, judge.on(caveats, guests))


def _values(found: Evaluation) -> dict[str, int | Fraction]:
    values = {"admitted": found.admitted, "soft_misses": found.soft_misses}
    if found.peak_load is None:
        return values | {"host_cost": found.host_cost}
    return values | {"peak_load": found.peak_load}
