"""Linear programs on GLOP, whose bounds are proven from their duals and not taken on trust."""

from collections.abc import Iterable
from math import ceil, fsum

import numpy as np
from ortools.linear_solver import linear_solver_pb2, pywraplp

from solvers.budget import Budget
from solvers.model.fits import Floats

Terms = list[tuple[int, float]]
"""Pairs of a variable or a constraint, by number, and a coefficient."""

_ROUNDING = 1e-12  # This is well above the relative error of the sums in a proof
_WORK_OF_A_VARIABLE = 3e-6  # Each solution counts as this much work for each variable.


def new_solver() -> pywraplp.Solver:
    """Presolve is off, so that the LP starts from its last basis when columns are added."""
    solver = pywraplp.Solver.CreateSolver("GLOP")
    solver.SetSolverSpecificParametersAsString("use_preprocessing: false")
    return solver


def optimise(
    solver: pywraplp.Solver, budget: Budget
) -> linear_solver_pb2.MPSolutionResponse | None:
    """The optimum, if it is found in the time that is left."""
    if not budget.remaining:
        return None
    solver.SetTimeLimit(int(min(budget.seconds_left, 1e6) * 1000) + 1)
    with budget.stopping(solver.InterruptSolve):
        if solver.Solve() != pywraplp.Solver.OPTIMAL:
            return None
    budget.spend(_WORK_OF_A_VARIABLE * solver.NumVariables())
    solution = linear_solver_pb2.MPSolutionResponse()
    solver.FillSolutionResponseProto(solution)
    return solution


def _merged(terms: Terms) -> dict[int, float]:
    merged: dict[int, float] = {}
    for variable, coefficient in terms:
        merged[variable] = merged.get(variable, 0) + coefficient
    return merged


class LinearProgram:
    """Minimises an objective that is never negative, over variables from 0 to an upper limit."""

    def __init__(self) -> None:
        self._solver = new_solver()
        self._variables: list[pywraplp.Variable] = []
        self._constraints: list[pywraplp.Constraint] = []
        self._uppers: list[float] = []
        self._limits: list[float] = []
        self._costs: dict[int, float] = {}
        self._entries: list[tuple[int, int, float]] = []

    def variable(self, upper: float, column: Iterable[tuple[int, float]] = ()) -> int:
        """`column` gives its coefficients in constraints that exist already."""
        self._variables.append(self._solver.NumVar(0, upper, ""))
        self._uppers.append(upper)
        for constraint, coefficient in column:
            self._set(constraint, len(self._uppers) - 1, coefficient)
        return len(self._uppers) - 1

    def at_most(self, terms: Terms, limit: float) -> int:
        self._constraints.append(self._solver.Constraint(-self._solver.infinity(), limit))
        self._limits.append(limit)
        for variable, coefficient in _merged(terms).items():
            self._set(len(self._limits) - 1, variable, coefficient)
        return len(self._limits) - 1

    def allow_excess(self, constraint: int, penalty: float) -> None:
        """Keep the LP feasible while columns are missing. The proof takes no notice of this."""
        excess = self._solver.NumVar(0, self._solver.infinity(), "")
        self._constraints[constraint].SetCoefficient(excess, -1)
        self._solver.Objective().SetCoefficient(excess, penalty)

    def _set(self, constraint: int, variable: int, coefficient: float) -> None:
        self._constraints[constraint].SetCoefficient(self._variables[variable], coefficient)
        self._entries.append((constraint, variable, coefficient))

    def minimise(self, objective: Terms) -> None:
        self._costs = _merged(objective)
        for variable, coefficient in self._costs.items():
            self._solver.Objective().SetCoefficient(self._variables[variable], coefficient)

    def solve(self, budget: Budget) -> tuple[float, Floats] | None:
        """The LP's value, and the price of each constraint."""
        if not (solution := optimise(self._solver, budget)):
            return None
        return solution.objective_value, np.maximum(-np.array(solution.dual_value), 0)

    def proven_bound(self, prices: Floats) -> int:
        """The Lagrangian bound, which holds at any prices, however roughly they were found."""
        constraint, variable, coefficient = np.array(self._entries).reshape(-1, 3).T
        charged = prices[constraint.astype(int)] * coefficient
        costs, uppers = np.zeros(len(self._uppers)), np.array(self._uppers)
        costs[list(self._costs)] = list(self._costs.values())
        reduced = costs + np.bincount(variable.astype(int), charged, len(costs))
        sizes = costs + np.bincount(variable.astype(int), abs(charged), len(costs))
        # A variable whose reduced cost is clearly positive stays at 0, and adds no error.
        reduced = np.minimum(reduced - _ROUNDING * sizes, 0)
        parts = np.concatenate([-prices * self._limits, reduced * uppers])
        return max(0, ceil(fsum(parts) - _ROUNDING * fsum(abs(parts))))
