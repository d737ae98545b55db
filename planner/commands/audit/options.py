"""The options of `planner audit`."""

from enum import StrEnum
from typing import Annotated

from typer import Option

import planner
from planner.command import UNDECIDED, Reply, command
from planner.options import READS, InstanceFile, ReleaseName


class FailOn(StrEnum):
    """The least severity that makes the exit code 1."""

    ERROR = "error"
    WARNING = "warning"
    NOTICE = "notice"
    NEVER = "never"


@command
def audit(
    instance: InstanceFile,
    policy: Annotated[
        str | None,
        Option(metavar="P", help="The scheduler's nova.conf, or a folder of them."),
        READS,
    ] = None,
    release: ReleaseName = None,
    fail_on: Annotated[
        FailOn, Option(case_sensitive=False, help="Exit 1 for a finding this grave, or graver.")
    ] = FailOn.ERROR,
    everything: Annotated[
        bool, Option("--all", help="List every finding, not five of each kind.")
    ] = False,
    time_limit: Annotated[
        float | None, Option(metavar="SECONDS", help="Skip the checks that are left by then.")
    ] = None,
) -> Reply:
    """Find leaks, impossible flavors and dead settings.

    Exits 3 if it was cut short before any finding that fails it.
    """
    report = planner.audit(instance, policy=policy, release=release, time_limit=time_limit)
    exit_code = 1 if report.fails(fail_on) else UNDECIDED if report.cut_short else 0
    return Reply(report, exit_code, view_options={"everything": everything})
