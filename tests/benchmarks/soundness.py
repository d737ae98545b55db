"""The long differential run: tiny instances that mix all rules, against brute force."""

from collections import Counter
from concurrent.futures import ProcessPoolExecutor

from tests.exact.differential import (
    PATTERNS_ONLY,
    WITHOUT_WHOLE,
    assert_brackets_brute_force,
    assert_equals_brute_force,
    weights_for,
)

COLUMNS = "Path", "Instances", "Proven optimal", "Faults"
SEEDS = range(10_000)


def direct(seed):
    assert_equals_brute_force(seed)
    return "optimal"


def patterns(seed):
    return assert_brackets_brute_force(seed, PATTERNS_ONLY, 0.03)


def local_search(seed):
    return assert_brackets_brute_force(seed, WITHOUT_WHOLE, 0.05)


def balance(seed):
    assert_equals_brute_force(seed, weights_for(seed))
    return "optimal"


PATHS = {
    "Direct: must equal brute force": (direct, 1),
    "Patterns forced: must bracket it": (patterns, 1),
    "Patterns and local search": (local_search, 5),
    "Balance: must equal it": (balance, 10),
}


def outcomes(seed):
    found = Counter()
    for name, (path, every) in PATHS.items():
        if seed % every == 0:
            try:
                found[name, path(seed)] += 1
            except Exception as error:
                print(f"seed {seed}, {name}: {error!r}", flush=True)
                found[name, "fault"] += 1
    return found


def rows(data, scratch):
    with ProcessPoolExecutor() as pool:
        counts = sum(pool.map(outcomes, SEEDS, chunksize=50), Counter())
    for name, (_, every) in PATHS.items():
        yield name, len(SEEDS[::every]), counts[name, "optimal"], counts[name, "fault"]
