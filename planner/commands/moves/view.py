"""The page of `planner moves`."""

from collections.abc import Sequence

from instances import size, some_of
from planner.commands.moves.report import MovesReport
from planner.commands.moves.savings import savings, savings_finding
from planner.commands.moves.wave_view import wave_blocks, wave_finding
from planner.report.blocks import Cell, Facts, Page, Section, Table, Text
from planner.report.words import counted, objective_figure, objective_label

MOST_ROWS = 20


def page(report: MovesReport) -> Page:
    plan, known = report.plan, [(n, o) for n, o in report.objectives.items() if o.value is not None]
    rows = [
        (objective_label(name), *(objective_figure(name, n) for n in (entry.value, entry.bound)))
        for name, entry in known
    ]
    landing = dict.fromkeys(placement.host for placement in plan.placements)
    facts = {"New guests fit on": some_of(landing, 6), "Emptied": some_of(plan.emptied, 12)}
    moves = _moves(report)
    return Page(
        f"{report.cloud.name}: {report.question}, under the filters of {report.policy}",
        finding(report),
        [
            Table(["Objective"], ["Value", "Bound"], rows),
            Facts([(label, text) for label, text in facts.items() if text]),
            savings(report),
            *wave_blocks(report),
            Section("The moves, in order", [moves]),
        ],
        Text("This is a score, not a runbook. Nothing has been moved." * bool(plan.moves), "quiet"),
        records=lambda: [dict(zip(moves.titles, row, strict=True)) for row in moves.rows],  # type: ignore[arg-type]
    )


def finding(report: MovesReport) -> Text:
    if report.curve:
        return savings_finding(report)
    name, first = next(iter(report.objectives.items()))
    least = f"{objective_label(name).lower()}: at least {objective_figure(name, first.bound)}"
    least = f" ({least})" * (first.bound is not None)
    if report.waves:
        return wave_finding(report)
    if report.status == "impossible":
        return Text(f"It cannot be done: {report.reason}.", "bad")
    if not report.has_plan:
        return Text(f"Not decided: {report.reason}{least}.", "warning")
    if not report.moves:
        return Text("No server needs to move.", "good")
    said = f"It takes {counted(len(report.moves), 'move')}"
    if stopped := sum(move.downtime for move in report.moves):
        said += f", {stopped:,} with downtime"
    if report.status == "optimal":
        return Text(f"{said}. No plan does better.", "good")
    return Text(f"{said}. That is not proven best{least}.", "warning")


def _moves(report: MovesReport) -> Table:
    flavors = {server.name: server.demand.flavor for server in report.cloud.servers}
    wave_of = {turn + 1: n for n, wave in enumerate(report.waves) for turn in wave.moves}
    last = {(move.server, wave_of.get(turn)): turn for turn, move in enumerate(report.moves, 1)}
    rows: list[Sequence[Cell]] = []
    for turn, move in enumerate(report.moves, 1):
        parked = last[move.server, wave_of.get(turn)] != turn
        notes = ["downtime"] * move.downtime + ["parked"] * parked
        notes += [f"wave {wave_of[turn] + 1:,}"] if report.waves else []
        memory = size(flavors[move.server].ram)
        rows.append((turn, move.server, move.source, move.target, memory, ", ".join(notes)))
    return Table(["#", "Server", "From", "To"], ["Memory"], rows, ["Note"], MOST_ROWS)
