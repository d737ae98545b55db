"""Compacts the fleet for several policies and their optimum, in the same orders of hosts."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from math import sqrt
from typing import Any, NamedTuple

from instances.errors import located
from instances.formats.caveats import Caveat, doubt_of, merged
from instances.formats.doubt import Figure
from instances.formats.fields import plain
from instances.model.cloud import Cloud
from instances.model.names import some_of
from instances.model.relevance import judge_caveats
from solvers.budget import Budget
from solvers.greedy.policy import Policy
from solvers.model.caveats import caveats as model_caveats
from solvers.sizing.compaction.figures import FleetNeeded, FleetSize, PoolFleet, medians, total
from solvers.sizing.compaction.optimum import BestSize, best_size
from solvers.sizing.compaction.pools import DemandPool, FleetDemand, HostOrder, fleet_demand
from solvers.sizing.compaction.replays import PolicySize, policy_size
from solvers.tasks import Task, TaskRunner, in_turn

# In each order, the searches for the optimum may together take this share of the time that is left.
_SHARE_FOR_THE_OPTIMUM = 0.2
# Whatever its share, a search may take long enough to load its code and try two or three fleets.
_SECONDS_TO_SOLVE, _SECONDS_A_REQUEST = 3.0, 1e-3
_LATER_ORDER = 0.6  # An order is expected to take at least this share of the time of the last one.


class _Measured(NamedTuple):
    """One pool in one order, for one policy."""

    size: FleetSize
    refused: str | None


def fleet_needed(cloud: Cloud, policy: Policy, budget: Budget, orders: int = 1) -> FleetNeeded:
    """The smallest fleet on which the policy refuses no guest, by replays alone.

    Policies that have the same rules and the same seed meet the same orders of hosts, so their
    `runs` can be compared in pairs. The optimum's figures are None.
    """
    return compare_fleets(cloud, [policy], budget, orders, with_optimum=False)[0]


def compare_fleets(
    cloud: Cloud,
    policies: Sequence[Policy],
    budget: Budget,
    orders: int,
    run: TaskRunner = in_turn,
    with_optimum: bool = True,
) -> list[FleetNeeded]:
    """Each policy's fleet beside the optimum's. Only orders that every policy finished count."""
    cloud = cloud.evict(cloud.servers).emptied()
    rules = [policy.rules.on(cloud) for policy in policies]
    with located(file=cloud.source):
        by_rules = {own: fleet_demand(cloud, own) for own in dict.fromkeys(rules)}
    demands = [by_rules[own] for own in rules]
    pairs = [(n, pool) for n, demand in enumerate(demands) for pool in demand.pools]
    pairs.sort(key=lambda pair: -len(pair[1].cloud.requests))  # The longest tasks start first.
    done: list[dict[tuple[int, DemandPool], _Measured]] = []
    took = 0.0
    while len(done) < orders and budget.remaining > _LATER_ORDER * took:
        budget.count("orders of hosts", len(done), orders, "compacting")
        started, last = time.monotonic(), done[-1] if done else {}
        in_order = {pool: HostOrder(pool, budget.seed, len(done)) for _, pool in pairs}
        guesses = {pair: measured.size.hosts for pair, measured in last.items()}
        tasks: list[Task] = [
            partial(policy_size, in_order[pool], policies[n], guess=guesses.get((n, pool)))
            for n, pool in pairs
        ]
        solves = list(_solves(list(in_order.values()), budget)) if with_optimum else []
        answers = run([*tasks, *solves], budget)
        if None in answers[: len(tasks)] or (done and None in answers):
            break
        best = dict(zip(in_order, answers[len(tasks) :], strict=False))
        done.append(_measured(dict(zip(pairs, answers, strict=False)), best, in_order))
        took = time.monotonic() - started
    return [
        _summary(cloud, policy, demand, [[r[n, p] for p in demand.pools] for r in done], orders)
        for n, (policy, demand) in enumerate(zip(policies, demands, strict=True))
    ]


def _solves(orders: Sequence[HostOrder], budget: Budget) -> Iterator[Task]:
    """A small pool is no easier to settle for being small, so it gets more than its share."""
    weights = [sqrt(len(order.cloud.requests)) for order in orders]
    for order, weight in zip(orders, weights, strict=True):
        share = _SHARE_FOR_THE_OPTIMUM * budget.remaining * weight / sum(weights)
        least = _SECONDS_TO_SOLVE + _SECONDS_A_REQUEST * len(order.cloud.requests)
        yield partial(best_size, order, max(share, least))


def _measured(
    replayed: dict[tuple[int, DemandPool], PolicySize],
    best: dict[DemandPool, BestSize | None],
    orders: dict[DemandPool, HostOrder],
) -> dict[tuple[int, DemandPool], _Measured]:
    """A policy's verified replay is a packing too, so the best is no larger than any of them."""
    found = {}
    for (n, pool), own in replayed.items():
        sizes = [own.hosts, None, None]
        if pool in best:
            solved = best[pool] or BestSize(None, 1)
            served = [other.hosts for (_, same), other in replayed.items() if same is pool]
            least = min(filter(None, (solved.hosts, *served)), default=None)
            if least is not None and least < solved.bound:
                raise RuntimeError(f"the bound on the fleet is wrong: {solved.bound}, {least}")
            sizes[1:] = least, solved.bound
        figures: list[Any] = []
        for size in sizes:
            figures += size, size and plain(orders[pool].cost(size))
        found[n, pool] = _Measured(FleetSize(*figures), own.refused)
    return found


def _summary(
    cloud: Cloud, policy: Policy, demand: FleetDemand, runs: list[list[_Measured]], orders: int
) -> FleetNeeded:
    ruled = cloud.under(policy.rules)
    told = cloud.caveats, model_caveats(ruled), policy.start(ruled).caveats()
    caveats = judge_caveats(ruled, merged(*told))
    sizes = [[measured.size for measured in run] for run in runs]
    if Figure.BOUND in doubt_of(caveats):
        sizes = [[replace(size, bound_hosts=0, bound_cost=0) for size in run] for run in sizes]
    pools = []
    for n, pool in enumerate(demand.pools if runs else ()):
        refused = Counter(run[n].refused for run in runs).most_common(1)[0][0]
        own = medians([run[n] for run in sizes])
        owned = len(pool.cloud.hosts)
        pools.append(PoolFleet(**own, name=pool.name, owned_hosts=owned, first_refused=refused))
    totals = tuple(map(total, sizes))
    serving = [host for host in cloud.hosts if host.in_service]
    return FleetNeeded(
        **medians(totals),
        owned_hosts=len(serving),
        owned_cost=plain(sum(host.cost for host in serving)),
        cost_unit=cloud.cost_unit,
        runs=totals,
        pools=tuple(pools),
        left_out=len(demand.left_out),
        caveats=merged(_remarks(demand, len(runs), orders), caveats),
        left_out_names=frozenset(request.name for request in demand.left_out),
    )


def _remarks(demand: FleetDemand, finished: int, orders: int) -> Iterator[Caveat]:
    if not finished:
        yield Caveat("no time was left to find the fleet needed; give a longer --time-limit")
    elif finished < orders:
        yield Caveat(f"there was time for only {finished:,} of {orders:,} orders of hosts")
    if demand.left_out:
        flavors = some_of(dict.fromkeys(request.demand.flavor.name for request in demand.left_out))
        count = f"{len(demand.left_out):,} of {flavors}"
        yield Caveat(f"the fleet needed leaves out guests that no empty host can take: {count}")
