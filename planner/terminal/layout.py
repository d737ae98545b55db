"""The pieces that every terminal report is made of."""

import textwrap
from collections.abc import Iterable, Sequence
from typing import IO

from rich.console import Console, Group, RenderableType
from rich.table import Table
from rich.text import Text

from planner.report.words import printable

WIDTH = 80


def console_for(stream: IO[str]) -> Console:
    console = Console(file=stream, markup=False, emoji=False, highlight=False)
    console.width = min(console.width, WIDTH) if stream.isatty() else WIDTH
    return console


def table(*headings: str, figures: Sequence[str] = ()) -> Table:
    """A table with no lines, and one row to a line. The `figures` columns align right."""
    grid = Table(box=None, pad_edge=False, header_style="bold")
    for heading in headings:
        grid.add_column(heading, justify="right" if heading in figures else "left", no_wrap=True)
    return grid


def folded(
    headings: Sequence[str], figures: Sequence[str], rows: Iterable[Sequence[str]]
) -> RenderableType:
    """What does not fit folds onto another line: a cut figure would mislead."""
    grid = table(*headings, figures=figures)
    for column in grid.columns:
        column.no_wrap, column.overflow = False, "fold"
    for row in rows:
        grid.add_row(*map(printable, row))
    return grid


def clipped(text: str, width: int, style: str = "") -> Text:
    line = Text(printable(text), style)
    line.truncate(width, overflow="ellipsis")
    return line


def paragraph(text: str, most_lines: int, first: str = "", rest: str = "") -> Text:
    """Wrapped text, with `first` before its first line and `rest` before the others."""
    lines = textwrap.wrap(
        printable(text),
        WIDTH,
        initial_indent=first,
        subsequent_indent=rest,
        max_lines=most_lines,
        placeholder=" ...",
        break_on_hyphens=False,
    )
    return Text("\n".join(lines))


def warning_list(
    warnings: Sequence[str], most: int | None = None, not_modelled: Iterable[str] = ()
) -> RenderableType | None:
    """If some are left out, what is not modelled is still named."""
    if not warnings:
        return None
    lines = [paragraph(warning, 6, "- ", "  ") for warning in warnings[:most]]
    if hidden := len(warnings) - len(lines):
        lines.append(Text(f"- {hidden:,} more; --json lists them all"))
        if omitted := ", ".join(dict.fromkeys(not_modelled)):
            lines.append(paragraph(f"not modelled: {omitted}", 4, "- ", "  "))
    return Group(Text(f"Warnings: {len(warnings):,}", "bold yellow"), *lines)


def spaced(*sections: RenderableType | None) -> Group:
    """The sections that exist, with an empty line between each two."""
    parts = [part for section in sections if section is not None for part in ("", section)]
    return Group(*parts[1:])
