"""What a plan does to each pool: how it stands before, and how it stands after."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from instances.formats.plan import Plan
from instances.model.holdings import resource_order, soft_misses
from planner.questions.growth import Growth, pool_run_out
from planner.questions.usage import Usage, in_service
from solvers import Budget, HostPool, Standing, has_time


@dataclass(frozen=True)
class PoolState:
    """A pool at one time, under the scheduler. None is a figure that was not worked out."""

    hosts: int
    """Those that are in service or hold a server."""
    fill: Mapping[str, float]
    """The share of each resource that is in use on its hosts in service."""
    soft_misses: int
    flavors_that_boot: tuple[str, ...] | None
    worst_host_loss: int | None
    """The most guests that the loss of one host leaves without a home."""
    worst_zone_loss: int | None
    lasts_months: int | None
    """The whole months of growth that fit, of those that were tried."""


@dataclass(frozen=True)
class PoolEffect:
    """One pool before and after a plan."""

    name: str
    before: PoolState
    after: PoolState


def effects_of(
    today: Standing, plan: Plan, growth: Growth | None, budget: Budget
) -> tuple[PoolEffect, ...]:
    pools = today.pools
    budget.announce("comparing before and after")
    changes = bool(plan.moves or plan.emptied)
    times = budget.timetable(before=4, after=4 * changes, writing=1)
    before = after = list(_states(today, pools, growth, times["before"]))
    if changes:
        after = list(_states(today.after(plan), pools, growth, times["after"]))
    return tuple(map(PoolEffect, (pool.name for pool in pools), before, after))


def _states(
    state: Standing, pools: Sequence[HostPool], growth: Growth | None, budget: Budget
) -> Iterator[PoolState]:
    cloud, policy = state.cloud, state.policy
    usage, misses = Usage(cloud), soft_misses(cloud)
    in_time = budget.remaining and has_time(budget, cloud, passes=2)
    standing = state if in_time else None
    by_host = [_worst_host_loss(standing, pool, budget) if standing else None for pool in pools]
    by_zone = _worst_zone_losses(standing, pools, budget) if standing else None
    for pool, host_loss in zip(pools, by_host, strict=True):
        hosts, names = [cloud.host_named[name] for name in pool.hosts], frozenset(pool.hosts)
        serving = in_service(cloud, pool.hosts)
        capacity, taken = usage.capacity(serving), usage.used(serving)
        guests = map(cloud.usual_guest, pool.flavors)
        out = growth and pool_run_out(cloud, pool, policy, growth, budget, at_best=False)
        yield PoolState(
            sum(map(cloud.is_paid_for, hosts)),
            {r: round(taken[r] / capacity[r], 4) for r in sorted(capacity, key=resource_order)},
            sum(misses[name] for name in names),
            tuple(g.name for g in guests if standing.home_for(g, names)) if standing else None,
            host_loss,
            None if by_zone is None else by_zone[pool.name],
            out.lasts if out else None,
        )


def _worst_host_loss(standing: Standing, pool: HostPool, budget: Budget) -> int | None:
    worst = 0
    for host in pool.hosts:
        if not budget.remaining:
            return None
        worst = max(worst, len(standing.losses.stranding(host).homeless))
    return worst


def _worst_zone_losses(
    standing: Standing, pools: Sequence[HostPool], budget: Budget
) -> Counter[str] | None:
    """By pool. A cloud with one zone has no such figure."""
    cloud, worst, zones = standing.cloud, Counter[str](), standing.cloud.zone_members
    pool_of = {s.name: pool.name for pool in pools for h in pool.hosts for s in cloud.servers_on(h)}
    for zone, members in zones.items():
        if len(zones) == 1 or not budget.remaining:
            return None
        hosts = {cloud.hosts[index].name for index in members}
        try:
            worst |= Counter(pool_of[name] for name in standing.losses.of_zone(zone, hosts, budget))
        except TimeoutError:
            return None
    return worst
