"""`planner counterexample`."""

import time
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from instances.formats.files import write_text
from planner.cli.interrupt import on_interrupt
from planner.options import AsJson, InstanceFile, PolicyName, Seed, TimeLimit, Workers
from planner.outputs import (
    STANDARD_OUTPUT,
    check_outputs,
    complain,
    deliver,
    deliver_document,
    saved_in,
    show,
    warn,
)


def counterexample(
    instance: InstanceFile,
    policy: PolicyName = "nova",
    output: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            metavar="FILE",
            readable=False,
            help="Save the small instance; for NAME.json, Nova's options go in NAME.nova.conf.",
        ),
    ] = None,
    time_limit: TimeLimit = 60,
    workers: Workers = None,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Shrink a policy's regret, and find the decision at fault.

    Ctrl-C keeps the smallest so far. Exits 3 if time ran out before any regret was proven.
    """
    started = time.monotonic()
    from planner.api import chosen_policy, load
    from planner.commands.counterexample.analysis import find_counterexample
    from planner.commands.counterexample.view import counterexample_view, verdict
    from planner.settings import start_budget
    from planner.solving import in_thread
    from solvers import NovaPolicy

    budget, chosen = start_budget(time_limit, workers, seed, started), chosen_policy(policy)
    check_outputs([None, output], as_json, instance, policy)
    conf = _conf_beside(output) if isinstance(chosen, NovaPolicy) else None
    check_outputs([None, output, conf], as_json, instance, policy)
    cloud = load(instance)
    with on_interrupt(budget.stop):
        report = in_thread(budget, lambda: find_counterexample(cloud, chosen, budget))
    if report.loss and output:
        deliver(report.loss.instance.to_json(), output)
        if conf:
            write_text(conf, report.loss.nova_conf or "")
    if output == STANDARD_OUTPUT:
        if report.status != "minimal":
            complain("warning", verdict(report))
        warn(report.warnings)
    elif deliver_document(report.to_dict, None, as_json):
        show(counterexample_view(report, saved_in(output, conf)), crop=False)
    if report.status == "undecided":
        raise Exit(3)


def _conf_beside(output: Path | None) -> Path | None:
    if output is None or output == STANDARD_OUTPUT or (output.exists() and not output.is_file()):
        return None
    return output.with_suffix(".nova.conf")
