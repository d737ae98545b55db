"""Compares `solve` with brute force on one tiny instance."""

from functools import lru_cache

from instances.formats.fields import plain
from instances.formats.result import LoadWeights
from solvers.budget import Budget
from solvers.exact.driver import solve
from solvers.exact.methods import ALL_METHODS, Method
from tests.brute_force import brute_force
from tests.tiny import tiny_cloud

# Each search starts from nothing, so whatever is admitted is its own work.
SEARCHES = {
    "overload search": {Method.OVERLOAD},
    "column generation": {Method.PATTERNS},
    "neighbourhoods": {Method.NEIGHBOURHOODS},
    "all but the whole model": ALL_METHODS - {Method.WHOLE, Method.FIRST_FIT},
}
# Each bound runs alone, from an optimal packing, so that its caps are as tight as they can be.
BOUNDS = Method.VOLUME, Method.FLEET, Method.FLUID, Method.TIMELINE, Method.PATTERN_BOUND


@lru_cache(maxsize=1000)
def optimum(seed, weights):
    return tuple(map(plain, brute_force(tiny_cloud(seed), weights)))


def weights_for(seed):
    return LoadWeights(*[(1, 1), (1, 5), (0, 1), (2, 0)][seed % 4])


def assert_equals_brute_force(seed, weights=None):
    result = solve(tiny_cloud(seed), Budget(30, workers=1, seed=seed), weights)
    values = tuple(objective.value for objective in result.objectives.values())
    # A few draws oversubscribe small pages, where Nova may allow more than the rules do.
    status = "unknown" if result.doubt else "optimal"
    assert (result.status, values) == (status, optimum(seed, weights))
    return result


@lru_cache(maxsize=1)
def _optimal_placements(seed):
    return assert_equals_brute_force(seed).placements


def _bracketed(seed, methods, budget, starts=()):
    """Without the whole model a gap may stay open, but the optimum must lie inside it."""
    result = solve(tiny_cloud(seed), budget, methods=frozenset(methods), starts=starts)
    best = optimum(seed, None)
    for sign, objective, true in zip((-1, 1, 1), result.objectives.values(), best, strict=True):
        assert sign * objective.bound <= sign * true <= sign * objective.value
        if objective.value != true:  # later bounds then hold for a wider set of packings
            assert result.status == ("unknown" if result.doubt else "feasible")
            break
    return result


def forced_search(seed, methods, seconds, workers=1):
    """Checks the result against brute force. Returns whether the search placed anything."""
    return bool(_bracketed(seed, methods, Budget(seconds, workers, seed)).placements)


def forced_bound(seed, method, seconds):
    """Checks the bounds against brute force. Returns whether the method raised any of them."""
    start = [_optimal_placements(seed)]
    without = solve(
        tiny_cloud(seed), Budget(0), methods=frozenset({Method.FIRST_FIT}), starts=start
    )
    result = _bracketed(seed, {Method.FIRST_FIT, method}, Budget(seconds, 1, seed), start)
    bounds = [[objective.bound for objective in r.objectives.values()] for r in (result, without)]
    return bounds[0] != bounds[1]


def is_timed(seed):
    return any(request.depart is not None for request in tiny_cloud(seed).requests)
