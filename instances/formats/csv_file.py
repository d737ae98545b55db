"""The one CSV reader. It takes tables as people and spreadsheets save them."""

import csv
import io
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from itertools import islice

from instances.errors import InputError, nearest
from instances.formats import limits
from instances.formats.files import FilePath, read_text

SEPARATORS = ",;\t"
HEADER_WITHIN_LINES = 50  # titles and remarks may stand above it
_TOTALS = ("total", "totals", "subtotal", "grand total", "sum")
_NUMBER = re.compile(r"[+-]?[0-9]{1,30}([.,][0-9]{0,30})?([eE][+-]?[0-9]{1,2})?")
GROUPED_DIGITS = re.compile(r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}")

csv.field_size_limit(max(csv.field_size_limit(), 2**24))  # a database cell holds much JSON


def parse_whole(text: str, least: int = 0, most: int = limits.AMOUNT) -> int:
    """A whole number, also as a spreadsheet writes it: 8.0, 8,0 or 8E+00."""
    if GROUPED_DIGITS.fullmatch(text):
        raise InputError(f"{text!r} is ambiguous; write it without a thousands or decimal mark")
    number = Decimal(text.replace(",", ".")) if _NUMBER.fullmatch(text) else None
    if number is None or number != int(number):
        raise InputError(f"should be a whole number in plain digits; got {text[:60]!r}")
    if number < least:
        rule = f"should be at least {least}" if least else "should not be negative"
        raise InputError(f"{rule}; got {text}")
    if number > most:
        raise InputError(f"{int(number):,} is past the limit of {most:,}")
    return int(number)


@dataclass(frozen=True, slots=True)
class CsvRow:
    """One row of a table. Its errors name the file, the line and the column."""

    file: FilePath
    line: int
    cells: Mapping[str, str]

    def text(self, column: str) -> str:
        """The cell's text, which is empty if the file lacks this optional column."""
        return self.cells.get(column, "")

    def name(self, column: str) -> str:
        if not 0 < len(self.text(column)) <= limits.NAME_LENGTH:
            raise self.error(column, f"should be a name of 1 to {limits.NAME_LENGTH} characters")
        return self.text(column)

    def whole(self, column: str, least: int = 0, most: int = limits.AMOUNT) -> int:
        try:
            return parse_whole(self.text(column), least, most)
        except InputError as error:
            raise self.error(column, error.cause) from None

    def one_of(self, column: str, allowed: Collection[str]) -> str:
        """The allowed word that the cell holds, in any letter case."""
        for word in allowed:
            if word.lower() == self.text(column).lower():
                return word
        raise self.error(column, f"should be one of {', '.join(allowed)}")

    def error(self, column: str, cause: str) -> InputError:
        return InputError(cause, f"line {self.line}, column {column}", self.file)


@dataclass(frozen=True)
class Header:
    """The line of a table that names its columns."""

    line: int
    separator: str
    written: Sequence[str]

    @cached_property
    def titles(self) -> list[str]:
        return [title_key(title) for title in self.written]

    def lacks(self, columns: Collection[str]) -> list[str]:
        return [column for column in columns if title_key(column) not in self.titles]


def has_columns(path: FilePath, columns: Collection[str]) -> bool:
    """Whether the header has most of these columns: enough to tell which table a file is."""
    return len(likeliest_header(read_text(path), columns).lacks(columns)) < len(columns) / 2


def header_titles(path: FilePath, columns: Collection[str]) -> list[str]:
    """The titles, as written, of the line that has most of these columns."""
    return list(likeliest_header(read_text(path), columns).written)


def read_table(
    path: FilePath,
    required: Collection[str],
    optional: Collection[str] = (),
    most_rows: int = limits.GUESTS,
) -> Iterator[CsvRow]:
    """The rows below the header, which is the first line that has the required columns.

    Column names match in any letter case, and other columns are ignored. Cells are trimmed.
    """
    text = read_text(path)
    header = likeliest_header(text, required)
    positions = column_positions(header, required, optional, path)
    rows = 0
    body = islice(enumerate(io.StringIO(text, newline=""), 1), header.line, None)
    for line, cells in split_records(body, header.separator, len(header.titles), path):
        if cells[0].casefold().rstrip(":") in _TOTALS:
            raise InputError("this looks like a row of totals; remove it", f"line {line}", path)
        if len(cells) < len(header.titles) and max(positions[c] for c in required) >= len(cells):
            cause = f"only {len(cells)} of the header's {len(header.titles)} cells"
            raise InputError(cause, f"line {line}", path)
        if (rows := rows + 1) > most_rows:
            raise InputError(f"more rows than the limit of {most_rows:,}", f"line {line}", path)
        named = {name: cells[at] for name, at in positions.items() if at < len(cells)}
        yield CsvRow(path, line, named)
    if not rows:
        raise InputError("there are no rows below the header", f"line {header.line}", path)


def named_once(rows: Iterator[CsvRow], column: str) -> Iterator[CsvRow]:
    lines: dict[str, int] = {}
    for row in rows:
        name = row.name(column)
        if lines.setdefault(name, row.line) != row.line:
            raise row.error(column, f"duplicate name {name!r}, first on line {lines[name]}")
        yield row


def title_key(title: str) -> str:
    return re.sub(r"[\s_-]+", "_", title.strip().casefold())


def likeliest_header(text: str, columns: Collection[str]) -> Header:
    top = islice(io.StringIO(text, newline=""), HEADER_WITHIN_LINES)
    lines = (line[: limits.TEXT_LENGTH] for line in top)
    candidates = (
        Header(number, separator, split_line(line, separator))
        for number, line in enumerate(lines, 1)
        for separator in SEPARATORS
    )
    return min(candidates, key=lambda h: len(h.lacks(columns)), default=Header(1, ",", ()))


def column_positions(
    header: Header, required: Collection[str], optional: Collection[str], path: FilePath
) -> dict[str, int]:
    place, missing = f"line {header.line}", header.lacks(required)
    if len(missing) == len(required):
        cause = f"found no header with the columns {', '.join(required)}"
        raise InputError(f"{cause}, separated by commas, semicolons or tabs", file=path)
    others = sorted(set(header.titles) - {title_key(column) for column in (*required, *optional)})
    for column in (*missing, *header.lacks(optional)):
        # Reading on without a misspelt optional column would drop its rule silently.
        near = nearest(column, others, 0.6 if missing else 0.85)
        if missing or near:
            hint = f"; is it misspelt as {near!r}?" if near else ""
            raise InputError(f"the header has no column {column}{hint}", place, path)
    present = [column for column in (*required, *optional) if title_key(column) in header.titles]
    for column in present:
        if header.titles.count(title_key(column)) > 1:
            raise InputError(f"the column {column} appears twice", place, path)
    return {column: header.titles.index(title_key(column)) for column in present}


def split_line(line: str, separator: str) -> list[str]:
    """The trimmed cells of one line. A line that is not CSV has one empty cell."""
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return [""]
    return [cell.strip() for cell in cells]


def split_records(
    lines: Iterable[tuple[int, str]], separator: str, columns: int, path: FilePath
) -> Iterator[tuple[int, list[str]]]:
    """The trimmed cells of each record that is not empty, with the number of its first line."""
    numbers: list[int] = []

    def texts() -> Iterator[str]:
        for number, text in lines:
            numbers.append(number)
            yield text

    try:
        for record in csv.reader(texts(), delimiter=separator, skipinitialspace=True, strict=True):
            cells = [cell.strip() for cell in record]
            if any(cells[columns:]):
                cause = f"{len(cells)} cells, but the header has {columns}"
                raise InputError(cause, f"line {numbers[0]}", path)
            if any(cells):
                yield numbers[0], cells
            numbers.clear()
    except csv.Error as error:
        raise InputError(f"not valid CSV: {error}", f"line {numbers[0]}", path) from None
