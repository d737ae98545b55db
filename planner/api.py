"""The functions that `planner` exports. Each imports its solver only when it is called."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal

from instances.errors import InputError
from instances.formats.caveats import texts
from instances.formats.fields import plain
from instances.formats.result import Objective, Result
from instances.formats.schema import parse_instance
from instances.model.cloud import Cloud
from instances.model.over_time import with_peak_hosts
from instances.resolve import read_cloud, resolve
from planner.commands.verify.report import Verdict
from planner.sources import locate
from solvers import Policy

if TYPE_CHECKING:
    from planner.commands.audit.report import AuditReport
    from planner.commands.regret.report import RegretReport
    from solvers import Progress

Document = str | PathLike[str] | Mapping[str, Any]
PolicySpec = str | PathLike[str] | Policy

DEFAULT_POLICIES = ("nova", "first-fit", "best-fit", "worst-fit", "dot-product")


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
    policy: PolicySpec | None = None,
    time_limit: float = 60,
    workers: int | None = None,
    seed: int = 0,
    objective: Literal["cost", "balance"] = "cost",
    cpu_weight: float | None = None,
    memory_weight: float | None = None,
    on_progress: Callable[[Progress], None] | None = None,
) -> Result:
    """The best packing found within `time_limit` seconds, verified, with proven bounds.

    The weights, 1 by default, apply to the objective `balance`. A `policy` adds its filters.
    """
    started = time.monotonic()
    from planner.settings import load_weights, start_budget

    budget = start_budget(time_limit, workers, seed, started, on_progress)
    weights = load_weights(objective, cpu_weight, memory_weight)
    obeyed = None if policy is None else chosen_policy(policy)
    cloud = load(instance)

    from planner.commands.solve.analysis import best_packing
    from planner.solving import in_thread

    return in_thread(budget, lambda: best_packing(cloud, budget, weights, obeyed))


def simulate(instance: Document | Cloud, policy: PolicySpec = "nova", *, seed: int = 0) -> Result:
    """What a policy does with the requests, in order of arrival."""
    from planner.settings import checked_seed
    from solvers import simulate as replay

    seed, chosen = checked_seed(seed), chosen_policy(policy)
    cloud = load(instance)
    return with_peak_hosts(cloud, replay(cloud, chosen, seed))


def regret(
    instance: Document | Cloud,
    policies: PolicySpec | Iterable[PolicySpec] | None = None,
    *,
    time_limit: float = 60,
    workers: int | None = None,
    seed: int = 0,
    shuffles: int = 0,
    on_progress: Callable[[Progress], None] | None = None,
) -> RegretReport:
    """How far each policy falls short of the optimum under its own filters."""
    started = time.monotonic()
    from planner.commands.regret.analysis import measure_regret
    from planner.settings import shuffle_count, start_budget
    from planner.solving import in_thread

    budget = start_budget(time_limit, workers, seed, started, on_progress)
    shuffles, chosen = shuffle_count(shuffles), chosen_policies(policies)
    cloud = load(instance)
    return in_thread(budget, lambda: measure_regret(cloud, chosen, budget, shuffles))


def audit(
    instance: Document | Cloud, *, policy: PolicySpec | None = None, release: str | None = None
) -> AuditReport:
    """What is wrong with a cloud as it stands. `policy` is its nova.conf."""
    from instances.nova.releases import find_release
    from planner.commands.audit.analysis import run_audit

    chosen, version = None if policy is None else chosen_policy(policy), find_release(release)
    return run_audit(load(instance), chosen, version)


def chosen_policy(spec: PolicySpec) -> Policy:
    from planner.policies.lookup import find_policy

    return find_policy(spec)


def chosen_policies(specs: PolicySpec | Iterable[PolicySpec] | None) -> list[Policy]:
    if specs is None:
        specs = DEFAULT_POLICIES
    elif isinstance(specs, str | PathLike) or not isinstance(specs, Iterable):
        specs = [specs]
    listed = list(specs)
    if not listed:
        raise InputError("give at least one policy")
    return [chosen_policy(spec) for i, spec in enumerate(listed) if spec not in listed[:i]]


def verify(
    instance: Document | Cloud, result: Document | Result, *, policy: PolicySpec | None = None
) -> Verdict:
    """Check a packing, from any source, against every rule and against its own figures."""
    from instances.formats.result_file import parse_result, read_result
    from solvers import existing_violations, verify_result

    cloud = load(instance)
    warnings, not_modelled = list(cloud.warnings), list(cloud.not_modelled)
    if policy is not None:
        obeyed = chosen_policy(policy)
        cloud = cloud.under(obeyed.rules)
        scheduler = obeyed.start(replace(cloud, servers=()))
        warnings += scheduler.warnings()
        not_modelled += scheduler.not_modelled()
    for caveat in cloud.rules.unapplied(cloud):
        warnings.append(caveat.text)
        not_modelled.append(caveat.not_modelled)
    if isinstance(result, str | PathLike):
        claimed = read_result(locate(result))
    else:
        claimed = parse_result(result.to_dict() if isinstance(result, Result) else result)
    found = verify_result(cloud, claimed)
    values = {"admitted": found.admitted, "soft_misses": found.soft_misses}
    if found.peak_load is None:
        values["host_cost"] = found.host_cost
    else:
        values["peak_load"] = found.peak_load
    return Verdict(
        found.violations,
        {name: Objective(plain(value)) for name, value in values.items()},
        tuple(dict.fromkeys((*warnings, *texts(existing_violations(cloud))))),
        tuple(dict.fromkeys(not_modelled)),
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
    from instances.generate.random_cloud import generate as build

    return build(
        hosts, seed, requests=requests, load=load, running=running, anti_affinity=anti_affinity
    ).to_dict()
