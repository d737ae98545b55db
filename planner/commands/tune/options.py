"""The options of `planner tune`."""

from pathlib import Path
from typing import Annotated

from typer import Option

import planner
from planner.command import Reply, command
from planner.options import (
    READS,
    WRITES,
    Cluster,
    InstanceFile,
    Processes,
    ReleaseName,
    Seed,
    TimeLimit,
    Value,
)


@command
def tune(
    instance: InstanceFile,
    policy: Annotated[
        str | None,
        Option(metavar="P", help="The present settings: nova, a nova.conf, or proxmox."),
        READS,
    ] = None,
    release: ReleaseName = None,
    value: Value = None,
    trials: Annotated[int, Option(metavar="N", help="How many settings to try.")] = 60,
    orders: Annotated[int, Option(metavar="N", help="How many arrival orders to hold out.")] = 20,
    max_changes: Annotated[
        int | None,
        Option(metavar="N", help="Change at most N options, and show the risk of each change."),
    ] = None,
    proposals: Annotated[
        bool, Option("--proposals", help="Also try options that stock Nova does not have.")
    ] = False,
    time_limit: TimeLimit = 120,
    workers: Processes = None,
    cluster: Cluster = None,
    seed: Seed = 0,
    conf: Annotated[
        Path | None,
        Option(metavar="FILE", readable=False, help="Write the lines to this file."),
        WRITES,
    ] = None,
) -> Reply:
    """Find the scheduler settings with the least regret."""
    report = planner.tune(
        instance,
        policy,
        release=release,
        value=value,
        trials=trials,
        orders=orders,
        max_changes=max_changes,
        proposals=proposals,
        cluster=cluster,
        time_limit=time_limit,
        workers=workers,
        seed=seed,
    )
    if conf and not report.tried_a_change:
        return Reply(report, messages=[("warning", f"{conf} is not written: no change was tried")])
    return Reply(report, files={conf: "".join(f"{n}\n" for n in report.lines)} if conf else {})
