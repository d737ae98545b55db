"""`planner solve` beside the specialised baseline, on ordinary clouds with nothing planted."""

import time
from concurrent.futures import ProcessPoolExecutor

from instances.files import read_json
from tests import fleets
from tests.benchmarks import instances
from tests.benchmarks.measure import planner
from tests.benchmarks.peers import baseline

COLUMNS = (
    "Cloud",
    "Limit",
    "Proven optimal",
    "Widest gap",
    "Slowest",
    "Memory",
    "Baseline: proven",
    "No packing",
    "Slowest",
)
KINDS = "private", "plain", "bespoke"
LIMITS = {30: 10, 200: 5, 1_000: 10, 10_000: 60}
SEEDS = range(101, 111)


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


def rows(data, scratch):
    program, output = baseline.build(scratch), scratch / "result.json"
    # A child's peak memory starts at its parent's, so the clouds are made and read elsewhere.
    with ProcessPoolExecutor(2) as pool:
        for hosts, seconds in LIMITS.items():
            for kind in KINDS:
                ours, runs, theirs = [], [], []
                for seed in SEEDS:
                    instance = pool.submit(instances.fleet, scratch, kind, hosts, seed).result()
                    options = "--time-limit", seconds, "--workers", 2, "-o", output
                    runs.append(planner("solve", instance, *options))
                    ours.append(pool.submit(checked, instance, output))
                    theirs.append(pool.submit(by_baseline, instance, program).result())
                    ours[-1].result()
                statuses, gaps = zip(*(future.result() for future in ours), strict=True)
                packed, proven, times = zip(*theirs, strict=True)
                yield (
                    f"`{kind} {hosts}`",
                    f"{seconds} s",
                    f"{statuses.count('optimal')} of {len(SEEDS)}",
                    f"{max(gaps):.3%}" if max(gaps) else "0",
                    f"{max(run.seconds for run in runs):.1f} s",
                    f"{max(run.megabytes for run in runs):,} MB",
                    sum(proven),
                    packed.count(False),
                    f"{max(times):.1f} s",
                )
