"""Shares one budget among the parts of a report, and sorts their answers by pool."""

import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import date

from instances import Caveat, Cloud, Host, Range, merged, plain
from instances.formats.limits import DECIMALS
from instances.nova.releases import Release
from planner.commands.audit.report import Finding
from planner.commands.capacity.report import Headroom, ranges
from planner.commands.failures.report import Case
from planner.commands.report.parts import Parts, steps
from planner.commands.report.report import (
    AuditError,
    CloudReport,
    FlavorRoom,
    Loss,
    PoolReport,
    Reclaimed,
    Survival,
)
from planner.commands.report.resources import pool_resources
from solvers import Budget, HostPool, host_pools

# Each part may take this share of the time that is left. Most need far less, and the search for
# hosts to switch off, which never has enough, comes last and takes the rest.
_SHARES = {"audit": 0.2, "capacity": 0.3, "failures": 0.35, "moves": 0.3, "growth": 0.35}
_SPARE_CHECK = 2  # The losses after the plan get so many times the seconds that today's took.
_LEAST_SPARE_CHECK = 0.08  # They get at least this share of the time that is left, and at most:
_MOST_SPARE_CHECK = 0.4


def measure_cloud(
    parts: Parts,
    configured: bool,
    release: Release,
    growth: float | None,
    months: int,
    budget: Budget,
) -> CloudReport:
    cloud, policy = parts.cloud, parts.policy
    budget.announce("finding the pools")
    pools = host_pools(cloud, policy.rules)
    errors = _by_pool(cloud, pools, parts.audit(configured, release, budget.part(_SHARES["audit"])))
    flavors = [flavor for pool in pools for flavor in pool.flavors]
    answers = parts.headroom(flavors, budget.part(_SHARES["capacity"]))
    started = time.monotonic()
    cases = parts.losses(budget.part(_SHARES["failures"]))
    seconds_for_losses = time.monotonic() - started
    rooms = {flavor: _room(flavor, answers.get(flavor)) for flavor in flavors}
    blocked = [flavor for flavor, room in rooms.items() if room.cannot_boot]
    for flavor, remedy in parts.remedies(blocked, budget.part(_SHARES["moves"])).items():
        rooms[flavor] = replace(rooms[flavor], remedy=remedy)
    reports, growing = [], budget.part(_SHARES["growth"])
    for done, pool in enumerate(pools):
        hosts = [cloud.host_named[name] for name in pool.hosts]
        own = [answers[flavor] for flavor in pool.flavors if flavor in answers]
        resources = pool_resources(cloud, hosts, own, len(pool.flavors))
        # A pool may take half of the time that is left, and its hosts' share of the other half.
        turn = growing.part((1 + len(hosts) / sum(len(later.hosts) for later in pools[done:])) / 2)
        survival = _survival(pool.hosts, cases)
        report = PoolReport(
            pool.name,
            len(hosts),
            sum(not host.in_service for host in hosts),
            sum(len(cloud.server_indices[name]) for name in pool.hosts),
            _cost(_paid_for(cloud, hosts)),
            resources,
            tuple(rooms[flavor] for flavor in pool.flavors),
            survival,
            parts.run_out(pool, resources, growth, months, turn) if growth else None,
            tuple(errors[pool.name]),
            (),
            0,
            survival,
        )
        reports.append(report)
    reclaimed, reports = _switched_off(parts, pools, reports, seconds_for_losses, budget)
    return CloudReport(
        cloud.name,
        date.today().isoformat(),
        policy.name,
        cloud.cost_unit,
        growth,
        reclaimed,
        tuple(reports),
        tuple(errors[None]),
        parts.unfinished,
        merged(parts.caveats, _of_cloud(parts)),
    )


def _of_cloud(parts: Parts) -> list[Caveat]:
    """The instance's own caveats that no part has judged."""
    judged = {caveat.text for caveat in parts.caveats}
    return [caveat for caveat in parts.cloud.caveats if caveat.text not in judged]


def _switched_off(
    parts: Parts,
    pools: Sequence[HostPool],
    reports: list[PoolReport],
    seconds_for_losses: float,
    budget: Budget,
) -> tuple[Reclaimed | None, list[PoolReport]]:
    """The plan, and each pool's report with its part in it. N+1 is replayed, and not assumed."""
    cloud, left = parts.cloud, budget.remaining
    kept_back = max(_SPARE_CHECK * seconds_for_losses, _LEAST_SPARE_CHECK * left)
    if not (
        found := parts.reclaim(budget.part(most=left - min(kept_back, _MOST_SPARE_CHECK * left)))
    ):
        return None, reports
    outcome, least_cost = found
    plan, paid = outcome.plan, _paid_for(cloud, cloud.hosts)
    off = {host.name for host in paid}.intersection(plan.emptied)
    touched = off.union(move.target for move in plan.moves)
    changed = [pool for pool in pools if not touched.isdisjoint(pool.hosts)]
    remaining = {pool.name: [host for host in pool.hosts if host not in off] for pool in changed}
    cases = parts.losses_after(plan, [h for hosts in remaining.values() for h in hosts], budget)
    after, kept = [], set[bool | None]()
    for pool, report in zip(pools, reports, strict=True):
        if pool.name in remaining:
            own = tuple(host for host in pool.hosts if host in off)
            freed = _cost(cloud.host_named[host] for host in own)
            later = _survival(remaining[pool.name], cases)
            report = replace(report, switch_off=own, cost_freed=freed, survival_after=later)
            today = report.survival.survives
            kept.add(True if later.survives or today is False else today and later.survives)
        after.append(report)
    freed = _cost(cloud.host_named[host] for host in off)
    most = None if least_cost is None else max(freed, round(_cost(paid) - least_cost, DECIMALS))
    # Hosts that stand empty are freed by no move, so every point of the curve has them.
    last = outcome.curve[-1]
    hosts, cost = len(off) - last.hosts_freed, freed - last.cost_freed
    curve = tuple(
        replace(
            p, hosts_freed=p.hosts_freed + hosts, cost_freed=round(p.cost_freed + cost, DECIMALS)
        )
        for p in outcome.curve
    )
    keeps_spare = False if False in kept else None if None in kept else True
    return Reclaimed(len(off), freed, most, keeps_spare, steps(plan.moves), curve), after


def _paid_for(cloud: Cloud, hosts: Iterable[Host]) -> list[Host]:
    """An empty host that is disabled or down is taken to be off already."""
    return [host for host in hosts if host.in_service or cloud.server_indices[host.name]]


def _cost(hosts: Iterable[Host]) -> float:
    return plain(sum(host.cost for host in hosts))


def _room(flavor: str, answer: Headroom | None) -> FlavorRoom:
    return FlavorRoom(flavor, *(ranges(answer, answer.doubt) if answer else [Range(0, None)] * 2))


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
