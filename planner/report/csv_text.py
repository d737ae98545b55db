"""Writes a page's records as CSV that a spreadsheet opens without running anything."""

import csv
import io
from collections.abc import Iterable, Iterator

from planner.report.blocks import Bar, Block, Cell, Page, Section, Table, Text
from planner.report.words import printable

_FORMULA_STARTS = ("=", "+", "-", "@")


def csv_text(page: Page) -> str:
    """The columns are the keys of all records, in the order in which they first appear."""
    if page.records:
        records = page.records()
        titles = list(dict.fromkeys(title for record in records for title in record))
        table = Table(titles, (), [[record.get(title) for title in titles] for record in records])
    else:
        table = next(_tables(page.blocks), Table((), (), ()))
    text = io.StringIO()
    # Quoted text stays in one cell also where a spreadsheet splits on semicolons.
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerows(map(_safe_value, row) for row in (table.titles, *table.rows))
    return text.getvalue()


def _tables(blocks: Iterable[Block | None]) -> Iterator[Table]:
    for block in blocks:
        if isinstance(block, Table):
            yield block
        elif isinstance(block, Section):
            yield from _tables(block.blocks)


def _safe_value(cell: Cell) -> str | float | None:
    if isinstance(cell, Bar):
        return cell.before + cell.added
    if not isinstance(cell, str | Text):
        return cell
    text = printable(cell if isinstance(cell, str) else cell.text)
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text
