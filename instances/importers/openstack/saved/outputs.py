"""The outputs in a saved file: one, or several below their echoed commands."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

from instances.errors import located
from instances.formats.csv_file import HEADER_WITHIN_LINES, SEPARATORS, split_line, split_records
from instances.formats.files import FilePath, read_text
from instances.formats.json_file import parse_json
from instances.importers.openstack.saved.listings import is_header
from instances.importers.openstack.saved.rows import OutputRow, column_key
from instances.importers.openstack.saved.tables import BORDER, BoxedTable, Line

_COMMAND = re.compile(r"(?:(?![|\"{]).{0,200}?[$#%>+] ?)?openstack +((?:--|[a-z]+ [a-z]).*)")
_JSON_START = re.compile(r"\[\s*($|[\]{])|\{\s*($|[}\"])")


@dataclass(frozen=True)
class Output:
    """What one `openstack` command printed."""

    file: str
    command: str
    """The command, if the file echoes it."""
    rows: Sequence[OutputRow] | None
    """The rows, or None for a text in none of the client's formats."""
    wrapped: bool = False

    @property
    def keys(self) -> list[str]:
        return [key for row in (self.rows or ())[:1] for key in row.values if key]


def read_outputs(path: FilePath) -> Iterator[Output]:
    sections: list[tuple[str, list[Line]]] = [("", [])]
    for number, raw in enumerate(re.split(r"(?<!\r)\r*\n|\r", read_text(path)), 1):
        line = raw.strip(" ")  # a leading tab ends an empty cell
        if command := _COMMAND.fullmatch(line):
            sections.append((command[1], []))
        elif line.strip() and not line.startswith("```"):
            sections[-1][1].append((number, line))
    for echoed, lines in sections:
        with located(file=path):
            output = _output(str(path), echoed, lines)
        if echoed or len(sections) == 1 or output.rows:
            yield output


def _output(file: str, command: str, lines: list[Line]) -> Output:
    while lines and re.fullmatch(r"[^|\"]{0,200}[$#%]", lines[-1][1]):  # the shell's next prompt
        lines.pop()
    for index, (_, text) in enumerate(lines[:HEADER_WITHIN_LINES]):
        if _JSON_START.match(text):
            return Output(file, command, _json_rows(file, lines[index:]))
        if BORDER.fullmatch(text):
            table = BoxedTable(lines[index:])
            rows = _as_rows(file, table.keys, list(table.rows()))
            return Output(file, command, rows, table.wrapped)
        for separator in SEPARATORS:
            keys = [column_key(title) for title in split_line(text, separator)]
            if is_header(keys):
                body = ((number, f"{line}\n") for number, line in lines[index + 1 :])
                records = list(split_records(body, separator, len(keys), file))
                return Output(file, command, _as_rows(file, keys, records))
    return Output(file, command, None if lines else [])


def _json_rows(file: str, lines: Sequence[Line]) -> list[OutputRow] | None:
    texts = dict(lines)  # blank lines come back, so that a message has the right line number
    found = parse_json("\n".join(texts.get(n, "") for n in range(1, lines[-1][0] + 1)))
    entries: list[Any] = found if isinstance(found, list) else [found]
    if not all(isinstance(entry, dict) for entry in entries):
        return None
    keys = {title: column_key(title) for title in set().union(*entries)}
    return [
        OutputRow(file, f"entry {number}", {keys[title]: value for title, value in entry.items()})
        for number, entry in enumerate(entries, 1)
    ]


def _as_rows(file: str, keys: list[str], rows: Sequence[tuple[int, list[str]]]) -> list[OutputRow]:
    filled = [(n, dict(zip_longest(keys, cells[: len(keys)], fillvalue=""))) for n, cells in rows]
    if keys == ["field", "value"] and rows:  # what `show` prints
        filled = [(rows[0][0], {column_key(row["field"]): row["value"] for _, row in filled})]
    return [OutputRow(file, f"line {number}", values) for number, values in filled]
