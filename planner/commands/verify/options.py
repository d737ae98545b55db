"""The options of `planner verify`."""

from typing import Annotated

from typer import Argument

import planner
from planner.command import Reply, command
from planner.options import READS, Filters, InstanceFile, QDevice, ReleaseName, Value


@command
def verify(
    instance: InstanceFile,
    result: Annotated[
        str, Argument(metavar="RESULT", help="A result or a plan, or - for standard input."), READS
    ],
    policy: Filters = None,
    release: ReleaseName = None,
    value: Value = None,
    qdevice: QDevice = False,
) -> Reply:
    """Check a result or a plan against every rule.

    Exits 1, and names what is broken, if the result is not valid. Exits 3 if a missing fact
    may change that.
    """
    verdict = planner.verify(
        instance, result, policy=policy, release=release, value=value, qdevice=qdevice
    )
    return Reply(verdict, int(verdict.valid is False))
