"""CSV files as people and spreadsheets save them."""

import csv
import io
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import islice

from instances.errors import InputError, suggestion
from instances.formats import limits
from instances.formats.files import FilePath, read_text

_SEPARATORS = ",;\t"
_HEADER_WITHIN_LINES = 50
_TOTALS = ("total", "totals", "subtotal", "grand total", "sum")
_NUMBER = re.compile(r"[+-]?[0-9]{1,30}([.,][0-9]{0,30})?([eE][+-]?[0-9]{1,2})?")
_GROUPED_DIGITS = re.compile(r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}")


def parse_whole(text: str, least: int = 0, most: int = limits.AMOUNT) -> int:
    """A whole number, also as a spreadsheet writes it: 8.0, 8,0 or 8E+00."""
    if _GROUPED_DIGITS.fullmatch(text):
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
class Row:
    file: FilePath
    line: int
    cells: Mapping[str, str]

    def text(self, column: str) -> str:
        """Empty if the cell is, or if the file lacks this optional column."""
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

    def error(self, column: str, cause: str) -> InputError:
        return InputError(cause, f"line {self.line}, column {column}", self.file)


@dataclass(frozen=True)
class _Header:
    line: int
    separator: str
    titles: Sequence[str]

    def lacks(self, columns: Collection[str]) -> list[str]:
        return [column for column in columns if _key(column) not in self.titles]


def has_columns(path: FilePath, columns: Collection[str]) -> bool:
    """Whether the header has most of these columns: enough to tell which table a file is."""
    return len(_likeliest_header(read_text(path), columns).lacks(columns)) < len(columns) / 2


def read_table(
    path: FilePath,
    required: Collection[str],
    optional: Collection[str] = (),
    most_rows: int = limits.GUESTS,
) -> Iterator[Row]:
    """The rows below the header, which is the first line that has the required columns.

    Column names match in any letter case, and other columns are ignored. Cells are trimmed.
    """
    text = read_text(path)
    header = _likeliest_header(text, required)
    positions = _positions(header, required, optional, path)
    rows = 0
    for line, cells in _records(text, header, path):
        if cells[0].casefold().rstrip(":") in _TOTALS:
            raise InputError("this looks like a row of totals; remove it", f"line {line}", path)
        if any(cells[len(header.titles) :]):
            cause = f"{len(cells)} cells, but the header has {len(header.titles)}"
            raise InputError(cause, f"line {line}", path)
        if len(cells) < len(header.titles) and max(positions[c] for c in required) >= len(cells):
            cause = f"only {len(cells)} of the header's {len(header.titles)} cells"
            raise InputError(cause, f"line {line}", path)
        if (rows := rows + 1) > most_rows:
            raise InputError(f"more rows than the limit of {most_rows:,}", f"line {line}", path)
        yield Row(
            path, line, {name: cells[at] for name, at in positions.items() if at < len(cells)}
        )
    if not rows:
        raise InputError("there are no rows below the header", f"line {header.line}", path)


def named_once(rows: Iterator[Row], column: str) -> Iterator[Row]:
    lines: dict[str, int] = {}
    for row in rows:
        name = row.name(column)
        if lines.setdefault(name, row.line) != row.line:
            raise row.error(column, f"duplicate name {name!r}, first on line {lines[name]}")
        yield row


def _key(title: str) -> str:
    return re.sub(r"[\s_-]+", "_", title.strip().casefold())


def _likeliest_header(text: str, columns: Collection[str]) -> _Header:
    lines = islice(io.StringIO(text, newline=""), _HEADER_WITHIN_LINES)
    candidates = (
        _Header(number, separator, _titles(line, separator))
        for number, line in enumerate(lines, 1)
        for separator in _SEPARATORS
    )
    return min(candidates, key=lambda h: len(h.lacks(columns)), default=_Header(1, ",", ()))


def _titles(line: str, separator: str) -> list[str]:
    cells = next(
        csv.reader([line[: limits.TEXT_LENGTH]], delimiter=separator, skipinitialspace=True)
    )
    return [_key(cell) for cell in cells]


def _positions(
    header: _Header, required: Collection[str], optional: Collection[str], path: FilePath
) -> dict[str, int]:
    place, missing = f"line {header.line}", header.lacks(required)
    if len(missing) == len(required):
        cause = f"found no header with the columns {', '.join(required)}"
        raise InputError(f"{cause}, separated by commas, semicolons or tabs", file=path)
    others = sorted(set(header.titles) - {_key(column) for column in (*required, *optional)})
    if missing:
        hint = suggestion(missing[0], others).replace("did you mean", "is it misspelt as")
        raise InputError(f"the header has no column {missing[0]}{hint}", place, path)
    for column in header.lacks(optional):
        # Reading on without a misspelt column would drop its rule silently.
        if hint := suggestion(column, others, 0.85).replace("did you mean", "is it misspelt as"):
            raise InputError(f"the header has no column {column}{hint}", place, path)
    present = [column for column in (*required, *optional) if _key(column) in header.titles]
    for column in present:
        if header.titles.count(_key(column)) > 1:
            raise InputError(f"the column {column} appears twice", place, path)
    return {column: header.titles.index(_key(column)) for column in present}


def _records(text: str, header: _Header, path: FilePath) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not empty, with the line on which it starts."""
    body = islice(io.StringIO(text, newline=""), header.line, None)
    reader = csv.reader(body, delimiter=header.separator, skipinitialspace=True, strict=True)
    line = header.line + 1
    try:
        for record in reader:
            cells = [cell.strip() for cell in record]
            if any(cells):
                yield line, cells
            line = header.line + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"not valid CSV: {error}", f"line {line}", path) from None
