"""The report of `planner buy`."""

from collections.abc import Iterator

from rich.console import Group, RenderableType

from instances.model.names import some_of
from planner.commands.buy.report import PurchaseReport, Quote, RunOut
from planner.report.words import counted, number
from planner.terminal.layout import clipped, paragraph, spaced, table

_MOST_REASONS = 5


def purchase_report(report: PurchaseReport) -> RenderableType:
    spare = ", with room to lose any one host" if report.survive_failure else ""
    placed = counted(report.requests - len(report.unplaced), "request")
    verdicts = [_verdict(report.policy, report.scheduler), _verdict("At best", report.best)]
    if report.runs_out:
        verdicts.append(_run_out(report.policy, report.runs_out))
    sections = verdicts, list(_unplaced(report)), [f"warning: {w}" for w in report.warnings]
    return spaced(
        paragraph(f"What to buy for {placed}{spare}", 2),
        _baskets(report),
        *(Group(*(paragraph(t, 4, rest="  ") for t in lines)) for lines in sections if lines),
    )


def _baskets(report: PurchaseReport) -> RenderableType | None:
    quotes = report.scheduler, report.best
    grid = table("Host type", "Price", "Scheduler", "Best", figures=("Price", "Scheduler", "Best"))
    for name, price in report.prices.items():
        if any(name in quote.hosts for quote in quotes):
            counts = ("-" if q.price is None else number(q.hosts.get(name, 0)) for q in quotes)
            grid.add_row(clipped(name, 36), number(price), *counts)
    if not grid.rows:
        return None
    totals = ("-" if quote.price is None else number(quote.price) for quote in quotes)
    grid.add_row("Total price", "", *totals, style="bold")
    return grid


def _verdict(who: str, quote: Quote) -> str:
    bound = f"; none below {number(quote.bound)} will do" if quote.bound else ""
    if quote.price is None:
        homeless = f" Left without a host: {some_of(quote.homeless)}." if quote.homeless else ""
        if quote.status == "impossible":
            return f"{who}: no purchase from this catalogue will do.{homeless}"
        return f"{who}: no purchase was found in time{bound}.{homeless}"
    if not quote.hosts:
        return f"{who}: nothing to buy."
    proof = "proven cheapest" if quote.status == "optimal" else f"not proven cheapest{bound}"
    return (
        f"{who}: {counted(sum(quote.hosts.values()), 'host')} for {number(quote.price)}, {proof}."
    )


def _run_out(policy: str, months: RunOut) -> str:
    def when(month: int | None) -> str:
        if month is None:
            return f"after month {months.months}"
        return f"in month {month}" if month else "at once"

    best = when(months.best)
    if months.best != months.bound:
        latest = "" if months.bound is None else f" and no later than month {months.bound}"
        best = f"no sooner than month {months.best}{latest}"
    return (
        f"The present fleet runs out {when(months.scheduler)} under {policy}, and {best} at best."
    )


def _unplaced(report: PurchaseReport) -> Iterator[str]:
    by_reason: dict[str, list[str]] = {}
    for rejection in report.unplaced:
        by_reason.setdefault(rejection.reason, []).append(rejection.request)
    for reason, names in list(by_reason.items())[:_MOST_REASONS]:
        yield f"Left out: {some_of(names)}: {reason}"
    if len(by_reason) > _MOST_REASONS:
        yield f"--json lists all {len(report.unplaced):,} that are left out."
