"""Heuristic pricing: many hosts are part emptied and greedily refilled at once, as arrays."""

from collections.abc import Iterator, Sequence

import numpy as np

from solvers.exact.bounds.relaxation import HostClasses
from solvers.exact.column_generation.master import Pattern, Prices
from solvers.model.fits import PLENTY, Floats, Ints
from solvers.model.modes import Way

_WORK = 400_000  # One step works on about this many array cells, which the kinds share.
_MOST_TRIALS = 64  # More trials than this on one class mostly find the same patterns again.
_KEPT = 200  # A round adds this many patterns, or one for each class, so that the LP stays small.


class HeuristicPricer:
    """Finds good patterns for one kind of host quickly, and proves nothing."""

    def __init__(self, index: int, kind: HostClasses, rng: np.random.Generator) -> None:
        self._index, self._kind, self._rng = index, kind, rng
        usable = kind.most.max(axis=0)
        self._ways = [(p, way) for p, fit in kind.fits.items() if usable[p] for way in fit.ways]
        self._column = {entry: column for column, entry in enumerate(self._ways)}
        self._free = kind.free[:, kind.rows]
        self._usage = self._usage_of(self._ways)

    def _usage_of(self, ways: Sequence[tuple[int, Way]]) -> Ints:
        position = {row: n for n, row in enumerate(self._kind.rows)}
        usage = np.zeros((len(ways), len(position)), dtype=np.int64)
        for column, (_, way) in enumerate(ways):
            for row, amount in way.usage:
                usage[column, position[row]] = amount
        return usage

    def _learn(self, patterns: Sequence[Pattern]) -> None:
        """Ways that only CP-SAT has found so far join the sample."""
        seen = {(product, way): None for pattern in patterns for product, way, _ in pattern.guests}
        if new := [entry for entry in seen if entry not in self._column]:
            self._column |= {entry: n for n, entry in enumerate(new, len(self._ways))}
            self._ways += new
            self._usage = np.vstack([self._usage, self._usage_of(new)])

    def improving(
        self,
        prices: Prices,
        guide: Floats,
        classes: Ints,
        wanted: Ints,
        seeds: Sequence[Pattern],
        share: float,
    ) -> Iterator[Pattern]:
        """Patterns that would improve the LP, with no more than is `wanted` of any product.

        The LP's prices swing wildly, so trials follow mixes of them and steady `guide` ones.
        """
        self._learn(seeds)
        product_of = np.array([product for product, _ in self._ways], dtype=np.int64)
        charges = np.array([prices.charge(way) for _, way in self._ways], dtype=float)
        profit = np.array(prices.products)[product_of] - charges
        steady = guide[product_of] - charges
        columns = np.flatnonzero((np.maximum(profit, steady) > 0) & (wanted[product_of] > 0))
        if not len(columns) or not len(classes):
            return
        cells = len(classes) * len(columns) * max(1, self._usage.shape[1])
        trials = np.repeat(classes, np.clip(int(_WORK * share) // cells, 2, _MOST_TRIALS))
        counts = self._ruined(trials, seeds, columns)
        left = np.minimum(self._kind.most[trials], wanted)
        for column in np.flatnonzero(counts.any(axis=0)):
            product = product_of[columns[column]]
            np.minimum(counts[:, column], left[:, product], out=counts[:, column])
            left[:, product] -= counts[:, column]
        usage = self._usage[columns]
        free = self._free[trials] - counts @ usage
        mix = np.clip(self._rng.uniform(-0.3, 1.1, (len(trials), 1)), 0.001, 1)
        price = np.maximum(mix * steady[columns] + (1 - mix) * profit[columns], 0)
        price *= profit[columns] >= 0
        self._refill(counts, free, left, usage, product_of[columns], price)

        ways: list[tuple[int, Way]] = [self._ways[column] for column in columns]
        threshold = prices.thresholds[self._index][trials]
        gain = counts @ profit[columns] - threshold * (1 + 1e-6) - 10
        each, kept = max(1, int(_KEPT * share) // len(classes)), dict[int, set[bytes]]()
        for trial in np.argsort(-gain)[: np.count_nonzero(gain > 0)].tolist():
            host_class, row = int(trials[trial]), counts[trial]
            found = kept.setdefault(host_class, set())
            if len(found) < each and row.tobytes() not in found:
                found.add(row.tobytes())
                guests = (
                    (*ways[column], int(row[column])) for column in np.flatnonzero(row).tolist()
                )
                yield Pattern(self._index, host_class, frozenset(guests))

    def _ruined(self, trials: Ints, seeds: Sequence[Pattern], columns: Ints) -> Ints:
        """For each trial, a random part of a pattern that the LP uses on its class."""
        known = np.zeros((len(seeds) + 1, len(self._ways)), dtype=np.int64)
        seeds = sorted(seeds, key=lambda pattern: pattern.host_class)
        for row, pattern in zip(known, seeds, strict=False):
            for product, way, count in pattern.guests:
                row[self._column[product, way]] = count
        owners = np.array([pattern.host_class for pattern in seeds], dtype=np.int64)
        first, end = np.searchsorted(owners, trials), np.searchsorted(owners, trials, "right")
        chosen = first + (self._rng.random(len(trials)) * (end - first)).astype(np.int64)
        counts: Ints = known[np.where(end > first, chosen, -1)][:, columns]
        keep = np.clip(self._rng.uniform(-0.15, 1, len(trials)), 0, 0.9)
        rows, held = np.nonzero(counts)
        counts[rows, held] = self._rng.binomial(counts[rows, held], keep[rows])
        return counts

    def _refill(
        self, counts: Ints, free: Ints, left: Ints, usage: Ints, product_of: Ints, price: Floats
    ) -> None:
        """Add the way with the most profit for its share of the room left, until none fits."""
        rng, trials = self._rng, len(counts)
        noise = rng.random((trials, 1), np.float32) * rng.random(counts.shape, np.float32)
        score = price.astype(np.float32) * (1 + 0.6 * noise) * (left[:, product_of] > 0)
        emphasis = rng.random(free.shape) ** 2 + 0.02
        bulk = rng.uniform(0.6, 1, (trials, 1)).astype(np.float32)  # below 1 favours large guests
        by_row = [(np.flatnonzero(amounts), amounts) for amounts in usage.T]
        weights = usage.T.astype(np.float32)
        active = np.arange(trials)
        while len(active):
            room = free[active]
            for row, (users, amounts) in enumerate(by_row):
                if len(users) and room[:, row].min() < amounts.max():
                    score *= amounts <= room[:, row, None]
            pressure = (emphasis[active] / np.maximum(room, 0.5)).astype(np.float32)
            best = (score / (pressure @ weights + 1e-20) ** bulk[active]).argmax(axis=1)
            fits = score[np.arange(len(active)), best] > 0
            active, best, score, room = active[fits], best[fits], score[fits], room[fits]
            taken, product = usage[best], product_of[best]
            most = (room // np.maximum(taken, 1)).min(axis=1, where=taken > 0, initial=PLENTY)
            copies = np.minimum(np.maximum(most // 4, 1), left[active, product])
            counts[active, best] += copies
            free[active] -= taken * copies[:, None]
            left[active, product] -= copies
            spent = np.flatnonzero(left[active, product] == 0)
            score[spent] *= product_of != product[spent, None]
