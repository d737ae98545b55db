"""`planner layouts`."""

import time
from pathlib import Path
from typing import Annotated

from typer import Option

from instances.errors import InputError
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
    wanted = None if mix is None else _counts(mix)
    with watched(time_limit, workers, seed, started) as budget:
        report = layouts_within(budget, instance, wanted, policy)
    if output is not None:
        deliver(report.instance.to_json(), output)
    if output != STANDARD_OUTPUT and deliver_document(report.to_dict, None, as_json):
        show(layout_report(report))


def _counts(mix: str) -> dict[str, int]:
    counts = {}
    for entry in filter(str.strip, mix.split(",")):
        name, _, count = (part.strip() for part in entry.rpartition("="))
        if not (name and count.isdecimal() and len(count) < 10):
            raise InputError(f"{entry.strip()!r} should be FLAVOR=N, such as small=4", "--mix")
        if name in counts:
            raise InputError(f"{name} is given twice", "--mix")
        counts[name] = int(count)
    return counts
