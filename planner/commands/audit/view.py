"""An audit as an operator reads it: the gravest first, and like findings together."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from rich.console import Group, RenderableType
from rich.segment import Segment, Segments
from rich.text import Text

from instances.model.names import some_of
from instances.nova.commands import in_safe_order
from planner.commands.audit.codes import KINDS
from planner.commands.audit.report import AuditReport, Finding, HiddenCapacity, amounts_text
from planner.report.words import counted, printable
from planner.terminal.layout import clipped, paragraph, spaced, table

_STYLES = {"error": "bold red", "warning": "bold yellow", "notice": "bold"}
_MOST_SHOWN = 5
_MOST_LINES = 8


def audit_report(report: AuditReport, everything: bool = False) -> RenderableType:
    groups = groupby(report.findings, key=lambda finding: (finding.code, finding.suspected))
    return spaced(
        _headline(report),
        *(Group(*_group(list(findings), everything)) for _, findings in groups),
        Group(*_hidden(report.hidden)) if report.hidden else None,
        Group(*_notes(report)),
    )


def _headline(report: AuditReport) -> Group:
    found = ", ".join(counted(n, severity) for severity, n in report.counts.items() if n)
    sizes = ", ".join(counted(n, noun.removesuffix("s")) for noun, n in report.audited.items())
    verdict = paragraph(f"{report.instance}: {found or 'no findings'}", _MOST_LINES)
    verdict.stylize("bold")
    return Group(verdict, Text(f"Audited {sizes}."))


def _group(findings: Sequence[Finding], everything: bool) -> Iterator[RenderableType]:
    first = findings[0]
    kind, label = KINDS[first.code], first.severity.upper()
    detail = f" {first.code}{', suspected' if first.suspected else ''} ({len(findings):,})"
    yield Text.assemble((label, _STYLES[first.severity]), detail)
    yield Text(f"  {kind.title}:")
    shown = findings if everything else findings[:_MOST_SHOWN]
    for finding in shown:
        yield paragraph(finding.message, _MOST_LINES, "  - ", "    ")
    if len(shown) < len(findings):
        yield Text(f"  - and {len(findings) - len(shown):,} more; --all lists them")
    if kind.advice:
        yield paragraph(kind.advice, _MOST_LINES, "  ", "  ")
    if first.commands:
        yield Text("  Next, for the first:" if len(findings) > 1 else "  Next:")
    for command in in_safe_order(first.commands):
        # Never wrapped, so that it can be copied.
        yield Segments([Segment(printable(f"    {command}")), Segment.line()])


def _hidden(hidden: HiddenCapacity) -> Iterator[RenderableType]:
    yield Text("Capacity that these allocations hide", "bold")
    if hidden.resources:
        yield paragraph(f"On {some_of(hidden.hosts)}:", _MOST_LINES)
        figures = ("Free now", "Without them", "Hidden")
        grid = table("", *figures, figures=figures)
        guests = {f"guests of {name}": room for name, room in hidden.flavors.items()}
        for name, (now, without) in (*hidden.resources.items(), *guests.items()):
            grid.add_row(clipped(name, 40), f"{now:,}", f"{without:,}", f"{without - now:,}")
        yield grid
    elif hidden.hosts:
        yield paragraph(f"None yet: {some_of(hidden.hosts)} would still be full.", _MOST_LINES)
    if hidden.out_of_service:
        held = amounts_text(hidden.out_of_service)
        yield paragraph(f"On hosts that are down or disabled: {held}.", _MOST_LINES)


def _notes(report: AuditReport) -> Iterator[Text]:
    notes = [f"Not checked: {what}." for what in report.not_checked]
    if report.not_modelled:
        notes.append(f"Not modelled: {some_of(report.not_modelled, 8)}.")
    notes += [f"Note: {warning}" for warning in report.warnings]
    for note in (*notes, report.release.replay_note):
        yield paragraph(note, _MOST_LINES, rest="  ")
