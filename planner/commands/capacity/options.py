"""`planner capacity`."""

import time
from typing import Annotated

from typer import Option

from planner.cli.watching import watched
from planner.options import (
    AsJson,
    InstanceFile,
    OutputFile,
    PolicyName,
    Seed,
    TimeLimit,
    Workers,
)
from planner.outputs import check_outputs, deliver_document, show


def capacity(
    instance: InstanceFile,
    flavor: Annotated[
        list[str] | None, Option(metavar="F", help="Repeatable.  [default: every flavor]")
    ] = None,
    mix: Annotated[
        str | None, Option(metavar="A=2,B=1", help="Count whole sets of these flavors.")
    ] = None,
    zone: Annotated[str | None, Option(metavar="Z", help="Use only this zone's hosts.")] = None,
    aggregate: Annotated[
        str | None, Option(metavar="A", help="Use only this aggregate's hosts.")
    ] = None,
    by: Annotated[
        str | None, Option(metavar="zone|aggregate", help="Also answer for each one.")
    ] = None,
    with_pending: Annotated[
        bool, Option("--with-pending", help="Let the policy place the file's requests first.")
    ] = False,
    policy: PolicyName = "nova",
    time_limit: TimeLimit = 60,
    workers: Workers = None,
    seed: Seed = 0,
    as_json: AsJson = False,
    output: OutputFile = None,
) -> None:
    """Count how many more guests fit, by policy and at best.

    Ctrl-C returns the counts so far.
    """
    started = time.monotonic()
    check_outputs([output], as_json, instance, policy)
    from planner.commands.capacity.analysis import capacity_within
    from planner.commands.capacity.view import capacity_summary

    with watched(time_limit, workers, seed, started) as budget:
        report = capacity_within(
            budget, instance, flavor or (), mix, zone, aggregate, by, with_pending, policy
        )
    if deliver_document(report.to_dict, output, as_json):
        show(capacity_summary(report))
