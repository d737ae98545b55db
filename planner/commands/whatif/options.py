"""`planner whatif`."""

import time
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from planner.options import AsJson, HtmlFile, OutputFile
from planner.outputs import (
    STANDARD_OUTPUT,
    check_outputs,
    complain,
    deliver,
    deliver_document,
    print_text,
    saved_in,
    show,
    warn,
)
from planner.report.words import counted

MOST_MISTAKES = 50


def whatif(
    study: Annotated[str, Argument(metavar="STUDY", help="A YAML or JSON study, or example:NAME.")],
    time_limit: Annotated[
        float | None, Option(metavar="SECONDS", help="For each run.  [default: the study's]")
    ] = None,
    workers: Annotated[
        int | None, Option(metavar="N", help="Local processes.  [default: one for each core]")
    ] = None,
    cluster: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on the Dask scheduler at this address.")
    ] = None,
    cache: Annotated[
        Path | None,
        Option(metavar="FOLDER", help="For finished runs.  [default: ~/.cache/planner/runs]"),
    ] = None,
    fresh: Annotated[bool, Option("--fresh", help="Reuse no saved run.")] = False,
    check: Annotated[bool, Option("--check", help="Check the study, and run nothing.")] = False,
    as_json: AsJson = False,
    output: OutputFile = None,
    csv: Annotated[
        Path | None, Option(metavar="FILE", readable=False, help="Write a row for each run.")
    ] = None,
    html: HtmlFile = None,
) -> None:
    """Compare scenarios with a baseline, by policy and at best.

    Finished runs are saved, so the same command resumes an interrupted study.
    """
    started = time.monotonic()
    from instances.studies.mistakes import StudyError
    from planner.commands.whatif.analysis import checked_plan, run_plan
    from planner.commands.whatif.report import StudyReport
    from planner.commands.whatif.store import Store
    from planner.commands.whatif.tables import study_csv
    from planner.commands.whatif.view import progress_bar, study_summary

    try:
        plan = checked_plan(study, time_limit)
    except StudyError as error:
        for mistake in error.mistakes[:MOST_MISTAKES]:
            complain("error", str(mistake))
        if hidden := len(error.mistakes[MOST_MISTAKES:]):
            complain("error", f"and {counted(hidden, 'more mistake')}")
        raise Exit(2) from None
    check_outputs([output, csv, html], as_json, *plan.inputs)
    runs = counted(len(plan.runs), "run")
    if check:
        notes = list(StudyReport(plan.name, "", tuple(p.run for p in plan.runs)).warnings)
        if deliver_document(lambda: {"runs": len(plan.runs), "warnings": notes}, output, as_json):
            print_text(f"The study is valid: {runs}.\n")
            warn(notes)
        return
    try:
        with progress_bar("Runs") as on_progress:
            report = run_plan(plan, Store(cache), workers, cluster, fresh, on_progress)
    except KeyboardInterrupt:
        complain("interrupted", "the finished runs are saved; run it again, without --fresh")
        raise Exit(130) from None
    free = deliver_document(report.to_dict, output, as_json)
    if csv:
        deliver(study_csv(report), csv)
    if html:
        from planner.html.study import study_page

        deliver(study_page(report), html)
    if STANDARD_OUTPUT in (csv, html):
        warn(report.warnings)
    elif free:
        reused = sum(run.reused for run in report.runs)
        took = f"{runs}, {reused:,} reused, took {time.monotonic() - started:.1f} s."
        show(study_summary(report, f"{took} {saved_in(output, csv, html)}"))
    if report.failed:
        complain("failed", f"{len(report.failed):,} of {runs}; the same command tries them again")
        raise Exit(1)
