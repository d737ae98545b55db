"""The options of `planner layouts`."""

from pathlib import Path
from typing import Annotated

from typer import Option

import planner
from planner.command import Reply, command
from planner.options import (
    WRITES,
    InstanceFile,
    PolicyName,
    ReleaseName,
    Seed,
    TimeLimit,
    Value,
    Workers,
)


@command
def layouts(
    instance: InstanceFile,
    mix: Annotated[
        str | None, Option(metavar="FLAVOR=N,...", help="The demand, in place of the requests.")
    ] = None,
    policy: PolicyName = None,
    release: ReleaseName = None,
    value: Value = None,
    time_limit: TimeLimit = 60,
    workers: Workers = None,
    seed: Seed = 0,
    output: Annotated[
        Path | None,
        Option(
            "--output", "-o", metavar="FILE", readable=False, help="Write the changed instance."
        ),
        WRITES,
    ] = None,
) -> Reply:
    """Advise on the MIG layouts of idle GPUs.

    Ctrl-C returns the best advice so far.
    """
    report = planner.layouts(
        instance,
        mix,
        policy=policy,
        release=release,
        value=value,
        time_limit=time_limit,
        workers=workers,
        seed=seed,
    )
    return Reply(report, files={output: report.instance.to_json()} if output else {})
