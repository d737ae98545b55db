"""An explanation for the terminal: the answer first, the evidence next, a command last."""

import math
from collections.abc import Iterable, Iterator, Sequence

from rich.console import Group, RenderableType
from rich.segment import Segment, Segments
from rich.style import Style
from rich.text import Text

from instances.model.names import some_of
from planner.commands.explain.report import (
    Cause,
    Choice,
    Explanation,
    LikeHosts,
    LoggedRequest,
    Step,
)
from planner.report.words import counted, printable
from planner.terminal.layout import clipped, paragraph, spaced, table

_LINES = 8
_BAR = 24
_MOST_CAUSES, _MOST_GROUPS, _MOST_REASONS, _MOST_ITEMS = 6, 2, 4, 8


def explanation_view(report: Explanation) -> Group:
    return spaced(
        _answer(report),
        *(
            _logged(entry, len(report.log) > 1 or report.fits is not None)
            for entry in report.log[-_MOST_ITEMS:]
        ),
        _section("Fixes, each checked by replay", _fixes(report)),
        _section("Cannot help", _bullets(report.cannot_help)),
        _section("Hosts left after each stage", _funnel(report.funnel)),
        _section("What is in the way (a host can have several)", _causes(report.causes)),
        _section("Claims", _bullets([f"{h}: {why}" for h, why in report.attempts if why])),
        _section(f"Weights for {report.request}", _weights(report.choice)),
        _section("The whole batch", _batch(report)),
        _section("Warnings", _bullets(report.warnings)),
        Text(printable(f"Policy {report.policy}. {report.release}"), "dim")
        if report.policy
        else None,
        _section("Next", _commands(report)),
    )


def _section(title: str, lines: Iterable[RenderableType]) -> Group | None:
    body = list(lines)
    return Group(Text(printable(title), "bold"), *body) if body else None


def _styled(text: Text, style: str) -> Text:
    text.stylize(style)
    return text


def _labelled(label: str, text: str) -> Text:
    return paragraph(text, _LINES, f"  {label:<12}", " " * 14)


def _bullets(items: Sequence[str]) -> Iterator[Text]:
    yield from (paragraph(item, _LINES, "  - ", "    ") for item in items[:_MOST_ITEMS])
    yield from _rest(len(items) - _MOST_ITEMS)


def _rest(count: int) -> Iterator[Text]:
    if count > 0:
        yield Text(f"  ... and {count:,} more; --json has them all", "dim")


def _answer(report: Explanation) -> Group:
    colour = "green" if report.fits and not report.not_modelled else "yellow"
    style = f"bold {'red' if report.fits is False else colour}"
    lines = [_styled(paragraph(report.summary, _LINES), style)]
    if report.needs and (report.asked == 1 or report.rejected):
        lines.append(_labelled("Needs", report.needs))
    if cause := report.main_cause or report.reason:
        lines.append(_labelled("Main cause", cause))
    if report.closest:
        lines.append(_labelled("Closest", _with_reasons(report.closest, 1)))
    if report.choice and report.asked == 1:
        lines.append(_labelled("Why there", report.choice.summary))
    return Group(*lines)


def _with_reasons(group: LikeHosts, names: int) -> str:
    reasons = list(dict.fromkeys(blocker.reason for blocker in group.blockers))
    more = "; ..." * (len(reasons) > _MOST_REASONS)
    return f"{some_of(group.hosts, names)}: {'; '.join(reasons[:_MOST_REASONS])}{more}"


def _fixes(report: Explanation) -> Iterator[Text]:
    for number, fix in enumerate(report.fixes, 1):
        if fix.wanted == 1:
            result = f"lands on {fix.host}"
        elif fix.placed == fix.wanted:
            result = "both land" if fix.wanted == 2 else f"all {fix.wanted:,} such guests land"
        else:
            result = f"only {fix.placed:,} of the {fix.wanted:,} such guests land"
        yield paragraph(f"{fix.summary}: {result}.", _LINES, f"  {number}. ", "     ")
    if report.fixes and report.not_modelled:
        yield paragraph(f"The replay leaves out {some_of(report.not_modelled)}.", 3, "  ", "  ")
    if report.fixes_cut_short:
        yield Text("  Time ran out before every change was tried; raise --time-limit.")
    elif report.causes and not report.fixes:
        yield Text("  None of the small changes that were tried helps.")


def _funnel(steps: Sequence[Step], opening: bool = True) -> Iterator[Text]:
    """A log does not say how many hosts there were before Placement."""
    if not steps:
        return
    total = steps[0].before
    rows = [Step("all hosts", total, total)] * opening + list(steps)
    width = max(len(printable(step.stage)) for step in rows)
    for step in rows:
        bar = "#" * math.ceil(_BAR * min(step.left, total) / max(total, 1))
        lost = f"{step.left - step.before:,}" if step.left < step.before else ""
        style = "red" if not step.left else "" if lost or step is rows[0] else "dim"
        yield Text(f"  {printable(step.stage):<{width}} {step.left:>6,} {lost:>6}  {bar}", style)


def _causes(causes: Sequence[Cause]) -> Iterator[Text]:
    for cause in causes[:_MOST_CAUSES]:
        title = f"{counted(cause.hosts, 'host')}, at {cause.stage}: {cause.summary}"
        yield paragraph(title, 3, "  ", "    ")
        for group in cause.groups[:_MOST_GROUPS]:
            plain = all(blocker.reason == cause.summary for blocker in group.blockers)
            text = some_of(group.hosts) if plain else _with_reasons(group, 2)
            yield _styled(paragraph(text, 4, " " * 6, " " * 8), "cyan")
        if rest := sum(len(group.hosts) for group in cause.groups[_MOST_GROUPS:]):
            yield Text(f"      and {counted(rest, 'host')} with other figures", "dim")
    yield from _rest(len(causes) - _MOST_CAUSES)


def _weights(choice: Choice | None) -> Iterator[RenderableType]:
    if choice is None or len(choice.hosts) < 2:
        return
    hosts = choice.hosts[:3] + choice.hosts[3:][-1:]
    ranks = [f"#{host.rank}" for host in hosts]
    grid = table("  Weigher", *ranks, figures=ranks)
    # Long host names differ at the end, or before the domain.
    grid.add_row("", *(clipped(host.host.partition(".")[0][-12:], 12) for host in hosts))
    for name in hosts[0].weighers:
        shares = [host.weighers[name].contribution for host in hosts]
        if any(shares):
            cells = (
                f"{_weight(s)}{'*' if h.lost_by == name else ' '}"
                for s, h in zip(shares, hosts, strict=True)
            )
            grid.add_row(clipped(f"  {name.removesuffix('Weigher')}", 25), *map(Text, cells))
    grid.add_row("  Total", *(Text(f"{_weight(host.weight)} ") for host in hosts), style="bold")
    yield grid
    if any(host.lost_by for host in hosts):
        yield Text("  * costs this host the most against #1", "dim")


def _weight(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4f}"


def _batch(report: Explanation) -> Iterator[Text]:
    if report.asked > 1 and report.choice:
        yield _labelled("Hosts", some_of(dict.fromkeys(p.host for p in report.placements), 6))
        yield _labelled("The first", report.choice.summary)
    if len(report.rejected) > 1:
        yield _labelled("Refused", some_of((entry.request for entry in report.rejected), 12))
    if conflict := report.conflict:
        yield _labelled("Conflict" if conflict.proven else "Optimum", conflict.summary)
        if conflict.requests:
            yield _labelled("Requests", some_of(conflict.requests, 12))
        for number, limit in enumerate(conflict.limits[:_MOST_ITEMS]):
            yield _labelled("" if number else "Limits", limit)
        yield from _rest(len(conflict.limits) - _MOST_ITEMS)


def _logged(entry: LoggedRequest, headed: bool) -> Group | None:
    lines = [paragraph(entry.summary, _LINES, "  ", "  ")] if headed else []
    lines += [*_funnel(entry.funnel, opening=False), *_bullets(entry.details)]
    lines += [_styled(_labelled("Disagrees", text), "yellow") for text in entry.disagreements]
    if entry.compared and not entry.disagreements:
        lines.append(Text("  The snapshot agrees with the log."))
    return _section(f"In the log: {entry.request_id or 'lines without a request id'}", lines)


def _commands(report: Explanation) -> Iterator[RenderableType]:
    """Never wrapped, so that they can be pasted."""
    for command in report.commands:
        yield Text(printable(f"  # {command.purpose}"), "dim")
        style = Style(color="red", bold=True) if command.dangerous else None
        yield Segments([Segment(printable(f"  {command}"), style), Segment.line()])
