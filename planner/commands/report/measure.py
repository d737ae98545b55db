"""Asks the questions of a report in turn, and sorts their answers by pool."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date

from instances.formats.caveats import merged
from instances.formats.doubt import Range
from instances.formats.fields import plain
from instances.formats.plan import Move, Plan
from instances.model.cloud import Cloud
from instances.model.ha import is_cluster, is_restarted
from instances.nova.releases import Release
from planner.commands.report.parts import Parts
from planner.commands.report.report import (
    AuditError,
    CloudReport,
    FlavorRoom,
    PoolReport,
    Reclaimed,
    Remedy,
    ReportedMove,
    Survival,
    UnsurvivedLoss,
)
from planner.commands.report.resources import pool_resources
from planner.questions.audit.findings import Finding
from planner.questions.effects import effects_of
from planner.questions.headroom import Headroom, ranges
from planner.questions.host_loss import Case
from planner.questions.load import check_load
from planner.questions.moving import keeping
from planner.questions.reclaim import Reclaim, Terms
from solvers import Budget, HostPool


def measure_cloud(
    parts: Parts,
    configured: bool,
    release: Release,
    terms: Terms,
    keep: Sequence[str],
    budget: Budget,
) -> CloudReport:
    cloud, growth, cluster = parts.cloud, terms.growth, is_cluster(parts.cloud)
    budget.announce("finding the pools")
    pools = parts.today.pools
    terms = replace(terms, limits=keeping(terms.limits, cloud, pools, keep))
    # Most parts need far less than their share, and leave the rest to the later ones.
    measured = bool(cloud.measured)
    times = budget.timetable(
        rightsizing=3 * measured,
        ratios=6 * measured,
        audit=4,
        capacity=5,
        failures=4,
        growth=3,
        trial=2 * measured,
        reclaim=3,
        load=0.5 * measured,
        afterwards=1,
    )
    rightsizing = parts.rightsizing(pools, times["rightsizing"])
    ratios = parts.ratios(pools, terms.limits.ceilings, times["ratios"])
    errors = _by_pool(cloud, pools, parts.audit(configured, release, times["audit"]))
    headroom = parts.headroom(pools, times["capacity"])
    resources = pool_resources(cloud, pools, headroom)
    cases = parts.losses(times["failures"])
    turns = times["growth"].each(pools, shares=len(pools))
    ends = {pool: parts.run_out(pool, growth, turn) for pool, turn in turns if growth}
    parts.caveats += growth.caveats if growth else ()
    trial = parts.trial(terms, times["trial"])
    found = parts.reclaim(replace(terms, limits=trial.limits), times["reclaim"])
    plan = found.outcome.plan if found.outcome.has_plan else None
    load = check_load(parts.today, plan, trial, times["load"])

    def pool_report(pool: HostPool) -> PoolReport:
        hosts = [cloud.host_named[name] for name in pool.hosts]
        servers = [server for name in pool.hosts for server in cloud.servers_on(name)]
        off = [host for host in hosts if host.name in found.outcome.plan.emptied]
        runs_out, forecast = ends.get(pool, (None, None))
        return PoolReport(
            name=pool.name,
            hosts=len(hosts),
            out_of_service=sum(not host.in_service for host in hosts),
            servers=len(servers),
            cost=plain(sum(host.cost for host in hosts if cloud.is_paid_for(host))),
            resources=resources[pool.name],
            flavors=tuple(_room(cloud, f, pool, headroom.get(f), found) for f in pool.flavors),
            survival=_survival(pool.hosts, cases),
            runs_out=runs_out,
            growth=forecast,
            errors=tuple(errors[pool.name]),
            switch_off=tuple(host.name for host in off),
            cost_freed=plain(sum(host.cost for host in off)),
            survival_after=_survival(pool.hosts, cases),
            outside_ha=tuple(s.name for s in servers if cluster and not is_restarted(s)),
        )

    reports, reclaimed = tuple(map(pool_report, pools)), None
    if plan:
        reports = tuple(_after_the_plan(parts, pools, reports, plan, terms, times["afterwards"]))
        reclaimed = _reclaimed(cloud, found, terms, reports)
    judged = {caveat.text for caveat in parts.caveats}
    return CloudReport(
        cloud.name,
        date.today().isoformat(),
        parts.policy.name,
        cloud.cost_unit,
        growth.percent if growth else None,
        reclaimed,
        reports,
        tuple(errors[None]),
        parts.unfinished,
        merged(parts.caveats, (caveat for caveat in cloud.caveats if caveat.text not in judged)),
        load=load,
        ratios=ratios,
        rightsizing=rightsizing,
        is_cluster=cluster,
        horizon=terms.horizon,
    )


def _after_the_plan(
    parts: Parts,
    pools: Sequence[HostPool],
    reports: Sequence[PoolReport],
    plan: Plan,
    terms: Terms,
    budget: Budget,
) -> Iterator[PoolReport]:
    """Each pool's report with what the plan does to it. N+1 is replayed, and not assumed."""
    times, off = budget.timetable(effects=3, losses=2), set(plan.emptied)
    effects = effects_of(parts.today, plan, terms.growth, times["effects"])
    touched = off.union(move.target for move in plan.moves)
    changed = (pool for pool in pools if not touched.isdisjoint(pool.hosts))
    remaining = {pool: [host for host in pool.hosts if host not in off] for pool in changed}
    cases = parts.losses_after(
        plan, [h for own in remaining.values() for h in own], times["losses"]
    )
    for pool, report, effect in zip(pools, reports, effects, strict=True):
        survival = _survival(remaining[pool], cases) if pool in remaining else report.survival
        yield replace(
            report,
            survival_after=survival,
            before=effect.before,
            after=effect.after,
            reserve=terms.kept_free_by_pool.get(pool.name, terms.kept_free),
        )


def _reclaimed(
    cloud: Cloud, found: Reclaim, terms: Terms, pools: Iterable[PoolReport]
) -> Reclaimed:
    plan, verdicts = found.outcome.plan, {pool.survival_after.survives for pool in pools}
    return Reclaimed(
        len(plan.emptied),
        found.freed,
        found.most_freed,
        False if False in verdicts else None if None in verdicts else True,
        _moves(cloud, plan.moves),
        found.outcome.curve,
        terms.kept_free,
        terms.months,
        _moves(cloud, plan.stopped_guests),
        found.with_downtime,
        found.by_allocations,
        found.limited_by_quorum,
    )


def _moves(cloud: Cloud, moves: Sequence[Move]) -> tuple[ReportedMove, ...]:
    project_of = {server.name: server.project for server in cloud.servers} if moves else {}
    return tuple(
        ReportedMove(
            m.server,
            m.source,
            m.target,
            m.downtime,
            project_of.get(m.server, ""),
            m.downtime_reason,
        )
        for m in moves
    )


def _room(
    cloud: Cloud, flavor: str, pool: HostPool, answer: Headroom | None, found: Reclaim
) -> FlavorRoom:
    if not answer:
        return FlavorRoom(flavor, Range(0, None), Range(0, None))
    own = next((part for part in answer.parts if part.name == pool.name), answer)
    room, remedy = FlavorRoom(flavor, *ranges(own, answer.doubt)), Remedy("unknown")
    if outcome := found.remedies.get((pool.name, flavor)):
        moves = _moves(cloud, outcome.plan.moves)
        remedy = Remedy(outcome.status, moves, outcome.objectives["moves"].bound)
    return replace(room, remedy=remedy) if room.cannot_boot else room


def _survival(hosts: Sequence[str], cases: Mapping[str, Case]) -> Survival:
    decided = [cases[h] for h in hosts if h in cases and cases[h].policy_survives is not None]
    losses = [
        UnsurvivedLoss(
            case.name, case.guests, len(case.policy_homeless), len(case.homeless), case.bound
        )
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
