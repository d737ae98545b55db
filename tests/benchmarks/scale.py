"""The largest clouds, and how each stage grows from a tenth of that size."""

import gc
import time
from collections.abc import Iterator
from contextlib import contextmanager
from statistics import median

from instances.formats.json_file import json_text, read_json
from instances.formats.result import Result
from instances.formats.result_file import parse_result
from instances.resolve import read_cloud
from planner.outputs import deliver
from solvers.verify import verify_result
from tests.benchmarks.measure import gap, planner

COLUMNS = (
    "Command",
    "Admitted / bound",
    "Soft misses / bound",
    "Host cost / bound",
    "Time",
    "Memory",
    "Load",
    "Verify",
    "Write",
)
SIZES = (10_000, 65_000), (100_000, 650_000)
SECONDS = 120


@contextmanager
def collector_paused() -> Iterator[None]:
    """A document has no cycles, and looking for them takes longer than building it."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def timed(work, *arguments):
    started = time.monotonic()
    answer = work(*arguments)
    return answer, f"{time.monotonic() - started:.2f} s"


def stages(instance, output):
    """The seconds to load the instance, verify the result, and write that again."""
    cloud, loading = timed(read_cloud, instance)
    with collector_paused():
        claimed = parse_result(read_json(output))
    verdict, verifying = timed(verify_result, cloud, claimed)
    if verdict.violations:
        raise RuntimeError(f"the packing is invalid: {verdict.violations[0]}")
    result = Result(claimed.status, claimed.objectives, claimed.placements, ())
    _, writing = timed(lambda: deliver(json_text(result.to_dict()), output))
    return loading, verifying, writing


def rows(data, scratch):
    # A child's peak memory starts at its parent's, so the commands run before anything is read.
    help_runs = [planner("--help") for _ in range(5)]
    solves = []
    for hosts, guests in SIZES:
        instance, output = scratch / f"{hosts}.json", scratch / f"{hosts}.result.json"
        planner("generate", "--hosts", hosts, "--requests", guests, "--seed", 1, "-o", instance)
        run = planner("solve", instance, "--time-limit", SECONDS, "--workers", 2, "-o", output)
        solves.append((f"`solve`, {hosts:,} hosts, {guests:,} VMs", instance, output, run))
    for name, instance, output, run in solves:
        gaps = [gap(objective) for objective in read_json(output)["objectives"].values()]
        yield name, *gaps, *run.cells(), *stages(instance, output)
    seconds = median(run.seconds for run in help_runs)
    yield "`--help`, median of 5", "", "", "", f"{seconds:.2f} s", "", "", "", ""
