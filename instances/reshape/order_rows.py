"""The rows of an order sheet, under whichever of the usual titles its columns have."""

import re
from collections.abc import Iterator
from decimal import Decimal
from math import ceil

from instances.formats import limits
from instances.formats.csv_file import CsvRow, has_columns, read_table
from instances.formats.files import FilePath

_MIB_IN = {"m": 1, "g": 2**10, "t": 2**20}
_REQUIRED = {
    "flavor": ("flavor", "flavour", "flavor_name", "instance_type"),
    "count": ("count", "quantity", "qty", "amount", "number", "instances", "vms"),
}
_OPTIONAL = {
    "name": ("name", "vm_name", "server_name"),
    "group": ("group", "server_group"),
    "policy": ("policy", "group_policy"),
    "zone": ("zone", "availability_zone", "az"),
    "project": ("project", "project_id", "tenant"),
    "value": ("value",),
    "arrive": ("arrive", "arrival", "start"),
    "depart": ("depart", "departure", "end"),
    "vcpus": ("vcpus", "vcpu", "cpus", "cpu", "cores"),
    "ram": ("ram", "memory"),
    "disk": ("disk",),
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
_DECIMAL = re.compile(r"[+-]?([0-9]{1,18}([.,][0-9]{0,18})?|[.,][0-9]{1,18})([eE][+-]?[0-9]{1,2})?")
_GROUPED_DIGITS = re.compile(r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}")
_SIZE = re.compile(r"(.*?)\s*(?:([mgt])(?:i?b)?)?", re.IGNORECASE | re.DOTALL)
_LEAST_BARE_RAM = 512  # A smaller number without a unit is as likely to mean GB as MB.


def order_rows(path: FilePath) -> Iterator[CsvRow]:
    """Rows under the plain column names. A unit in a title has moved into its cells."""
    required = [
        next((title for title in titles if has_columns(path, [title])), column)
        for column, titles in _REQUIRED.items()
    ]
    optional = [title for title, (column, _) in _COLUMN_OF.items() if column in _OPTIONAL]
    for row in read_table(path, required, optional):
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
