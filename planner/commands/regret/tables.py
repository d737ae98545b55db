"""The tables of a regret report as text, for the terminal and the page alike."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from instances.formats.result import Result
from planner.commands.regret.finding import ranked, span, spread
from planner.commands.regret.report import PolicyReport, RegretReport
from planner.report.words import counted, event_label, objective_figure, objective_label


@dataclass(frozen=True)
class TextTable:
    title: str
    headings: tuple[str, ...]
    rows: Sequence[tuple[str, ...]]
    figures: tuple[int, ...]
    """The columns that hold numbers."""


def ranking(report: RegretReport) -> TextTable:
    names = list(report.policies[0].regret)
    labels = ("Admitted" if name == "admitted" else objective_label(name) for name in names)
    headings = ("#", "Policy", *(text for label in labels for text in (label, "Regret")))
    rows = [(str(entry.rank), entry.policy, *_scores(entry)) for entry in ranked(report)]
    return TextTable("", headings, rows, (0, *range(2, len(headings))))


def details(report: RegretReport) -> list[TextTable]:
    entries = ranked(report)
    tables = (build(entries) for build in (_prefixes, _stranded, _shuffles, _events, _violations))
    return [table for table in (_over_time(entries), *tables) if table.rows]


def beside_optima(entries: Sequence[PolicyReport]) -> list[tuple[str, Result]]:
    """Each outcome and then each optimum, labelled. Policies with like filters share one."""
    firsts: dict[int, PolicyReport] = {}
    for entry in entries:
        firsts.setdefault(id(entry.optimum), entry)
    results = [(entry.policy, entry.outcome) for entry in entries]
    for entry in firsts.values():
        best = "optimum" if entry.optimum.status == "optimal" else "best found"
        results.append((f"{best} for {entry.policy}" if len(firsts) > 1 else best, entry.optimum))
    return results


def _over_time(entries: Sequence[PolicyReport]) -> TextTable:
    rows = [
        (label, f"{len(result.rejected):,}", f"{result.peak_hosts:,}")
        for label, result in beside_optima(entries)
        if result.peak_hosts is not None
    ]
    return TextTable(
        "Rejections and peak hosts", ("Policy", "Rejected", "Peak hosts"), rows, (1, 2)
    )


def _scores(entry: PolicyReport) -> Iterator[str]:
    for name, regret in entry.regret.items():
        yield objective_figure(name, entry.outcome.objectives[name].value)
        yield span(regret)


def _prefixes(entries: Sequence[PolicyReport]) -> TextTable:
    rows = [
        (
            entry.policy,
            entry.first_rejection,
            f"{entry.placed_prefix:,}",
            span(entry.longest_prefix),
        )
        for entry in entries
        if entry.first_rejection is not None
    ]
    headings = ("Policy", "Request", "Placed before it", "Longest prefix that fits")
    return TextTable("First rejection", headings, rows, (2, 3))


def _stranded(entries: Sequence[PolicyReport]) -> TextTable:
    rows = [
        (entry.policy, s.kind, f"{s.stranded:,} of {s.free:,}", ", ".join(s.blockers[:2]))
        for entry in entries
        for s in entry.stranded
        if s.stranded
    ]
    title = "Stranded: free at the end, but usable by no flavor in demand"
    headings = (
        "Policy",
        "Resource",
        "Stranded",
        "Largest blockers" if any(r[3] for r in rows) else "",
    )
    return TextTable(title, headings, rows, (2,))


def _shuffles(entries: Sequence[PolicyReport]) -> TextTable:
    rows, count = [], 0
    for entry in entries:
        if shuffles := entry.shuffles:
            count = shuffles.count
            low, high = (spread(shuffles.admitted_regret[end]) for end in ("low", "high"))
            admitted, cost = (spread(shuffles.objectives[n]) for n in ("admitted", "host_cost"))
            regret = low if low == high else f"at least {low}, at most {high}"
            rows.append((entry.policy, admitted, regret, cost))
    title = f"In {counted(count, 'other arrival order')}: median (least to most)"
    return TextTable(title, ("Policy", "Admitted", "Regret", "Host cost"), rows, (1, 2, 3))


def _events(entries: Sequence[PolicyReport]) -> TextTable:
    rows = [
        (entry.policy, event_label(name), f"{count:,}")
        for entry in entries
        for name, count in entry.outcome.counts.items()
        if count
    ]
    return TextTable("During the replay", ("Policy", "Event", "Times"), rows, (2,))


def _violations(entries: Sequence[PolicyReport]) -> TextTable:
    rows = [
        (entry.policy, f"{len(found):,}", f"{found[0].request or 'the result'}: {found[0].reason}")
        for entry in entries
        if (found := entry.outcome.violations)
    ]
    title = "Violations: placed against the rules, and not counted as admitted"
    return TextTable(title, ("Policy", "Count", "The first"), rows, (1,))
