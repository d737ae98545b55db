"""Shares one budget among the parts of a report, and sorts their answers by pool."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date

from instances.formats.caveats import Caveat, merged
from instances.formats.doubt import Range
from instances.formats.fields import plain
from instances.formats.limits import DECIMALS
from instances.formats.plan import Move
from instances.model.cloud import Cloud
from instances.model.ha import is_cluster, is_restarted
from instances.nova.releases import Release
from planner.commands.report.parts import Parts
from planner.commands.report.report import (
    AuditError,
    CloudReport,
    FlavorRoom,
    Loss,
    PoolReport,
    Reclaimed,
    Remedy,
    Step,
    Survival,
)
from planner.commands.report.resources import pool_resources
from planner.questions.audit.findings import Finding
from planner.questions.effects import effects_of
from planner.questions.headroom import Headroom, ranges
from planner.questions.host_loss import Case
from planner.questions.moving import keeping
from planner.questions.reclaim import Reclaim, Terms
from solvers import Budget, HostPool, MoveOutcome, host_pools

# Each part may take this share of the time that is left. Most need far less, and the search for
# hosts to switch off, which never has enough, comes last and takes the rest.
_SHARES = {"audit": 0.2, "capacity": 0.3, "failures": 0.35, "growth": 0.35}
_SPARE_CHECK = 2  # The losses after the plan get so many times the seconds that today's took.
_LEAST_SPARE_CHECK = 0.15  # They get at least this share of the time that is left, and at most:
_MOST_SPARE_CHECK = 0.4


def measure_cloud(
    parts: Parts,
    configured: bool,
    release: Release,
    terms: Terms,
    keep: Sequence[str],
    budget: Budget,
) -> CloudReport:
    cloud, policy = parts.cloud, parts.policy
    budget.announce("finding the pools")
    pools, growth = host_pools(cloud, policy), terms.growth
    terms = replace(terms, limits=keeping(terms.limits, cloud, pools, keep))
    errors = _by_pool(cloud, pools, parts.audit(configured, release, budget.part(_SHARES["audit"])))
    answers = parts.headroom(pools, budget.part(_SHARES["capacity"]))
    started = time.monotonic()
    cases = parts.losses(budget.part(_SHARES["failures"]))
    seconds_for_losses = time.monotonic() - started
    reports, growing = [], budget.part(_SHARES["growth"])
    for done, pool in enumerate(pools):
        hosts = [cloud.host_named[name] for name in pool.hosts]
        own = [answers[flavor] for flavor in pool.flavors if flavor in answers]
        resources = pool_resources(cloud, hosts, own, len(pool.flavors))
        # A pool may take half of the time that is left, and its hosts' share of the other half.
        turn = growing.part((1 + len(hosts) / sum(len(later.hosts) for later in pools[done:])) / 2)
        survival = _survival(pool.hosts, cases)
        servers = [server for name in pool.hosts for server in cloud.servers_on(name)]
        report = PoolReport(
            pool.name,
            len(hosts),
            sum(not host.in_service for host in hosts),
            len(servers),
            plain(sum(host.cost for host in hosts if cloud.is_paid_for(host))),
            resources,
            tuple(_room(flavor, pool, answers.get(flavor)) for flavor in pool.flavors),
            survival,
            parts.run_out(pool, growth, turn) if growth else None,
            tuple(errors[pool.name]),
            (),
            0,
            survival,
            tuple(s.name for s in servers if not is_restarted(s)) if is_cluster(cloud) else (),
        )
        reports.append(report)
    left = budget.remaining
    kept_back = min(
        max(_SPARE_CHECK * seconds_for_losses, _LEAST_SPARE_CHECK * left), _MOST_SPARE_CHECK * left
    )
    found = parts.reclaim(pools, terms, budget.part(most=left - kept_back))
    reports = [_with_remedies(cloud, report, found) for report in reports]
    if found.outcome.has_plan:
        reports = list(_after_the_plan(parts, pools, reports, found.outcome, terms, budget))
    return CloudReport(
        cloud.name,
        date.today().isoformat(),
        policy.name,
        cloud.cost_unit,
        growth.percent if growth else None,
        _reclaimed(cloud, found, terms, reports) if found.outcome.has_plan else None,
        tuple(reports),
        tuple(errors[None]),
        parts.unfinished,
        merged(parts.caveats, _of_cloud(parts)),
        is_cluster=is_cluster(cloud),
        horizon=terms.horizon,
    )


def _of_cloud(parts: Parts) -> list[Caveat]:
    """The instance's own caveats that no part has judged."""
    judged = {caveat.text for caveat in parts.caveats}
    return [caveat for caveat in parts.cloud.caveats if caveat.text not in judged]


def _with_remedies(cloud: Cloud, report: PoolReport, found: Reclaim) -> PoolReport:
    def remedy(flavor: str) -> Remedy:
        if not (outcome := found.remedies.get((report.name, flavor))):
            return Remedy("unknown")
        moves, bound = _steps(cloud, outcome.plan.moves), outcome.objectives["moves"].bound
        return Remedy(outcome.status, moves, bound)

    rooms = (replace(f, remedy=remedy(f.name)) if f.cannot_boot else f for f in report.flavors)
    return replace(report, flavors=tuple(rooms))


def _after_the_plan(
    parts: Parts,
    pools: Sequence[HostPool],
    reports: Sequence[PoolReport],
    outcome: MoveOutcome,
    terms: Terms,
    budget: Budget,
) -> Iterator[PoolReport]:
    """Each pool's report with its part in the plan. N+1 is replayed, and not assumed."""
    cloud, plan, off = parts.cloud, outcome.plan, set(outcome.plan.emptied)
    effects = effects_of(cloud, plan, parts.policy, pools, terms.growth, budget.part(0.6))
    touched = off.union(move.target for move in plan.moves)
    changed = [pool for pool in pools if not touched.isdisjoint(pool.hosts)]
    remaining = {pool.name: [host for host in pool.hosts if host not in off] for pool in changed}
    cases = parts.losses_after(plan, [h for hosts in remaining.values() for h in hosts], budget)
    for pool, report, effect in zip(pools, reports, effects, strict=True):
        own = tuple(host for host in pool.hosts if host in off)
        yield replace(
            report,
            switch_off=own,
            cost_freed=plain(sum(cloud.host_named[host].cost for host in own)),
            survival_after=_survival(remaining[pool.name], cases)
            if pool in changed
            else report.survival,
            before=effect.before,
            after=effect.after,
        )


def _reclaimed(
    cloud: Cloud, found: Reclaim, terms: Terms, pools: Iterable[PoolReport]
) -> Reclaimed:
    plan, cost = found.outcome.plan, found.outcome.objectives["host_cost"]
    freed, verdicts = found.outcome.curve[-1].cost_freed, {p.survival_after.survives for p in pools}
    return Reclaimed(
        len(plan.emptied),
        freed,
        None if cost.bound is None else round(freed + (cost.value or 0) - cost.bound, DECIMALS),
        False if False in verdicts else None if None in verdicts else True,
        _steps(cloud, plan.moves),
        found.outcome.curve,
        terms.kept_free,
        terms.months,
        tuple(Step(move.server, move.source, move.target, False) for move in plan.stopped_guests),
        found.with_downtime,
        found.by_allocations,
        found.limited_by_quorum,
    )


def _steps(cloud: Cloud, moves: Sequence[Move]) -> tuple[Step, ...]:
    projects = {server.name: server.project for server in cloud.servers} if moves else {}
    return tuple(
        Step(m.server, m.source, m.target, m.downtime, projects[m.server], m.downtime_reason)
        for m in moves
    )


def _room(flavor: str, pool: HostPool, answer: Headroom | None) -> FlavorRoom:
    if not answer:
        return FlavorRoom(flavor, Range(0, None), Range(0, None))
    own = next((part for part in answer.parts if part.name == pool.name), answer)
    return FlavorRoom(flavor, *ranges(own, answer.doubt))


def _survival(hosts: Sequence[str], cases: Mapping[str, Case]) -> Survival:
    decided = [cases[h] for h in hosts if h in cases and cases[h].policy_survives is not None]
    losses = [
        Loss(case.name, case.guests, len(case.policy_homeless), len(case.homeless), case.bound)
        for case in decided
        if not case.policy_survives
    ]
    losses.sort(key=lambda loss: (-loss.best, -loss.scheduler))
    return Survival(tuple(losses), len(hosts) - len(decided))


def _by_pool(
    cloud: Cloud, pools: Sequence[HostPool], findings: Iterable[Finding]
) -> defaultdict[str | None, list[AuditError]]:
    """An error belongs to the pool of its host, or else to that of its group's servers."""
    of_host = {host: pool.name for pool in pools for host in pool.hosts}
    of_group = {s.group.name: of_host[s.placement.host] for s in cloud.servers if s.group}
    errors = defaultdict[str | None, list[AuditError]](list)
    for found in findings:
        pool = of_group.get(found.subject) if found.code == "broken-group" else None
        error = AuditError(found.code, found.subject, found.message)
        errors[of_host.get(found.host or "", pool)].append(error)
    return errors
