"""The fluid bound: like hosts are pooled, and guests are placed on the pools in fractions.

Rows that serve the same guests, such as a host's GPUs, are pooled too. Where a row holds only a few
guests, its fillings are generated as columns, so that the room that none of them uses is counted.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable
from functools import lru_cache
from math import ceil, gcd
from typing import NamedTuple

import numpy as np

from solvers.budget import Budget
from solvers.exact.bounds.knapsack import best_filling
from solvers.exact.bounds.linear_program import LinearProgram, Terms
from solvers.exact.bounds.relaxation import HostClasses, Relaxation
from solvers.exact.packing import Rank, Score
from solvers.model.fits import Fit, Floats, Ints
from solvers.model.modes import Usage, Way

# Past this many classes, or pairs of a product and a class, the classes of a kind share one pool.
_MOST_CLASSES = 40
_MOST_PAIRS = 8_000
# Fillings are generated only for a row within all of these limits. Past them, the knapsacks are
# slow and the room that fillings leave unused is slight.
_MOST_GUESTS_A_ROW = 6
_MOST_SIZES = 64
_MOST_STEPS = 4_096
_MOST_CAPACITIES = 8
_PENALTY = 1_000  # Passing a cap by one costs this many of the objective's dearest steps.


class _Option(NamedTuple):
    """An option, with each of its rows replaced by the first row that is pooled with it."""

    usage: Usage
    shared_usage: Usage
    misses: int


_Mode = list[tuple[int, list[_Option]]]


class _Bins(NamedTuple):
    """The pooled rows that have one capacity, in units of their sizes' common divisor."""

    capacity: int
    most: float
    constraint: int
    sizes: tuple[int, ...]
    covers: list[int]
    """For each size, the constraint that the fillings must hold all that is placed."""


def fluid_bound(relaxation: Relaxation, rank: Rank, caps: Score, budget: Budget) -> int:
    """A proven lower bound on one objective, where those before it are within `caps`."""
    program = _Fluid(relaxation, rank == Rank.COST, budget)
    dearest = max((coefficient for _, coefficient in program.objectives[rank]), default=1)
    for earlier in range(rank):
        cap = program.at_most(program.objectives[earlier], caps[earlier])
        program.allow_excess(cap, _PENALTY * dearest)
    program.minimise(program.objectives[rank])
    bound = 0
    while solved := program.solve(budget):
        value, prices = solved
        # The proof needs the best filling of each bin at these prices to be among the columns.
        improved = program.add_fillings(prices)
        bound = max(bound, program.proven_bound(prices))
        if not improved or bound >= ceil(value * (1 - 1e-5) - 1e-6):
            break
    return bound


class _Fluid(LinearProgram):
    def __init__(self, relaxation: Relaxation, with_cost: bool, budget: Budget) -> None:
        super().__init__()
        self.objectives: tuple[Terms, Terms, Terms] = [], [], []
        self._products, self._with_cost = relaxation.products, with_cost
        self._placed: defaultdict[int, Terms] = defaultdict(list)
        self._shared: defaultdict[int, Terms] = defaultdict(list)
        self._bins: list[_Bins] = []
        self._fillings: set[Hashable] = set()
        pairs = sum(np.count_nonzero(classes.most) for classes in relaxation.kinds)
        count = sum(len(classes.hosts) for classes in relaxation.kinds)
        detailed = pairs <= _MOST_PAIRS and count <= _MOST_CLASSES
        for classes in relaxation.kinds:
            if not budget.remaining:  # then it is never solved
                return
            pool_of = _pooled_rows(classes, relaxation.problem.table.resource_of_row)
            modes = {fit: _pooled_modes(fit, pool_of) for fit in set(classes.fits.values())}
            everyone = np.arange(len(classes.hosts))
            for members in everyone[:, None] if detailed else [everyone]:
                self._add_pool(classes, members, pool_of, modes)
        for index, product in enumerate(relaxation.products):
            left_out = {value: self.variable(count) for value, count in product.supply.items()}
            self.objectives[Rank.LOST].extend((n, value) for value, n in left_out.items())
            self.at_most(self._placed[index] + [(n, -1) for n in left_out.values()], -product.count)
        for row, terms in self._shared.items():
            self.at_most(terms, relaxation.shared_free[row])

    def _add_pool(
        self,
        classes: HostClasses,
        members: Ints,
        pool_of: dict[int, int],
        modes: dict[Fit, list[_Mode]],
    ) -> None:
        hosts, cost = classes.sizes[members].astype(float), classes.cost[members]
        priced = (cost > 0) & self._with_cost
        opened = [self.variable(count) for count in hosts[priced]]
        self.objectives[Rank.COST].extend(zip(opened, cost[priced].tolist(), strict=True))

        def limit(terms: Terms, by_class: Ints) -> int:
            offered = zip(opened, (-by_class[priced]).tolist(), strict=True)
            return self.at_most([*terms, *offered], float(by_class[~priced] @ hosts[~priced]))

        usage: defaultdict[int, Terms] = defaultdict(list)
        demand: defaultdict[int, Counter[int]] = defaultdict(Counter)
        for product, fit in classes.fits.items():
            if most := float(classes.most[members, product] @ hosts):
                guests = [self._add_mode(mode, product, most, usage, demand) for mode in modes[fit]]
                self._placed[product] += [(n, -1) for n in guests]
                limit([(n, 1) for n in guests], classes.most[members, product])
        for pool, terms in usage.items():
            unit = gcd(*demand[pool])
            rows = [row for row, first in pool_of.items() if first == pool]
            room = classes.free[members][:, rows] // unit
            limit([(n, amount // unit) for n, amount in terms], room.sum(axis=1))
            if _holds_few(demand[pool], room, unit):
                amounts = sorted(demand[pool])
                covers = [self.at_most([(n, 1) for n, a in terms if a == b], 0) for b in amounts]
                sizes = tuple(amount // unit for amount in amounts)
                for capacity in np.unique(room).tolist():
                    count = (room == capacity).sum(axis=1)
                    self._bins.append(
                        _Bins(capacity, count @ hosts, limit([], count), sizes, covers)
                    )
                    self._start_fillings(self._bins[-1])

    def _add_mode(
        self,
        mode: _Mode,
        product: int,
        most: float,
        usage: defaultdict[int, Terms],
        demand: defaultdict[int, Counter[int]],
    ) -> int:
        """Returns the variable for the number of guests."""
        guests = self.variable(most)
        for picks, options in mode:
            taken = [guests]
            if len(options) > 1 or picks > 1:
                taken = [self.variable(most * picks) for _ in options]
                self.at_most([(guests, picks), *((times, -1) for times in taken)], 0)
            for option, times in zip(options, taken, strict=True):
                for pool, amount in option.usage:
                    usage[pool].append((times, amount))
                    demand[pool][amount] += self._products[product].count
                for row, amount in option.shared_usage:
                    self._shared[row].append((times, amount))
                if option.misses:
                    self.objectives[Rank.MISSES].append((times, option.misses))
        return guests

    def _start_fillings(self, bins: _Bins) -> None:
        """For each size, the fullest filling that has it, and the one that has nothing else."""
        for index, size in enumerate(bins.sizes):
            if size <= bins.capacity:
                rest = _fullest(bins.sizes, bins.capacity - size)
                self._add_filling(bins, rest + Counter([index]))
                self._add_filling(bins, Counter({index: bins.capacity // size}))

    def add_fillings(self, prices: Floats) -> bool:
        """Add each bin's best filling at these prices. Returns whether any is new."""
        fillings = (
            (bins, best_filling(bins.sizes, prices[bins.covers].tolist(), bins.capacity))
            for bins in self._bins
        )
        return any([self._add_filling(bins, filling) for bins, filling in fillings])  # noqa: C419

    def _add_filling(self, bins: _Bins, filling: Counter[int]) -> bool:
        key = bins.constraint, frozenset(filling.items())
        if key in self._fillings or not filling:
            return False
        self._fillings.add(key)
        held = ((bins.covers[index], -count) for index, count in filling.items())
        self.variable(2 * bins.most, [(bins.constraint, 1), *held])
        return True


@lru_cache(maxsize=1024)
def _fullest(sizes: tuple[int, ...], capacity: int) -> Counter[int]:
    return best_filling(sizes, [size**1.01 for size in sizes], capacity)


def _holds_few(demand: Counter[int], room: Ints, unit: int) -> bool:
    """Whether the fillings of a row are worth generating. `demand` counts each amount."""
    typical = sum(amount * count for amount, count in demand.items()) / demand.total() / unit
    return (
        1 < len(demand) <= _MOST_SIZES
        and room.max() <= min(_MOST_STEPS, typical * _MOST_GUESTS_A_ROW)
        and max(len(room), len(np.unique(room))) <= _MOST_CAPACITIES
    )


def _pooled_rows(classes: HostClasses, resource_of_row: Ints) -> dict[int, int]:
    """For each row, the first row on which the same products use the same amounts."""
    users: defaultdict[int, set[tuple[int, int]]] = defaultdict(set)
    for product, fit in classes.fits.items():
        for row, amount in fit.uses:
            users[row].add((product, amount))
    first: dict[Hashable, int] = {}
    return {
        row: first.setdefault((resource_of_row[row], frozenset(own)), row)
        for row, own in sorted(users.items())
    }


def _pooled_modes(fit: Fit, pool_of: dict[int, int]) -> list[_Mode]:
    """The fit's modes, in which options that differ only within a pool are one."""

    def pooled(way: Way) -> _Option:
        usage = tuple(sorted((pool_of[row], amount) for row, amount in way.usage))
        return _Option(usage, way.shared_usage, way.misses)

    return [
        [(picks, list(dict.fromkeys(pooled(o.way) for o in options))) for picks, options in choices]
        for choices, _ in fit.modes
    ]
