"""Runs CP-SAT within a time budget."""

from collections.abc import Iterable, Sequence
from math import inf
from typing import Any

from ortools.sat.python import cp_model

from solvers.budget import Budget
from solvers.model.fits import Ints

Terms = list[tuple[cp_model.IntVar, int]]

_WORK_OF_A_MODEL, _WORK_OF_A_SECOND = 0.003, 3  # The second is CP-SAT's deterministic one.

# On a model of one host or a few, presolve costs more than the search that it would save.
QUICK = {
    "num_workers": 1,
    "cp_model_probing_level": 0,
    "max_presolve_iterations": 1,
    "symmetry_level": 0,
}


def total(terms: Iterable[tuple[cp_model.IntVar, int]]) -> cp_model.LinearExpr:
    listed = list(terms)
    return cp_model.LinearExpr.weighted_sum([v for v, _ in listed], [n for _, n in listed])


def weighted(variables: Sequence[cp_model.IntVar], weights: Ints) -> cp_model.LinearExpr:
    return cp_model.LinearExpr.weighted_sum(variables, weights.tolist())


class CpSatRun:
    """What CP-SAT made of a model in the time that a budget has left."""

    def __init__(self, model: cp_model.CpModel, budget: Budget, **parameters: Any) -> None:
        self.solver = solver = cp_model.CpSolver()
        defaults = {
            "max_time_in_seconds": budget.seconds_left,
            "num_workers": budget.cores,
            "random_seed": budget.seed % 2**31,
            "catch_sigint_signal": False,
        }
        if budget.counts_work:
            asked = parameters.get("max_deterministic_time", inf)
            parameters["max_deterministic_time"] = min(asked, budget.remaining / _WORK_OF_A_SECOND)
        for name, value in (defaults | parameters).items():
            if isinstance(value, list):
                getattr(solver.parameters, name).extend(value)
            else:
                setattr(solver.parameters, name, value)
        with budget.stopping(solver.stop_search):
            status = solver.solve(model)
        budget.spend(_WORK_OF_A_MODEL + _WORK_OF_A_SECOND * solver.deterministic_time)
        if status == cp_model.MODEL_INVALID:
            raise RuntimeError(f"CP-SAT refuses the model: {model.validate()}")
        self.found = status in (cp_model.OPTIMAL, cp_model.FEASIBLE)
        self.infeasible = status == cp_model.INFEASIBLE
        self.finished = self.infeasible or status == cp_model.OPTIMAL

    @property
    def bound(self) -> int:
        """The proven bound on the objective. That is an integer, which CP-SAT reports as a float.

        Before it has a bound, it reports 0, which holds only for a minimum that is never negative.
        """
        return round(self.solver.best_objective_bound)
