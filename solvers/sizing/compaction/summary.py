"""Turns the searches of each order into the figures of a policy's fleet."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from statistics import median_low, mode

from instances.formats.caveats import Caveat, doubt_of, merged
from instances.formats.doubt import Figure
from instances.formats.fields import plain
from instances.formats.fleet import (
    BestPoint,
    CurvePoint,
    FleetNeeded,
    FleetSize,
    PoolFleet,
    RefusalCurves,
    medians,
    total,
)
from instances.model.cloud import Cloud
from instances.model.names import some_of
from instances.model.relevance import judge_caveats
from solvers.greedy.policy import Policy
from solvers.model.caveats import caveats as model_caveats
from solvers.sizing.compaction.optimum import BestSize
from solvers.sizing.compaction.pools import FleetDemand, HostOrder, Worth
from solvers.sizing.compaction.replays import PolicySize
from solvers.sizing.compaction.service import ServiceTarget


@dataclass
class PoolRun:
    """What the searches found for one pool in one order."""

    order: HostOrder
    target: ServiceTarget
    replayed: dict[int, PolicySize] = field(default_factory=dict)
    """By the number of each policy that has this pool."""
    solved: BestSize | None = None
    """None until the optimum has been searched for."""
    least_refused: Mapping[int, tuple[Worth, Worth]] = field(default_factory=dict)

    def best_and_bound(self) -> tuple[int | None, int | None]:
        """A policy's verified replay is a packing too, so the best is no larger than any."""
        if self.solved is None:
            return None, None
        sizes = self.solved.hosts, *(own.hosts for own in self.replayed.values())
        least = min((size for size in sizes if size is not None), default=None)
        bound = self.solved.bound
        if self.servers_may_stay:  # They may break rules that bind the solver.
            bound = min(bound, self.order.owned)
        if least is not None and least < bound:
            raise RuntimeError(f"the bound on the fleet is wrong: {bound}, {least}")
        return least, bound

    @property
    def servers_may_stay(self) -> bool:
        return self.target.servers_may_stay and self.order.pool.is_in_use

    def size(self, policy: int, bounded: bool) -> FleetSize:
        best, bound = self.best_and_bound()
        own, bound = self.replayed[policy].hosts, bound if bounded else bound and 0
        return FleetSize(own, self._cost(own), best, self._cost(best), bound, self._cost(bound))

    def _cost(self, size: int | None) -> float | None:
        return size and plain(self.order.cost(size))

    def curves(self, policy: int, bounded: bool) -> RefusalCurves:
        """More hosts never make the optimum refuse more, so each point bounds its neighbours."""
        share = self.order.pool.share
        own = tuple(CurvePoint(n, share(lost)) for n, lost in self.replayed[policy].curve.items())
        found = [(size, lost) for size, (_, lost) in self.least_refused.items()]
        if self.solved:
            found += self.solved.curve.items()
            if hosts := self.best_and_bound()[0]:
                found += (
                    (hosts, a.curve[hosts]) for a in self.replayed.values() if a.hosts == hosts
                )
        sizes = sorted({size for size, _ in found})
        least = accumulate((min(lost for n, lost in found if n == size) for size in sizes), min)
        proven = {
            size: bound
            for size, (bound, _) in self.least_refused.items()
            if bounded and not (self.servers_may_stay and size >= self.order.owned)
        }
        bounds = (max((b for n, b in proven.items() if n >= size), default=0) for size in sizes)
        best = tuple(map(BestPoint, sizes, map(share, least), map(share, bounds)))
        return RefusalCurves(share(self.target.allowance or 0), own, best)


def summary(
    cloud: Cloud,
    policy: Policy,
    number: int,
    demand: FleetDemand,
    runs: Sequence[Sequence[PoolRun]],
    orders: int,
) -> FleetNeeded:
    """`runs` has the policy's pools in each order that was finished, of the `orders` asked for."""
    ruled = cloud.under(policy.rules)
    sources = cloud.caveats, model_caveats(ruled), policy.start(ruled).caveats()
    caveats = judge_caveats(ruled, merged(*sources))
    bounded = Figure.BOUND not in doubt_of(caveats)
    totals = tuple(total([pool.size(number, bounded) for pool in run]) for run in runs)
    serving = [host for host in cloud.hosts if host.in_service]
    return FleetNeeded(
        **medians(totals),
        service=median_low(map(_service, runs)) if runs else None,
        measure="size" if demand.by_size else "value",
        owned_hosts=len(serving),
        owned_cost=plain(sum(host.cost for host in serving)),
        cost_unit=cloud.cost_unit,
        runs=totals,
        pools=tuple(_pool(own, number, bounded) for own in zip(*runs, strict=True)),
        left_out=len(demand.left_out),
        caveats=merged(_remarks(demand, len(runs), orders), caveats),
        left_out_names=frozenset(request.name for request in demand.left_out),
    )


def _pool(runs: Sequence[PoolRun], policy: int, bounded: bool) -> PoolFleet:
    """The medians over the orders, with the refusals of an order that has the median fleet."""
    pool, replayed = runs[0].order.pool, [run.replayed[policy] for run in runs]
    sizes = medians([run.size(policy, bounded) for run in runs])
    return PoolFleet(
        **sizes,
        name=pool.name,
        owned_hosts=len(pool.cloud.hosts),
        service=median_low(_share_served(run.target.allowance, pool.total_worth) for run in runs),
        first_refused=mode(own.first_refused for own in replayed),
        refusals=next(own.refusals for own in replayed if own.hosts == sizes["hosts"]),
        curves=runs[0].curves(policy, bounded),
    )


def _service(pools: Sequence[PoolRun]) -> float:
    counted = [run for run in pools if not run.order.pool.is_worthless]
    allowed = sum(run.target.allowance or 0 for run in counted)
    return _share_served(allowed, sum(run.order.pool.total_worth for run in counted))


def _share_served(refused: Worth | None, asked: Worth) -> float:
    return float((asked - refused) / asked) if refused else 1


def _remarks(demand: FleetDemand, finished: int, orders: int) -> Iterator[Caveat]:
    if not finished:
        yield Caveat("no time was left to find the fleet needed; give a longer --time-limit")
    elif finished < orders:
        yield Caveat(f"there was time for only {finished:,} of {orders:,} orders of hosts")
    if demand.left_out:
        flavors = some_of(dict.fromkeys(request.demand.flavor.name for request in demand.left_out))
        count = f"{len(demand.left_out):,} of {flavors}"
        yield Caveat(f"the fleet needed leaves out guests that no empty host can take: {count}")
