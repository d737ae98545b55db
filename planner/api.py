"""The functions that `planner` exports. Each imports its solver only when it is called."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal

from instances.cloud import Cloud
from instances.fields import plain
from instances.resolve import read_cloud, resolve
from instances.result import Objective, Result
from instances.schema import parse_instance
from planner.sources import locate
from planner.verdict import Verdict

if TYPE_CHECKING:
    from solvers.search import Progress

Document = str | PathLike[str] | Mapping[str, Any]


def load(instance: Document | Cloud) -> Cloud:
    """Read and check an instance: a path, `"example:NAME"`, or a dict in the file's format."""
    if isinstance(instance, Cloud):
        return instance
    if isinstance(instance, str | PathLike):
        return read_cloud(locate(instance))
    return resolve(parse_instance(instance))


def solve(
    instance: Document | Cloud,
    *,
    time_limit: float = 60,
    workers: int | None = None,
    seed: int = 0,
    objective: Literal["cost", "balance"] = "cost",
    cpu_weight: float | None = None,
    memory_weight: float | None = None,
    on_progress: Callable[[Progress], None] | None = None,
) -> Result:
    """The best packing found within `time_limit` seconds, verified, with proven bounds.

    The weights, 1 by default, apply to the objective `balance`.
    """
    started = time.monotonic()
    from planner.settings import load_weights, start_search

    search = start_search(time_limit, workers, seed, started, on_progress)
    weights = load_weights(objective, cpu_weight, memory_weight)
    cloud = load(instance)

    from planner.solving import in_thread
    from solvers import exact

    return in_thread(search, lambda: exact.solve(cloud, search, weights))


def verify(instance: Document | Cloud, result: Document | Result) -> Verdict:
    """Check a packing, from any source, against every rule and against its own figures."""
    from instances.result_file import parse_result, read_result
    from solvers import verify as verifier

    cloud = load(instance)
    if isinstance(result, str | PathLike):
        claimed = read_result(locate(result))
    else:
        claimed = parse_result(result.to_dict() if isinstance(result, Result) else result)
    found = verifier.verify(cloud, claimed)
    values = {"admitted": found.admitted, "soft_misses": found.soft_misses}
    if found.peak_load is None:
        values["host_cost"] = found.host_cost
    else:
        values["peak_load"] = found.peak_load
    return Verdict(
        found.violations,
        {name: Objective(plain(value)) for name, value in values.items()},
        (*cloud.warnings, *verifier.standing_faults(cloud)),
        cloud.not_modelled,
    )


def generate(
    hosts: int,
    *,
    seed: int = 0,
    requests: int | None = None,
    load: float = 0.85,
    running: float = 0.0,
    anti_affinity: float = 0.0,
) -> dict[str, Any]:
    """A seeded cloud with NUMA, PCI and MIG, as a dict to edit, solve or save as JSON."""
    from instances.generate import generate as build

    return build(
        hosts, seed, requests=requests, load=load, running=running, anti_affinity=anti_affinity
    ).to_dict()
