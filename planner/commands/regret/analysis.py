"""`planner.regret`: how far each policy falls short of the optimum."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import chain, repeat, takewhile
from os import PathLike

from instances.errors import InputError
from instances.formats.caveats import merged
from instances.model.cloud import Cloud
from instances.model.values import ValueSpec, valued
from instances.resolve import as_it_runs
from planner.commands.regret.measure import measure_regret, of_policies
from planner.commands.regret.replays import GRACE_SECONDS, is_small
from planner.commands.regret.report import RegretReport
from planner.commands.regret.today import grade_today
from planner.policies.lookup import PolicySpec, find_policy, policy_for
from planner.run import run, start_budget, whole_number
from planner.sources import InstanceSource, load
from planner.workers.tasks import task_runner
from solvers import (
    Budget,
    FleetNeeded,
    Policy,
    Progress,
    TaskRunner,
    built_in_policies,
    compare_fleets,
)

CLASSICS = ("first-fit", "best-fit", "worst-fit", "dot-product")
MOST_SHUFFLES = 1000
_SHARE_FOR_REQUESTS = 0.8  # Where servers run too, grading their placement gets the rest.
# The figures other than the fleet keep from this to this share of the time, as their replays need.
_KEPT_FROM_THE_FLEET = 0.25, 0.5
# These two estimate the work, to share out the time and to tell whether workers are worth starting.
_SECONDS_A_DECISION, _REPLAYS_AN_ORDER = 2e-4, 8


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
    fleet: bool | None = False,
    fleet_orders: int = 5,
    cluster: str | None = None,
    on_progress: Callable[[Progress], None] | None = None,
) -> RegretReport:
    """How far each policy falls short of the optimum under its own filters.

    Where servers run, `today` also grades their real placement, under the first policy.
    With `fleet`, each policy also gets the smallest fleet on which it serves the demand.
    With `fleet=None`, that is done only if guests depart, and only for as many of the first
    built-in policies as time allows.
    """
    budget = start_budget(time_limit, workers, seed, on_progress)
    shuffles = whole_number("the number of shuffles", shuffles, 0, MOST_SHUFFLES)
    orders = whole_number("the number of orders of hosts", fleet_orders, 1, MOST_SHUFFLES)
    named = None if policies is None else _find_policies(policies)
    cloud = valued(load(instance), value)
    if named is None:
        own = policy_for(cloud, None, release)
        named = [own, *(find_policy(name) for name in CLASSICS if name != own.name)]
    chosen = [policy_for(cloud, policy, release) for policy in named]
    guests = len(cloud.requests) + len(cloud.servers) * (fleet is not False)
    one_replay = _SECONDS_A_DECISION * max(guests, 1)
    one_fleet, for_replays = one_replay * _REPLAYS_AN_ORDER, one_replay * len(chosen)
    wanted = 2 * for_replays * (1 + shuffles) / budget.time_limit
    kept = min(max(wanted, _KEPT_FROM_THE_FLEET[0]), _KEPT_FROM_THE_FLEET[1])
    sized = chosen if fleet else []
    if fleet is None and cloud.is_timed:
        kept = max(wanted, _KEPT_FROM_THE_FLEET[1])
        affordable = max(0, int((1 - kept) * budget.time_limit / one_fleet))
        sized = list(takewhile(_is_built_in, chosen[:affordable]))
    seconds = for_replays * shuffles + one_fleet * len(sized) * orders

    def work() -> RegretReport:
        with task_runner(budget, cluster, seconds) as runner:
            if not sized:
                return _measure(cloud, chosen, budget, shuffles, runner)
            if fleet:
                for_fleet = budget.part(1 - kept, least=GRACE_SECONDS if is_small(cloud) else 0)
                fleets = compare_fleets(cloud, sized, for_fleet, orders, runner)
                return _with_fleets(_measure(cloud, chosen, budget, shuffles, runner), fleets)
            # Without `fleet`, the regret goes first, so that Ctrl-C keeps it. The fleets are
            # dropped if they are unfinished, or if they would put the report in doubt.
            report = _measure(cloud, chosen, budget.part(kept), shuffles, runner)
            for_fleet = budget.part(most=(1 - kept) * budget.time_limit)
            fleets = compare_fleets(cloud, sized, for_fleet, orders, runner)
            both = _with_fleets(report, fleets)
            return both if fleets[0].runs and both.doubt == report.doubt else report

    return run(budget, work)


def _is_built_in(policy: Policy) -> bool:
    """A user's own code may not know cloned hosts, so it meets them only on request."""
    if policy.nova_config:
        return not policy.extra_weighers
    return policy.name.partition(":")[0] in {own.name for own in built_in_policies()}


def _with_fleets(report: RegretReport, fleets: list[FleetNeeded]) -> RegretReport:
    pairs = zip(report.policies, chain(fleets, repeat(None)), strict=False)
    entries = tuple(replace(entry, fleet_needed=fleet) for entry, fleet in pairs)
    caveats = merged(report.caveats, of_policies({e.policy: e.caveats for e in entries}))
    return replace(report, policies=entries, caveats=caveats)


def _measure(
    cloud: Cloud, policies: list[Policy], budget: Budget, shuffles: int, runner: TaskRunner
) -> RegretReport:
    today = as_it_runs(cloud)
    if not today.servers:
        return measure_regret(cloud, policies, budget, shuffles, runner=runner)
    report = measure_regret(
        cloud, policies, budget.part(_SHARE_FOR_REQUESTS), shuffles, runner=runner
    )
    if cloud.requests:  # They are the subject then, and the servers never take more than a share.
        budget = budget.part(most=(1 - _SHARE_FOR_REQUESTS) * budget.time_limit)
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
