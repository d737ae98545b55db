"""The steps of a search that work on the relaxation: two bounds, and a dive to a packing."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from solvers.budget import Budget
from solvers.exact.bounds.fluid import fluid_bound
from solvers.exact.bounds.relaxation import Relaxation
from solvers.exact.bounds.volume import Surrogate
from solvers.exact.column_generation.assignment import PatternAssignment
from solvers.exact.column_generation.generation import ColumnGeneration, Proof
from solvers.exact.column_generation.integer_master import recombine
from solvers.exact.column_generation.pricing import price_all
from solvers.exact.first_fit import complete
from solvers.exact.incumbent import Incumbent
from solvers.exact.packing import Packing, Rank, Score
from solvers.model.fits import Floats

_MOST_APART = 150  # Each item that is kept apart adds a row to the LP, so only this many are.
# Past this many pairs of a shape and a kind, an LP with a row for each shape is too slow to help.
_MOST_PAIRS = 20_000
_SECONDS_A_PAIR = 5e-5  # Building the relaxation takes this, and cannot be interrupted.
_PRICE_STEPS = 10_000  # A surrogate's weights are whole numbers up to this.

Repair = Callable[[Packing, Rank, Budget], Packing]
"""Tries to make a packing as good as the best on the objectives before a rank."""


class PatternSteps:
    """The steps that share one relaxation, the fluid bound among them.

    Over time, they see only the requests that are alive at the busiest moment.
    """

    def __init__(
        self,
        incumbent: Incumbent,
        learn: Callable[[Surrogate], None],
        repair: Repair,
        rng: np.random.Generator,
    ) -> None:
        self._incumbent, self._problem = incumbent, incumbent.problem
        self._learn, self._repair, self._rng = learn, repair, rng
        self._items = self._alive_at_peak(self._problem.sizes)
        self._apart: set[int] = set()
        self._relaxed: Relaxation | None = None
        self._searches: dict[tuple[int, ...], ColumnGeneration] = {}

    def _alive_at_peak(self, sizes: Floats) -> list[int]:
        arrays = self._problem.arrays
        alive: list[int] = np.flatnonzero(arrays.alive_at_peak(sizes[arrays.shape])).tolist()
        return alive

    def affordable(self, budget: Budget) -> bool:
        """Whether the relaxation is small enough for these steps, in the time that is left."""
        pairs = int(self._problem.table.eligible.sum())
        return pairs <= _MOST_PAIRS and pairs * _SECONDS_A_PAIR < budget.remaining

    def fluid_bound(self, rank: Rank, budget: Budget) -> None:
        caps = self._incumbent.score
        self._incumbent.prove(rank, caps, fluid_bound(self._relaxation(), rank, caps, budget))

    def pattern_bound(self, rank: Rank, budget: Budget) -> None:
        incumbent, patterns = self._incumbent, self._search(rank)
        caps, would_settle = patterns.master.caps, patterns.promise >= incumbent.score[rank]
        bound = patterns.prove(budget.part(1 if would_settle else 0.5), incumbent.bound(rank, caps))
        incumbent.prove(rank, caps, bound)
        proof = patterns.proof
        # Where misses or shared rows have a price, a host's limit is not one on its guests alone.
        if rank == Rank.COST and proof and not proof.prices.miss and not any(proof.prices.shared):
            self._learn(_surrogate(proof.relaxation, proof.prices.products, proof.limits))

    def price_a_peak(self, rank: Rank, budget: Budget) -> None:
        """Turn the LP prices at a busy moment, another each time, into a surrogate constraint."""
        problem = self._problem
        sizes = problem.sizes * self._rng.uniform(0.5, 1, len(problem.sizes))
        busy = Relaxation(Packing(problem), self._alive_at_peak(sizes))
        patterns = ColumnGeneration(busy, rank, self._incumbent.score._replace(lost=0), self._rng)
        prices = patterns.generate(budget.part(0.5), floor=-1)
        if not prices or not (dearest := max(prices.products, default=0)):
            return
        by_shape = {
            product.shape: round(price * _PRICE_STEPS / dearest)
            for product, price in zip(busy.products, prices.products, strict=True)
        }
        everyone = Relaxation(Packing(problem), range(len(problem.items)))
        products = [by_shape.get(product.shape, 0) for product in everyone.products]
        plain = replace(prices, products=products, miss=0, shared=[0] * len(prices.shared))
        limits = [[limit for limit, _ in kind] for kind in price_all(everyone, plain, budget)]
        self._learn(_surrogate(everyone, products, limits))

    def proof(self, rank: Rank) -> Proof | None:
        patterns = self._searches.get(self._incumbent.score[:rank])
        return patterns.proof if patterns else None

    def dive(self, rank: Rank, budget: Budget) -> None:
        patterns, floor = self._search_for_dive(rank)
        patterns.enumerate_patterns(budget.part(0.5))
        patterns.generate(budget.part(0.5), floor)
        self._offer(
            PatternAssignment(patterns.relaxation, patterns.dive(budget.part(0.7))), rank, budget
        )

    def recombine(self, rank: Rank, budget: Budget) -> None:
        incumbent = self._incumbent
        if any(item.together for item in incumbent.problem.items):
            return
        patterns = self._search(rank)
        patterns.learn(incumbent.best)
        patterns.widen(incumbent.score[rank], budget.part(0.3))
        if chosen := recombine(patterns.master, incumbent.score[rank], budget.part(0.9)):
            self._offer(PatternAssignment(patterns.relaxation, chosen), rank, budget)

    def _offer(self, assignment: PatternAssignment, rank: Rank, budget: Budget) -> None:
        candidate, caps = assignment.packing, self._incumbent.score
        complete(candidate)
        score = self._incumbent.judge(candidate)
        if score[rank] < caps[rank] and score[:rank] > caps[:rank]:
            candidate = self._repair(candidate, rank, budget)
        self._incumbent.offer(candidate)
        if crowded := set(assignment.crowded_out[: _MOST_APART - len(self._apart)]) - self._apart:
            self._apart |= crowded
            self._relaxed = None
            self._searches.clear()

    def _relaxation(self) -> Relaxation:
        if not self._relaxed:
            self._relaxed = Relaxation(Packing(self._incumbent.problem), self._items, self._apart)
        return self._relaxed

    def _search(self, rank: Rank) -> ColumnGeneration:
        caps = self._incumbent.score
        key = caps[:rank]
        if key not in self._searches:
            self._searches[key] = self._new_search(self._relaxation(), rank, caps)
        return self._searches[key]

    def _new_search(self, relaxation: Relaxation, rank: Rank, caps: Score) -> ColumnGeneration:
        patterns = ColumnGeneration(relaxation, rank, caps, self._rng)
        patterns.learn(self._incumbent.best)
        return patterns

    def _search_for_dive(self, rank: Rank) -> tuple[ColumnGeneration, int]:
        """The search to dive in, and a value below which its LP need not go.

        Patterns can't keep a group together, so such groups stay where they are.
        """
        incumbent = self._incumbent
        base, items = Packing(incumbent.problem), incumbent.problem.items
        loose = [index for index, item in enumerate(items) if not item.together]
        if len(loose) == len(items):
            return self._search(rank), max(incumbent.bound(rank) - 1, 0)
        best = incumbent.best
        for host, item, way, count in best:
            if items[item].together:
                base.add(host, item, way, count)
        relaxation, score = Relaxation(base, loose, self._apart), incumbent.judge(best)
        lost_anyway = base.score().lost - relaxation.value
        caps = Score(score.lost - lost_anyway, score.misses - base.score().misses, 0)
        return self._new_search(relaxation, rank, caps), 0


def _surrogate(relaxation: Relaxation, prices: list[int], limits: list[list[int]]) -> Surrogate:
    """From the price of each product, and the most that a host of each class can earn."""
    problem = relaxation.problem
    weight, capacity = (np.zeros(len(of), np.int64) for of in (problem.items, problem.cost))
    for product, price in zip(relaxation.products, prices, strict=True):
        weight[product.items] = price
    for kind, by_class in zip(relaxation.kinds, limits, strict=True):
        for hosts, limit in zip(kind.hosts, by_class, strict=True):
            capacity[hosts] = limit
    return Surrogate(weight, capacity)
