"""A rebalancing report at 80 columns."""

from collections.abc import Mapping, Sequence
from math import floor

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from instances.model.names import some_of
from planner.commands.rebalance.report import MethodReport, Migration, Overfill, RebalanceReport
from planner.report.words import counted, number
from planner.terminal.layout import clipped, paragraph, spaced, table, warning_list


def rebalance_report(report: RebalanceReport) -> RenderableType:
    return spaced(
        _headline(report),
        _comparison(report),
        *(_method(report, entry) for entry in report.methods),
        _best(report),
        warning_list(report.warnings),
        Text("This grades a heuristic. No move here is checked for capacity or storage.", "dim"),
    )


def _headline(report: RebalanceReport) -> RenderableType:
    def ratio(weights: Mapping[str, float]) -> str:
        return " : ".join(map(number, weights.values()))

    sizes = (
        f"{counted(report.guests, 'guest')} on {counted(report.nodes, 'node')}; "
        f"{counted(report.units, 'movable unit')}, {counted(report.candidate_count, 'candidate')}"
    )
    settings = (
        f"Threshold {number(report.threshold_percent)}%, margin {number(report.margin_percent)}%; "
        f"CPU : memory is {ratio(report.load_weights)} in the load, "
        f"{ratio(report.topsis_weights)} in TOPSIS"
    )
    return Group(
        Text.assemble(clipped(report.name, 50, "bold"), f": imbalance {report.imbalance:.2%}"),
        paragraph(sizes, 2),
        paragraph(settings, 2),
        *_overfilled("Already overfilled", report.overfilled),
    )


def _comparison(report: RebalanceReport) -> RenderableType:
    figures = ("Moves", *(entry.method for entry in report.methods), "Least found")
    grid = table(*figures, "", figures=figures)
    for best in report.reachable:
        cells = [
            f"{entry.moves[best.k - 1].imbalance:.2%}"
            if best.k <= len(entry.moves)
            else f"stays at {entry.imbalance:.2%}"
            for entry in report.methods
        ]
        bound = Text(f"lower bound {floor(best.bound * 10_000) / 10_000:.2%}", "yellow")
        proof = Text("proven best", "green") if best.proven else bound
        grid.add_row(str(best.k), *cells, f"{best.imbalance:.2%}", proof)
    return Group(Text("Imbalance after at most so many moves", "bold cyan"), grid)


def _method(report: RebalanceReport, entry: MethodReport) -> RenderableType:
    configured = " (selected by crs)" if entry.method == report.configured_method else ""
    lines: list[RenderableType] = [Text(f"{entry.method}{configured}", "bold cyan")]
    for heading, moves in ("Rank", entry.candidates), ("Move", entry.moves):
        if moves:
            lines.append(_migrations(heading, moves))
    ending = f"stops after {counted(len(entry.moves), 'move')}" if entry.moves else "moves nothing"
    lines.append(paragraph(f"It {ending}: {_why(report, entry)}.", 4))
    return Group(*lines, *_overfilled("Left overfilled", entry.overfilled))


def _why(report: RebalanceReport, entry: MethodReport) -> str:
    if entry.refused:
        move = entry.refused
        return (
            f"the top move, {move.unit} to {move.target}, is predicted to take the imbalance from "
            f"{entry.imbalance:.2%} to {move.predicted:.2%}, which misses the margin"
        )
    if entry.stop == "threshold":
        return f"{entry.imbalance:.2%} is not above the threshold"
    if entry.stop == "moves":
        return f"that is all of --moves, with {entry.imbalance:.2%} still above the threshold"
    return "the rules allow no move" if report.units else "no guest is movable"


def _best(report: RebalanceReport) -> RenderableType | None:
    best = report.reachable[-1]
    if not best.moves:
        return None
    title = f"{'Proven best' if best.proven else 'Best found'} within {counted(best.k, 'move')}"
    overfilled = _overfilled("Left overfilled", best.overfilled)
    return Group(Text(title, "bold cyan"), _migrations("Move", best.moves), *overfilled)


def _migrations(heading: str, moves: Sequence[Migration]) -> Table:
    figures = {"Imbalance": [f"{move.imbalance:.2%}" for move in moves]}
    predicted = [f"{move.predicted:.2%}" for move in moves if move.predicted is not None]
    if predicted and predicted != figures["Imbalance"]:
        figures["Predicted"] = predicted
    if scores := [f"{move.score:.4f}" for move in moves if move.score is not None]:
        figures["Score"] = scores
    grid = table(heading, "Unit", "From", "To", *figures, figures=(heading, *figures))
    for rank, (move, *cells) in enumerate(zip(moves, *figures.values(), strict=True), 1):
        others = f" +{len(move.guests) - 1}" if len(move.guests) > 1 else ""
        unit = clipped(move.unit, 16 - len(others)) + others
        grid.add_row(str(rank), unit, clipped(move.source, 12), clipped(move.target, 12), *cells)
    return grid


def _overfilled(label: str, nodes: Sequence[Overfill]) -> list[Text]:
    listed = [f"{node.node} ({node.used_mb:,} of {node.memory_mb:,} MiB)" for node in nodes]
    return [paragraph(f"{label}: {some_of(listed)}", 3)] if nodes else []
