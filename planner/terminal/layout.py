"""The pieces that every terminal report is made of."""

import textwrap
from collections.abc import Sequence
from typing import IO

from rich.console import Console, Group, RenderableType
from rich.table import Table
from rich.text import Text

from planner.terminal.words import printable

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


def spaced(*sections: RenderableType | None) -> Group:
    """The sections that exist, with an empty line between each two."""
    parts = [part for section in sections if section is not None for part in ("", section)]
    return Group(*parts[1:])
