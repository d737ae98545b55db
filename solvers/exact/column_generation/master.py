"""The master LP: how many hosts of each class take each whole-host pattern."""

from collections import Counter
from dataclasses import dataclass
from fractions import Fraction
from math import ceil, log2
from operator import mul
from typing import NamedTuple

import numpy as np
from ortools.linear_solver import pywraplp

from solvers.budget import Budget
from solvers.exact.bounds.linear_program import new_solver, optimise
from solvers.exact.bounds.relaxation import Relaxation
from solvers.exact.packing import Rank, Score
from solvers.model.fits import Floats
from solvers.model.modes import Way

_PENALTY = 200  # Passing a cap by one costs this many of the objective's largest steps.
_PRICE_STEPS = 10**7  # Prices become integers up to this, which CP-SAT can add up safely.


class Pattern(NamedTuple):
    """What one host of a class holds."""

    kind: int
    host_class: int
    guests: frozenset[tuple[int, Way, int]]
    """Each entry is a product, a way and a count."""

    def contents(self) -> Counter[int]:
        """How many guests it has of each product."""
        counts: Counter[int] = Counter()
        for product, _, count in self.guests:
            counts[product] += count
        return counts


@dataclass(frozen=True)
class Prices:
    """The LP's duals as integers, in `unit`s of the objective, so that bounds are exact."""

    unit: Fraction
    products: list[int]
    miss: int
    shared: list[int]
    lost: Fraction
    thresholds: list[Floats]
    """By kind and class: the profit above which a pattern improves the LP."""

    def charge(self, way: Way) -> int:
        shared = sum(self.shared[row] * amount for row, amount in way.shared_usage)
        return self.miss * way.misses + shared


class Master:
    """Minimises one objective, where those before it are within `caps` or pay a penalty."""

    def __init__(self, relaxation: Relaxation, rank: Rank, caps: Score) -> None:
        self.relaxation, self.rank, self.caps = relaxation, rank, caps
        self.patterns: list[Pattern] = []
        self.levels: Floats = np.zeros(0)
        """How many hosts take each pattern, in the last solution."""
        self.reduced_costs: Floats = np.zeros(0)
        self.value = float("inf")
        self._known: set[Pattern] = set()
        self._columns: list[pywraplp.Variable] = []
        self._lp = lp = new_solver()

        products, kinds = relaxation.products, relaxation.kinds
        values = [value for product in products for value in product.supply if value] or [1]
        costs = [int(kind.cost.max()) for kind in kinds]
        self.step = (max(values), 1, max([*costs, 1]))[rank]
        self._least_value = min(values)
        self._cover = [lp.Constraint(product.count, lp.infinity()) for product in products]
        self._classes = [[lp.Constraint(0, int(size)) for size in kind.sizes] for kind in kinds]
        self._lost = self._soft_limit(caps.lost / self._least_value) if rank > Rank.LOST else None
        self._misses = self._soft_limit(caps.misses) if rank > Rank.MISSES else None
        self._shared = [self._soft_limit(free) for free in relaxation.shared_free]
        for product, cover in zip(products, self._cover, strict=True):
            for value, count in product.supply.items():
                left_out = lp.NumVar(0, count, "")
                cover.SetCoefficient(left_out, 1)
                if self._lost:
                    self._lost.SetCoefficient(left_out, value / self._least_value)
                else:
                    lp.Objective().SetCoefficient(left_out, value / self.step)
        self._first_column = lp.NumVariables()

    def _soft_limit(self, limit: float) -> pywraplp.Constraint:
        """A dive may overshoot a cap; a penalty keeps the LP feasible, and it still relaxes."""
        row, excess = self._lp.Constraint(-self._lp.infinity(), limit), self._variable()
        row.SetCoefficient(excess, -1)
        self._lp.Objective().SetCoefficient(excess, _PENALTY)
        return row

    def _variable(self) -> pywraplp.Variable:
        return self._lp.NumVar(0, self._lp.infinity(), "")

    def add(self, pattern: Pattern) -> bool:
        """Whether the pattern is new."""
        if pattern in self._known or not pattern.guests:
            return False
        column = self._variable()
        self._known.add(pattern)
        self.patterns.append(pattern)
        self._columns.append(column)
        self._classes[pattern.kind][pattern.host_class].SetCoefficient(column, 1)
        for product, count in pattern.contents().items():
            self._cover[product].SetCoefficient(column, count)
        misses, shared = 0, Counter[int]()
        for _, way, count in pattern.guests:
            misses += way.misses * count
            for row, amount in way.shared_usage:
                shared[row] += amount * count
        for row, amount in shared.items():
            self._shared[row].SetCoefficient(column, amount)
        if self._misses and misses:
            self._misses.SetCoefficient(column, misses)
        cost = int(self.relaxation.kinds[pattern.kind].cost[pattern.host_class])
        self._lp.Objective().SetCoefficient(column, (0, misses, cost)[self.rank] / self.step)
        return True

    def restrict(self, column: int, least: int, most: float = float("inf")) -> None:
        self._columns[column].SetBounds(least, most)

    def solve(self, budget: Budget) -> Prices | None:
        if not (solution := optimise(self._lp, budget)):
            return None
        self.value = solution.objective_value * self.step
        self.levels = np.array(solution.variable_value)[self._first_column :]
        self.reduced_costs = np.array(solution.reduced_cost)[self._first_column :] * self.step
        return self._prices(np.array(solution.dual_value) * self.step)

    def _prices(self, duals: Floats) -> Prices:
        def price(row: pywraplp.Constraint | None) -> float:
            return max(0.0, -float(duals[row.index()])) if row else 0.0

        products = np.maximum(duals[: len(self._cover)], 0)
        # A power of two, so that a price of exactly 1 stays exact.
        unit = Fraction(2) ** ceil(log2(max(products.max(initial=0), 1e-3) / _PRICE_STEPS))
        thresholds, start = [], len(self._cover)
        for kind in self.relaxation.kinds:
            scarcity = -duals[start : start + len(kind.hosts)]
            thresholds.append((scarcity + kind.cost * (self.rank == Rank.COST)) / float(unit))
            start += len(kind.hosts)
        return Prices(
            unit,
            [round(dual / unit) for dual in products.tolist()],
            int((1 if self.rank == Rank.MISSES else price(self._misses)) / unit),
            [int(price(row) / unit) for row in self._shared],
            Fraction(price(self._lost)) / self._least_value if self._lost else Fraction(1),
            thresholds,
        )

    def bound(self, prices: Prices, profits: list[list[int]]) -> int:
        """The Lagrangian bound, from a proven limit on the profit of a host of each class."""
        relaxation, unit = self.relaxation, prices.unit
        least = Fraction(0)
        for product, price in zip(relaxation.products, prices.products, strict=True):
            least += sum(n * min(price * unit, prices.lost * v) for v, n in product.supply.items())
        if self.rank > Rank.LOST:
            least -= prices.lost * self.caps.lost
        if self.rank > Rank.MISSES:
            least -= prices.miss * unit * self.caps.misses
        least -= unit * sum(map(mul, prices.shared, relaxation.shared_free))
        for kind, limits in zip(relaxation.kinds, profits, strict=True):
            costs = (kind.cost * (self.rank == Rank.COST)).tolist()
            for hosts, cost, profit in zip(kind.hosts, costs, limits, strict=True):
                least += len(hosts) * min(Fraction(0), cost - profit * unit)
        return max(0, ceil(least))
