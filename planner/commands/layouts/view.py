"""The report of `planner layouts`."""

from collections.abc import Iterator, Mapping

from rich.console import Group, RenderableType

from instances.model.names import some_of
from planner.commands.layouts.report import LayoutReport
from planner.report.words import counted, number
from planner.terminal.layout import paragraph, spaced, table

_MOST_KINDS = 12


def layout_report(report: LayoutReport) -> RenderableType:
    figures = "Scheduler", "Best", "Bound"
    grid = table("Admitted value", *figures, figures=figures)
    for label, found in ("Today's layouts", report.today), ("Advised layouts", report.advised):
        values = found.scheduler, found.best.value, found.best.bound
        grid.add_row(label, *(number(value or 0) for value in values))
    heading = f"{report.idle_cards:,} of {counted(report.cards, 'card')} can be laid out anew."
    sections = list(_changes(report)), list(_verdict(report))
    return spaced(
        paragraph(
            f"{heading} Value asked for: {number(report.asked)}. Policy: {report.policy}.", 3
        ),
        grid,
        *(Group(*(paragraph(t, 4, rest="  ") for t in lines)) for lines in sections if lines),
    )


def _changes(report: LayoutReport) -> Iterator[str]:
    alike: dict[str, list[str]] = {}
    for change in report.changes:
        what = f"{change.model}, from {_layout(change.today)} to {_layout(change.advised)}"
        alike.setdefault(what, []).append(f"{change.host}/{change.card}")
    for what, cards in list(alike.items())[:_MOST_KINDS]:
        yield f"{some_of(cards)}: {what}"
    if len(alike) > _MOST_KINDS or any(len(cards) > 3 for cards in alike.values()):
        yield "--json lists every card."


def _layout(partitions: Mapping[str, int]) -> str:
    return " + ".join(f"{n} x {profile}" for profile, n in partitions.items()) or "the whole card"


def _verdict(report: LayoutReport) -> Iterator[str]:
    count, proven = counted(len(report.changes), "card"), report.status == "optimal"
    if not report.changes:
        yield "Change nothing: " + (
            "no layout admits more." if proven else "nothing better was found."
        )
    elif proven:
        yield f"Change {count}. No layout admits more, and none as much with fewer changes."
    else:
        least = f"; admitting as much takes at least {report.fewest_changes:,}"
        yield f"Change {count}. Not proven best{least if report.fewest_changes else ''}."
    if (report.advised.scheduler or 0) < (report.today.scheduler or 0):
        yield f"Under {report.policy} the advised layouts admit less than today's."
    yield from (f"warning: {warning}" for warning in report.warnings)
