"""Draws a page for a terminal. Lines break between words, so that a name is never split."""

import io
import sys
import textwrap
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import rich.table
import rich.text
from rich.cells import cell_len
from rich.console import Console, RenderableType
from rich.live import Live

from planner.report.blocks import Bar, Block, Bullets, Cell, Code, Facts, Page, Section, Table, Text
from planner.report.words import number, printable, shortened

WIDTH = 80
_LEAST_WIDTH = 30  # Labels need this much. A narrower terminal wraps the lines itself.
_LONGEST_WORD = 44  # A longer name is cut in the middle in a table; a UUID still fits.
_WIDEST_UNWRAPPED = 15  # A cell that is no wider than this stays on one line.
_BAR_WIDTH = 16
_GAP = 2
_STYLES = {
    "": "",
    "strong": "bold",
    "quiet": "dim",
    "good": "green",
    "warning": "yellow",
    "bad": "red",
}


def terminal_text(page: Page, screen: Console | None = None) -> str:
    """The width, colours and character set are those of the `screen`, if there is one."""
    live = bool(screen and screen.is_terminal)
    width = max(_LEAST_WIDTH, min(screen.width, WIDTH)) if screen and live else WIDTH
    layout = _Layout(width, bool(screen and screen.options.ascii_only))
    # The lines are already wrapped, so this console is too wide to wrap them again.
    console = Console(file=(text := io.StringIO()), width=10**6, force_terminal=live)
    head = (Text(page.subject, "strong", 2), page.finding)
    parts: list[list[RenderableType]] = [
        [line for block in head for line in layout.paragraph(block, bold=True)]
    ]
    parts += [list(layout.block(block)) for block in page.content()]
    for index, part in enumerate(filter(None, parts)):
        console.print(*[""] * bool(index), *part, sep="\n")
    return "".join(line.rstrip() + "\n" for line in text.getvalue().splitlines())


@contextmanager
def live_line(line: Callable[[], str]) -> Iterator[None]:
    """Keep one changing line on standard error, and erase it at the end."""
    console = Console(file=sys.stderr)

    def draw() -> RenderableType:
        return rich.text.Text(line(), "cyan", no_wrap=True, overflow="ellipsis")

    with Live(console=console, get_renderable=draw, transient=True, redirect_stdout=False):
        console.show_cursor()  # An abort would leave it hidden.
        yield


@dataclass(frozen=True)
class _Layout:
    width: int
    ascii_only: bool

    def block(self, block: Block) -> Iterator[RenderableType]:
        match block:
            case Text():
                yield from self.paragraph(block)
            case Section(title, blocks, tone):
                yield from self.paragraph(Text(title, tone), bold=True)
                yield from (line for inner in blocks if inner for line in self.block(inner))
            case Bullets(items, most, numbered, rest, lines):
                for index, item in enumerate(items[:most], 1):
                    mark = f"{index}. " if numbered else "- "
                    yield from self.paragraph(Text(item, lines=lines), mark)
                yield from self._more(len(items), most, rest)
            case Facts(items):
                room = max(len(label) for label, _ in items) + _GAP
                for label, sentence in items:
                    yield from self.paragraph(Text(sentence), label.ljust(room))
            case Code(lines):
                yield from (rich.text.Text(printable(t.text), _STYLES[t.tone]) for t in lines)
            case Table():
                yield from self._table(block)
                yield from self._more(len(block.rows), block.most, "--json lists them all")

    def paragraph(
        self, text: Text, prefix: str = "", bold: bool = False
    ) -> Iterator[rich.text.Text]:
        lines = textwrap.wrap(
            " ".join(shortened(word, self.width - 4) for word in text.text.split(" ")),
            self.width,
            initial_indent=prefix,
            subsequent_indent=" " * len(prefix),
            max_lines=text.lines,
            placeholder=" ...",
            break_long_words=False,
            break_on_hyphens=False,
        )
        style = f"{'bold' * bold} {_STYLES[text.tone]}".strip()
        yield from (rich.text.Text(line, style) for line in lines)

    def _more(self, count: int, most: int | None, rest: str) -> Iterator[RenderableType]:
        if most is not None and count > most:
            yield from self.paragraph(Text(f"and {count - most:,} more; {rest}", "quiet"))

    def _table(self, table: Table) -> Iterator[RenderableType]:
        rows = [list(map(self._cell, row)) for row in (table.titles, *table.rows[: table.most])]
        columns = [[cell.plain for cell in column] for column in zip(*rows, strict=True)]
        widest = [max(map(cell_len, column)) for column in columns]
        least = [_least_width(*column) for column in columns]
        for index, shown in enumerate(self._column_groups(least, len(table.names))):
            widths = {column: widest[column] for column in shown}
            for _ in range(sum(widths.values()) + _GAP * (len(shown) - 1) - self.width):
                loosest = max(shown, key=lambda column: widths[column] - least[column])
                widths[loosest] = max(widths[loosest] - 1, least[loosest])
            grid = rich.table.Table(box=None, pad_edge=False, header_style="bold")
            for n in shown:
                side = "right" if table.is_figure(n) else "left"
                grid.add_column(rows[0][n], justify=side, width=widths[n])  # type: ignore[arg-type]
            for row in rows[1:]:
                grid.add_row(*(row[column] for column in shown))
            yield from [""] * bool(index)
            yield grid

    def _column_groups(self, least: Sequence[int], names: int) -> Iterator[list[int]]:
        """The columns in groups that fit the width. Each group starts with the names."""
        shown = list(range(names))
        for column in range(names, len(least)):
            needed = sum(least[n] + _GAP for n in shown) + least[column]
            if needed > self.width and len(shown) > names:
                yield shown
                shown = list(range(names))
            shown.append(column)
        yield shown

    def _cell(self, cell: Cell) -> rich.text.Text:
        if isinstance(cell, Bar):
            ends = cell.before, cell.before + cell.added
            before, used = (round(_BAR_WIDTH * min(end, 1)) for end in ends)
            old, new, free = "=#." if self.ascii_only else "═━·"
            return rich.text.Text.assemble(
                (old * before, "blue"),
                (new * (used - before), "cyan"),
                (free * (_BAR_WIDTH - used), "dim"),
            )
        if not isinstance(cell, Text):
            cell = Text(cell if isinstance(cell, str) else "-" if cell is None else number(cell))
        words = (shortened(word, _LONGEST_WORD) for word in cell.text.split(" "))
        return rich.text.Text(" ".join(words), _STYLES[cell.tone])


def _least_width(title: str, *cells: str) -> int:
    words = (word for text in (title, *cells) for word in text.split())
    short = (cell for cell in cells if len(cell) <= _WIDEST_UNWRAPPED)
    prose = _WIDEST_UNWRAPPED if any(len(cell) > _WIDEST_UNWRAPPED for cell in cells) else 0
    return max(prose, *map(cell_len, (*words, *short)))
