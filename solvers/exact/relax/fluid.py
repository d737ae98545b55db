"""The fluid bound: each kind of host is one pool, into which guests pour in fractions."""

from collections import defaultdict
from collections.abc import Hashable
from math import ceil, fsum, gcd

from ortools.linear_solver import pywraplp

from solvers.exact.packing import Rank, Score
from solvers.exact.relax.glop import optimise
from solvers.exact.relax.relaxation import Fleet, Relaxation
from solvers.model.fits import Ints
from solvers.model.modes import Mode
from solvers.search import Search

_Terms = list[tuple[int, float]]


def fluid_bound(relaxation: Relaxation, rank: Rank, caps: Score, search: Search) -> int:
    """A proven lower bound on one objective, where those before it are within `caps`."""
    program = _Fluid(relaxation, rank == Rank.COST)
    for earlier in range(rank):
        program.at_most(program.objectives[earlier], caps[earlier])
    return program.least(program.objectives[rank], search)


class _Program:
    """An LP over bounded variables, whose bound is proven from its duals, not taken on trust."""

    def __init__(self) -> None:
        self._uppers: list[float] = []
        self._rows: list[tuple[_Terms, float]] = []

    def variable(self, upper: float) -> int:
        self._uppers.append(upper)
        return len(self._uppers) - 1

    def at_most(self, terms: _Terms, limit: float) -> None:
        self._rows.append((terms, limit))

    def least(self, objective: _Terms, search: Search) -> int:
        solver = pywraplp.Solver.CreateSolver("GLOP")
        variables = [solver.NumVar(0, upper, "") for upper in self._uppers]
        constraints = []
        for terms, limit in self._rows:
            constraints.append(solver.Constraint(-solver.infinity(), limit))
            for variable, coefficient in terms:
                constraints[-1].SetCoefficient(variables[variable], coefficient)
        for variable, coefficient in objective:
            solver.Objective().SetCoefficient(variables[variable], coefficient)
        if not optimise(solver, search):
            return 0
        reduced: list[list[float]] = [[] for _ in variables]
        for variable, coefficient in objective:
            reduced[variable].append(coefficient)
        parts = []
        for (terms, limit), constraint in zip(self._rows, constraints, strict=True):
            if price := max(0.0, -constraint.dual_value()):
                parts.append(-price * limit)
                for variable, coefficient in terms:
                    reduced[variable].append(price * coefficient)
        magnitude = fsum(map(abs, parts))
        for costs, upper in zip(reduced, self._uppers, strict=True):
            parts.append(min(0.0, fsum(costs)) * upper)
            magnitude += fsum(map(abs, costs)) * upper
        return max(0, ceil(fsum(parts) - 1e-14 * magnitude))  # well above the rounding error


class _Fluid(_Program):
    def __init__(self, relaxation: Relaxation, with_cost: bool) -> None:
        super().__init__()
        self.objectives: tuple[_Terms, _Terms, _Terms] = [], [], []
        self._seated: defaultdict[int, _Terms] = defaultdict(list)
        self._shared: defaultdict[int, _Terms] = defaultdict(list)
        for fleet in relaxation.fleets:
            self._add_fleet(fleet, with_cost)
        for index, product in enumerate(relaxation.products):
            left_out = {value: self.variable(count) for value, count in product.supply.items()}
            self.objectives[Rank.LOST].extend((n, value) for value, n in left_out.items())
            self.at_most(self._seated[index] + [(n, -1) for n in left_out.values()], -product.count)
        for row, terms in self._shared.items():
            self.at_most(terms, relaxation.shared_free[row])

    def _add_fleet(self, fleet: Fleet, with_cost: bool) -> None:
        sizes = fleet.sizes.astype(float)
        priced = fleet.cost > 0 if with_cost else fleet.cost < 0
        opened = [self.variable(size) for size in sizes[priced]]
        self.objectives[Rank.COST].extend(zip(opened, fleet.cost[priced].tolist(), strict=True))

        def limit(terms: _Terms, by_class: Ints) -> None:
            offered = zip(opened, (-by_class[priced]).tolist(), strict=True)
            self.at_most([*terms, *offered], float(by_class[~priced] @ sizes[~priced]))

        usage: defaultdict[int, _Terms] = defaultdict(list)
        for product, fit in fleet.fits.items():
            if most := float(fleet.most[:, product] @ sizes):
                guests = [self._add_mode(mode, most, usage) for mode in fit.modes]
                self._seated[product] += [(n, -1) for n in guests]
                limit([(n, 1) for n in guests], fleet.most[:, product])
        for row, terms in usage.items():
            unit = gcd(*(int(amount) for _, amount in terms))
            limit([(n, amount // unit) for n, amount in terms], fleet.free[:, row] // unit)

    def _add_mode(self, mode: Mode, most: float, usage: defaultdict[int, _Terms]) -> int:
        guests = self.variable(most)
        held: defaultdict[Hashable, _Terms] = defaultdict(list)
        for picks, options in mode.choices:
            taken = [self.variable(most * picks) for _ in options]
            self.at_most([(guests, picks), *((times, -1) for times in taken)], 0)
            for option, times in zip(options, taken, strict=True):
                for row, amount in option.way.usage:
                    usage[row].append((times, amount))
                for row, amount in option.way.shared_usage:
                    self._shared[row].append((times, amount))
                for site, amount in option.holds:
                    held[site].append((times, amount))
                if option.way.misses:
                    self.objectives[Rank.MISSES].append((times, option.way.misses))
        limits = dict(mode.site_limits)
        for site, terms in held.items():
            self.at_most([*terms, (guests, -limits.get(site, 1))], 0)
        return guests
