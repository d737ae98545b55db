"""The client's boxed tables, whose cells may wrap in the middle of a word."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from instances.errors import InputError
from instances.importers.openstack.saved.rows import column_key

BORDER = re.compile(r"\+(-+\+)+")

Line = tuple[int, str]
Pieces = list[list[str]]
"""The lines of one row, each with a piece of every cell."""

# A line in which one of these is blank carries on the row above.
_NEVER_BLANK = {
    *("id", "uuid", "field", "status", "state", "generation", "vcpus", "policy", "binary"),
    *("resourceclass", "total", "usage", "minunit", "stepsize"),
}
_UUID = "00000000-0000-0000-0000-000000000000"
# The fields of a `show` whose own names may be wrapped.
_LONG_FIELDS = [
    "OS-FLV-EXT-DATA:ephemeral",
    "availability_zone",
    "generation",
    "hypervisor_hostname",
    "hypervisor_type",
    "hypervisor_version",
    "parent_provider_uuid",
    "properties",
    "service_host",
    "allocations",
]
# A line that ends so was broken at a space, even if it fills the column.
_WORD_ENDS = ("',", "':", "},", " -", "<or>", "<in>", "<all-in>")
_TRAIT_START = re.compile(r"(COMPUTE|CUSTOM|HW|MISC|OWNER|STORAGE)_")


class BoxedTable:
    """A table drawn with `+`, `-` and `|`."""

    def __init__(self, lines: Sequence[Line]) -> None:
        borders = [index for index, (_, text) in enumerate(lines) if BORDER.fullmatch(text)]
        if len(borders) < 3:
            raise InputError("the table is cut off", f"line {lines[-1][0]}")
        if any(text.startswith(("|", "+-")) for _, text in lines[borders[2] + 1 :]):
            cause = "a second table follows; give it its own file, or its command above it"
            raise InputError(cause, f"line {lines[borders[2]][0]}")
        self._edges = [at for at, mark in enumerate(lines[borders[0]][1]) if mark == "+"]
        header = [self._split(line) for line in lines[borders[0] + 1 : borders[1]]]
        self.keys = [column_key("".join(pieces)) for pieces in zip(*header, strict=True)]
        self._body = lines[borders[1] + 1 : borders[2]]
        self.wrapped = False

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        rows: list[tuple[int, Pieces]] = []
        for line in self._body:
            cells = self._split(line)
            if rows and self._continues(rows[-1][1], cells):
                rows[-1][1].append(cells)
                self.wrapped = True
            else:
                rows.append((line[0], [cells]))
        widths = [right - left - 3 for left, right in pairwise(self._edges)]
        for number, row in rows:
            yield number, list(map(_unwrapped, zip(*row, strict=True), widths))

    def _split(self, line: Line) -> list[str]:
        number, text = line
        cells = text.split("|")[1:-1]  # holds even where wide letters shift the bars
        if len(cells) != len(self._edges) - 1:
            if any(text[at : at + 1] != "|" for at in self._edges):
                raise InputError("this line does not fit the table's columns", f"line {number}")
            cells = [text[left + 1 : right] for left, right in pairwise(self._edges)]
        return [cell.strip() for cell in cells]

    def _continues(self, row: Pieces, cells: list[str]) -> bool:
        if self.keys == ["name"]:
            return not _TRAIT_START.match(cells[0])
        if any(not c and key in _NEVER_BLANK for key, c in zip(self.keys, cells, strict=False)):
            return True
        first = "".join(pieces[0] for pieces in row) + cells[0]
        if self.keys[:1] == ["field"]:
            return any(field.startswith(first) for field in _LONG_FIELDS)
        return "-" in first and _UUID.startswith(re.sub("[0-9a-f]", "0", first))


def _unwrapped(pieces: Sequence[str], width: int) -> str:
    """Wrapping breaks at a space, after a hyphen, or within a word too long for the column."""
    filled = [piece for piece in pieces if piece]
    if len(filled) < 2:
        return "".join(filled)
    words: list[list[str]] = []  # each in the parts that may have been cut from one word
    for above, piece in zip(["", *filled], filled, strict=False):
        first, *others = piece.split(" ")
        if (len(above) >= width or above.endswith("-")) and not above.endswith(_WORD_ENDS):
            words[-1].append(first)
        else:
            words.append([first])
        words += ([word] for word in others)
    return " ".join(_one_word_or_two(parts, width) for parts in words)


def _one_word_or_two(parts: Sequence[str], width: int) -> str:
    whole = "".join(parts)
    return whole if len(whole) > width or parts[0].endswith("-") else " ".join(parts)
