"""A failure report at 80 columns."""

from decimal import Decimal

from rich.console import Group, RenderableType
from rich.text import Text

from instances.model.names import some_of
from planner.commands.failures.report import Case, FailureReport
from planner.report.words import counted
from planner.terminal.layout import clipped, folded, paragraph, spaced, warning_list

MOST_ROWS = 10
_VERDICTS = {
    True: "every guest finds a home",
    False: "guests are left without a home",
    None: "not decided",
}


def failure_summary(report: FailureReport) -> RenderableType:
    failing = report.failing
    lost = sum(case.stands_for for case in failing)
    tally = f"Cases: {_many(report.total)}. The scheduler fails in {_many(lost)}."
    if report.untried:
        tally += (
            f" Not tried: {_many(report.untried)}, for want of time or past the limit on cases."
        )
    return spaced(
        Group(clipped(report.name, 80, "bold"), paragraph(f"On {report.question}:", 3)),
        Group(
            paragraph(f"With {report.policy}: {_VERDICTS[report.policy_survives]}.", 3),
            Text(f"At best: {_VERDICTS[report.survives]}."),
            paragraph(tally, 4),
        ),
        _cases(failing) if failing else None,
        _worst(failing[0]) if failing else None,
        _memory(report) if report.peak_memory and (failing or report.total == 1) else None,
        warning_list(report.warnings),
    )


def _many(count: int) -> str:
    return f"{count:,}" if count < 10**15 else f"about {Decimal(count):.1e}"


def _cases(failing: list[Case]) -> RenderableType:
    figures = "Like cases", "Guests", "Scheduler", "Best", "Bound"
    rows = (
        (
            c.name,
            *map(_many, (c.stands_for, c.guests, len(c.policy_homeless), len(c.homeless), c.bound)),
        )
        for c in failing[:MOST_ROWS]
    )
    title = Text("Guests without a home", "bold cyan")
    return Group(title, folded(("Lost", *figures), figures, rows), *_more(len(failing)))


def _worst(case: Case) -> RenderableType:
    reasons = list(case.policy_homeless.items())
    best = some_of(case.homeless, MOST_ROWS) or "none"
    return Group(
        clipped(f"Worst case: {case.name}, with {counted(case.guests, 'guest')}", 80, "bold cyan"),
        *(paragraph(f"{guest}: {why}", 4, "- ", "  ") for guest, why in reasons[:MOST_ROWS]),
        *_more(len(reasons)),
        paragraph(f"Without a home in the best packing found: {best}.", 4),
    )


def _memory(report: FailureReport) -> RenderableType:
    figures = "Peak MiB", "Physical MiB", "Share"
    rows = (
        (host, f"{used:,}", f"{physical:,}", f"{used / physical:.0%}" if physical else "-")
        for host, used, physical in report.peak_memory[:MOST_ROWS]
    )
    title = Text("Memory of the hosts that the scheduler moves guests to", "bold cyan")
    return Group(title, folded(("Host", *figures), figures, rows), *_more(len(report.peak_memory)))


def _more(count: int) -> list[Text]:
    return [Text(f"{count - MOST_ROWS:,} more; --json lists them all")] if count > MOST_ROWS else []
