"""Where a host holds only a few guests, its fullest patterns can be listed and priced at once."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from solvers.budget import Budget
from solvers.exact.bounds.relaxation import HostClasses
from solvers.exact.column_generation.master import Pattern, Prices
from solvers.model.fits import Floats, Ints

# Where a host holds more guests than these, typically and at most, there are too many patterns.
_MOST_TYPICAL_GUESTS, _MOST_GUESTS = 3.6, 5
_MOST_WORK = 7e8  # Patterns of one size are not listed if that takes more comparisons.
_KEPT = 40_000  # Only this many of the fullest of each size are kept, so that pricing stays quick.
_BATCH = 500  # This many patterns grow at once, between two looks at the clock.


class Enumeration:
    """Patterns of one class of hosts, each a row of way numbers, padded with -1."""

    def __init__(self, index: int, kind: HostClasses, host_class: int, budget: Budget) -> None:
        self._key, most = (index, host_class), kind.most[host_class]
        self._ways = [(p, way) for p, fit in kind.fits.items() if most[p] for way in fit.ways]
        self._product = np.array([product for product, _ in self._ways], dtype=np.int64)
        self._most, self._free = most[self._product], kind.free[host_class]
        vectors = [way.vector(len(self._free)) for _, way in self._ways]
        self._usage = np.array(vectors, dtype=np.int64).reshape(len(vectors), len(self._free))
        shares = self._usage / np.maximum(self._free, 1)
        self._fill = np.append(shares.sum(axis=1), 0)
        self._members = np.zeros((0, _MOST_GUESTS), dtype=np.int64)
        if shares.size and shares.mean(axis=0).max() * _MOST_TYPICAL_GUESTS >= 1:
            self._members = np.concatenate([self._members, *self._by_size(budget)])

    def _by_size(self, budget: Budget) -> Iterator[Ints]:
        members = np.zeros((1, 0), dtype=np.int64)
        for size in range(1, _MOST_GUESTS + 1):
            room = self._free - self._usage[members].sum(axis=1)
            roomy = np.flatnonzero((room >= self._usage.min(axis=0)).all(axis=1))
            if not len(roomy) or len(roomy) * self._usage.size > _MOST_WORK:
                return
            roomy = roomy[np.argsort(members[roomy].max(axis=1, initial=0), kind="stable")]
            batches = np.array_split(roomy, 1 + len(roomy) // _BATCH)
            grown = [self._grown(members[some], room[some]) for some in batches if budget.remaining]
            if not grown:
                return
            members = np.concatenate(grown)
            fullest = members[_highest(self._fill[members].sum(axis=1), _KEPT)]
            yield np.pad(fullest, ((0, 0), (0, _MOST_GUESTS - size)), constant_values=-1)
            members = members if size < 3 else fullest

    def _grown(self, members: Ints, room: Ints) -> Ints:
        """Each with one more way, of no lower a number than it has, so that none is made twice."""
        last = members.max(axis=1, initial=0)
        ways = np.arange(last.min(), len(self._ways))
        fits = ways >= last[:, None]
        for row, amounts in enumerate(np.ascontiguousarray(self._usage[ways].T)):
            fits &= amounts <= room[:, row, None]
        parent, column = np.nonzero(fits)
        members, added = members[parent], ways[column]
        alike = (self._product[members] == self._product[added, None]).sum(axis=1)
        grown: Ints = np.column_stack([members, added])[alike < self._most[added]]
        return grown

    def fullest(self, count: int) -> Iterator[Pattern]:
        return self._patterns(_highest(self._fill[self._members].sum(axis=1), count))

    def best(self, prices: Prices, wanted: Ints, count: int, slack: float = 0) -> Iterator[Pattern]:
        """The patterns that most improve the LP, or that fall short of it by at most `slack`."""
        if not len(self._members):
            return iter(())
        profit = np.array([*(prices.products[p] - prices.charge(w) for p, w in self._ways), 0.0])
        profit[:-1][wanted[self._product] == 0] = -np.inf
        threshold = prices.thresholds[self._key[0]][self._key[1]] * (1 + 1e-6) + 10
        gain = profit[self._members].sum(axis=1) - threshold + slack
        return self._patterns(_highest(gain, min(count, int(np.count_nonzero(gain > 0)))))

    def _patterns(self, rows: Ints) -> Iterator[Pattern]:
        for row in self._members[rows].tolist():
            counts = Counter[int](way for way in row if way >= 0)
            guests = frozenset((*self._ways[way], count) for way, count in counts.items())
            yield Pattern(*self._key, guests)


def _highest(scores: Floats, count: int) -> Ints:
    """The positions of this many of the highest, in any order."""
    if count >= len(scores):
        return np.arange(len(scores))
    return np.argpartition(-scores, count)[:count]
