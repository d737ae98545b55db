"""The options of `planner tune`."""

from os.path import realpath
from pathlib import Path
from typing import Annotated

from typer import Option

import planner
from planner.command import UNDECIDED, Reply, command
from planner.options import (
    READS,
    WRITES,
    Cluster,
    InstanceFile,
    Processes,
    ReleaseName,
    Seed,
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
        Option(metavar="N", help="Change at most N options."),
    ] = None,
    proposals: Annotated[
        bool, Option("--proposals", help="Also try options that stock Nova does not have.")
    ] = False,
    weigher: Annotated[
        Path | None,
        Option(metavar="DIR", readable=False, help="Write the fitted weigher to this folder."),
    ] = None,
    time_limit: Annotated[
        float | None,
        Option(
            metavar="SECONDS",
            help="The time for the whole command.  [default: 120, or 600 with --weigher]",
        ),
    ] = None,
    workers: Processes = None,
    cluster: Cluster = None,
    seed: Seed = 0,
    conf: Annotated[
        Path | None,
        Option(metavar="FILE", readable=False, help="Write the lines to this file."),
        WRITES,
    ] = None,
) -> Reply:
    """Find the simplest change to the scheduler that removes the most regret."""
    if conf and weigher and Path(realpath(conf)).is_relative_to(realpath(weigher)):
        raise planner.InputError("--conf must be outside the folder of --weigher", file=conf)
    report = planner.tune(
        instance,
        policy,
        release=release,
        value=value,
        trials=trials,
        orders=orders,
        max_changes=max_changes,
        proposals=proposals,
        weigher=weigher,
        cluster=cluster,
        time_limit=time_limit,
        workers=workers,
        seed=seed,
    )
    warnings, files = [], {}
    if weigher and not report.folder:
        warnings.append(f"{weigher} is not written: there was no time to fit and judge a weigher")
    if conf and not report.tried_a_change:
        warnings.append(f"{conf} is not written: no change was tried")
    elif conf:
        files[conf] = "".join(f"{line}\n" for line in report.lines)
        if report.advice != report.without_weigher:
            warnings.append(f"{conf} has the best settings that need no weigher, not the advice")
        if (n := report.without_weigher) is not None and report.candidates[n].cure.aggregates:
            warnings.append(f"{conf} gains nothing until the report's aggregates are created")
    exit_code = UNDECIDED if weigher and not report.folder else 0
    return Reply(report, exit_code, files, [("warning", text) for text in warnings])
