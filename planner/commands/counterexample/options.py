"""The options of `planner counterexample`."""

from pathlib import Path
from typing import Annotated, Unpack

from typer import Option

import planner
from planner.command import UNDECIDED, Reply, command
from planner.options import WRITES, InstanceFile, Search, Value
from planner.outputs import STANDARD_OUTPUT, check_outputs


@command
def counterexample(
    instance: InstanceFile,
    value: Value = None,
    output: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            metavar="FILE",
            readable=False,
            help="Save the small instance; for NAME.json, Nova's options go in NAME.nova.conf.",
        ),
        WRITES,
    ] = None,
    **search: Unpack[Search],
) -> Reply:
    """Shrink a policy's regret, and find the decision at fault.

    Ctrl-C keeps the smallest so far. Exits 3 if time ran out before any regret was proven.
    """
    from planner.policies.lookup import policy_for

    cloud, policy = planner.load(instance), search["policy"]
    conf = _conf_beside(output) if policy_for(cloud, policy).nova_config else None
    check_outputs([output, conf], instance, policy)
    report = planner.counterexample(cloud, value=value, **search)
    files, messages = {}, []
    if report.loss and output:
        files[output] = report.loss.instance.to_json()
        if conf:
            files[conf] = report.loss.nova_conf or ""
    if output == STANDARD_OUTPUT and report.status != "minimal":
        from planner.commands.counterexample.view import verdict

        files.setdefault(output, "")
        messages.append(("warning", verdict(report)))
    return Reply(report, UNDECIDED * (report.status == "undecided"), files, messages)


def _conf_beside(output: Path | None) -> Path | None:
    if output is None or output == STANDARD_OUTPUT or (output.exists() and not output.is_file()):
        return None
    return output.with_suffix(".nova.conf")
