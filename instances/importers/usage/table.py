"""Use from a CSV file with the columns server, time, cpu and, optionally, memory."""

import re
from collections.abc import Callable, Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from instances.errors import InputError
from instances.formats.csv_file import GROUPED_DIGITS
from instances.importers.usage.csv_blocks import Block, BlockReader, open_table
from instances.importers.usage.roster import Roster
from instances.importers.usage.spool import Use, Values
from instances.importers.usage.times import is_unix_time, parse_time
from instances.model.measurements import RESOURCES, Resource

_MEMORY_UNITS = {
    prefix + suffix: 1024.0**power
    for power, prefix in enumerate("kmgt", -1)
    for suffix in ("", "b", "i", "ib")
}
_UNITS: Mapping[Resource, Mapping[str, float]] = {
    "cpu": dict.fromkeys(("", "used", "cpu", "cpus", "vcpu", "vcpus", "core", "cores"), 1.0)
    | dict.fromkeys(("m", "millicores"), 0.001),
    "memory": _MEMORY_UNITS | {"": 1, "used": 1, "b": 2**-20, "bytes": 2**-20},
}
_EXPECTED = {
    "cpu": "give the CPUs used, such as 1.5",
    "memory": "give MiB, or name the unit in the header, as in `memory (GiB)` or `memory (bytes)`",
}
_AMOUNT = re.compile(r"\+?([0-9]{0,30}[.,]?[0-9]{1,30}(?:e[+-]?[0-9]{1,2})?)\s?([a-z%]{0,20})")
_NO_SAMPLE = ("", "-", "na", "n/a", "#n/a", "nan", "null", "none", r"\n")
_UNMATCHED, _NO_NAME = -1, -2
_HIGHEST = 1e15


def read_usage_table(path: Path, roster: Roster, use: Use) -> None:
    with open_table(path) as file:
        reader = BlockReader(file, path, ("server", "time", "cpu"), ("memory",))
        columns = [_Column(resource, reader, roster, path) for resource in RESOURCES]
        # Where commas do not separate cells, a point in 2.048 may mark thousands.
        as_text = ["server"] if reader.header.separator == "," else ["server", "memory"]
        rows, server_of = 0, cache(partial(_server, roster))
        for block in reader.blocks(as_text):
            rows += len(block.lines)
            _add_block(block, columns, server_of, use)
    if not rows:
        raise InputError("there are no rows below the header", f"line {reader.header.line}", path)
    for column in columns:
        column.refuse_another_unit()


class _Column:
    """Reads the amounts of one resource, and keeps what shows whether their unit is right."""

    def __init__(self, resource: Resource, reader: BlockReader, roster: Roster, path: Path) -> None:
        self.resource, self._roster, self._path = resource, roster, path
        unit = reader.units.get(resource, "")
        if unit not in _UNITS[resource]:
            raise InputError(self._bad_unit(unit), f"line {reader.header.line}", path)
        self._scale, self._has_unit = _UNITS[resource][unit], unit not in ("", "used")
        self._point_is_decimal = reader.header.separator == ","
        self._sizes = roster.most_cpus if resource == "cpu" else roster.sizes[resource]
        self._peaks = np.full(len(roster.names), np.nan)
        self._first_excess: InputError | None = None

    def read(self, block: Block, servers: NDArray[np.int64]) -> Values:
        values = _numbers(block, self.resource, self._parse, _is_amount, self._scale)
        rows = np.flatnonzero(servers >= 0)
        owners, amounts = servers[rows], values[rows]
        np.fmax.at(self._peaks, owners, amounts)
        if not self._first_excess and (excess := amounts > 2 * self._sizes[owners]).any():
            row = rows[excess.argmax()]
            name, size = self._roster.names[servers[row]], self._sizes[servers[row]]
            unit, guess = ("CPUs", "percent") if self.resource == "cpu" else ("MiB", "bytes or KiB")
            cause = (
                f"{name} cannot use {values[row]:,.10g} {unit}, since it has {size:,.0f}; "
                f"if the column is in {guess}, {_EXPECTED[self.resource]}"
            )
            self._first_excess = block.error(row, self.resource, cause)
        return values

    def refuse_another_unit(self) -> None:
        """A few servers may exceed their size, since they may have been larger before."""
        measured = self._peaks > 0
        peaks, sizes = self._peaks[measured], self._sizes[measured]
        if self._first_excess and (peaks > 2 * sizes).mean() > 1 / 3:
            raise self._first_excess
        if self.resource == "cpu" or self._has_unit or not (sizes >= 512).any():
            return
        if (peaks <= np.maximum(100, sizes / 800)).all():
            cause = (
                f"no server uses more than {peaks.max():g} MiB, so this looks like GiB or percent; "
                "name the unit in the header, as in `memory (GiB)` or `memory (MiB)`"
            )
            raise InputError(cause, "column memory", self._path)

    def _parse(self, text: str) -> float:
        if text.lower() in _NO_SAMPLE:
            return np.nan
        if not (amount := _AMOUNT.fullmatch(text.lower())):
            raise InputError(f"should be a number that is not negative; got {text[:60]!r}")
        number, unit = amount.groups()
        if unit not in _UNITS[self.resource]:
            raise InputError(self._bad_unit(unit))
        scale = _UNITS[self.resource][unit] if unit else self._scale
        self._has_unit |= bool(unit)
        may_group = self.resource == "memory" and scale <= 1 and GROUPED_DIGITS.fullmatch(number)
        if may_group and ("," in number or not self._point_is_decimal):
            raise InputError(f"{text!r} is ambiguous; write it without a thousands or decimal mark")
        if (value := float(number.replace(",", "."))) > _HIGHEST:
            raise InputError(f"{text} is past the limit of {_HIGHEST:g}")
        return value * scale

    def _bad_unit(self, unit: str) -> str:
        is_share = unit in ("%", "pct", "percent")
        fault = "a percentage does not say of what" if is_share else f"{unit!r} is no known unit"
        return f"{fault}; for {self.resource}, {_EXPECTED[self.resource]}"


def _add_block(
    block: Block, columns: list[_Column], server_of: Callable[[str], float], use: Use
) -> None:
    servers = _by_distinct_cell(block, "server", server_of).astype(np.int64)
    times = _numbers(block, "time", lambda text: parse_time(text) if text else np.nan, is_unix_time)
    amounts = {c.resource: c.read(block, servers) for c in columns if c.resource in block.columns}
    has_sample = ~np.logical_and.reduce([np.isnan(values) for values in amounts.values()])
    for column, is_empty in ("server", servers == _NO_NAME), ("time", np.isnan(times)):
        if (faulty := is_empty & has_sample).any():
            raise block.error(int(faulty.argmax()), column, "it is empty")
    rows = np.flatnonzero(has_sample & (servers >= 0))
    # The smallest type makes this a radix sort.
    rows = rows[
        np.argsort(servers[rows].astype(np.min_scalar_type(servers.max(initial=0))), kind="stable")
    ]
    counts = np.bincount(servers[rows])
    present = np.flatnonzero(counts)
    ends, seconds = np.cumsum(counts[present]).tolist(), np.rint(times[rows]).astype(np.int64)
    for resource, values in amounts.items():
        keys = [(server, resource) for server in present.tolist()]
        use.add_runs(keys, ends, seconds, values[rows])


def _server(roster: Roster, name: str) -> int:
    if not name:
        return _NO_NAME
    return _UNMATCHED if (server := roster.find(name)) is None else server


def _is_amount(values: Values) -> NDArray[np.bool_]:
    return ~((values < 0) | (values > _HIGHEST))


def _numbers(
    block: Block,
    column: str,
    parse: Callable[[str], float],
    is_valid: Callable[[Values], NDArray[Any]],
    scale: float = 1,
) -> Values:
    """A column of plain, valid numbers needs no parsing."""
    cells = block.columns[column]
    if cells.dtype.kind in "iuf" and is_valid(values := cells.to_numpy(np.float64)).all():
        return np.asarray(values * scale)
    return _by_distinct_cell(block, column, parse)


def _by_distinct_cell(block: Block, column: str, parse: Callable[[str], float]) -> Values:
    codes, cells = pd.factorize(block.columns[column], use_na_sentinel=False)
    parsed = np.empty(len(cells))
    for code, cell in enumerate(cells.tolist()):
        try:
            parsed[code] = parse("" if pd.isna(cell) else str(cell).strip())
        except InputError as error:
            raise block.error(int((codes == code).argmax()), column, error.cause) from None
    return np.asarray(parsed[codes])
