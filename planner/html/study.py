"""A study's page: the table, and curves for each sweep over numbers."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import median

from markupsafe import Markup

from instances.studies.sweeps import point_label
from planner.commands.whatif.report import SIDES, Run, StudyReport
from planner.commands.whatif.tables import READING, comparison, figure_label, figure_names, finding
from planner.html.charts import Curve, line_chart
from planner.html.frame import MOST_LISTED, render

MOST_SWEEPS = 12


def study_page(report: StudyReport) -> str:
    sweeps, table = list(_sweeps(report).items()), comparison(report)
    starts = range(0, len(table.rows), MOST_LISTED)
    return render(
        "study.html",
        kind="Study",
        subject=report.name,
        finding=finding(report),
        warnings=report.warnings,
        description=report.description,
        tables=[replace(table, rows=table.rows[start : start + MOST_LISTED]) for start in starts],
        reading=READING,
        sweeps=[
            (title, list(_charts(report, runs, variable)))
            for (title, variable), runs in sweeps[:MOST_SWEEPS]
        ],
        undrawn=len(sweeps[MOST_SWEEPS:]),
    )


def _sweeps(report: StudyReport) -> dict[tuple[str, str], list[Run]]:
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
    return sweeps


def _charts(report: StudyReport, runs: Sequence[Run], variable: str) -> Iterator[Markup]:
    """Admitted value is always drawn; another figure only if it varies."""
    for name in figure_names(report):
        curves = [curve for side in SIDES if (curve := _curve(runs, variable, side, name))]
        if name == "admitted" or len({y for curve in curves for y in curve.y}) > 1:
            yield line_chart(curves, variable, figure_label(name))


def _curve(runs: Sequence[Run], variable: str, side: str, name: str) -> Curve | None:
    at = defaultdict(list)
    for run in runs:
        if run.settled(side, name):
            at[float(run.point[variable])].append(run.figures(side)[name])
    if not (x := sorted(at)):
        return None
    found = "high" if name in ("soft_misses", "host_cost") else "low"
    y = [median(getattr(figure, found) for figure in at[value]) for value in x]
    band = [min(f.low for f in at[v]) for v in x], [max(f.high for f in at[v]) for v in x]
    return Curve("policy" if side == "policy" else "best packing", x, y, band)
