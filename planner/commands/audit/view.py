"""The page of `planner audit`: the gravest findings first, and like findings together."""

from collections.abc import Sequence
from itertools import groupby

from instances.model.names import some_of
from instances.model.units import amount, quantities, resource_label
from instances.nova.commands import in_safe_order
from planner.commands.audit.report import AuditReport
from planner.questions.audit.codes import KINDS
from planner.questions.audit.findings import Finding, HiddenCapacity
from planner.report.blocks import Bullets, Cell, Code, Page, Section, Table, Text, Tone
from planner.report.words import counted

_TONES: dict[str, Tone] = {"error": "bad", "warning": "warning", "notice": ""}
_MOST_SHOWN = 5


def page(report: AuditReport, everything: bool = False) -> Page:
    found = ", ".join(counted(n, severity) for severity, n in report.counts.items() if n)
    sizes = ", ".join(counted(n, noun.removesuffix("s")) for noun, n in report.audited.items())
    groups = groupby(report.findings, key=lambda finding: (finding.code, finding.suspected))
    return Page(
        f"{report.instance}: {found or 'no findings'}{' so far' * report.cut_short}",
        Text(f"Audited {sizes}."),
        [
            *(_findings(list(findings), everything) for _, findings in groups),
            _hidden(report.hidden) if report.hidden else None,
            Section("Not checked", [Bullets(report.not_checked)]),
        ],
        Text(report.release.replay_note, "quiet") if report.release else None,
        records=lambda: [
            {"severity": f.severity, "code": f.code, "suspected": f.suspected, "message": f.message}
            for f in report.findings
        ],
    )


def _findings(findings: Sequence[Finding], everything: bool) -> Section:
    first = findings[0]
    kind, suspected = KINDS[first.code], ", suspected" * first.suspected
    messages, most = [f.message for f in findings], None if everything else _MOST_SHOWN
    next_step = "Next, for the first:" if len(findings) > 1 else "Next:"
    blocks = (
        Text(f"{kind.title}:"),
        Bullets(messages, most, rest="--all lists them"),
        Text(kind.advice),
        Text(next_step) if first.commands else None,
        Code([Text(f"  {command}") for command in in_safe_order(first.commands)]),
    )
    title = f"{first.severity.upper()} {first.code}{suspected} ({len(findings):,})"
    return Section(title, blocks, _TONES[first.severity])


def _hidden(hidden: HiddenCapacity) -> Section:
    rows: list[Sequence[Cell]] = [
        (resource_label(name), *(amount(name, n) for n in (now, without, without - now)))
        for name, (now, without) in hidden.resources.items()
    ]
    if rows:
        rows += [(f"guests of {f}", a, b, b - a) for f, (a, b) in hidden.flavors.items()]
    hosts = some_of(hidden.hosts)
    held = quantities(hidden.out_of_service) if hidden.out_of_service else ""
    blocks = (
        Text(f"On {hosts}:" if rows else hosts and f"None yet: {hosts} would still be full."),
        Table(["Resource"], ["Free now", "Without them", "Hidden"], rows),
        Text(held and f"On hosts that are down or disabled: {held}."),
    )
    return Section("Capacity that these allocations hide", blocks)
