"""One solve from start to finish: compile, search, verify, and answer in the user's units."""

from collections.abc import Iterable
from fractions import Fraction

from instances.formats.caveats import doubt_of, merged
from instances.formats.doubt import Figure
from instances.formats.fields import plain
from instances.formats.result import LOAD_STEPS, LoadWeights, Objective, Placement, Result
from instances.model.cloud import Cloud
from instances.model.relevance import judge_caveats
from solvers.budget import Budget
from solvers.exact.balance import balance
from solvers.exact.methods import ALL_METHODS, Method, Methods
from solvers.exact.packing import Packing, Rank
from solvers.exact.rejections import RejectionCauses
from solvers.exact.search import LexicographicSearch
from solvers.exact.warm_start import first_packing, problem_of
from solvers.model.caveats import caveats
from solvers.model.problem import Problem
from solvers.overheads import keeping_back
from solvers.verify import Evaluation, check, existing_violations

_NAMES = "admitted", "soft_misses", "host_cost"
_SECONDS_FOR_REASONS = 0.5  # Saying why requests are left out may pass the time limit by this.
_PASSES_TO_FINISH = 1.5  # They name, verify and write the placements.


def solve(
    cloud: Cloud,
    budget: Budget,
    weights: LoadWeights | None = None,
    methods: Methods = ALL_METHODS,
    starts: Iterable[Iterable[Placement]] = (),
) -> Result:
    """With `weights`, the least peak load takes the place of the least host cost.

    The `starts` are warm starts: the result is no worse than the valid part of any of them.
    """
    budget = keeping_back(budget, cloud, _PASSES_TO_FINISH)
    if Method.FIRST_FIT in methods:
        start = first_packing(cloud, budget, starts, weights)
    else:
        start = Packing(problem_of(cloud, weights))
    problem = start.problem

    def report(rank: Rank, step: str) -> None:
        if budget.on_progress:
            value = plain(in_own_units(problem, rank, solver.score[rank]))
            bound = plain(in_own_units(problem, rank, solver.bound(rank)))
            budget.count(_NAMES[rank], value, bound, step)

    solver = LexicographicSearch(start, budget.seed, methods, report)
    ranks = [Rank.LOST, Rank.MISSES] if weights else list(Rank)
    solver.run(ranks, budget.part(0.5) if weights else budget)
    best = solver.best
    bounds = {_NAMES[r]: in_own_units(problem, r, solver.bound(r)) for r in ranks}
    if weights:
        best, peak = balance(best, methods, budget)
        bounds["peak_load"] = Fraction(peak, LOAD_STEPS)
    return _result(best, bounds, weights)


def in_own_units(problem: Problem, rank: Rank, amount: int) -> Fraction:
    """The admitted value, soft misses or host cost for which a part of a Score stands."""
    if rank == Rank.LOST:
        return (problem.total_value - amount) * problem.value_unit
    if rank == Rank.COST:
        return problem.fixed_cost + amount * problem.cost_unit
    return Fraction(amount)


def verified(
    packing: Packing, weights: LoadWeights | None = None
) -> tuple[tuple[Placement, ...], Evaluation]:
    placed = tuple(packing.placements())
    evaluation = check(packing.problem.cloud, placed, weights)
    if evaluation.violations:
        raise RuntimeError(f"the solver's packing is invalid: {evaluation.violations[0]}")
    return placed, evaluation


def _result(packing: Packing, bounds: dict[str, Fraction], weights: LoadWeights | None) -> Result:
    cloud = packing.problem.cloud
    placed, evaluation = verified(packing, weights)
    values = {name: getattr(evaluation, name) for name in bounds}
    for name, value in values.items():
        if value > bounds[name] if name == "admitted" else value < bounds[name]:
            raise RuntimeError(f"the solver's bound on {name} is wrong: {bounds[name]}, {value}")
    admitted = {placement.request for placement in placed}
    left_out = [request for request in cloud.requests if request.name not in admitted]
    causes = RejectionCauses(packing.problem, Budget(_SECONDS_FOR_REASONS))
    judged = judge_caveats(
        cloud, merged(cloud.caveats, caveats(cloud), existing_violations(cloud)), placed
    )
    if Figure.BOUND in doubt_of(judged):  # Only the bounds that need no search still hold.
        asked = Fraction(sum(request.value for request in cloud.requests))
        bounds = dict.fromkeys(bounds, Fraction(0)) | {"admitted": asked}
    return Result(
        "optimal" if values == bounds else "feasible",
        {name: Objective(plain(values[name]), plain(bounds[name])) for name in bounds},
        placed,
        tuple(causes.rejections(left_out)),
        load_weights=weights,
        caveats=judged,
    )
