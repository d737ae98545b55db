"""The rows of an order sheet, under whichever of the usual titles its columns have."""

import re
from collections.abc import Iterator
from decimal import Decimal
from math import ceil

from instances.errors import InputError
from instances.formats import limits
from instances.formats.csv_file import CsvRow, header_titles, read_table, title_key
from instances.formats.files import FilePath

_MIB_IN = {"m": 1, "g": 2**10, "t": 2**20}
_REQUIRED = {
    "flavor": ("flavor", "flavour", "flavor_name", "instance_type"),
    "count": (
        *("count", "quantity", "qty", "amount", "number", "instances", "vms", "servers", "guests"),
        *("vm_count", "instance_count", "number_of_vms", "number_of_instances", "no._of_vms"),
    ),
}
# These may as well be a price, a row number or a list of names, so a plainer title comes first.
_VAGUE_COUNTS = ("amount", "number", "servers", "guests")
_OPTIONAL = {
    "name": ("name", "vm_name", "server_name"),
    "group": ("group", "server_group"),
    "policy": ("policy", "group_policy"),
    "zone": ("zone", "availability_zone", "avail._zone", "avail_zone", "az"),
    "project": ("project", "project_id", "tenant"),
    "value": ("value",),
    "arrive": ("arrive", "arrival", "start"),
    "depart": ("depart", "departure", "end"),
    "vcpus": ("vcpus", "vcpu", "cpus", "cpu", "cores"),
    "ram": ("ram", "memory", "mem"),
    "disk": ("disk", "root_disk", "disk_size", "root_disk_size"),
}
_UNIT_IN_TITLE = {
    f"{title}_{form.format(unit)}": (column, unit)
    for column in ("ram", "disk")
    for title in _OPTIONAL[column]
    for unit in ("mb", "mib", "gb", "gib", "tb", "tib")
    for form in ("{}", "({})", "[{}]")
}
_COLUMN_OF = {
    title: (column, "") for column, titles in (_REQUIRED | _OPTIONAL).items() for title in titles
} | _UNIT_IN_TITLE
_OPTIONAL_TITLES = [title for title, (column, _) in _COLUMN_OF.items() if column in _OPTIONAL]
_DECIMAL = re.compile(r"[+-]?([0-9]{1,18}([.,][0-9]{0,18})?|[.,][0-9]{1,18})([eE][+-]?[0-9]{1,2})?")
_GROUPED_DIGITS = re.compile(r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}")
_SIZE = re.compile(r"(.*?)\s*(?:([mgt])(?:i?b)?)?", re.IGNORECASE | re.DOTALL)
_LEAST_BARE_RAM = 512  # A smaller number without a unit is as likely to mean GB as MB.


def ignored_columns(path: FilePath) -> list[str]:
    """The titles, as written, of the columns that are not read."""
    titles = header_titles(path, _COLUMN_OF)
    read = {*_required_titles(titles, path), *_OPTIONAL_TITLES}
    return [title for title in titles if title and title_key(title) not in read]


def _required_titles(titles: list[str], path: FilePath) -> list[str]:
    """The titles of the flavor and the count. Two columns that could be either are refused."""
    chosen = []
    for column, usual in _REQUIRED.items():
        found = {title_key(title): title for title in titles if title_key(title) in usual}
        best = [key for key in found if key not in _VAGUE_COUNTS] or list(found)
        if len(best) > 1:
            both = " and ".join(repr(found[key]) for key in best)
            raise InputError(f"{both} could each be the {column}; rename one", "header", path)
        chosen.append(best[0] if best else column)
    return chosen


def order_rows(path: FilePath) -> Iterator[CsvRow]:
    """Rows under the plain column names. A unit in a title has moved into its cells."""
    required = _required_titles(header_titles(path, _COLUMN_OF), path)
    rows = list(read_table(path, required, _OPTIONAL_TITLES))
    if len(rows) > 1 and all(row.text("number") == str(n) for n, row in enumerate(rows, 1)):
        cause = "this counts up like a row number; title the column of guests `count`"
        raise rows[0].error("number", cause)
    for row in rows:
        cells: dict[str, str] = {}
        for title, text in row.cells.items():
            column, unit = _COLUMN_OF[title]
            if text and cells.get(column):
                raise row.error(title, f"another column gives the {column} too; remove one")
            if text:
                cells[column] = f"{text} {unit}" if unit and text[-1].isdigit() else text
        yield CsvRow(row.file, row.line, cells)


def number(row: CsvRow, column: str, text: str | None = None) -> Decimal:
    text = row.text(column) if text is None else text
    if _GROUPED_DIGITS.fullmatch(text):
        raise row.error(column, f"{text!r} is ambiguous; write no thousands mark, or 4 decimals")
    if not _DECIMAL.fullmatch(text):
        raise row.error(column, f"should be a number in plain digits; got {text[:60]!r}")
    return Decimal(text.replace(",", "."))


def size(row: CsvRow, column: str, unit: str) -> int:
    """In MiB (`m`) or GiB (`g`), rounded up. As in OpenStack, a GB is 1,024 MB."""
    found = _SIZE.fullmatch(row.text(column)[: limits.NAME_LENGTH])
    assert found  # every part of the pattern is optional
    amount, written = number(row, column, found[1]), (found[2] or "").lower()
    if amount < 0:
        raise row.error(column, f"should not be negative; got {amount}")
    if column == "ram" and not written and amount < _LEAST_BARE_RAM:
        raise row.error(column, f"{amount} is ambiguous; write {amount} GB or {amount} MB")
    return ceil(amount * _MIB_IN[written or unit] / _MIB_IN[unit])
