"""The options of `planner simulate`."""

from math import isfinite
from pathlib import Path
from typing import Annotated

from typer import Option

import planner
from instances.errors import InputError
from planner.command import Reply, command
from planner.options import (
    WRITES,
    InstanceFile,
    OptionalTimeLimit,
    PolicyName,
    ReleaseName,
    Seed,
    Value,
)


@command
def simulate(
    instance: InstanceFile,
    policy: PolicyName = None,
    release: ReleaseName = None,
    value: Value = None,
    seed: Seed = 0,
    time_limit: OptionalTimeLimit = None,
    save: Annotated[
        Path | None,
        Option(metavar="FILE", readable=False, help="Write the cloud, with its guests running."),
        WRITES,
    ] = None,
    at: Annotated[
        float | None,
        Option(metavar="TIME", help="The moment to save.  [default: the last arrival]"),
    ] = None,
) -> Reply:
    """Replay a policy on the requests, in order of arrival."""
    from instances.export import as_instance
    from instances.model.over_time import UnreachedError
    from instances.model.values import valued
    from planner.questions.packing.report import PackingReport

    if at is not None and not save:
        raise InputError("--at needs --save FILE")
    if at is not None and not isfinite(at):
        raise InputError(f"should be a finite time; got {at}", "--at")
    cloud = valued(planner.load(instance), value)
    result = planner.simulate(cloud, policy, release=release, seed=seed, time_limit=time_limit)
    report = PackingReport(cloud, result)
    if not save:
        return Reply(report)
    try:
        return Reply(
            report, files={save: as_instance(planner.cloud_at(cloud, result, at)).to_json()}
        )
    except UnreachedError as error:
        return Reply(report, 3, messages=[("warning", f"{error}; {save} is not written")])
