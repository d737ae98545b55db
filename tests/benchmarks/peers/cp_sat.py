"""The textbook model in CP-SAT, with default parameters."""

from itertools import pairwise

from ortools.sat.python import cp_model

from tests.benchmarks.peers.textbook import Textbook


def build(book):
    """Straight into the proto, so that Python takes little of the solver's time."""
    model = cp_model.CpModel()
    proto = model.proto
    for _ in book.objective:
        proto.variables.add().domain.extend((0, 1))
    for row, (start, end) in enumerate(pairwise(book.starts)):
        if start < end:
            linear = proto.constraints.add().linear
            linear.vars.extend(book.columns[start:end].tolist())
            linear.coeffs.extend(book.amounts[start:end].tolist())
            linear.domain.extend((int(book.lower[row]), book.upper[row]))
    [priced] = book.objective.nonzero()
    proto.objective.vars.extend(priced.tolist())
    proto.objective.coeffs.extend(book.objective[priced].tolist())
    proto.objective.offset = book.offset
    return model


def solve(cloud, lap):
    book = Textbook(cloud, lap)
    model = build(book)

    class Listener(cp_model.CpSolverSolutionCallback):
        def on_solution_callback(self):
            if book.found(list(self.response_proto.solution)):
                self.stop_search()

    solver = cp_model.CpSolver()
    solver.parameters.num_workers = lap.cores
    solver.parameters.max_time_in_seconds = lap.remaining
    if solver.solve(model, Listener()) == cp_model.MODEL_INVALID:
        raise RuntimeError(model.validate())
    book.proved(solver.best_objective_bound)
