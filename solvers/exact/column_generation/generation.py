"""Column generation: growing the master LP, proving its bound, and diving to whole hosts."""

from collections import Counter
from dataclasses import dataclass
from math import ceil

import numpy as np

from solvers.budget import Budget
from solvers.exact.bounds.relaxation import Relaxation
from solvers.exact.column_generation.enumeration import Enumeration
from solvers.exact.column_generation.heuristic_pricing import HeuristicPricer
from solvers.exact.column_generation.master import Master, Pattern, Prices
from solvers.exact.column_generation.pricing import price_all
from solvers.exact.packing import Packing, Rank, Score
from solvers.model.modes import Way

_NEGLIGIBLE = 1e-6
_MOST_CLASSES_TO_ENUMERATE = 2  # Each class has a list of its own, which is slow to make.
# Few listed patterns enter the LP, to keep it small: at the start for each product, in each round,
# and for the integer master.
_FULLEST_A_PRODUCT, _ENUMERATED_A_ROUND, _FOR_RECOMBINING = 2, 30, 1_000
_DRIFT = 0.1  # Each round moves the guide prices this far towards the LP's, which damps swings.


@dataclass(frozen=True)
class Proof:
    """The proof of a bound: at these prices, no host of each class can earn more than its limit."""

    bound: int
    relaxation: Relaxation
    prices: Prices
    limits: list[list[int]]


class ColumnGeneration:
    """The master LP for one objective, and the pricers that add patterns to it."""

    def __init__(
        self, relaxation: Relaxation, rank: Rank, caps: Score, rng: np.random.Generator
    ) -> None:
        self.relaxation = relaxation
        self.master = Master(relaxation, rank, caps)
        self.proof: Proof | None = None
        self._rng = rng
        self._pricers = [HeuristicPricer(n, kind, rng) for n, kind in enumerate(relaxation.kinds)]
        self._enumerations: list[Enumeration] = []
        self._guide = relaxation.problem.sizes[[product.shape for product in relaxation.products]]
        self._reset()

    def _reset(self) -> None:
        self._wanted = np.array([p.count for p in self.relaxation.products], dtype=np.int64)
        self._idle = [kind.sizes for kind in self.relaxation.kinds]

    @property
    def promise(self) -> int:
        """The bound that the LP would prove if no pattern improved it."""
        return ceil(min(self.master.value, 2.0**62) * (1 - 1e-9) - _NEGLIGIBLE)

    def learn(self, packing: Packing) -> None:
        """Take in a packing's patterns."""
        product_of = self.relaxation.product_of
        for kind_index, kind in enumerate(self.relaxation.kinds):
            for host_class, hosts in enumerate(kind.hosts):
                for load in {tuple(packing.loads.get(host, {}).items()): 0 for host in hosts}:
                    counts: Counter[tuple[int, Way]] = Counter()
                    for (item, way), count in load:
                        if item in product_of:
                            counts[product_of[item], way] += count
                    guests = frozenset((*entry, count) for entry, count in counts.items())
                    self.master.add(Pattern(kind_index, host_class, guests))

    def generate(
        self, budget: Budget, floor: float, patience: int = 3, gain: float = 0.01
    ) -> Prices | None:
        """Add heuristic patterns until the LP reaches `floor` or stops gaining."""
        master, idle_rounds = self.master, 0.0
        prices = master.solve(budget)
        while prices and idle_rounds < patience and master.value > floor + _NEGLIGIBLE:
            before = master.value
            if added := self._price_heuristically(prices, budget):
                prices = master.solve(budget)
            gained = before - master.value > gain * master.step + 1e-6 * before
            # A degenerate LP takes in many patterns before it moves: more, the more rows it has.
            stuck = added and before - master.value < _NEGLIGIBLE
            step = 1 / (1 + np.count_nonzero(self._wanted) / 30) if stuck else 1
            idle_rounds = 0 if gained else idle_rounds + step
        return prices

    def _price_heuristically(self, prices: Prices, budget: Budget) -> bool:
        master = self.master
        seeds: list[list[Pattern]] = [[] for _ in self._pricers]
        for column in np.flatnonzero(master.levels > _NEGLIGIBLE):
            seeds[master.patterns[column].kind].append(master.patterns[column])
        hosts = sum(int(idle.sum()) for idle in self._idle)
        now = np.array(prices.products, dtype=float)
        scale = (now @ self._wanted + 1) / (self._guide @ self._wanted + 1e-30)
        self._guide = np.minimum(self._guide * scale, 100 * now.max(initial=1))
        self._guide += _DRIFT * (now - self._guide)
        added = False
        for pricer, idle, own in zip(self._pricers, self._idle, seeds, strict=True):
            if not budget.remaining or not idle.any():
                continue
            share = max(idle.sum() / hosts, 0.05)
            for pattern in pricer.improving(
                prices, self._guide, np.flatnonzero(idle), self._wanted, own, share
            ):
                added |= master.add(pattern)
        for listed in self._enumerations:
            for pattern in listed.best(prices, self._wanted, _ENUMERATED_A_ROUND):
                added |= master.add(pattern)
        return added

    def enumerate_patterns(self, budget: Budget) -> None:
        """With only a class or two of hosts, start from their fullest patterns."""
        kinds = enumerate(self.relaxation.kinds)
        classes = [(n, kind, c) for n, kind in kinds for c in range(len(kind.hosts))]
        if len(classes) <= _MOST_CLASSES_TO_ENUMERATE and not self._enumerations:
            self._enumerations = [Enumeration(*entry, budget) for entry in classes]
            for listed in self._enumerations:
                for pattern in listed.fullest(_FULLEST_A_PRODUCT * len(self._wanted)):
                    self.master.add(pattern)

    def widen(self, to_beat: int, budget: Budget) -> None:
        """Take in listed patterns that the LP has no use for, but a better packing might."""
        if self._enumerations and (prices := self.master.solve(budget)):
            slack = (to_beat - 1 - self.master.value + _NEGLIGIBLE) / float(prices.unit) + 100
            for listed in self._enumerations:
                for pattern in listed.best(prices, self._wanted, _FOR_RECOMBINING, slack):
                    self.master.add(pattern)

    def prove(self, budget: Budget, known: int) -> int:
        """Price exactly until the bound is as high as the LP allows. Returns the best bound."""
        while prices := self.generate(budget, known, patience=2):
            if self.promise <= known:
                break
            priced = price_all(self.relaxation, prices, budget)
            limits = [[limit for limit, _ in classes] for classes in priced]
            bound = self.master.bound(prices, limits)
            if not self.proof or bound >= self.proof.bound:
                self.proof = Proof(bound, self.relaxation, prices, limits)
            known = max(known, bound)
            added = [
                self.master.add(pattern)
                for classes, thresholds in zip(priced, prices.thresholds, strict=True)
                for (limit, pattern), threshold in zip(classes, thresholds, strict=True)
                if pattern and limit > threshold + 10
            ]
            if not any(added) or self.promise - known <= 1e-5 * known:
                break
        return known

    def dive(self, budget: Budget) -> Counter[Pattern]:
        """Fix patterns a few at a time, repricing for the rest. Returns hosts for each pattern."""
        master = self.master
        fixed: Counter[int] = Counter()
        barred: set[int] = set()
        sizes: list[Counter[int]] = []
        master.solve(budget)
        target = master.value
        while self._fix_some(fixed, barred, hurry=not budget.remaining) and budget.remaining:
            sizes += map(Pattern.contents, master.patterns[len(sizes) :])
            self._bar_wasteful(sizes, fixed, barred)
            if not self.generate(budget, target, patience=2):
                break
            target = max(target, master.value)
        for column in fixed.keys() | barred:
            master.restrict(column, 0)
        self._reset()
        return Counter({master.patterns[column]: hosts for column, hosts in fixed.items()})

    def _fix_some(self, fixed: Counter[int], barred: set[int], hurry: bool) -> bool:
        """Fix the whole part of each level; where there is none, round the highest ones up."""
        excess = self.master.levels.copy()
        for column, hosts in fixed.items():
            excess[column] -= hosts
        order = np.argsort(-excess)[: np.count_nonzero(excess > _NEGLIGIBLE)].tolist()
        whole = [self._fix(c, int(excess[c] + _NEGLIGIBLE), fixed, barred) for c in order]
        if any(whole) and not hurry:
            return True
        batch = len(order) if hurry else 1 + len(order) // 25
        rounded = 0
        for column in order:
            if rounded < batch and (not rounded or hurry or excess[column] > 0.5):
                rounded += self._fix(column, 1, fixed, barred)
        return bool(rounded)

    def _fix(self, column: int, hosts: int, fixed: Counter[int], barred: set[int]) -> bool:
        if not hosts or column in barred:
            return False
        pattern = self.master.patterns[column]
        counts, idle = pattern.contents(), self._idle[pattern.kind]
        needed = max(-(-self._wanted[product] // count) for product, count in counts.items())
        hosts = int(min(hosts, idle[pattern.host_class], needed))
        if hosts:
            fixed[column] += hosts
            idle[pattern.host_class] -= hosts
            for product, count in counts.items():
                self._wanted[product] = max(0, self._wanted[product] - count * hosts)
            self.master.restrict(column, fixed[column])
        return hosts > 0

    def _bar_wasteful(
        self, sizes: list[Counter[int]], fixed: Counter[int], barred: set[int]
    ) -> None:
        """A pattern with more of a product than is still wanted gives way to a trimmed one."""
        master, wanted = self.master, self._wanted.tolist()
        for column, counts in enumerate(sizes):
            if column not in barred and any(n > wanted[product] for product, n in counts.items()):
                barred.add(column)
                master.restrict(column, fixed[column], fixed[column])
                if column < len(master.levels) and master.levels[column] > fixed[column]:
                    master.add(_trimmed(master.patterns[column], wanted))


def _trimmed(pattern: Pattern, wanted: list[int]) -> Pattern:
    left = {product: wanted[product] for product, _, _ in pattern.guests}
    guests = []
    for product, way, count in sorted(pattern.guests, key=lambda g: (g[1].misses, g[1].usage)):
        if kept := min(count, left[product]):
            guests.append((product, way, kept))
            left[product] -= kept
    return pattern._replace(guests=frozenset(guests))
