"""What the page of `planner whatif` says of measured load."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import median

from instances.model.names import some_of
from instances.studies.reader import BASELINE
from planner.commands.whatif.report import StudyReport
from planner.commands.whatif.runs import STAGES, Run
from planner.questions.load import TOLERATED, Coverage
from planner.questions.load_view import (
    fullest_host_chart,
    hottest_words,
    measured_load_section,
    overload_cell,
    overloaded_words,
    time_share,
)
from planner.report.blocks import Cell, Curve, HtmlOnly, LineChart, Section, Table, Text

_MOST_CURVES = 3
_STAGE_WORDS = {"placed": "as placed", "filled": "once filled"}
_ASSUMPTION = (
    "As placed, the hosts run their servers and the requests that the policy admits and that stay. "
    "Once filled assumes that the policy then boots servers like today's until none fits. "
    "A new guest borrows the series of a measured server of its flavor, or else of its pool."
)


def load_finding(report: StudyReport) -> str:
    """The scenarios that overload hosts, and those that could not be checked."""
    said, runs = [], [run for run in report.runs if run.load]
    worse = [(run, stage) for run in runs if (stage := report.overloaded_stage(run))]
    if worse:
        run, stage = max(worse, key=lambda pair: (pair[1] == "placed", pair[0].overloaded(pair[1])))
        labels = dict.fromkeys(run.label for run, _ in worse)
        which = f". The worst is {run.label}" * (len(labels) > 1)
        before = report.baselines[run.seed].overload(stage)
        against = f", against {time_share(before.share)} in the baseline" if before else ""
        said.append(
            f"Hosts are overloaded with {some_of(labels)}{which}: for "
            f"{time_share(run.overloaded(stage))} of their time {_STAGE_WORDS[stage]}{against}."
        )
    for stage in STAGES:
        share = max(run.overloaded(stage) for run in report.baselines.values())
        if share > TOLERATED:
            often = f"{time_share(share)} of their time {_STAGE_WORDS[stage]}"
            said.append(f"The baseline itself overloads hosts for {often}.")
            break
    if late := dict.fromkeys(run.label for run in runs if not run.overload("filled")):
        said.append(f"The load of {some_of(late)} once filled is unknown: raise the time limit.")
    return " ".join(said)


def load_section(report: StudyReport) -> Section | None:
    if not (runs := [run for run in report.runs if run.load]):
        return None
    coverage = Coverage(**runs[0].load["coverage"])
    key = Text(f"{overloaded_words(coverage)} {_ASSUMPTION}", "quiet")
    rows = [_row(report, run, stage) for run in runs for stage in STAGES]
    table = Table(["Scenario", "Hosts"], ["Overloaded", "With a host lost"], rows, ["Hottest host"])
    return measured_load_section(coverage, table, key, HtmlOnly(lambda: _charts(runs)))


def sweep_chart(runs: Sequence[Run], variable: str) -> LineChart | None:
    """The time overloaded along a sweep, as the median over the seeds."""
    curves = []
    for stage in STAGES:
        at = defaultdict(list)
        for run in runs:
            if overload := run.overload(stage):
                at[float(run.point[variable])].append(100 * overload.share)
        if x := sorted(at):
            curves.append(Curve(_STAGE_WORDS[stage], x, [median(at[value]) for value in x]))
    return LineChart(curves, variable, "Percent of time overloaded") if curves else None


def _row(report: StudyReport, run: Run, stage: str) -> Sequence[Cell]:
    label = f"{run.label}, seed {run.seed}" if len(report.baselines) > 1 else run.label
    running, lost = run.overload(stage), run.overload(stage, "one_host_lost")
    names = label * (stage == STAGES[0]), _STAGE_WORDS[stage]
    hottest = hottest_words(running) if running else None
    return *names, overload_cell(running), overload_cell(lost), hottest


def _charts(runs: Sequence[Run]) -> Iterator[LineChart]:
    """The baseline and the most overloaded scenarios, on the first seed."""
    first = [run for run in runs if run.seed == runs[0].seed]
    for stage, words in _STAGE_WORDS.items():
        first.sort(key=lambda run: (run.scenario != BASELINE, -run.overloaded(stage)))
        curves = [
            Curve(run.label, *run.result["load_curves"][stage])
            for run in first
            if run.result and run.overload(stage)
        ]
        caption = f"The load of whichever host is fullest, {words}."
        if curves:
            yield fullest_host_chart(curves[:_MOST_CURVES], caption)
