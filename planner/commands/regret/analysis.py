"""`planner.regret`: how far each policy falls short of the optimum."""

from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from dataclasses import replace
from os import PathLike

import cloudpickle

from instances.errors import InputError
from instances.formats.caveats import merged
from instances.model.cloud import Cloud
from instances.model.values import ValueSpec, valued
from instances.resolve import as_it_runs
from planner.commands.regret.report import RegretReport
from planner.commands.regret.today import grade_today
from planner.policies.lookup import PolicySpec, find_policy, policy_for
from planner.questions.regret.answer import caveats_of
from planner.questions.regret.measure import measure_regret
from planner.questions.regret.shuffles import MOST_SHUFFLES
from planner.questions.replay import GRACE_SECONDS, is_small
from planner.questions.shares import parse_share
from planner.run import run, start_budget, whole_number
from planner.sources import InstanceSource, load
from planner.workers import open_pool
from planner.workers.pool import TaskFailure, WorkerPool, attempt
from solvers import Budget, Policy, Progress, compare_fleets

CLASSICS = ("first-fit", "best-fit", "worst-fit", "dot-product")
_SHARE_FOR_FLEETS = 0.8
_SHARE_FOR_SERVERS = 0.2  # Where servers run too, grading their placement gets this share.
# Starting processes takes some seconds, which is as long as one core takes for this many decisions.
_DECISIONS_FOR_WORKERS, _SECONDS_FOR_WORKERS = 20_000, 4
_REPLAYS_FOR_A_FLEET = 8


def regret(
    instance: InstanceSource,
    policies: PolicySpec | Iterable[PolicySpec] | None = None,
    *,
    release: str | None = None,
    value: ValueSpec | None = None,
    time_limit: float = 60,
    workers: int | None = None,
    seed: int = 0,
    shuffles: int = 0,
    fleet: bool = False,
    service: float | str | None = None,
    fleet_orders: int = 5,
    cluster: str | None = None,
    on_progress: Callable[[Progress], None] | None = None,
) -> RegretReport:
    """How far each policy falls short of the optimum under its own filters.

    Where servers run, `today` also grades their real placement, under the first policy.
    With `fleet`, each policy also gets the smallest fleet on which it serves as much as the first
    policy does on today's fleet. `service` sets another share to serve, and implies `fleet`.
    """
    budget = start_budget(time_limit, workers, seed, on_progress)
    shuffles = whole_number("the number of shuffles", shuffles, 0, MOST_SHUFFLES)
    orders = whole_number("the number of orders of hosts", fleet_orders, 1, MOST_SHUFFLES)
    level = None if service is None else _service_level(service)
    fleet = fleet or level is not None
    named = None if policies is None else _find_policies(policies)
    cloud = valued(load(instance), value)
    by_size = value is None and all(request.value == 1 for request in cloud.requests)
    extras = 0
    if named is None:
        own = policy_for(cloud, None, release)
        named = [own, *(find_policy(name) for name in CLASSICS if name != own.name)]
        extras = len(named) - 1
    chosen = [policy_for(cloud, policy, release) for policy in named]
    replays = len(chosen) * (shuffles + (orders * _REPLAYS_FOR_A_FLEET if fleet else 0))
    decisions = replays * (len(cloud.requests) + (len(cloud.servers) if fleet else 0))

    def work() -> RegretReport:
        with _pool(chosen, decisions, budget, cluster) as pool:
            if not fleet:
                return _measure(cloud, chosen, extras, budget, shuffles, pool)
            turn = budget.part(_SHARE_FOR_FLEETS, least=GRACE_SECONDS if is_small(cloud) else 0)
            fleets = compare_fleets(
                cloud, chosen, turn, orders, pool.map, service=level, by_size=by_size
            )
            report = _measure(cloud, chosen, extras, budget, shuffles, pool)
        pairs = zip(report.policies, fleets, strict=False)
        entries = tuple(replace(entry, fleet_needed=needed) for entry, needed in pairs)
        return replace(
            report, policies=entries, caveats=merged(report.caveats, caveats_of(entries))
        )

    return run(budget, work)


def _service_level(given: float | str) -> float:
    with suppress(InputError):
        if share := parse_share("--service", given):
            return share
    expected = "a share above 0 and up to 1, such as 0.998 or 99.8%"
    raise InputError(f"the service must be {expected}; got {given!r}")


def _pool(
    policies: list[Policy], decisions: int, budget: Budget, cluster: str | None
) -> closing[WorkerPool]:
    """Short work stays in this process, as does a policy that cannot be sent to another."""
    short = decisions < _DECISIONS_FOR_WORKERS or budget.remaining < _SECONDS_FOR_WORKERS
    if cluster is None and (
        short
        or budget.cores == 1
        or isinstance(attempt(lambda: cloudpickle.dumps(policies)), TaskFailure)
    ):
        return closing(WorkerPool())
    return open_pool(budget, cluster)


def _measure(
    cloud: Cloud,
    policies: list[Policy],
    extras: int,
    budget: Budget,
    shuffles: int,
    pool: WorkerPool,
) -> RegretReport:
    today = as_it_runs(cloud)
    turn = budget.part(1 - _SHARE_FOR_SERVERS) if today.servers else budget
    found = measure_regret(cloud, policies, turn, shuffles, pool=pool, extras=extras)
    report = RegretReport(
        found.cloud, found.policies, found.caveats, found.unreplayed, found.skipped_policies
    )
    if not today.servers:
        return report
    if cloud.requests:  # They are the subject then, and the servers never take more than a share.
        budget = budget.part(most=_SHARE_FOR_SERVERS * budget.time_limit)
        return replace(report, today=grade_today(today, policies[0], budget))
    grade = grade_today(today, policies[0], budget)
    return replace(report, today=grade, caveats=merged(grade.caveats, report.caveats))


def _find_policies(specs: PolicySpec | Iterable[PolicySpec]) -> list[Policy]:
    if isinstance(specs, str | PathLike) or not isinstance(specs, Iterable):
        specs = [specs]
    listed = list(specs)
    if not listed:
        raise InputError("give at least one policy")
    return [find_policy(spec) for i, spec in enumerate(listed) if spec not in listed[:i]]
