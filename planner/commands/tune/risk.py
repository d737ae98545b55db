"""What some settings cost beyond the tuned objective, on the first held-out arrivals."""

from collections.abc import Sequence
from functools import partial

from instances.formats.result import Placement
from instances.model.cloud import Cloud
from instances.model.over_time import alive_at_peak
from instances.model.values import refused_by_flavor
from planner.commands.tune.report import Risk
from planner.workers.pool import Task, WorkerPool
from solvers import Budget, Policy, Standing, compare_fleets, host_loads

Replayed = tuple[Policy, Sequence[Placement]]
"""A policy, and the valid placements of its replay."""


def risks(
    cloud: Cloud, replayed: Sequence[Replayed], pool: WorkerPool, budget: Budget
) -> list[Risk]:
    """One for each replay. The workers find the losses and then the fleets, while time lasts."""
    budget.announce("losing each host, and finding the fleet needed")
    tasks: list[Task] = [partial(_fatal_losses, cloud, *replay) for replay in replayed]
    tasks += [partial(_fleet, cloud, policy) for policy, _ in replayed]
    answers, found = pool.map(tasks, budget), []
    for (_, valid), fatal, fleet in zip(replayed, answers, answers[len(replayed) :], strict=False):
        refusals, loads = refused_by_flavor(cloud, valid).most_common(), host_loads(cloud, valid)
        hosts, cost = fleet or (None, None)
        found.append(Risk(dict(refusals), loads.hottest_host, loads.peak, hosts, cost, fatal))
    return found


def _fleet(cloud: Cloud, policy: Policy, budget: Budget) -> tuple[int | None, float | None]:
    [needed] = compare_fleets(cloud, [policy], budget, orders=1, with_optimum=False)
    return needed.hosts, needed.cost


def _fatal_losses(
    cloud: Cloud, policy: Policy, valid: Sequence[Placement], budget: Budget
) -> tuple[str, ...] | None:
    """The hosts whose loss at the busiest moment leaves a guest that the scheduler cannot move."""
    alive = {r.name for r in alive_at_peak(cloud, lambda request: request.demand.flavor.ram)}
    running = cloud.commit(p for p in valid if p.request in alive).with_requests(())
    evacuator = Standing(running, policy, budget.seed).evacuator()
    fatal = []
    for host in running.hosts:
        if not budget.remaining:
            return None
        if running.servers_on(host.name) and evacuator.replay([host.name]).homeless:
            fatal.append(host.name)
    return tuple(fatal)
