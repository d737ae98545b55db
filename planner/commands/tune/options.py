"""`planner tune`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from planner.options import AsJson, InstanceFile, OutputFile, Seed, TimeLimit
from planner.outputs import (
    STANDARD_OUTPUT,
    check_outputs,
    deliver,
    deliver_document,
    saved_in,
    show,
    warn,
)


def tune(
    instance: InstanceFile,
    policy: Annotated[
        str, Option(metavar="P", help="The present settings: nova, a nova.conf, or proxmox.")
    ] = "nova",
    trials: Annotated[int, Option(metavar="N", help="How many settings to try.")] = 60,
    orders: Annotated[int, Option(metavar="N", help="How many arrival orders to hold out.")] = 20,
    proposals: Annotated[
        bool, Option("--proposals", help="Also try options that stock Nova does not have.")
    ] = False,
    time_limit: TimeLimit = 120,
    workers: Annotated[
        int | None, Option(metavar="N", help="Processes.  [default: one for each core]")
    ] = None,
    cluster: Annotated[
        str | None, Option(metavar="ADDRESS", help="Replay on this Dask scheduler.")
    ] = None,
    seed: Seed = 0,
    as_json: AsJson = False,
    output: OutputFile = None,
    conf: Annotated[
        Path | None, Option(metavar="FILE", readable=False, help="Write the lines to this file.")
    ] = None,
) -> None:
    """Find the scheduler settings with the least regret."""
    from planner.commands.tune.analysis import tune as run
    from planner.commands.tune.view import tuning_summary
    from planner.terminal.activity import activity

    check_outputs([output, conf], as_json, instance, policy)
    with activity("Tuning") as tell:
        report = run(
            instance,
            policy,
            trials=trials,
            orders=orders,
            proposals=proposals,
            time_limit=time_limit,
            workers=workers,
            cluster=cluster,
            seed=seed,
            on_progress=tell,
        )
    free = deliver_document(report.to_dict, output, as_json)
    if conf:
        deliver("".join(f"{line}\n" for line in report.lines), conf)
    if conf == STANDARD_OUTPUT:
        warn(report.warnings)
    elif free:
        show(tuning_summary(report, saved_in(output, conf)), crop=False)
