"""A study in words and rows, for the terminal, the page and CSV alike."""

from collections import Counter
from collections.abc import Iterator

from instances.formats.result import Interval
from instances.studies.reader import BASELINE
from planner.commands.regret.finding import span
from planner.commands.regret.tables import TextTable
from planner.commands.whatif.report import HEADROOM, SIDES, Difference, Run, StudyReport
from planner.report.csv_text import Field, csv_text
from planner.report.words import counted, number, objective_label

READING = (
    "Each run has a line for its policy and one for the best packing. In brackets is the proven "
    "difference from the baseline: none if they are equal, and ? where bounds overlap. Admitted "
    "is out of the value asked for; regret is the value that the policy loses to the best packing."
)


def finding(report: StudyReport) -> str:
    others = [run for run in report.runs if run.scenario != BASELINE]

    def tally(side: str) -> str:
        found = (report.differences(run, side).get("admitted", Difference()) for run in others)
        verdicts = Counter(difference.verdict for difference in found)
        words = {"more": "more", "less": "less", "same": "the same", "unclear": "an open amount"}
        return ", ".join(f"{words[v]} in {verdicts[v]:,}" for v in words if verdicts[v])

    return (
        f"In {counted(len(others), 'run')} against the baseline, the policy admits "
        f"{tally('policy')}; the best packing admits {tally('optimum')}."
    )


def figure_label(name: str) -> str:
    if name.startswith(HEADROOM):
        return f"Room for {name.removeprefix(HEADROOM)}"
    return "Admitted" if name == "admitted" else objective_label(name)


def figure_names(report: StudyReport) -> list[str]:
    return list(dict.fromkeys(name for run in report.runs for name in run.figures("policy")))


def comparison(report: StudyReport) -> TextTable:
    names = figure_names(report) or ["admitted"]
    first, *rest = map(figure_label, names)
    headings = ("Scenario", "By", first, "Regret", *rest)
    rows = [row for run in report.runs for row in _rows(report, run, names)]
    return TextTable("", headings, rows, tuple(range(2, len(headings))))


def study_csv(report: StudyReport) -> str:
    variables = list(dict.fromkeys(name for run in report.runs for name in run.point))
    return csv_text([dict(_fields(report, run, variables)) for run in report.runs])


def _rows(report: StudyReport, run: Run, names: list[str]) -> Iterator[tuple[str, ...]]:
    label = f"{run.label}, seed {run.seed}" if len(report.baselines) > 1 else run.label
    if run.result is None:
        yield label, "failed", *["-"] * (len(names) + 1)
        return
    for side in SIDES:
        figures, differences = run.figures(side), report.differences(run, side)
        texts = []
        for name in names:
            figure = figures[name]
            text = span(figure)
            if not run.settled(side, name) and not name.startswith(HEADROOM):
                text = f"{number(figure.high)} found"
            if name == "admitted":
                text += f"/{number(run.result['demand'])}"
            texts.append(text + _bracket(differences.get(name)))
        if side == "policy":
            regret = span(Interval(**run.result["regret"]["admitted"]))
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


def _fields(report: StudyReport, run: Run, variables: list[str]) -> Iterator[tuple[str, Field]]:
    yield "scenario", run.scenario
    yield from ((f"sweep_{name}", run.point.get(name)) for name in variables)
    yield from (("seed", run.seed), ("policy", run.policy), ("displaced", run.displaced))
    yield "status", run.result["status"] if run.result else "failed"
    yield "error", run.error
    yield "warnings", "; ".join(run.warnings)
    if run.result is None:
        return
    yield "demand", run.result["demand"]
    for name, value in run.result["objectives"].items():
        yield f"policy_{name}", value
        yield f"optimum_{name}", run.result["optimum"][name]["value"]
        yield f"optimum_{name}_bound", run.result["optimum"][name]["bound"]
        yield from ((f"{name}_regret_{end}", n) for end, n in run.result["regret"][name].items())
    for flavor, counts in run.result["headroom"].items():
        yield from ((f"{HEADROOM}{flavor}_{key}", +n) for key, n in counts.items())
    for side in SIDES:
        for name, difference in report.differences(run, side).items():
            for part in ("low", "high", "verdict"):
                yield f"{side}_{name}_difference_{part}", getattr(difference, part)
