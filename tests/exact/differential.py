"""Compares `solve` with brute force on one tiny instance."""

from functools import lru_cache

from instances.fields import plain
from instances.result import LoadWeights
from solvers.exact.driver import solve
from solvers.exact.search import Methods
from solvers.search import Search
from tests.brute_force import brute_force
from tests.tiny import tiny_cloud

PATTERNS_ONLY = Methods(whole=False, neighbourhoods=False)
WITHOUT_WHOLE = Methods(whole=False)


@lru_cache(maxsize=1000)
def optimum(seed, weights):
    return tuple(map(plain, brute_force(tiny_cloud(seed), weights)))


def weights_for(seed):
    return LoadWeights(*[(1, 1), (1, 5), (0, 1), (2, 0)][seed % 4])


def assert_equals_brute_force(seed, weights=None):
    cloud = tiny_cloud(seed)
    result = solve(cloud, Search(30, workers=1, seed=seed), weights)
    values = tuple(objective.value for objective in result.objectives.values())
    assert (result.status, values) == ("optimal", optimum(seed, weights))


def assert_brackets_brute_force(seed, methods, seconds):
    """Without the whole model a gap may stay open, but the optimum must lie inside it."""
    cloud = tiny_cloud(seed)
    result = solve(cloud, Search(seconds, workers=1, seed=seed), methods=methods)
    best = optimum(seed, None)
    for sign, objective, true in zip((-1, 1, 1), result.objectives.values(), best, strict=True):
        assert sign * objective.bound <= sign * true <= sign * objective.value
        if objective.value != true:  # later bounds then hold for a wider set of packings
            assert result.status == "feasible"
            break
    return result.status


def is_timed(seed):
    return any(request.depart is not None for request in tiny_cloud(seed).requests)
