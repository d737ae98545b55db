"""The long differential run: tiny instances that mix all rules, against brute force."""

from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from solvers.exact.local_search.precompile import load_now
from tests.solvers.exact.differential import (
    BOUNDS,
    SEARCHES,
    assert_equals_brute_force,
    forced_bound,
    forced_search,
    weights_for,
)

COLUMNS = "Path", "Instances", "Where it did the work", "Faults"
SEEDS = range(10_000)


def balance(seed):
    return assert_equals_brute_force(seed, weights_for(seed))


# Each path, and the step between its seeds.
PATHS = {
    "Direct: must equal brute force": (assert_equals_brute_force, 1),
    "Balance: must equal it": (balance, 10),
    **{
        f"Forced: {name}": (partial(forced_search, methods=methods, seconds=0.02), 5)
        for name, methods in SEARCHES.items()
    },
    **{
        f"Forced: {method}": (partial(forced_bound, method=method, seconds=0.015), 5)
        for method in BOUNDS
    },
}


def outcomes(seed):
    found = Counter()
    for name, (path, every) in PATHS.items():
        if seed % every == 0:
            try:
                found[name, "worked"] += bool(path(seed))
            except Exception as error:
                print(f"seed {seed}, {name}: {error!r}", flush=True)
                found[name, "fault"] += 1
    return found


def rows(data, scratch):
    load_now()
    with ProcessPoolExecutor() as pool:
        counts = sum(pool.map(outcomes, SEEDS, chunksize=50), Counter())
    for name, (_, every) in PATHS.items():
        yield name, len(SEEDS[::every]), counts[name, "worked"], counts[name, "fault"]
