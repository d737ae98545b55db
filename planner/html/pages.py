"""The pages of `regret`, `solve` and `simulate`."""

from collections.abc import Iterator
from itertools import accumulate

from instances.formats.result import Result
from instances.model.cloud import Cloud
from instances.model.names import some_of
from planner.commands.regret import finding as wording
from planner.commands.regret.report import RegretReport
from planner.commands.regret.tables import TextTable, beside_optima, details, ranking
from planner.commands.solve.rejections import group_rejections
from planner.commands.solve.usage import measure_usage
from planner.html.fleet import Fleet
from planner.html.frame import render
from planner.html.timeline import time_charts
from planner.report.words import counted, event_label, gap, objective_figure, objective_label
from planner.terminal.usage import resource_label

MOST_CARDS = 480
MOST_COMPARED = 8
MOST_OVER_TIME = 5
CURVE_POINTS = 300


def regret_page(report: RegretReport) -> str:
    from planner.html.charts import Curve, interval_chart, line_chart

    cloud, entries = report.cloud, wording.ranked(report)
    fleet = Fleet(cloud)
    compared = report.policies[:MOST_COMPARED]
    panels = {
        f"{objective_label(name)} regret": [entry.regret[name] for entry in entries]
        for name in entries[0].regret
    }
    over_time = time_charts(cloud, beside_optima(report.policies[:MOST_OVER_TIME]))
    rejects = not over_time and any(entry.first_rejection is not None for entry in compared)
    curves = [Curve(e.policy, *_losses(cloud, e.outcome)) for e in compared if rejects]
    cards = MOST_CARDS // len(compared)
    return render(
        "regret.html",
        kind="Regret report",
        subject=_subject(cloud),
        finding=wording.finding(report),
        warnings=report.warnings,
        wording=wording,
        report=report,
        chart=interval_chart([entry.policy for entry in entries], panels),
        curves=line_chart(curves, "Arrivals", "Not admitted", steps=True) if rejects else None,
        over_time=over_time,
        most_over_time=MOST_OVER_TIME,
        ranking=ranking(report),
        details=details(report),
        fleet=fleet,
        comparisons=[
            (
                e.policy,
                fleet.compare([e.outcome, e.optimum], cards),
                e.optimum,
                _rejections(cloud, e.outcome),
            )
            for e in compared
        ],
    )


def result_page(cloud: Cloud, result: Result) -> str:
    fleet, usage = Fleet(cloud), measure_usage(cloud, result.placements)
    tables = (_rejections(cloud, result), _violations(result), _events(result))
    label = result.policy if result.policy and result.status == "heuristic" else "this packing"
    return render(
        "result.html",
        kind="Replay" if result.status == "heuristic" else "Packing",
        subject=_subject(cloud),
        finding=_outcome(cloud, result, usage.hosts_used),
        warnings=result.warnings,
        tiles=list(_tiles(result)),
        over_time=time_charts(cloud, [(label, result)]),
        usage=usage,
        resource_label=resource_label,
        tables=[table for table in tables if table.rows],
        fleet=fleet,
        kinds=fleet.compare([result], MOST_CARDS),
    )


def _subject(cloud: Cloud) -> str:
    sizes = f"{counted(len(cloud.requests), 'request')} on {counted(len(cloud.hosts), 'host')}"
    return f"{cloud.name}: {sizes}"


def _outcome(cloud: Cloud, result: Result, hosts_used: int) -> str:
    admits = (
        f"admits {wording.admitted_count(result):,} of {counted(len(cloud.requests), 'request')} "
        f"and uses {hosts_used:,} of {counted(len(cloud.hosts), 'host')}"
    )
    if result.status == "heuristic":
        return f"{result.policy} {admits}."
    under = f" under the filters of {result.policy}" if result.policy else ""
    proof = "is proven optimal" if result.status == "optimal" else "is valid, not proven optimal"
    return f"This packing {admits}. It {proof}{under}."


def _tiles(result: Result) -> Iterator[tuple[str, str, str]]:
    for name, entry in result.objectives.items():
        if entry.value is None or entry.bound is None:
            proof = ""
        elif entry.value == entry.bound:
            proof = "proven"
        else:
            proof = f"bound {objective_figure(name, entry.bound)}, {gap(entry.value, entry.bound)}"
        yield objective_label(name), objective_figure(name, entry.value), proof
    if result.peak_hosts is not None:
        yield "Rejections", f"{len(result.rejected):,}", ""
        yield "Peak hosts", f"{result.peak_hosts:,}", "in use at once"


def _losses(cloud: Cloud, outcome: Result) -> tuple[list[int], list[int]]:
    """How many of the first so many arrivals were not admitted."""
    lost = {entry.request for entry in outcome.rejected} | {v.request for v in outcome.violations}
    arrivals = (request for arrives, request in cloud.timeline() if arrives)
    totals = [0, *accumulate(int(request.name in lost) for request in arrivals)]
    points = [*range(0, len(totals) - 1, 1 + len(totals) // CURVE_POINTS), len(totals) - 1]
    return points, [totals[point] for point in points]


def _rejections(cloud: Cloud, result: Result) -> TextTable:
    rows = [
        (f"{len(g.requests):,}", g.flavor, some_of(g.requests, 2), g.stage, g.reason)
        for g in group_rejections(cloud, result.rejected)
    ]
    return TextTable("Rejected", ("Count", "Flavor", "Requests", "Stage", "Reason"), rows, (0,))


def _violations(result: Result) -> TextTable:
    rows = [(v.request or "the result", v.rule, v.reason) for v in result.violations]
    title = "Violations: placed against the rules, and not counted as admitted"
    return TextTable(title, ("Request", "Rule", "Reason"), rows, ())


def _events(result: Result) -> TextTable:
    rows = [(event_label(name), f"{count:,}") for name, count in result.counts.items() if count]
    return TextTable("During the replay", ("Event", "Times"), rows, (1,))
