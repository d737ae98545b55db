"""The options of `planner whatif`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from planner.command import UNDECIDED, Reply, command
from planner.options import Cluster, CsvFile, HtmlFile, OutputFile, Processes
from planner.outputs import check_outputs, complain
from planner.report.words import counted
from planner.run import run, start_budget

MOST_MISTAKES = 50


@command
def whatif(
    study: Annotated[str, Argument(metavar="STUDY", help="A YAML or JSON study, or example:NAME.")],
    time_limit: Annotated[
        float | None,
        Option(metavar="SECONDS", help="The time for each run.  [default: the study's]"),
    ] = None,
    workers: Processes = None,
    cluster: Cluster = None,
    cache: Annotated[
        Path | None,
        Option(
            metavar="FOLDER", help="Where finished runs are kept.  [default: ~/.cache/planner/runs]"
        ),
    ] = None,
    fresh: Annotated[bool, Option("--fresh", help="Reuse no saved run.")] = False,
    check: Annotated[bool, Option("--check", help="Check the study, and run nothing.")] = False,
    output: OutputFile = None,
    csv: CsvFile = None,
    html: HtmlFile = None,
) -> Reply:
    """Compare scenarios with a baseline, by policy and at best.

    Finished runs are saved, so the same command resumes an interrupted study.
    """
    from instances.studies.errors import StudyError
    from planner.commands.whatif.analysis import run_plan
    from planner.commands.whatif.plan import plan_study
    from planner.commands.whatif.store import Store
    from planner.commands.whatif.view import CheckedStudy

    try:
        plan = plan_study(study, time_limit)
    except StudyError as error:
        for mistake in error.mistakes[:MOST_MISTAKES]:
            complain("error", str(mistake))
        if hidden := len(error.mistakes[MOST_MISTAKES:]):
            complain("error", f"and {counted(hidden, 'more mistake')}")
        raise Exit(2) from None
    check_outputs([output, csv, html], *plan.inputs)
    if check:
        return Reply(CheckedStudy(plan.report(planned.run for planned in plan.runs)))
    budget = start_budget(workers=workers)
    report = run(budget, lambda: run_plan(plan, Store(cache), budget, cluster, fresh))
    if report.interrupted:
        advice = "the finished runs are saved; run it again, without --fresh"
        return Reply(report, 130, messages=[("interrupted", advice)])
    if report.failed:
        tally = f"{len(report.failed):,} of {counted(len(plan.runs), 'run')}"
        return Reply(
            report, 1, messages=[("failed", f"{tally}; the same command tries them again")]
        )
    return Reply(report, UNDECIDED if any(each.doubt for each in report.runs) else 0)
