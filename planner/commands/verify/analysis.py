"""The check of a result from any source."""

from collections.abc import Mapping
from os import PathLike

from instances.errors import located
from instances.examples import locate
from instances.formats.caveats import doubt_of, merged
from instances.formats.doubt import Figure
from instances.formats.fields import plain
from instances.formats.json_fields import json_value
from instances.formats.json_file import read_json
from instances.formats.plan import MoveOutcome
from instances.formats.result import Objective, Result
from instances.model.relevance import Relevance
from instances.model.values import ValueSpec, valued
from instances.resolve import as_it_runs
from planner.commands.verify.report import Verdict
from planner.policies.lookup import PolicySpec, in_release, policy_for
from planner.sources import Document, InstanceSource, load, load_running
from solvers import existing_violations, verify_answer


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
        violations, values, cloud, names = verify_answer(
            cloud, document, is_plan, rules, obeyed.nova_config
        )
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
