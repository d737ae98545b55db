"""The page of `planner explain`: the answer first, the evidence next, and a command last."""

from collections.abc import Iterator, Sequence

from instances.model.names import some_of
from planner.commands.explain.report import (
    Cause,
    Explanation,
    FunnelStage,
    HostChoice,
    LikeHosts,
    LogEntry,
)
from planner.report.blocks import Bar, Block, Bullets, Code, Facts, Page, Section, Table, Text, Tone
from planner.report.words import counted

_MOST_CAUSES, _MOST_GROUPS, _MOST_REASONS, _MOST_ITEMS = 6, 2, 4, 8


def page(report: Explanation) -> Page:
    sure: Tone = "good" if report.fits and not report.not_modelled else "warning"
    headed = len(report.log) > 1 or report.fits is not None
    failed_claims = [f"{a.host}: {a.failure}" for a in report.attempts if a.failure]
    causes = Bullets([_cause(cause) for cause in report.causes], _MOST_CAUSES)
    return Page(
        "",
        Text(report.summary, "bad" if report.fits is False else sure),
        [
            Facts(list(_answer(report))),
            *(_logged(entry, headed) for entry in report.log[-_MOST_ITEMS:-1]),
            *(_logged(entry, headed, report.main_cause) for entry in report.log[-1:]),
            Section("Fixes, each checked by replay", list(_fixes(report))),
            Section("Cannot help", [Bullets(report.cannot_help, _MOST_ITEMS)]),
            Section("Hosts left after each stage", [_funnel(report.funnel)]),
            Section("What is in the way (a host can have several)", [causes]),
            Section("Claims", [Bullets(failed_claims, _MOST_ITEMS)]),
            Section(f"Weights for {report.request}", list(_weights(report.choice))),
            Section("The whole batch", [Facts(list(_batch(report)))]),
        ],
        Section("Next", [Code(list(_commands(report)))]),
    )


def _answer(report: Explanation) -> Iterator[tuple[str, str]]:
    if report.needs and (report.asked == 1 or report.rejected):
        yield "Needs", report.needs
    if cause := report.main_cause or report.reason:
        yield "Main cause", cause
    for index, setting in enumerate(report.settings):
        yield "" if index else "Setting", setting
    if report.closest:
        yield "Closest", _with_reasons(report.closest, 1)
    if report.choice and report.asked == 1:
        yield "Why there", report.choice.summary
    if report.policy:
        yield "Policy", f"{report.policy}. {report.release}"


def _with_reasons(group: LikeHosts, names: int) -> str:
    reasons = list(dict.fromkeys(blocker.reason for blocker in group.blockers))
    more = "; ..." * (len(reasons) > _MOST_REASONS)
    return f"{some_of(group.hosts, names)}: {'; '.join(reasons[:_MOST_REASONS])}{more}"


def _fixes(report: Explanation) -> Iterator[Block]:
    items = []
    for fix in report.fixes:
        if fix.wanted == 1:
            result = f"lands on {fix.host}"
        elif fix.placed == fix.wanted:
            result = "both land" if fix.wanted == 2 else f"all {fix.wanted:,} such guests land"
        else:
            result = f"only {fix.placed:,} of the {fix.wanted:,} such guests land"
        items.append(f"{fix.summary}: {result}.")
    yield Bullets(items, numbered=True)
    if report.fixes and report.not_modelled:
        yield Text(f"The replay leaves out {some_of(report.not_modelled)}.")
    if report.fixes_cut_short:
        yield Text("Time ran out before every change was tried; raise --time-limit.")
    elif report.causes and not report.fixes:
        yield Text("None of the small changes that were tried helps.")


def _funnel(steps: Sequence[FunnelStage], opening: bool = True) -> Table:
    """A log does not say how many hosts there were before Placement, so it has no `opening` row."""
    total = steps[0].before if steps else 0
    first = [FunnelStage("all hosts", total, total)] if opening and steps else []
    rows = [
        (
            Text(step.stage, "" if step.left else "bad"),
            step.left,
            step.before - step.left or "",
            Bar(0, step.left / max(total, 1)),
        )
        for step in [*first, *steps]
    ]
    return Table(["Stage"], ["Left", "Removed"], rows, ["Share left"])


def _cause(cause: Cause) -> str:
    sentences = [f"{counted(cause.hosts, 'host')}, at {cause.stage}: {cause.summary}"]
    for group in cause.groups[:_MOST_GROUPS]:
        plain = all(blocker.reason == cause.summary for blocker in group.blockers)
        sentences.append(f"On {some_of(group.hosts) if plain else _with_reasons(group, 2)}")
    if rest := sum(len(group.hosts) for group in cause.groups[_MOST_GROUPS:]):
        sentences.append(f"And {counted(rest, 'host')} with other figures")
    return ". ".join(sentences) + "."


def _weights(choice: HostChoice | None) -> Iterator[Block]:
    if choice is None or len(choice.hosts) < 2:
        return
    hosts = choice.hosts[:3] + choice.hosts[3:][-1:]
    rows = [
        (
            name.removesuffix("Weigher"),
            *("*" * (h.lost_by == name) + _weight(h.weighers[name].contribution) for h in hosts),
        )
        for name in hosts[0].weighers
        if any(host.weighers[name].contribution for host in hosts)
    ]
    total = [Text(text, "strong") for text in ("Total", *(_weight(h.weight) for h in hosts))]
    titles = [f"#{host.rank} {host.host.partition('.')[0]}" for host in hosts]
    yield Table(["Weigher"], titles, [*rows, total])
    if any(host.lost_by for host in hosts):
        yield Text("* costs this host the most against #1", "quiet")


def _weight(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4f}"


def _batch(report: Explanation) -> Iterator[tuple[str, str]]:
    if report.asked > 1 and report.choice:
        yield "Hosts", some_of(dict.fromkeys(p.host for p in report.placements), 6)
        yield "The first", report.choice.summary
    if len(report.rejected) > 1:
        yield "Refused", some_of((entry.request for entry in report.rejected), 12)
    if conflict := report.conflict:
        yield "Conflict" if conflict.proven else "Optimum", conflict.summary
        if conflict.requests:
            yield "Requests", some_of(conflict.requests, 12)
        for index, limit in enumerate(conflict.limits[:_MOST_ITEMS]):
            yield "" if index else "Limits", limit
        if rest := conflict.limits[_MOST_ITEMS:]:
            yield "", f"and {len(rest):,} more; --json lists them all"


def _logged(entry: LogEntry, headed: bool, main_cause: str | None = None) -> Section:
    """The main cause stands at the top of the page, and is not repeated."""
    details = [
        line for line in entry.details if not (main_cause and line.endswith(f" {main_cause}"))
    ]
    agrees = entry.compared and not entry.disagreements
    blocks = (
        Text(entry.summary) if headed else None,
        _funnel(entry.funnel, opening=False),
        Bullets(details, _MOST_ITEMS),
        Bullets([f'Not a known reason: "{line}"' for line in entry.unknown_lines], _MOST_ITEMS),
        *(Text(f"Disagrees: {text}", "warning") for text in entry.disagreements),
        Text("The snapshot agrees with the log.") if agrees else None,
    )
    return Section(f"In the log: {entry.request_id or 'lines without a request id'}", blocks)


def _commands(report: Explanation) -> Iterator[Text]:
    for command in report.commands:
        yield Text(f"  # {command.purpose}", "quiet")
        yield Text(f"  {command}", "bad" if command.dangerous else "")
