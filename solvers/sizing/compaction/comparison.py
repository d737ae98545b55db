"""Compacts the fleet for several policies and their optimum, in the same orders of hosts."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from math import inf, sqrt
from statistics import mode
from typing import Any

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
from instances.formats.fleet import FleetNeeded, PoolFleet, medians, total
from solvers.sizing.compaction.optimum import BestSize, best_size
from solvers.sizing.compaction.pools import DemandPool, FleetDemand, HostOrder, fleet_demand
from solvers.sizing.compaction.replays import PolicySize, policy_size

# In each order, the searches for the optimum may together take this share of the time that is left.
_SHARE_FOR_THE_OPTIMUM = 0.2
# Whatever its share, a search may take long enough to load its code and try two or three fleets.
_SECONDS_TO_SOLVE, _SECONDS_A_REQUEST = 3.0, 1e-3
# In a later order, a search is cut to this share of the order's time, or this share of that least.
_SHARE_OF_AN_ORDER, _SHARE_OF_THE_LEAST = 0.5, 0.15
_LATER_ORDER = 0.6  # An order is expected to take at least this share of the time of the last one.


_Task = Callable[[Budget], Any]
_Case = tuple[int, DemandPool]
"""The number of a policy, and one of its pools."""


def _in_turn(tasks: Sequence[_Task], budget: Budget) -> list[Any]:
    return [task(budget) if budget.remaining else None for task in tasks]


def compare_fleets(
    cloud: Cloud,
    policies: Sequence[Policy],
    budget: Budget,
    orders: int,
    run: Callable[[Sequence[_Task], Budget], list[Any]] = _in_turn,
    with_optimum: bool = True,
) -> list[FleetNeeded]:
    """The smallest fleet on which each policy refuses no guest, beside the optimum's.

    Policies with the same rules meet the same orders of hosts, so their `runs` can be compared in
    pairs. Only orders that every policy finished count. `run` may spread the tasks over workers.
    """
    cloud = cloud.evict(cloud.servers).emptied()
    rules = [policy.rules.on(cloud) for policy in policies]
    with located(file=cloud.source):
        by_rules = {own: fleet_demand(cloud, own) for own in dict.fromkeys(rules)}
    demands = [by_rules[own] for own in rules]
    cases = [(n, pool) for n, demand in enumerate(demands) for pool in demand.pools]
    cases.sort(key=lambda case: -len(case[1].cloud.requests))  # The longest tasks start first.
    done: list[dict[_Case, PoolFleet]] = []
    took = 0.0
    while len(done) < orders and budget.remaining > _LATER_ORDER * took:
        budget.count("orders of hosts", len(done), orders, "compacting")
        started = time.monotonic()
        in_order = {pool: HostOrder(pool, budget.seed, len(done)) for _, pool in cases}
        guesses = {case: fleet.hosts for case, fleet in done[-1].items()} if done else {}
        tasks: list[_Task] = [
            partial(policy_size, in_order[pool], policies[n], guess=guesses.get((n, pool)))
            for n, pool in cases
        ]
        for_each = budget.remaining / (orders - len(done)) if done else inf
        solves = [*_solves([*in_order.values()], budget, for_each)] if with_optimum else []
        # The first order's replays must finish. After that, starting with the solves saves time.
        ahead = len(solves) if done else 0
        answers = run([*solves[:ahead], *tasks, *solves[ahead:]], budget)
        answers = [*answers[ahead:], *answers[:ahead]]
        if None in answers[: len(tasks)] or (done and None in answers):
            break
        best = dict(zip(in_order, answers[len(tasks) :], strict=False))
        done.append(_fleets(dict(zip(cases, answers, strict=False)), best, in_order))
        took = time.monotonic() - started
    return [
        _summary(cloud, policy, demand, [[r[n, p] for p in demand.pools] for r in done], orders)
        for n, (policy, demand) in enumerate(zip(policies, demands, strict=True))
    ]


def _solves(orders: Sequence[HostOrder], budget: Budget, for_each: float) -> Iterator[_Task]:
    """A small pool is no easier to settle for being small, so it gets more than its share.

    That gives way if the orders that are left have only `for_each` seconds.
    """
    weights = [sqrt(len(order.cloud.requests)) for order in orders]
    for order, weight in zip(orders, weights, strict=True):
        share = _SHARE_FOR_THE_OPTIMUM * budget.remaining * weight / sum(weights)
        least = _SECONDS_TO_SOLVE + _SECONDS_A_REQUEST * len(order.cloud.requests)
        most = max(_SHARE_OF_AN_ORDER * for_each, _SHARE_OF_THE_LEAST * least)
        yield partial(best_size, order, min(max(share, least), most))


def _fleets(
    replayed: dict[_Case, PolicySize],
    best: dict[DemandPool, BestSize | None],
    orders: dict[DemandPool, HostOrder],
) -> dict[_Case, PoolFleet]:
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
        figures += pool.name, len(pool.cloud.hosts), own.refused
        found[n, pool] = PoolFleet(*figures)
    return found


def _summary(
    cloud: Cloud, policy: Policy, demand: FleetDemand, runs: list[list[PoolFleet]], orders: int
) -> FleetNeeded:
    ruled = cloud.under(policy.rules)
    sources = cloud.caveats, model_caveats(ruled), policy.start(ruled).caveats()
    caveats = judge_caveats(ruled, merged(*sources))
    if Figure.BOUND in doubt_of(caveats):
        runs = [[replace(pool, bound_hosts=0, bound_cost=0) for pool in run] for run in runs]
    pools = [
        replace(fleets[0], **medians(fleets), first_refused=mode(f.first_refused for f in fleets))
        for fleets in zip(*runs, strict=True)
    ]
    totals = tuple(map(total, runs))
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
