"""What the page of `planner moves --reclaim` adds: the cost freed against the moves allowed."""

from instances import size
from planner.commands.moves.report import MovesReport
from planner.report.blocks import Curve, HtmlOnly, LineChart, Section, Table, Text
from planner.report.words import counted, gap, number

MOST_POINTS = 6  # The table shows so many points of the curve, evenly spaced in cost.


def savings_finding(report: MovesReport) -> Text:
    cost, freed = report.objectives["host_cost"], report.curve[-1]
    said = "No host was found that can be switched off"
    if report.emptied:
        said = f"{counted(len(report.emptied), 'host')} can be switched off with "
        said += counted(len(report.moves), "move") if report.moves else "no move"
        if stopped := sum(move.downtime for move in report.moves):
            said += f", {stopped:,} with downtime"
        said += f". That frees a cost of {number(freed.cost_freed)}"
    if cost.value is None or cost.bound is None:
        return Text(f"{said}.", "warning")
    if cost.value == cost.bound and not report.emptied:
        return Text("No plan saves cost by switching a host off.", "good")
    if cost.value == cost.bound:
        return Text(f"{said}. No plan frees more.", "good")
    more = f"{number(cost.value - cost.bound)} more ({gap(cost.value, cost.bound)})"
    return Text(f"{said}. Another plan might free up to {more}.", "warning")


def savings(report: MovesReport) -> Section | None:
    if len(curve := report.curve) < 2:
        return None
    steps = (curve[-1].cost_freed * (n + 1) / MOST_POINTS for n in range(MOST_POINTS))
    shown = dict.fromkeys(next((p for p in curve if p.cost_freed >= n), curve[-1]) for n in steps)
    rows = [(p.moves, size(p.memory_mb), p.hosts_freed, p.cost_freed) for p in shown]
    line = Curve("Cost freed", [p.moves for p in curve], [p.cost_freed for p in curve])
    caption = "Each step is a plan that was found. --max-moves asks for a plan of that length."
    chart = LineChart([line], "Moves allowed", "Cost freed", caption, steps=True)
    table = Table([], ["Moves", "Memory moved", "Hosts freed", "Cost freed"], rows)
    return Section("Cost freed against moves allowed", [HtmlOnly(lambda: [chart]), table])
