"""A dated plan for a whole cloud: each pool is planned alone, and the plans are added up."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from fractions import Fraction

from instances.formats.fields import plain
from instances.formats.result import Rejection
from instances.host_types import HostType
from instances.model.cloud import Cloud
from instances.purchases import EarlyRetirement, Order, PlanTerms, PoolQuote, Quote, Status
from solvers.budget import Budget
from solvers.greedy.policy import Policy
from solvers.sizing.schedule.pool_plan import PoolPlan, plan_pool
from solvers.sizing.schedule.pools import PoolDemand, divided
from solvers.verify import check


def plan_schedule(
    cloud: Cloud,
    types: Sequence[HostType],
    terms: PlanTerms,
    policy: Policy,
    budget: Budget,
    only: Collection[str] | None = None,
) -> tuple[Quote, Quote, tuple[Rejection, ...]]:
    """The quotes for the scheduler and at best, and the requests that no host would suit.

    With `only`, just the pools of these hosts are planned.
    """
    pools, unplaced = divided(cloud, types, terms, policy, budget)
    pools = [pool for pool in pools if only is None or not pool.hosts.isdisjoint(only)]
    return *_quotes(cloud, pools, policy, budget), unplaced


def _quotes(
    cloud: Cloud, pools: Sequence[PoolDemand], policy: Policy, budget: Budget
) -> tuple[Quote, Quote]:
    """A type's `limit` holds for all pools together."""
    plans, bought = list[tuple[PoolPlan, PoolPlan]](), Counter[str]()
    shared = False
    # Small pools need little of their share of the time, and leave the rest to the large ones.
    pools = sorted(pools, key=lambda pool: len(pool.hosts))
    sizes = [10 + len(pool.hosts) for pool in pools]
    for number, pool in enumerate(pools):
        budget.count("pools", number, len(pools), f"planning {pool.name}")
        offers = [_less(offer, bought[offer.name]) for offer in pool.offers]
        shared |= offers != list(pool.offers)
        turn = budget.part(sizes[number] / sum(sizes[number:]))
        plans.append(plan_pool(cloud, pool._replace(offers=offers), policy, turn))
        bought += Counter(_hosts(plans[-1][0])) | Counter(_hosts(plans[-1][1]))
    own, best = ([pair[side] for pair in reversed(plans)] for side in (0, 1))
    return _quote(cloud, own, policy, not shared), _quote(cloud, best, policy, not shared)


def _less(offer: HostType, bought: int) -> HostType:
    return replace(offer, limit=offer.limit - bought) if offer.limit and bought else offer


def _quote(cloud: Cloud, plans: Sequence[PoolPlan], policy: Policy, proves: bool) -> Quote:
    """It `proves` nothing if pools competed for a type."""
    pools = tuple(_pool_quote(plan, proves) for plan in plans)
    lacks = tuple(sorted((s for plan in plans for s in plan.shortfalls), key=lambda s: s.month))
    homeless = tuple(name for shortfall in lacks for name in shortfall.servers)
    answered, statuses = [plan for plan in plans if plan.schedule], {pool.status for pool in pools}
    if plans and not answered:
        status: Status = "impossible" if statuses == {"impossible"} else "unknown"
        bounds = [pool.bound for pool in pools if pool.bound is not None]
        bound = sum(bounds) if status == "unknown" and bounds else None
        return Quote(status, {}, None, bound, (), homeless, None, shortfalls=lacks, pools=pools)
    after, placements = (
        _after(cloud, answered, policy),
        [p for own in answered for p in own.placements],
    )
    status = "optimal" if statuses <= {"optimal"} else "feasible"
    if lacks or len(answered) < len(plans):
        status = "partial"
    if cloud.shared_providers and check(after, placements).violations:
        status = "unknown"  # Each pool fits its shared providers alone, but together they do not.
    orders = sorted(
        (o for plan in answered for o in _orders(plan)), key=lambda o: (o.order_by, o.month)
    )
    hosts, prices = Counter[str](), {o.name: o.price for p in answered for o in p.problem.offers}
    for order in orders:
        hosts[order.type] += order.count
    return Quote(
        status,
        dict(hosts),
        plain(sum(prices[name] * count for name, count in hosts.items())),
        plain(sum(plan.bound or 0 for plan in answered)) if proves else None,
        tuple(placements),
        homeless,
        after,
        plain(sum(map(_cost, answered))),
        tuple(orders),
        tuple(early for plan in answered for early in _early_retirements(plan)),
        lacks,
        pools,
    )


def _pool_quote(plan: PoolPlan, proves: bool) -> PoolQuote:
    bound, outlook = plan.bound if proves else None, plan.needs.outlook(plan.schedule)
    stated = None if bound is None else plain(bound)
    if not plan.schedule:
        status: Status = "impossible" if plan.bound is None and proves else "unknown"
        return PoolQuote(plan.name, status, None, stated, outlook)
    status = "partial" if plan.shortfalls else "optimal" if _cost(plan) == bound else "feasible"
    return PoolQuote(plan.name, status, plain(_cost(plan)), stated, outlook)


def _cost(plan: PoolPlan) -> Fraction:
    assert plan.schedule
    return plan.problem.cost(plan.schedule)


def _hosts(plan: PoolPlan) -> Iterator[str]:
    return (order.type for order in _orders(plan) for _ in range(order.count))


def _orders(plan: PoolPlan) -> Iterator[Order]:
    before = (0,) * len(plan.problem.offers)
    for months, fleet in zip(plan.problem.periods, plan.schedule or (), strict=False):
        for offer, had, has in zip(plan.problem.offers, before, fleet, strict=False):
            if has > had:
                when = months.start, months.start - offer.lead_months
                yield Order(*when, offer.name, has - had, offer.pattern.zone, plan.name)
        before = fleet


def _early_retirements(plan: PoolPlan) -> Iterator[EarlyRetirement]:
    problem = plan.problem
    for place, retirement in enumerate(problem.terms.retirements, len(problem.offers)):
        periods = zip(problem.periods, plan.schedule or (), strict=False)
        month = next(months.start for months, fleet in periods if not fleet[place])
        if month < retirement.month:
            yield EarlyRetirement(retirement.name, month)


def _after(cloud: Cloud, plans: Sequence[PoolPlan], policy: Policy) -> Cloud:
    """The whole cloud at the horizon, with the guests that the plans place as its requests."""
    cloud = cloud.with_requests(()).without_costs()
    for plan in plans:
        assert plan.schedule
        guests = plan.problem.arrivals(range(plan.problem.terms.horizon + 1))
        cloud = plan.problem.with_fleet(cloud, plan.schedule[-1], (*cloud.requests, *guests))
    return cloud.under(policy.rules)
