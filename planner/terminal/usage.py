"""The use of each resource, as a table with bars."""

from collections.abc import Sequence

from rich.console import Group, RenderableType
from rich.text import Text

from planner.commands.solve.usage import ResourceUse, Usage
from planner.report.words import counted
from planner.terminal.layout import WIDTH, clipped, table

MOST_ROWS = 12
BAR_CELLS = 20

_LABELS = {"inventory": "{}", "pages": "{} huge pages", "pci": "PCI {}"}


def usage_section(usage: Usage, ascii_only: bool) -> RenderableType | None:
    shown = _fullest(usage.resources)
    if not shown:
        return None
    figures = {
        "Running": [f"{use.running:,}" for use in shown],
        "New at peak" if usage.timed else "New": [f"{use.new:,}" for use in shown],
        "Capacity": [f"{use.capacity:,}" for use in shown],
        "Used": [_percent(use.share) for use in shown],
    }
    if not any(use.running for use in shown):
        del figures["Running"]
    room = WIDTH - sum(max(map(len, [name, *cells])) + 2 for name, cells in figures.items())
    labels = [clipped(resource_label(use), min(28, room - 2)) for use in shown]
    bar_cells = min(BAR_CELLS, room - max(8, *(label.cell_len for label in labels)) - 2)
    grid = table("Resource", *figures, "", figures=list(figures))
    for use, *row in zip(shown, labels, *figures.values(), strict=True):
        grid.add_row(*row, _bar(use, bar_cells, ascii_only))
    if hidden := len(usage.resources) - len(shown):
        return Group(grid, Text(f"and {counted(hidden, 'less used resource')}", "dim"))
    return grid


def _fullest(uses: Sequence[ResourceUse]) -> Sequence[ResourceUse]:
    if len(uses) <= MOST_ROWS:
        return uses
    by_share = sorted(uses, key=lambda use: 1 if use.share is None else use.share, reverse=True)
    kept = set(by_share[: MOST_ROWS - 1])
    return [use for use in uses if use in kept]


def resource_label(use: ResourceUse) -> str:
    return _LABELS[use.resource.kind].format(use.resource.name)


def _percent(share: float | None) -> str:
    """Only an empty resource reads 0%, and only a full one 100%."""
    if share is None:
        return "-"
    if 0 < share < 1:
        return "<1%" if share < 0.01 else f"{min(share, 0.99):.0%}"
    return f"{share:.0%}"


def _bar(use: ResourceUse, cells: int, ascii_only: bool) -> Text:
    if not use.capacity:
        return Text()
    running, used = (
        min(cells, round(cells * amount / use.capacity))
        for amount in (use.running, use.running + use.new)
    )
    old, new, free = "=#." if ascii_only else "═━·"
    return Text.assemble(
        (old * running, "blue"), (new * (used - running), "cyan"), (free * (cells - used), "dim")
    )
