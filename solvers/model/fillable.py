"""Tightens each capacity to what the guests' sizes can really fill, which loses no packing."""

from collections.abc import Iterator, Sequence
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from solvers.model.fits import Ints
from solvers.model.table import WayTable

# Past this many multiples of the sizes' common divisor, a capacity is only rounded down to one.
_MOST_STEPS = 2**16


def fillable(free: Ints, hosts_by_kind: Sequence[Ints], table: WayTable) -> Ints:
    """By host and row, a number that no sum of the row's amounts within `free` exceeds."""
    tightened = np.zeros_like(free)
    for hosts, fits in zip(hosts_by_kind, table.fit_of.T, strict=True):
        for row, amounts in _amounts_by_row(table, fits):
            tightened[hosts, row] = _largest_sums(amounts, free[hosts, row])
    return tightened


def _amounts_by_row(table: WayTable, fits: NDArray[np.int32]) -> Iterator[tuple[int, Ints]]:
    present = np.zeros(len(table.fits) + 1, dtype=bool)
    present[fits] = True
    entries = present[table.fit_of_use]
    # Where the ways are only a sample, any guest's usage is still a sum of options.
    fits_here = compress(table.fits, present)
    parts = {use for fit in fits_here if not fit.complete for use in fit.uses}
    more_rows, more_amounts = np.array(list(parts), dtype=np.int64).reshape(-1, 2).T
    rows = np.concatenate([table.uses.row[entries], more_rows])
    amounts = np.concatenate([table.uses.amount[entries], more_amounts])
    for row in np.unique(rows).tolist():
        yield row, np.unique(amounts[rows == row])


def _largest_sums(amounts: Ints, capacities: Ints) -> Ints:
    """For each capacity, the largest sum within it of the sorted amounts, each used at will."""
    unit = int(np.gcd.reduce(amounts))
    limits = capacities // unit
    most = int(limits.max())
    if amounts[0] == unit or most > _MOST_STEPS:
        return limits * unit
    sums = np.arange(most + 1) == 0
    for size in (amounts // unit).tolist():
        if size <= most and not sums[size]:
            while size <= most:
                sums[size:] |= sums[:-size]
                size *= 2
    largest: Ints = np.maximum.accumulate(np.arange(most + 1) * sums)[limits] * unit
    return largest
