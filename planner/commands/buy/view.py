"""The page of `planner buy`."""

from collections.abc import Sequence

from instances.model.names import some_of
from instances.purchases import Quote
from planner.commands.buy.dated_view import dated_page
from planner.commands.buy.report import PurchaseReport
from planner.questions.views import grouped, run_out_text
from planner.report.blocks import Bullets, Cell, Page, Section, Table, Text
from planner.report.words import counted, number

_MOST_REASONS = 5


def page(report: PurchaseReport) -> Page:
    left_out = _left_out(report)
    if report.plan:
        return dated_page(report, report.plan, left_out)
    spare = ", with room to lose any one host" if report.survive_failure else ""
    placed = counted(report.requests - len(report.unplaced), "request")
    quotes = (report.policy, report.scheduler), ("At best", report.best)
    months = report.runs_out
    return Page(
        f"What to buy for {placed}{spare}",
        Text(" ".join(_verdict(who, quote, bool(report.doubt)) for who, quote in quotes)),
        [
            _purchases(report),
            run_out_text("The present fleet", report.policy, months) if months else None,
            left_out,
        ],
    )


def _left_out(report: PurchaseReport) -> Section:
    by_reason = grouped((rejection.reason, rejection.request) for rejection in report.unplaced)
    items = [f"{some_of(names)}: {reason}" for reason, names in by_reason.items()]
    return Section("Left out", [Bullets(items, _MOST_REASONS)])


def _purchases(report: PurchaseReport) -> Table:
    quotes = report.scheduler, report.best
    rows: list[Sequence[Cell]] = [
        (name, price, *(None if q.price is None else q.hosts.get(name, 0) for q in quotes))
        for name, price in report.prices.items()
        if any(name in quote.hosts for quote in quotes)
    ]
    if rows:
        rows.append((Text("Total price", "strong"), "", *(quote.price for quote in quotes)))
    return Table(["Host type"], ["Price", "Scheduler", "Best"], rows)


def _verdict(who: str, quote: Quote, in_doubt: bool) -> str:
    bound = f"; none below {number(quote.bound)} will do" if quote.bound else ""
    if quote.price is None:
        homeless = f" Left without a host: {some_of(quote.homeless)}." if quote.homeless else ""
        if quote.status == "impossible":
            return f"{who}: no purchase from this catalogue will do.{homeless}"
        return f"{who}: no purchase was found{' in time' * (not in_doubt)}{bound}.{homeless}"
    if not quote.hosts:
        return f"{who}: nothing to buy."
    proof = "proven cheapest" if quote.status == "optimal" else f"not proven cheapest{bound}"
    hosts = counted(sum(quote.hosts.values()), "host")
    return f"{who}: {hosts} for {number(quote.price)}, {proof}."
