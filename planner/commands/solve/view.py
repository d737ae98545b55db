"""A result on one screen, whatever the size of the cloud."""

from collections.abc import Sequence

from rich.console import Console, Group, RenderableType
from rich.table import Table
from rich.text import Text

from instances.formats.result import Objective, Placement, Result
from instances.model.cloud import Cloud
from instances.model.names import some_of
from planner.commands.solve.rejections import group_rejections
from planner.commands.solve.usage import Usage, measure_usage
from planner.report.words import counted, event_label, gap, objective_figure, objective_label
from planner.terminal.layout import WIDTH, clipped, paragraph, spaced, table
from planner.terminal.usage import usage_section

SCREEN_LINES = 40
MOST_REJECTION_GROUPS = 3
MOST_WARNINGS = 3

_STATUS = {
    "optimal": ("proven optimal", "bold green"),
    "feasible": ("valid, not proven optimal", "bold yellow"),
    "heuristic": ("heuristic", "bold"),
}


def summary(console: Console, cloud: Cloud, result: Result, footer: str) -> RenderableType:
    usage = measure_usage(cloud, result.placements)
    top = [
        _headline(cloud, result, usage),
        _objectives(result),
        _replay(result),
        usage_section(usage, console.options.ascii_only),
    ]
    rejections, ending = _rejections(cloud, result), clipped(footer, WIDTH, "dim")
    few = 0 < len(result.placements) < SCREEN_LINES
    warnings = _warnings(result, most=SCREEN_LINES, lines_each=SCREEN_LINES)
    # When room runs out, the placements go first, and then the warnings are shortened.
    for placements in (_placements(result.placements) if few else None, None):
        report = spaced(*top, placements, rejections, warnings, ending)
        if len(console.render_lines(report)) <= SCREEN_LINES:
            return report
    return spaced(*top, rejections, _warnings(result, MOST_WARNINGS, lines_each=2), ending)


def _headline(cloud: Cloud, result: Result, usage: Usage) -> RenderableType:
    status, style = _STATUS[result.status]
    if result.policy:
        policy = clipped(result.policy, 24)
        replayed = result.status == "heuristic"
        status = f"replay of {policy}" if replayed else f"{status} under {policy}"
    title = Text.assemble(
        clipped(cloud.name, min(50, WIDTH - 2 - len(status)), "bold"), ": ", (status, style)
    )
    counts = [
        f"{len(result.placements):,} of {counted(len(cloud.requests), 'request')} placed",
        f"{usage.hosts_used:,} of {counted(len(cloud.hosts), 'host')} used",
    ]
    if cloud.servers:
        counts.append(counted(len(cloud.servers), "running server"))
    lines = [title, Text(", ".join(counts))]
    if result.peak_hosts is not None:
        peak = f"peak of {counted(result.peak_hosts, 'host')} in use at once"
        lines.append(Text(f"Over time: {counted(len(result.rejected), 'rejection')}, {peak}"))
    return Group(*lines)


def _replay(result: Result) -> RenderableType | None:
    events = ", ".join(f"{event_label(name)}: {n:,}" for name, n in result.counts.items() if n)
    lines = [paragraph(f"During the replay, {events}", 2)] if events else []
    if result.violations:
        count, first = len(result.violations), result.violations[0]
        lines.append(Text(f"Violations, not counted as admitted: {count:,}", "bold red"))
        lines.append(paragraph(f"{first.request} ({first.rule}): {first.reason}", 2, "- ", "  "))
    return Group(*lines) if lines else None


def _objectives(result: Result) -> Table:
    if result.status == "heuristic":
        grid = table("Objective", "Value", figures=("Value",))
        for name, entry in result.objectives.items():
            grid.add_row(objective_label(name), objective_figure(name, entry.value))
        return grid
    grid = table("Objective", "Value", "Bound", "", figures=("Value", "Bound"))
    for name, entry in result.objectives.items():
        figures = (objective_figure(name, figure) for figure in (entry.value, entry.bound))
        grid.add_row(objective_label(name), *figures, _proof(entry))
    return grid


def _proof(entry: Objective) -> Text:
    if entry.value is None or entry.bound is None:
        return Text()
    if entry.value == entry.bound:
        return Text("proven", "green")
    return Text(gap(entry.value, entry.bound), "yellow")


def _placements(placements: Sequence[Placement]) -> Table:
    columns = {
        "Request": [clipped(placement.request, 20) for placement in placements],
        "Host": [clipped(placement.host, 20) for placement in placements],
        "Cells": [clipped(",".join(map(str, placement.cells)), 9) for placement in placements],
    }
    room = WIDTH - sum(max(5, *(c.cell_len for c in cells)) + 4 for cells in columns.values())
    columns["Devices, providers"] = [clipped(_devices(p), room) for p in placements]
    filled = {heading: cells for heading, cells in columns.items() if any(cells)}
    grid = table(*filled)
    for row in zip(*filled.values(), strict=True):
        grid.add_row(*row)
    return grid


def _devices(placement: Placement) -> str:
    pools = [name if count == 1 else f"{name} x{count}" for name, count in placement.pci.items()]
    return ", ".join([*pools, *placement.providers])


def _rejections(cloud: Cloud, result: Result) -> RenderableType | None:
    groups = group_rejections(cloud, result.rejected)
    if not groups:
        return None
    lines = [Text(f"Rejected: {len(result.rejected):,}", "bold red")]
    for group in groups[:MOST_REJECTION_GROUPS]:
        who = f"{len(group.requests):,} x {group.flavor} ({some_of(group.requests, 1)})"
        why = f"{clipped(who, 60)}, {group.stage}: {group.reason}"
        lines.append(paragraph(why, 2, "- ", "  "))
    if rest := groups[MOST_REJECTION_GROUPS:]:
        flavors = some_of(dict.fromkeys(group.flavor for group in rest))
        more = f"- {sum(len(group.requests) for group in rest):,} more, of flavor {flavors}"
        lines.append(clipped(more, WIDTH))
    return Group(*lines)


def _warnings(result: Result, most: int, lines_each: int) -> RenderableType | None:
    if not result.warnings:
        return None
    shown = result.warnings
    if len(shown) > most:
        shown = shown[: most - 1]
    lines = [paragraph(warning, lines_each, "- ", "  ") for warning in shown]
    if hidden := len(result.warnings) - len(shown):
        lines.append(Text(f"- {hidden:,} more; --json lists them all"))
        if result.not_modelled:
            lines.append(clipped(f"- not modelled: {some_of(result.not_modelled)}", WIDTH))
    return Group(Text(f"Warnings: {len(result.warnings):,}", "bold yellow"), *lines)
