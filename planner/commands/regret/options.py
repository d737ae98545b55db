"""`planner regret`."""

from __future__ import annotations

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from planner.cli.interrupt import on_interrupt
from planner.options import (
    POLICY_HELP,
    AsJson,
    HtmlFile,
    InstanceFile,
    OutputFile,
    Seed,
    TimeLimit,
    Workers,
)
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

if TYPE_CHECKING:
    from planner.commands.regret.report import RegretReport
    from planner.commands.regret.threshold import Threshold


def regret(
    instance: InstanceFile,
    policy: Annotated[
        list[str] | None,
        Option(metavar="P", help=f"{POLICY_HELP} Repeat it.  [default: nova and the classics]"),
    ] = None,
    time_limit: TimeLimit = 60,
    workers: Workers = None,
    seed: Seed = 0,
    shuffles: Annotated[
        int, Option(metavar="N", help="Also try so many other arrival orders.")
    ] = 0,
    max_regret: Annotated[
        str | None,
        Option(
            metavar="LIMIT",
            help="Exit 1 if a policy is proven to lose more admitted value, such as 3 or 2.5%.",
        ),
    ] = None,
    as_json: AsJson = False,
    output: OutputFile = None,
    csv: Annotated[
        Path | None, Option(metavar="FILE", readable=False, help="Write a row for each policy.")
    ] = None,
    html: HtmlFile = None,
) -> None:
    """Rank policies by how far each falls short of the optimum.

    Ctrl-C ends the search early, and leaves wider intervals.
    """
    started = time.monotonic()
    from planner.api import chosen_policies, load
    from planner.commands.regret.threshold import Threshold
    from planner.commands.regret.view import regret_summary
    from planner.settings import shuffle_count, start_budget
    from planner.terminal.progress import ProgressLine

    progress = ProgressLine()
    budget = start_budget(time_limit, workers, seed, started, progress.report)
    shuffles = shuffle_count(shuffles)
    threshold = None if max_regret is None else Threshold.parse(max_regret)
    check_outputs([output, csv, html], as_json, instance, *(policy or ()))
    policies = chosen_policies(policy or None)
    cloud = load(instance)
    with on_interrupt(budget.stop), progress.shown(budget):
        from planner.commands.regret.analysis import measure_regret
        from planner.solving import in_thread

        report = in_thread(budget, lambda: measure_regret(cloud, policies, budget, shuffles))
    free = deliver_document(report.to_dict, output, as_json)
    _export(report, csv, html)
    if STANDARD_OUTPUT in (csv, html):
        warn(report.warnings)
    elif free:
        ending = "Interrupted after" if budget.stopped else "Took"
        rest = saved_in(output, csv, html) or "--html FILE shows the hosts side by side."
        show(regret_summary(report, f"{ending} {time.monotonic() - started:.1f} s. {rest}"))
    if threshold and not _passes(report, threshold):
        raise Exit(1)


def _export(report: RegretReport, csv: Path | None, html: Path | None) -> None:
    if csv:
        from planner.report.csv_text import regret_csv

        deliver(regret_csv(report), csv)
    if html:
        from planner.html.pages import regret_page

        deliver(regret_page(report), html)


def _passes(report: RegretReport, threshold: Threshold) -> bool:
    from planner.commands.regret.finding import span

    passes = True
    for entry in report.policies:
        lost = entry.regret["admitted"]
        said = f"{entry.policy} loses {span(lost)} of admitted value"
        limit = f"above --max-regret {threshold.written}"
        if threshold.exceeded(entry, lost.low):
            complain("failed", f"{said}, which is {limit}")
            passes = False
        elif threshold.exceeded(entry, lost.high):
            complain("warning", f"{said}, which may be {limit}; a longer --time-limit may tell")
    return passes
