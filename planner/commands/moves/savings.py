"""What the page of `planner moves --reclaim` adds: the cost freed against the moves allowed."""

from collections.abc import Iterator
from functools import partial

from instances.model.ha import is_cluster
from instances.model.units import size
from planner.commands.moves.report import MovesReport
from planner.questions.reclaim import Reclaim, cost_today
from planner.questions.views import (
    BY_QUORUM,
    CUT_SHORT,
    bolder_plans,
    cost_words,
    moves_words,
    promise_words,
)
from planner.report.blocks import Curve, HtmlOnly, LineChart, Section, Table, Text
from planner.report.words import counted

MOST_POINTS = 6  # The table shows this many points of the curve, evenly spaced in cost.


def savings_finding(report: MovesReport, found: Reclaim) -> Text:
    said = "No host was found that can be switched off."
    if report.emptied:
        moves = moves_words(len(report.moves), sum(move.downtime for move in report.moves))
        said = f"{counted(len(report.emptied), 'host')} can be switched off with {moves}."
        said += f" That frees {_cost(report, found.freed)}."
    if report.cut_short:
        return Text(f"{said} {CUT_SHORT}", "warning")
    if (most := found.most_freed) is None:
        return Text(said, "warning")
    if most == found.freed:
        proven = f"{said} No plan on the same terms frees more."
        said = proven if report.emptied else "No host can be switched off on these terms."
        return Text(said + f" {BY_QUORUM}" * found.limited_by_quorum, "good")
    return Text(
        f"{said} No plan on the same terms frees more than {_cost(report, most)}.", "warning"
    )


def saving_facts(report: MovesReport) -> Iterator[tuple[str, str]]:
    if (found := report.reclaim) and report.curve:
        terms, cluster, cost = report.terms, is_cluster(report.cloud), partial(_cost, report)
        by_pool = bool(terms.kept_free_by_pool)
        yield "Terms", promise_words(terms.spare, terms.kept_free, terms.months, cluster, by_pool)
        more = bolder_plans(found.with_downtime, found.by_allocations, found.freed, cost)
        yield "Beyond them", " ".join(more)


def _cost(report: MovesReport, cost: float) -> str:
    return cost_words(cost, cost_today(report.cloud)[1], report.cloud.cost_unit)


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
