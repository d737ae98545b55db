"""Each step of the solver switched off in turn, on the instances where it runs."""

import time
from concurrent.futures import ProcessPoolExecutor

from instances.resolve import read_cloud
from solvers.budget import Budget
from solvers.exact.driver import solve
from solvers.exact.local_search.precompile import load_now
from solvers.exact.methods import ALL_METHODS, Method
from tests.benchmarks import instances, vectorpack

COLUMNS = "Instance", "Step off", "Gaps: admitted, misses, cost", "Time"
PATTERNS = Method.PATTERNS, Method.PATTERN_BOUND, Method.INTEGER_MASTER
OVER_TIME = Method.TIMELINE, Method.PATTERN_BOUND, Method.SWEEP


def cases(data, scratch):
    """The name, file and seconds of each instance, and the steps to switch off."""
    lived_in = "--hosts", 300, "--load", 1.0, "--running", 0.5, "--anti-affinity", 0.2
    ordinary = Method.FLEET, Method.OVERLOAD
    yield "`private 200`", instances.fleet(scratch, "private", 200, 21), 5, ordinary
    yield "`churn 200`", instances.fleet(scratch, "churn", 200, 21), 15, [Method.TIMELINE]
    yield "Lived-in, full", instances.generated(scratch, *lived_in), 8, (*PATTERNS, Method.FLUID)
    if data:
        batch = instances.alibaba_batch(data, scratch)
        yield "Alibaba, one batch", batch, 15, (Method.FLUID, Method.NEIGHBOURHOODS)
        yield "Huawei-East-1, 8,000 boots", instances.east_1(data, scratch, 8_000), 15, OVER_TIME
        sample = vectorpack.sample(data / "vectorpack", "Panigrahy", scratch)
        case = max(sample, key=lambda case: case.heat.optimum)
        yield f"Panigrahy {case.name}", case.heat.instance, 4, PATTERNS


def run(job):
    name, instance, seconds, off = job
    cloud, started = read_cloud(instance), time.monotonic()
    result = solve(cloud, Budget(seconds, workers=1), methods=ALL_METHODS - {off})
    gaps = ", ".join(f"{abs(o.value - o.bound):,g}" for o in result.objectives.values())
    return (
        "" if off else f"{name}, {seconds} s",
        off or "",
        gaps,
        f"{time.monotonic() - started:.1f} s",
    )


def rows(data, scratch):
    load_now()
    jobs = [(*case, off) for *case, steps in cases(data, scratch) for off in (None, *steps)]
    with ProcessPoolExecutor(2) as pool:
        yield from pool.map(run, jobs)
