"""`planner audit`."""

import gc
from enum import StrEnum
from typing import Annotated

from typer import Exit, Option

import planner
from instances.formats.json_file import collector_paused
from planner.options import AsJson, InstanceFile, OutputFile
from planner.outputs import check_outputs, deliver_document, show


class FailOn(StrEnum):
    ERROR = "error"
    WARNING = "warning"
    NOTICE = "notice"
    NEVER = "never"


def audit(
    instance: InstanceFile,
    policy: Annotated[
        str | None, Option(metavar="P", help="The scheduler's nova.conf, or a folder of them.")
    ] = None,
    release: Annotated[
        str | None,
        Option(metavar="R", help="Yoga or later: Caracal, 2024.1 or 29.  [default: 2026.2]"),
    ] = None,
    fail_on: Annotated[
        FailOn, Option(case_sensitive=False, help="Exit 1 for a finding this grave, or graver.")
    ] = FailOn.ERROR,
    everything: Annotated[
        bool, Option("--all", help="List every finding, not five of each kind.")
    ] = False,
    as_json: AsJson = False,
    output: OutputFile = None,
) -> None:
    """Find leaks, impossible flavors and dead settings."""
    check_outputs([output], as_json, instance, policy)
    with collector_paused():
        from planner.commands.audit.view import audit_report

        report = planner.audit(instance, policy=policy, release=release)
        gc.freeze()  # or every later collection would walk the whole cloud
    if deliver_document(report.to_dict, output, as_json):
        show(audit_report(report, everything), crop=False)
    if report.fails(fail_on):
        raise Exit(1)
