"""Bounds over a whole timeline, from prices at which no host can hold more than so much.

At such prices the cloud is one number that the guests alive at any moment must not exceed. The
most value that keeps to it, in fractions of guests, is a minimum-cost flow along the moments.
"""

from dataclasses import replace
from fractions import Fraction
from math import ceil

import numpy as np
from ortools.graph.python import min_cost_flow

from solvers.bisection import largest
from solvers.exact.packing import Packing
from solvers.exact.relax.patterns import PatternSearch
from solvers.exact.relax.pricing import price_all
from solvers.exact.relax.relaxation import Relaxation
from solvers.model.fits import Floats, Ints
from solvers.model.problem import Problem
from solvers.search import Search

_PRICE_STEPS = 10_000
_MOST_MOMENTS = 1_000
_LARGEST_COST = 2**36


class Timeline:
    def __init__(self, problem: Problem) -> None:
        self._problem, items = problem, problem.items
        self._shape = np.array([item.shape for item in items])
        self._count = np.array([len(item.requests) for item in items])
        self._value = np.array([item.value for item in items])
        self._first = np.array([item.first for item in items])
        self._end = np.array([item.last + 1 for item in items])
        self._all = Relaxation(Packing(problem), range(len(items)))

    def _load(self, by_item: Floats | Ints) -> Floats:
        ends = self._end.max() + 1
        change = np.bincount(self._first, by_item, ends) - np.bincount(self._end, by_item, ends)
        return change.cumsum()[:-1]

    def busiest(self, sizes: Floats) -> list[int]:
        """The items that are alive when the most is asked for, going by these sizes of shapes."""
        moment = self._load(sizes[self._shape] * self._count).argmax()
        alive: list[int] = np.flatnonzero((self._first <= moment) & (moment < self._end)).tolist()
        return alive

    def yardstick(self, patterns: PatternSearch, search: Search) -> tuple[Ints, Ints] | None:
        """The prices of shapes at a busy moment, and the most that each host can hold at them."""
        prices = patterns.generate(search.part(0.5), floor=-1)
        if not prices or not any(prices.products):
            return None
        by_shape = np.zeros(len(self._problem.shapes), dtype=np.int64)
        for product, price in zip(patterns.relaxation.products, prices.products, strict=True):
            by_shape[product.shape] = round(price * _PRICE_STEPS / max(prices.products))
        products = [int(by_shape[product.shape]) for product in self._all.products]
        plain = replace(prices, products=products, miss=0, shared=[0] * len(prices.shared))
        holds = np.zeros(len(self._problem.cost), dtype=np.int64)
        for fleet, priced in zip(
            self._all.fleets, price_all(self._all, plain, search), strict=True
        ):
            for hosts, (limit, _) in zip(fleet.hosts, priced, strict=True):
                holds[hosts] = limit
        return by_shape, holds

    def least_lost(self, by_shape: Ints, capacity: int) -> tuple[int, set[int]]:
        """A proven bound on the value left out, and the items that the flow leaves out whole."""
        price = by_shape[self._shape]
        units = price * self._count
        load = self._load(units)
        overloaded = np.flatnonzero(load > capacity)
        if len(overloaded) > _MOST_MOMENTS:  # the peak of each stretch stands for it
            stretches = np.array_split(overloaded, _MOST_MOMENTS)
            overloaded = np.array([stretch[load[stretch].argmax()] for stretch in stretches])
        tails, heads = (
            np.searchsorted(overloaded, self._first),
            np.searchsorted(overloaded, self._end),
        )
        items = np.flatnonzero((tails < heads) & (units > 0) & (self._value > 0))
        if not len(items):
            return 0, set()
        worth = self._value[items] / price[items]
        scale = Fraction(2) ** int(np.log2(min(_LARGEST_COST, 2**60 / units.sum()) / worth.max()))
        # Rounded up, and a step more for the float: no guest is worth more than the flow says.
        gain = np.ceil(worth * float(scale)).astype(np.int64) + 1
        flow, steps = min_cost_flow.SimpleMinCostFlow(), np.arange(len(overloaded))
        arcs = flow.add_arcs_with_capacity_and_unit_cost(
            tails[items], heads[items], units[items], -gain
        )
        idle = np.full_like(steps, capacity)
        flow.add_arcs_with_capacity_and_unit_cost(steps, steps + 1, idle, np.zeros_like(steps))
        flow.set_nodes_supplies(np.array([0, len(steps)]), np.array([capacity, -capacity]))
        if flow.solve() != flow.OPTIMAL:
            return 0, set()
        at_stake = int(self._value[items] @ self._count[items])
        bound = max(0, ceil(at_stake + flow.optimal_cost() / scale))
        return bound, set(items[flow.flows(arcs) == 0].tolist())

    def least_cost(self, by_shape: Ints, holds: Ints, lost: int, cost: int, search: Search) -> int:
        """A proven bound on the cost of losing no more than `lost`, which `cost` achieves."""
        costs = self._problem.cost
        order = np.argsort(costs / np.maximum(holds, 1e-9), kind="stable")
        spent, held = np.cumsum(costs[order]), np.cumsum(holds[order])

        def too_little(budget: int, _: Search) -> bool:
            # The best buys first and then all of the next host: at least what any choice holds.
            bought = min(int(np.searchsorted(spent, budget)), len(spent) - 1)
            bought = max(bought, int(np.searchsorted(spent, budget, "right")) - 1)
            return self.least_lost(by_shape, int(held[bought]))[0] > lost

        return largest(-1, cost - 1, too_little, search)[0] + 1
