"""Every fit and way of a problem as flat arrays, for code that cannot afford an object each."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from solvers.model.fits import Fit, Floats, Ints
from solvers.model.modes import Mode, Usage, Way
from solvers.model.rows import Row

NO_FIT = -1


class Uses(NamedTuple):
    """A sparse matrix of ways by rows. Way `w` has the entries from `start[w]` to the next."""

    start: Ints
    row: Ints
    amount: Ints

    @classmethod
    def of(cls, usages: Sequence[Usage]) -> "Uses":
        pairs = np.fromiter(chain.from_iterable(chain.from_iterable(usages)), np.int64)
        return cls(offsets(map(len, usages)), pairs[0::2], pairs[1::2])

    @property
    def way(self) -> Ints:
        """The way of each entry."""
        return owners(self.start)


class WayTable:
    """Fits and ways by number. The ways of fit `f` run from `first_way[f]` to the next."""

    def __init__(
        self, fits_by_kind: Sequence[Mapping[int, Fit]], shapes: int, rows: Sequence[Row]
    ) -> None:
        self.fits = list(dict.fromkeys(chain.from_iterable(f.values() for f in fits_by_kind)))
        number = {fit: index for index, fit in enumerate(self.fits)}
        self.fit_of = np.full((shapes, len(fits_by_kind)), NO_FIT, dtype=np.int32)
        """By shape and kind."""
        for kind, fits in enumerate(fits_by_kind):
            self.fit_of[list(fits), kind] = [number[fit] for fit in fits.values()]
        self.eligible = self.fit_of > NO_FIT
        self.ways: list[Way] = [way for fit in self.fits for way in fit.ways]
        self.first_way = offsets(len(fit.ways) for fit in self.fits)
        self.uses = Uses.of([way.usage for way in self.ways])
        self.fit_of_use = owners(self.first_way)[self.uses.way]
        resources: dict[Hashable, int] = {}
        numbers = [resources.setdefault((row.limit, row.detail), len(resources)) for row in rows]
        self.resource_of_row = np.array(numbers, dtype=np.int64)
        """Rows that differ only in their place, such as the cells' CPUs, are one resource."""
        self.resources = len(resources)

    @cached_property
    def least_use(self) -> Ints:
        """By shape and resource, an amount that a guest takes wherever it is placed."""
        by_way = np.zeros((len(self.ways), self.resources), dtype=np.int64)
        np.add.at(by_way, (self.uses.way, self.resource_of_row[self.uses.row]), self.uses.amount)
        # The extra last line stands for NO_FIT.
        by_fit = np.full((len(self.fits) + 1, self.resources), np.iinfo(np.int64).max)
        np.minimum.at(by_fit, owners(self.first_way), by_way)
        for index, fit in enumerate(self.fits):
            if not fit.complete:
                by_fit[index] = np.min([self._least_in(mode) for mode in fit.modes], axis=0)
        least = np.tile(by_fit[NO_FIT], (len(self.fit_of), 1))
        for fits in self.fit_of.T:
            np.minimum(least, by_fit[fits], out=least)
        least[~self.eligible.any(axis=1)] = 0
        return least

    def _least_in(self, mode: Mode) -> Ints:
        least = np.zeros(self.resources, dtype=np.int64)
        for picks, options in mode.choices:
            by_option = np.zeros((len(options), self.resources), dtype=np.int64)
            for used, option in zip(by_option, options, strict=True):
                for row, amount in option.way.usage:
                    used[self.resource_of_row[row]] += amount
            least += picks * by_option.min(axis=0)
        return least

    def fits_within(self, free: Ints) -> NDArray[np.bool_]:
        """By fit, whether one of its ways fits a host with these free rows. NO_FIT never does."""
        short = self.uses.way[self.uses.amount > free[self.uses.row]]
        fitting = np.bincount(short, minlength=len(self.ways)) == 0
        return np.bincount(owners(self.first_way)[fitting], minlength=len(self.fits) + 1) > 0

    @cached_property
    def _ways_of_shape(self) -> tuple[Ints, Ints, Floats]:
        """Each distinct pair of a shape and a fit, and one over the shape's number of ways."""
        shape, kind = np.nonzero(self.eligible)
        pairs = np.unique(shape * len(self.fits) + self.fit_of[shape, kind])
        shape, fit = np.divmod(pairs, max(len(self.fits), 1))
        ways = np.bincount(shape, np.diff(self.first_way)[fit], len(self.fit_of))
        return shape, fit, 1 / np.maximum(ways, 1)

    def mean_demand(self, guests: Ints | Floats) -> Floats:
        """By row, what these counts of each shape use if they take all of their ways evenly."""
        shape, fit, share = self._ways_of_shape
        by_fit = np.bincount(fit, (guests * share)[shape], len(self.fits))
        by_entry = by_fit[self.fit_of_use] * self.uses.amount
        return np.bincount(self.uses.row, by_entry, len(self.resource_of_row)).astype(float)

    def mean_price(self, row_prices: Floats) -> Floats:
        """By shape, the mean over its ways of what they cost at these prices."""
        shape, fit, share = self._ways_of_shape
        by_entry = row_prices[self.uses.row] * self.uses.amount
        by_fit = np.bincount(self.fit_of_use, by_entry, len(self.fits))
        return np.bincount(shape, by_fit[fit], len(self.fit_of)) * share


def offsets(lengths: Iterable[int]) -> Ints:
    """Where each of some consecutive runs begins, and then where the last one ends."""
    return np.fromiter(chain([0], lengths), np.int64).cumsum()


def owners(start: Ints) -> Ints:
    """For each position in the runs that `offsets` describes, the number of its run."""
    return np.repeat(np.arange(len(start) - 1), np.diff(start))
