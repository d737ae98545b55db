"""The page of `planner layouts`."""

from instances.mig_layouts import layout_words
from instances.model.names import some_of
from planner.commands.layouts.report import LayoutReport
from planner.questions.views import grouped
from planner.report.blocks import Bullets, Page, Table, Text
from planner.report.words import counted, number

_MOST_KINDS = 12


def page(report: LayoutReport) -> Page:
    sides = {"Today's layouts": report.today, "Advised layouts": report.advised}
    rows = [(n, side.scheduler, side.best.value, side.best.bound) for n, side in sides.items()]
    alike = grouped(
        (
            f"{c.model}, from {layout_words(c.today)} to {layout_words(c.advised)}",
            f"{c.host}/{c.card}",
        )
        for c in report.changes
    )
    advised = report.advised.scheduler
    worse = advised is not None and advised < (report.today.scheduler or 0)
    return Page(
        f"{report.idle_cards:,} of {counted(report.cards, 'card')} can be laid out anew.",
        Text(_verdict(report)),
        [
            Text(f"Value asked for: {number(report.asked)}. Policy: {report.policy}."),
            Table(["Admitted value"], ["Scheduler", "Best", "Bound"], rows),
            Bullets([f"{some_of(cards)}: {what}" for what, cards in alike.items()], _MOST_KINDS),
            Text(f"Under {report.policy} the advised layouts admit less than today's." * worse),
        ],
    )


def _verdict(report: LayoutReport) -> str:
    count, proven = counted(len(report.changes), "card"), report.status == "optimal"
    if not report.idle_cards:
        return "No card can be changed: each is in use, has no MIG, or is on a host out of service."
    if not report.changes:
        why = "no layout admits more" if proven else "nothing better was found"
        return f"Change nothing: {why}."
    if proven:
        return f"Change {count}. No layout admits more, and none as much with fewer changes."
    least = f"; admitting as much takes at least {report.fewest_changes:,}"
    return f"Change {count}. Not proven best{least if report.fewest_changes else ''}."
