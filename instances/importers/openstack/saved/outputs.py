"""The outputs in a saved file: one, or several below their echoed commands."""

import csv
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from instances.errors import InputError, located
from instances.formats.files import FilePath, read_text
from instances.formats.json_file import parse_json
from instances.importers.openstack.saved.rows import Cells, column_key
from instances.importers.openstack.saved.tables import BORDER, Line, Table

IsHeader = Callable[[Collection[str]], bool]

_COMMAND = re.compile(r"(?:(?![|\"{]).{0,200}?[$#%>+] ?)?openstack +((?:--|[a-z]+ [a-z]).*)")
_JSON_START = re.compile(r"\[\s*($|[\]{])|\{\s*($|[}\"])")
_HEADER_WITHIN_LINES = 50


@dataclass(frozen=True)
class Output:
    file: str
    command: str
    """Empty unless the file echoes it."""
    rows: Sequence[Cells] | None
    """None for a text that is none of the client's formats."""
    wrapped: bool = False


def read_outputs(path: FilePath, is_header: IsHeader) -> Iterator[Output]:
    sections: list[tuple[str, list[Line]]] = [("", [])]
    for number, raw in enumerate(re.split(r"(?<!\r)\r*\n|\r", read_text(path)), 1):
        line = raw.strip(" ")  # a leading tab ends an empty cell
        if command := _COMMAND.fullmatch(line):
            sections.append((command[1], []))
        elif line.strip():
            sections[-1][1].append((number, line))
    for echoed, lines in sections:
        with located(file=path):
            output = _output(str(path), echoed, lines, is_header)
        if echoed or len(sections) == 1 or output.rows:
            yield output


def _output(file: str, command: str, lines: list[Line], is_header: IsHeader) -> Output:
    while lines and re.fullmatch(r"[^|\"]{0,200}[$#%]", lines[-1][1]):  # the shell's next prompt
        lines.pop()
    for index, (_, text) in enumerate(lines[:_HEADER_WITHIN_LINES]):
        if _JSON_START.match(text):
            return Output(file, command, _json_rows(file, lines[index:]))
        if BORDER.fullmatch(text):
            table = Table(lines[index:])
            rows = _as_cells(file, table.keys, list(table.rows()))
            return Output(file, command, rows, table.wrapped)
        for separator in ",;\t":
            keys = [column_key(title) for title in text.split(separator)]
            if is_header(keys):
                records = list(_csv_rows(lines[index + 1 :], separator, keys))
                return Output(file, command, _as_cells(file, keys, records))
    return Output(file, command, None if lines else [])


def _json_rows(file: str, lines: Sequence[Line]) -> list[Cells] | None:
    texts = dict(lines)  # blank lines come back, so that a message has the right line number
    found = parse_json("\n".join(texts.get(n, "") for n in range(1, lines[-1][0] + 1)))
    entries: list[Any] = found if isinstance(found, list) else [found]
    if not all(isinstance(entry, dict) for entry in entries):
        return None
    keys = {title: column_key(title) for title in set().union(*entries)}
    return [
        Cells(file, f"entry {number}", {keys[title]: value for title, value in entry.items()})
        for number, entry in enumerate(entries, 1)
    ]


def _csv_rows(
    lines: Sequence[Line], separator: str, keys: Sequence[str]
) -> Iterator[tuple[int, list[str]]]:
    texts = (text + "\n" for _, text in lines)
    reader = csv.reader(texts, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        for record in reader:
            number, cells = lines[reader.line_num - 1][0], [cell.strip() for cell in record]
            if any(cells[len(keys) :]):
                cause = f"{len(cells)} cells, but the header has {len(keys)}"
                raise InputError(cause, f"line {number}")
            if any(cells):
                yield number, cells + [""] * (len(keys) - len(cells))
    except csv.Error as error:
        raise InputError(
            f"not valid CSV: {error}", f"line {lines[reader.line_num - 1][0]}"
        ) from None


def _as_cells(file: str, keys: list[str], rows: Sequence[tuple[int, list[str]]]) -> list[Cells]:
    if keys == ["field", "value"] and rows:  # what `show` prints
        return [Cells(file, f"line {rows[0][0]}", {column_key(k): v for _, (k, v) in rows})]
    return [Cells(file, f"line {n}", dict(zip(keys, cells, strict=False))) for n, cells in rows]
