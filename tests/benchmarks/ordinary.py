"""`planner solve` beside the specialised baseline, on ordinary clouds with nothing planted."""

import shutil
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import product

from instances.formats.json_file import read_json
from tests import fleets
from tests.benchmarks import instances
from tests.benchmarks.measure import planner
from tests.benchmarks.peers import baseline

COLUMNS = (
    "Cloud",
    "Limit",
    "Proven optimal",
    "Before",
    "Widest gap",
    "Slowest",
    "Memory",
    "Baseline: proven",
    "No packing",
    "Slowest",
)
KINDS = "private", "plain", "bespoke"
LIMITS = {30: 10, 200: 5, 1_000: 10, 10_000: 60}
SHORTER_LIMITS = {("private", 10_000): 30, ("plain", 10_000): 30}
BEFORE = {("private", 10_000): "1 of 10 in 60 s", ("plain", 10_000): "2 of 10 in 60 s"}
LARGEST = 10_000  # Here the baseline takes minutes a cloud, and is left out.
SEEDS = range(101, 111)


def limit(kind, hosts):
    return SHORTER_LIMITS.get((kind, hosts), LIMITS[hosts])


def checked(instance, output):
    """The result's status and its widest gap, once plain arithmetic has confirmed its values."""
    result = read_json(output)
    objectives = result["objectives"].values()
    if fleets.score(read_json(instance), result) != tuple(o["value"] for o in objectives):
        raise RuntimeError(f"{instance.name}: the result's values are wrong")
    gaps = (abs(o["value"] - o["bound"]) / max(o["bound"], 1) for o in objectives)
    return result["status"], max(gaps)


def by_baseline(instance, program):
    """Whether it found a packing, whether that meets its bound, and its seconds after reading."""
    cloud, started = read_json(instance), time.monotonic()
    result, bound = baseline.solve(cloud, program)
    seconds = time.monotonic() - started
    return bool(result), bool(result) and fleets.score(cloud, result)[2] == bound, seconds


def measured(folder, program, kind, hosts, seed, pool):
    folder.mkdir()
    instance, output = (
        pool.submit(instances.fleet, folder, kind, hosts, seed).result(),
        folder / "out",
    )
    seconds = limit(kind, hosts)
    run = planner("solve", instance, "--time-limit", seconds, "--workers", 2, "-o", output)
    status, gap = pool.submit(checked, instance, output).result()
    theirs = None, None, None
    if hosts < LARGEST:
        theirs = pool.submit(by_baseline, instance, program).result()
    shutil.rmtree(folder)
    return status, gap, *run, *theirs


def rows(data, scratch):
    program = baseline.build(scratch)
    # A child's peak memory starts at its parent's, so the clouds are made and read elsewhere.
    with ProcessPoolExecutor(1) as pool:
        for hosts, kind in product(LIMITS, KINDS):
            results = (measured(scratch / str(n), program, kind, hosts, n, pool) for n in SEEDS)
            statuses, gaps, seconds, megabytes, packed, proven, times = zip(*results, strict=True)
            yield (
                f"`{kind} {hosts}`",
                f"{limit(kind, hosts)} s",
                f"{statuses.count('optimal')} of {len(SEEDS)}",
                BEFORE.get((kind, hosts), ""),
                f"{max(gaps):.3%}" if max(gaps) else "0",
                f"{max(seconds):.1f} s",
                f"{max(megabytes):,} MB",
                *(
                    (sum(proven), packed.count(False), f"{max(times):.1f} s")
                    if hosts < LARGEST
                    else ("not run", "", "")
                ),
            )
