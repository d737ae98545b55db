"""The page of `planner whatif`: a table of the runs, and curves for each sweep over numbers."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from statistics import median
from typing import Any

from instances.formats.caveats import WithCaveats
from instances.formats.result import Interval
from instances.model.names import some_of
from instances.studies.reader import BASELINE
from instances.studies.sweeps import point_label
from planner.commands.whatif import room_view
from planner.commands.whatif.load_view import load_finding, load_section, sweep_chart
from planner.commands.whatif.report import Average, Difference, StudyReport
from planner.commands.whatif.runs import FATAL, HEADROOM, SIDES, STAGES, Run
from planner.estimates import CONFIDENCE, FEWEST_EQUAL, VERDICT_WORDS
from planner.report.blocks import (
    Block,
    Curve,
    DifferenceChart,
    HtmlOnly,
    LineChart,
    Page,
    Section,
    Table,
    Text,
)
from planner.report.words import counted, number, objective_label, span

MOST_SWEEPS = 12
MOST_PLOTTED = 30
MOST_WARNINGS = 20
READING = (
    "Each run has a line for its policy and one for the best packing. In brackets is the proven "
    "difference from the baseline: none if they are equal, and ? where bounds overlap. Admitted "
    "is out of the value asked for; regret is the value that the policy loses to the best packing."
)


class CheckedStudy(WithCaveats):
    """The answer of `--check`: a valid study, none of whose runs was started."""

    figure_kinds = ()

    def __init__(self, planned: StudyReport) -> None:
        self.runs, self.caveats = len(planned.runs), planned.caveats

    def to_dict(self) -> dict[str, Any]:
        return {"runs": self.runs, "warnings": list(self.warnings)}


def page(report: StudyReport | CheckedStudy) -> Page:
    if isinstance(report, CheckedStudy):
        return Page("", Text(f"The study is valid: {counted(report.runs, 'run')}."))
    variables = list(dict.fromkeys(name for run in report.runs for name in run.point))
    reused = sum(run.reused for run in report.runs)
    table, blocks = _table(report), list[Block]()
    if report.by_room:
        findings = [room_view.room_finding(report), load_finding(report)]
        blocks += *room_view.room_blocks(report), Section("Added and displaced guests", [table])
        reading = room_view.READING + f" {READING}" * bool(table.rows)
    else:
        admitted = _finding_over_seeds(report) or _finding(report)
        findings, reading = [load_finding(report), admitted, _misplaced(report)], READING
        blocks += _over_seeds(report), Section("Each seed", [table]) if report.averages else table
    return Page(
        f"{report.name}: {counted(len(report.runs), 'run')}, {reused:,} reused",
        Text(" ".join(filter(None, findings)), lines=16),
        [
            HtmlOnly(lambda: [Text(report.description)]),
            *blocks,
            load_section(report),
            HtmlOnly(lambda: _sweeps(report)),
        ],
        Text(reading, "quiet"),
        records=lambda: [dict(_fields(report, run, variables)) for run in report.runs],
        most_caveats=MOST_WARNINGS,
    )


def _table(report: StudyReport) -> Table:
    """Where room decides, it has only the objectives, and only of the runs that place guests."""
    names, runs = _figure_names(report) or ["admitted"], report.runs
    if report.by_room:
        names = [name for name in names if name != FATAL and not name.startswith(HEADROOM)]
        runs = tuple(run for run in runs if run.result and run.result["demand"])
    first, *rest = map(_label, names)
    rows = [row for run in runs for row in _rows(report, run, names)]
    return Table(["Scenario", "By"], [first, "Regret", *rest], rows)


def _misplaced(report: StudyReport) -> str:
    labels = some_of(dict.fromkeys(run.label for run in report.runs if run.misplaced))
    return labels and f"With {labels}, servers are left on hosts that would refuse them."


def _over_seeds(report: StudyReport) -> Section:
    """Admitted value is always listed; another figure only where it differs from the baseline's."""
    shown = [a for a in report.averages if a.figure == "admitted" or any(a.differences)]
    rows = [
        (
            average.label,
            "policy" if average.side == "policy" else "best",
            _label(average.figure),
            gap.text(signed=True) if (gap := average.difference) else "",
            VERDICT_WORDS[gap.verdict] if gap else "unknown" * (average.scenario != BASELINE),
            average.mean.text(),
        )
        for average in shown
    ]
    table = Table(["Scenario", "By", "Figure"], ["Difference"], rows, ["Verdict", "Mean"])
    title = f"Over {counted(len(report.baselines), 'seed')} ({CONFIDENCE:.0%} confidence interval)"
    too_few = any(a.difference and a.difference.verdict == "too_few" for a in shown)
    hint = f"A difference that is equal in every run needs {FEWEST_EQUAL} seeds or more." * too_few
    return Section(title, [table, Text(hint, "quiet"), HtmlOnly(lambda: _difference_charts(shown))])


def _difference_charts(shown: Sequence[Average]) -> Iterator[DifferenceChart]:
    own = [a for a in shown if (a.side, a.figure) == ("policy", "admitted") and a.difference]
    if own := own[:MOST_PLOTTED]:
        gaps = [average.difference for average in own if average.difference]
        labels, runs = [a.label for a in own], [a.differences for a in own]
        yield DifferenceChart(labels, runs, gaps, "admitted by the policy, less the baseline's")


def _finding_over_seeds(report: StudyReport) -> str:
    safe = (average for average in report.averages if average.label not in report.unsafe)
    own = (a.difference for a in safe if (a.side, a.figure) == ("policy", "admitted"))
    verdicts = Counter(VERDICT_WORDS[gap.verdict] for gap in own if gap)
    cases = {run.label for run in report.runs if run.scenario != BASELINE} - report.unsafe
    if verdicts:
        verdicts += Counter(unknown=len(cases) - verdicts.total())
    tally = ", ".join(f"{word} in {counted(n, 'case')}" for word, n in verdicts.items())
    seeds = counted(len(report.baselines), "seed")
    otherwise = " otherwise" * bool(report.unsafe - {BASELINE})
    return (
        tally and f"What the policy{otherwise} admits against the baseline, over {seeds}: {tally}."
    )


def _sweeps(report: StudyReport) -> Iterator[Block]:
    """The runs along a scenario's first numeric variable, for each setting of its others."""
    worded = {
        (r.scenario, n) for r in report.runs for n, v in r.point.items() if isinstance(v, str)
    }
    sweeps = defaultdict(list)
    for run in report.runs:
        variable = next((name for name in run.point if (run.scenario, name) not in worded), None)
        if variable and run.result:
            rest = point_label({name: v for name, v in run.point.items() if name != variable})
            sweeps[f"{run.scenario} ({rest})" if rest else run.scenario, variable].append(run)
    reading = "A line is the median over the seeds, and its band spans the seeds and the bounds."
    for (title, variable), runs in list(sweeps.items())[:MOST_SWEEPS]:
        charts = *_charts(report, runs, variable), sweep_chart(runs, variable)
        yield Section(title, [*charts, Text(f"{reading} Equal curves hide each other.", "quiet")])
    if len(sweeps) > MOST_SWEEPS:
        yield Text(f"Not drawn: {counted(len(sweeps) - MOST_SWEEPS, 'more sweep')}.", "quiet")


def _charts(report: StudyReport, runs: Sequence[Run], variable: str) -> Iterator[LineChart]:
    """The leading figure is always drawn; another only if it varies."""
    names = _figure_names(report)
    if report.by_room:
        asked = any(run.result and run.result["demand"] for run in runs)
        names = room_view.telling_figures(report, runs) + ["admitted"] * asked
    for name in names:
        curves = [curve for side in SIDES if (curve := _curve(runs, variable, side, name))]
        if (curves and name == names[0]) or len({y for curve in curves for y in curve.y}) > 1:
            yield LineChart(curves, variable, _label(name))


def _curve(runs: Sequence[Run], variable: str, side: str, name: str) -> Curve | None:
    at = defaultdict(list)
    for run in runs:
        if run.settled(side, name):
            at[float(run.point[variable])].append(run.figures(side)[name])
    if not (x := sorted(at)):
        return None
    found = "high" if name in ("soft_misses", "host_cost", FATAL) else "low"
    y = [median(getattr(figure, found) for figure in at[value]) for value in x]
    band = [min(f.low for f in at[v]) for v in x], [max(f.high for f in at[v]) for v in x]
    return Curve("policy" if side == "policy" else "best packing", x, y, band)


def _finding(report: StudyReport) -> str:
    """It leaves out the scenarios that overload hosts, since what they admit is no gain."""
    others = [r for r in report.runs if r.scenario != BASELINE and r.label not in report.unsafe]
    if not others:
        return ""
    noun = "other run" if report.unsafe - {BASELINE} else "run"

    def tally(side: str) -> str:
        found = (report.differences(run, side).get("admitted", Difference()) for run in others)
        verdicts = Counter(difference.verdict for difference in found)
        words = {"more": "more", "less": "less", "same": "the same", "unclear": "an open amount"}
        return ", ".join(f"{words[v]} in {verdicts[v]:,}" for v in words if verdicts[v])

    return (
        f"In {counted(len(others), noun)} against the baseline, the policy admits "
        f"{tally('policy')}; the best packing admits {tally('optimum')}."
    )


def _label(name: str) -> str:
    if name.startswith(HEADROOM):
        return f"Room for {name.removeprefix(HEADROOM)}"
    return {"admitted": "Admitted", FATAL: "Fatal losses"}.get(name) or objective_label(name)


def _figure_names(report: StudyReport) -> list[str]:
    return list(dict.fromkeys(name for run in report.runs for name in run.figures("policy")))


def _rows(report: StudyReport, run: Run, names: list[str]) -> Iterator[tuple[str, ...]]:
    label = f"{run.label}, seed {run.seed}" if len(report.baselines) > 1 else run.label
    if run.result is None:
        yield label, run.status.replace("_", " "), *["-"] * (len(names) + 1)
        return
    for side in SIDES:
        figures, differences = run.figures(side), report.differences(run, side)
        texts = []
        for name in names:
            figure = figures[name]
            text = span(figure)
            if name in run.unknown_on(side):
                texts.append("unknown")
                continue
            if not run.settled(side, name) and not name.startswith(HEADROOM):
                text = f"{number(figure.high)} found"
            if name == "admitted":
                text += f"/{number(run.result['demand'])}"
            texts.append(text + _bracket(differences.get(name)))
        if side == "policy":
            regret = span(Interval(**run.result["regret"]["admitted"]))
            regret = "unknown" if "admitted" in run.unknown_on(side) else regret
            yield label, "policy", texts[0], regret, *texts[1:]
        else:
            yield "", "best", texts[0], "", *texts[1:]


def _bracket(difference: Difference | None) -> str:
    if difference is None or difference.verdict == "same":
        return ""
    if difference.verdict == "unclear":
        return " (?)"
    ends = dict.fromkeys(end or 0 for end in (difference.low, difference.high))
    return f" ({' to '.join('+' * (end > 0) + number(end) for end in ends)})"


def _fields(
    report: StudyReport, run: Run, variables: list[str]
) -> Iterator[tuple[str, str | float | None]]:
    yield "scenario", run.scenario
    yield from ((f"sweep_{name}", run.point.get(name)) for name in variables)
    yield from (("seed", run.seed), ("policy", run.policy), ("displaced", run.displaced))
    yield "status", run.status
    yield "error", run.error
    yield "warnings", "; ".join(run.warnings)
    yield "misplaced", " ".join(run.misplaced)
    if run.result is None:
        return
    yield "demand", run.result["demand"]
    for name, value in run.result["objectives"].items():
        yield f"policy_{name}", value
        yield f"optimum_{name}", run.result["optimum"][name]["value"]
        yield f"optimum_{name}_bound", run.result["optimum"][name]["bound"]
        yield from ((f"{name}_regret_{end}", n) for end, n in run.result["regret"][name].items())
    for found in run.result["refusals"]:
        yield f"policy_refused:{found['flavor']}", found["refused"]
        yield f"optimum_refused:{found['flavor']}", found["optimum_refused"]
    for flavor, counts in run.result["headroom"].items():
        yield from (
            (f"{HEADROOM}{flavor}_{key}", n if n is None else +n) for key, n in counts.items()
        )
    for side in SIDES if run.losses else ():
        fatal = run.figures(side)[FATAL] if run.settled(side, FATAL) else None
        yield f"{side}_{FATAL}_low", fatal.low if fatal else None
        yield f"{side}_{FATAL}_high", fatal.high if fatal else None
    yield from (("verdict", found.verdict) for found in report.ranking if found.label == run.label)
    for stage in STAGES if run.load else ():
        running, lost = run.overload(stage), run.overload(stage, "one_host_lost")
        yield f"{stage}_overloaded", running.share if running else None
        yield f"{stage}_overloaded_with_a_host_lost", lost.share if lost else None
        yield f"{stage}_hottest_host", running.hottest if running else None
    for side in SIDES:
        for name, difference in report.differences(run, side).items():
            for part in ("low", "high", "verdict"):
                yield f"{side}_{name}_difference_{part}", getattr(difference, part)
    for average in report.averages_of.get(run.label, ()):
        prefix = f"{average.side}_{average.figure}_mean"
        yield prefix, average.mean.mean
        if gap := average.difference:
            yield f"{prefix}_difference", gap.mean
            for part in ("low", "high", "verdict"):
                yield f"{prefix}_difference_{part}", getattr(gap, part)
