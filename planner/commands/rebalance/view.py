"""The page of `planner rebalance`."""

from collections.abc import Mapping, Sequence
from math import floor

from instances.model.names import some_of
from planner.commands.rebalance.report import RebalanceReport
from planner.questions.load_view import (
    hottest_words,
    load_chart,
    measured_load_section,
    overload_cell,
    overloaded_words,
)
from planner.report.blocks import Cell, HtmlOnly, Page, Section, Table, Text
from planner.report.words import counted, number
from solvers import MethodReport, UnitMove


def page(report: RebalanceReport) -> Page:
    def ratio(weights: Mapping[str, float]) -> str:
        return " : ".join(map(number, weights.values()))

    setting = (
        f"{counted(report.guests, 'guest')} on {counted(report.nodes, 'node')}; "
        f"{counted(report.units, 'movable unit')}, {counted(report.candidate_count, 'candidate')}. "
        f"Threshold {number(report.threshold_percent)}%, margin {number(report.margin_percent)}%; "
        f"CPU : memory is {ratio(report.load_weights)} in the load, "
        f"{ratio(report.topsis_weights)} in TOPSIS."
    )
    best = report.reachable[-1]
    title = f"{'Proven best' if best.proven else 'Best found'} within {counted(best.k, 'move')}"
    ending = _migrations("Move", best.moves), _overfilled("Left overfilled", best.overfilled)
    dynamic, unbalanced = report.mode == "dynamic", report.fewest_moves["threshold"].bound > 0
    return Page(
        report.name,
        Text(f"The imbalance{' of the present load' * dynamic} is {report.imbalance:.2%}."),
        [
            Text(setting),
            _overfilled("Already overfilled", report.overfilled),
            Section("Imbalance by number of moves", [_comparison(report)]),
            Section("The fewest moves", [_fewest(report)]) if dynamic and unbalanced else None,
            _measured_load(report),
            *(_method(report, entry) for entry in report.methods),
            Section(title, ending) if best.moves else None,
        ],
        Text("This grades a heuristic. No move here is checked for capacity or storage.", "quiet"),
    )


def _comparison(report: RebalanceReport) -> Table:
    rows: list[Sequence[Cell]] = []
    for best in report.reachable:
        cells = [
            f"{entry.moves[best.k - 1].imbalance:.2%}"
            if best.k <= len(entry.moves)
            else f"stays at {entry.imbalance:.2%}"
            for entry in report.methods
        ]
        bound = Text(f"lower bound {floor(best.bound * 10_000) / 10_000:.2%}", "warning")
        proof = Text("proven best", "good") if best.proven else bound
        rows.append((best.k, *cells, f"{best.imbalance:.2%}", proof))
    methods = (entry.method for entry in report.methods)
    return Table(["Moves"], [*methods, "Least found"], rows, ["Proof"])


def _fewest(report: RebalanceReport) -> Table:
    goals: dict[str, tuple[str, Cell]] = {
        entry.method: (f"{entry.imbalance:.2%}, as {entry.method} leaves it", len(entry.moves))
        for entry in report.methods
    }
    goals["threshold"] = f"{number(report.threshold_percent)}%, the threshold", "-"
    rows: list[Sequence[Cell]] = []
    for name, (goal, made) in goals.items():
        fewest = report.fewest_moves[name]
        proven = fewest.found == fewest.bound
        proof = Text("proven", "good") if proven else Text(f"at least {fewest.bound}", "warning")
        rows.append((goal, made, "?" if fewest.found is None else fewest.found, proof))
    return Table(["To reach"], ["Proxmox's moves", "Fewest found"], rows, ["Proof"])


def _measured_load(report: RebalanceReport) -> Section | None:
    if not report.load:
        return None
    coverage, labels = report.load.coverage, {"today": "Today", "best": "After the best moves"}
    states = {labels.get(s.after, f"After {s.after}"): s for s in report.load.states}
    rows: list[Sequence[Cell]] = [
        (label, state.moves, overload_cell(state.overload), hottest_words(state.overload))
        for label, state in states.items()
    ]
    seen = "the load of one moment" if report.mode == "dynamic" else "the guests' sizes"
    key = f"The moves were chosen by {seen}, and no later move is replayed."
    return measured_load_section(
        coverage,
        Table(["CPU load"], ["Moves", "Overloaded"], rows, ["Hottest host"]),
        HtmlOnly(lambda: [load_chart({label: state.replay for label, state in states.items()})]),
        Text(f"{overloaded_words(coverage)} {key}", "quiet"),
    )


def _method(report: RebalanceReport, entry: MethodReport) -> Section:
    configured = " (selected by crs)" if entry.method == report.configured_method else ""
    ending = f"stops after {counted(len(entry.moves), 'move')}" if entry.moves else "moves nothing"
    blocks = (
        _migrations("Rank", entry.candidates),
        _migrations("Move", entry.moves),
        Text(f"It {ending}: {_why(report, entry)}."),
        _overfilled("Left overfilled", entry.overfilled),
    )
    return Section(f"{entry.method}{configured}", blocks)


def _why(report: RebalanceReport, entry: MethodReport) -> str:
    if move := entry.refused:
        return (
            f"the top move, {move.unit} to {move.target}, is predicted to take the imbalance from "
            f"{entry.imbalance:.2%} to {move.predicted:.2%}, which misses the margin"
        )
    if entry.stop == "threshold":
        return f"{entry.imbalance:.2%} is not above the threshold"
    if entry.stop == "time":
        return "the replay ran out of time, and Proxmox would go on"
    if entry.stop == "moves":
        return f"that is all of --moves, with {entry.imbalance:.2%} still above the threshold"
    return "the rules allow no move" if report.units else "no guest is movable"


def _migrations(title: str, moves: Sequence[UnitMove]) -> Table:
    figures = {"Imbalance": [f"{move.imbalance:.2%}" for move in moves]}
    predicted = [f"{move.predicted:.2%}" for move in moves if move.predicted is not None]
    if predicted and predicted != figures["Imbalance"]:
        figures["Predicted"] = predicted
    if scores := [f"{move.score:.4f}" for move in moves if move.score is not None]:
        figures["Score"] = scores
    rows = []
    for rank, (move, *cells) in enumerate(zip(moves, *figures.values(), strict=True), 1):
        others = f" +{len(move.guests) - 1}" if len(move.guests) > 1 else ""
        rows.append((rank, move.unit + others, move.source, move.target, *cells))
    return Table([title, "Unit", "From", "To"], list(figures), rows)


def _overfilled(label: str, nodes: Sequence[object]) -> Text | None:
    return Text(f"{label}: {some_of(map(str, nodes))}") if nodes else None
