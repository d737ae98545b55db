"""Running GLOP within a search."""

from ortools.linear_solver import pywraplp

from solvers.search import Search


def optimise(solver: pywraplp.Solver, search: Search) -> bool:
    """Whether the LP was solved in the time that is left."""
    if not search.remaining:
        return False
    solver.SetTimeLimit(int(min(search.remaining, 1e6) * 1000) + 1)
    with search.stopping(solver.InterruptSolve):
        return bool(solver.Solve() == pywraplp.Solver.OPTIMAL)
