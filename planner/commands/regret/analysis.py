"""`planner.regret`: how far each policy falls short of the optimum."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from os import PathLike

from instances import Cloud, InputError, merged
from instances.model.values import ValueSpec, valued
from planner.commands.regret.measure import measure_regret
from planner.commands.regret.report import RegretReport
from planner.commands.regret.today import grade_today
from planner.policies.lookup import PolicySpec, find_policy, policy_for
from planner.run import run, start_budget, whole_number
from planner.sources import InstanceSource, load
from solvers import Budget, Policy, Progress

CLASSICS = ("first-fit", "best-fit", "worst-fit", "dot-product")
MOST_SHUFFLES = 1000
_SHARE_FOR_REQUESTS = 0.8  # Where servers run too, grading their placement gets the rest.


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
    on_progress: Callable[[Progress], None] | None = None,
) -> RegretReport:
    """How far each policy falls short of the optimum under its own filters.

    Where servers run, `today` also grades their real placement, under the first policy.
    """
    budget = start_budget(time_limit, workers, seed, on_progress)
    shuffles = whole_number("the number of shuffles", shuffles, 0, MOST_SHUFFLES)
    named = None if policies is None else _find_policies(policies)
    cloud = valued(load(instance), value)
    if named is None:
        own = policy_for(cloud, None, release)
        named = [own, *(find_policy(name) for name in CLASSICS if name != own.name)]
    chosen = [policy_for(cloud, policy, release) for policy in named]
    return run(budget, lambda: _measure(cloud, chosen, budget, shuffles))


def _measure(cloud: Cloud, policies: list[Policy], budget: Budget, shuffles: int) -> RegretReport:
    if not cloud.servers:
        return measure_regret(cloud, policies, budget, shuffles)
    report = measure_regret(cloud, policies, budget.part(_SHARE_FOR_REQUESTS), shuffles)
    if cloud.requests:  # They are the subject then, and the servers never take more than a share.
        budget = budget.part(most=(1 - _SHARE_FOR_REQUESTS) * budget.time_limit)
        return replace(report, today=grade_today(cloud, policies[0], budget))
    today = grade_today(cloud, policies[0], budget)
    return replace(report, today=today, caveats=merged(today.caveats, report.caveats))


def _find_policies(specs: PolicySpec | Iterable[PolicySpec]) -> list[Policy]:
    if isinstance(specs, str | PathLike) or not isinstance(specs, Iterable):
        specs = [specs]
    listed = list(specs)
    if not listed:
        raise InputError("give at least one policy")
    return [find_policy(spec) for i, spec in enumerate(listed) if spec not in listed[:i]]
