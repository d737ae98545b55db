"""A CSV file of any size as blocks of columns, by the conventions of `formats/csv_file.py`."""

import codecs
import io
import re
import warnings
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

import pandas as pd

from instances.errors import InputError
from instances.formats import csv_file, limits
from instances.formats.files import decode

BLOCK_CHARACTERS = 24 * 2**20
_HEAD_BYTES = 2**20
_TITLE = re.compile(r"([a-z]{1,20})[\s_-]{0,5}(?:[(\[](.{0,30})[)\]]|(%)|[\s_-](\w{1,30}))")


@dataclass(frozen=True)
class Block:
    """Some rows. Each column is a pandas Series, of numbers if all of its cells are plain ones."""

    file: Path
    lines: Sequence[int]
    columns: Mapping[str, Any]

    def error(self, row: int, column: str, cause: str) -> InputError:
        return InputError(cause, f"line {self.lines[row]}, column {column}", self.file)


class BlockReader:
    """A title may have a unit after it, as in `memory (GiB)` or `memory_mb`."""

    def __init__(
        self, file: io.BufferedReader, path: Path, required: Sequence[str], optional: Sequence[str]
    ) -> None:
        self._path, self._text, self._required = path, _as_text(file), required
        top = [self._line() for _ in range(csv_file.HEADER_WITHIN_LINES)]
        header = csv_file.likeliest_header("".join(top), required)
        titles, self.units = list(header.written), dict[str, str]()
        for column in header.lacks([*required, *optional]):
            for at, title in enumerate(titles):
                if (parts := _TITLE.fullmatch(title.lower())) and parts[1] == column:
                    titles[at], self.units[column] = column, "".join(parts.groups("")[1:]).strip()
        self.header = replace(header, written=titles)
        self._positions = csv_file.column_positions(self.header, required, optional, path)
        self._pending = "".join(top[header.line :])

    def blocks(self, as_text: Collection[str]) -> Iterator[Block]:
        line = self.header.line + 1
        while text := self._next_text():
            if (at := text.find("\0")) >= 0:
                place = f"line {line + text.count(chr(10), 0, at)}"
                raise InputError("it holds a NUL, so it is not text", place, self._path)
            lines = range(line, line + text.count("\n"))
            yield self._regular(text, lines, as_text) or self._irregular(text, line)
            line = lines.stop

    def _line(self) -> str:
        return self._text.readline(limits.TEXT_LENGTH)

    def _next_text(self) -> str:
        """Whole records. An odd number of quotes means that a cell goes on in the next line."""
        parts = [self._pending, self._text.read(BLOCK_CHARACTERS), self._line()]
        self._pending, quotes = "", sum(part.count('"') for part in parts if '"' in part)
        for line in islice(iter(self._line, ""), 1000 * (quotes % 2)):
            parts.append(line)
            if line.count('"') % 2:
                break
        text = "".join(parts)
        return text if text.endswith("\n") or not text else text + "\n"

    def _regular(self, text: str, lines: range, as_text: Collection[str]) -> Block | None:
        """The quick way, for a block in which every line has as many cells as the header."""
        separator, width = self.header.separator, len(self.header.titles)
        if text.count(separator) != (width - 1) * len(lines):
            return None
        texts = [at for column, at in self._positions.items() if column in as_text]
        with suppress(ValueError, OverflowError, Warning), warnings.catch_warnings(action="error"):
            frame = pd.read_csv(
                io.BytesIO(text.encode()),
                sep=separator,
                names=range(width),
                index_col=False,
                dtype=dict.fromkeys(texts, "category"),
                keep_default_na=False,
                na_values={at: ["", "NaN"] for at in range(width) if at not in texts},
                skipinitialspace=True,
                low_memory=False,
            )
            if len(frame) == len(lines):
                return Block(self._path, lines, {c: frame[at] for c, at in self._positions.items()})
        return None

    def _irregular(self, text: str, first_line: int) -> Block:
        numbered, width = enumerate(io.StringIO(text), first_line), len(self.header.titles)
        least = 1 + max(self._positions[column] for column in self._required)
        lines, columns = [], {column: list[str]() for column in self._positions}
        records = csv_file.split_records(numbered, self.header.separator, width, self._path)
        for line, cells in records:
            if len(cells) < least:
                cause = f"only {len(cells)} of the header's {width} cells"
                raise InputError(cause, f"line {line}", self._path)
            lines.append(line)
            for column, at in self._positions.items():
                columns[column].append(cells[at] if at < len(cells) else "")
        series = {column: pd.Series(cells, dtype=object) for column, cells in columns.items()}
        return Block(self._path, lines, series)


def _as_text(file: io.BufferedReader) -> TextIO:
    """The file's beginning decides its encoding."""
    head = file.peek(_HEAD_BYTES)
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return io.TextIOWrapper(file, "utf-16", "replace")
    _, encoding = decode(head[: head.rfind(b"\n") + 1])
    is_utf_8 = encoding in ("utf-8", "ascii")
    return io.TextIOWrapper(file, "utf-8-sig" if is_utf_8 else encoding, "replace")


def open_table(path: Path) -> io.BufferedReader:
    try:
        return io.BufferedReader(io.FileIO(path), _HEAD_BYTES)
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror}", file=path) from None
