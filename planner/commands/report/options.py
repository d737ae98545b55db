"""The options of `planner report`."""

from pathlib import Path
from typing import Annotated

from typer import Option

import planner
from planner.command import Reply, command
from planner.options import (
    READS,
    WRITES,
    Anonymize,
    Ceiling,
    GrowthMonths,
    GrowthPercent,
    InstanceFile,
    Keep,
    MemoryCeiling,
    PolicyName,
    QDevice,
    ReleaseName,
    Reserve,
    Seed,
    Workers,
)


@command
def report(
    instance: InstanceFile,
    growth: GrowthPercent = None,
    months: GrowthMonths = None,
    reserve: Reserve = None,
    ceiling: Ceiling = None,
    memory_ceiling: MemoryCeiling = None,
    keep: Keep = None,
    qdevice: QDevice = False,
    since: Annotated[
        str | None, Option(metavar="OLD.json", help="Show what changed since this report."), READS
    ] = None,
    anonymize: Anonymize = False,
    policy: PolicyName = None,
    release: ReleaseName = None,
    time_limit: Annotated[
        float | None,
        Option(
            metavar="SECONDS", help="The time for the whole command.  [default: 30 to 270, by size]"
        ),
    ] = None,
    workers: Workers = None,
    seed: Seed = 0,
    prometheus: Annotated[
        Path | None,
        Option(metavar="FILE", readable=False, help="Write gauges for the textfile collector."),
        WRITES,
    ] = None,
) -> Reply:
    """Report what a running cloud wastes, and where it is at risk.

    It moves nothing. A part that runs out of time says so, and the rest still comes.
    """
    answer = planner.cloud_report(
        instance,
        growth=growth,
        months=months,
        reserve=reserve,
        ceiling=ceiling,
        memory_ceiling=memory_ceiling,
        keep=keep or (),
        qdevice=qdevice,
        since=since,
        anonymize=anonymize,
        policy=policy,
        release=release,
        time_limit=time_limit,
        workers=workers,
        seed=seed,
    )
    return Reply(
        answer, files={prometheus: planner.render(answer, "prometheus")} if prometheus else {}
    )
