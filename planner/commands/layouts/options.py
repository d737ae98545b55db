"""`planner layouts`."""

import time
from pathlib import Path
from typing import Annotated

from typer import Option

from planner.cli.watching import watched
from planner.options import AsJson, InstanceFile, PolicyName, Seed, TimeLimit, Workers
from planner.outputs import STANDARD_OUTPUT, check_outputs, deliver, deliver_document, show


def layouts(
    instance: InstanceFile,
    mix: Annotated[
        str | None, Option(metavar="FLAVOR=N,...", help="The demand, in place of the requests.")
    ] = None,
    policy: PolicyName = "nova",
    time_limit: TimeLimit = 60,
    workers: Workers = None,
    seed: Seed = 0,
    as_json: AsJson = False,
    output: Annotated[
        Path | None,
        Option(
            "--output", "-o", metavar="FILE", readable=False, help="Write the changed instance."
        ),
    ] = None,
) -> None:
    """Advise on the MIG layouts of idle GPUs.

    Ctrl-C returns the best advice so far.
    """
    started = time.monotonic()
    from planner.commands.layouts.analysis import layouts_within
    from planner.commands.layouts.view import layout_report

    check_outputs([None, output], as_json, instance, policy)
    with watched(time_limit, workers, seed, started) as budget:
        report = layouts_within(budget, instance, mix, policy)
    if output is not None:
        deliver(report.instance.to_json(), output)
    if output != STANDARD_OUTPUT and deliver_document(report.to_dict, None, as_json):
        show(layout_report(report))
