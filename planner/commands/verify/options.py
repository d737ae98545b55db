"""`planner verify`."""

from typing import Annotated

from typer import Argument, Exit

import planner
from planner.options import AsJson, Filters, InstanceFile, OutputFile
from planner.outputs import check_outputs, deliver_document, print_text, warn


def verify(
    instance: InstanceFile,
    result: Annotated[
        str, Argument(metavar="RESULT", help="A result file, or - for standard input.")
    ],
    policy: Filters = None,
    as_json: AsJson = False,
    output: OutputFile = None,
) -> None:
    """Check a result against every rule.

    Exits 1, and names what is broken, if the result is not valid.
    """
    from planner.commands.verify.view import verdict_text

    check_outputs([output], as_json, instance, result, policy)
    verdict = planner.verify(instance, result, policy=policy)
    if deliver_document(verdict.to_dict, output, as_json):
        print_text(verdict_text(verdict))
        warn(verdict.warnings)
    if not verdict.valid:
        raise Exit(1)
