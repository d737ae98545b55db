"""The options of `planner layouts`."""

from pathlib import Path
from typing import Annotated, Unpack

from typer import Option

import planner
from planner.command import Reply, command
from planner.options import WRITES, InstanceFile, Search, Value


@command
def layouts(
    instance: InstanceFile,
    mix: Annotated[
        str | None, Option(metavar="FLAVOR=N,...", help="The demand, in place of the requests.")
    ] = None,
    value: Value = None,
    output: Annotated[
        Path | None,
        Option(
            "--output", "-o", metavar="FILE", readable=False, help="Write the changed instance."
        ),
        WRITES,
    ] = None,
    **search: Unpack[Search],
) -> Reply:
    """Advise on the MIG layouts of idle GPUs.

    Ctrl-C returns the best advice so far.
    """
    report = planner.layouts(instance, mix, value=value, **search)
    return Reply(report, files={output: report.instance.to_json()} if output else {})
