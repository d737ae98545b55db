"""The least peak load, by bisection: each trial is a packing problem with a cap on load."""

import time

import numpy as np

from instances.formats.result import LOAD_STEPS
from solvers.bisection import largest
from solvers.budget import Budget
from solvers.exact.cpsat.size import LIKELY_TO_FINISH, model_size
from solvers.exact.first_fit import complete
from solvers.exact.local_search.encoding import Encoding
from solvers.exact.local_search.steps import is_available, relieved
from solvers.exact.methods import Method, Methods
from solvers.exact.packing import ANY, Load, Packing
from solvers.exact.search import LexicographicSearch
from solvers.exact.warm_start import greedy_packing
from solvers.model.load import LOAD_ROW
from solvers.model.problem import Problem, peak

_FIRST_SECONDS = 0.5  # A trial starts with so little, since most caps are settled at once.


def balance(best: Packing, methods: Methods, budget: Budget) -> tuple[Packing, int]:
    """A packing as good as `best` on value and misses, and a bound on its peak in LOAD_STEPS."""
    problem, high = best.problem, peak_load(best)
    floor = peak_load(Packing(problem))

    def too_low(cap: int, trial: Budget) -> bool:
        empty = LexicographicSearch(Packing(problem.capped(cap)), budget.seed, methods)
        return empty.refutes(best.score().lost, trial)

    bound = 1 + largest(floor - 1, high - 1, too_low, budget.part(0.3))[0]
    size, started = model_size(problem), time.monotonic()
    rng = np.random.default_rng(budget.seed)

    def has_headroom(headroom: int, trial: Budget) -> bool | None:
        """Whether some packing keeps every host so far below a full load."""
        nonlocal best, high, bound
        if (cap := LOAD_STEPS - headroom) >= high:
            return True
        budget.count("peak_load", high / LOAD_STEPS, bound / LOAD_STEPS, "caps")
        capped, goal, found = problem.capped(cap), best.score()._replace(cost=ANY), None
        compiled = Method.OVERLOAD in methods and is_available(
            problem, best.score().lost, size, started, budget
        )
        if compiled:
            start = best.copy(capped)
            encoding = Encoding(start, budget.cores)
            found = relieved(start, goal, encoding, rng, budget.part(most=trial.time_limit))
        # Only a full search can prove a cap too low, and it does so mostly on small problems.
        if not found and (not compiled or size <= LIKELY_TO_FINISH or cap == bound):
            search = LexicographicSearch(_start(best, capped, budget), budget.seed, methods)
            if (reached := search.reach(goal, budget.part(most=trial.time_limit))) is False:
                bound = cap + 1
                return False
            found = search.best if reached else None
        if not found:
            return None
        if found.score().misses > goal.misses:  # It admits more value, so the old bound is void.
            bound = floor
        best = found.copy(problem)
        high = peak_load(best)
        return True

    while bound < high and budget.remaining:
        headrooms = LOAD_STEPS - high, LOAD_STEPS - bound
        largest(*headrooms, has_headroom, budget, _FIRST_SECONDS, past_undecided=False)
    return best, min(bound, high)


def peak_load(packing: Packing) -> int:
    problem = packing.problem
    loads = (
        (running + _new_load(problem, packing.loads.get(host, {})), formula.full)
        for host, (formula, running) in enumerate(problem.formulas)
    )
    return max((-(-LOAD_STEPS * load // full) for load, full in loads if full), default=0)


def _new_load(problem: Problem, load: Load) -> int:
    """The highest load that a host's new guests ever add."""
    row = problem.compiler.registry.rows.get(LOAD_ROW, -1)
    added = ((item, dict(way.usage).get(row, 0) * n) for (item, way), n in load.items())
    return peak((problem.items[item], amount) for item, amount in added)


def _start(best: Packing, capped: Problem, budget: Budget) -> Packing:
    """The better of a new greedy packing and the best one with its busiest hosts packed again."""
    fresh = greedy_packing(capped, budget)
    if capped.timed:
        return fresh
    kept = best.copy(capped)
    kept.take([host for host, room in enumerate(kept.free().min(axis=1, initial=0)) if room < 0])
    complete(kept)
    return min(kept, fresh, key=Packing.score)
