"""Compacts the fleet for several policies and their optimum, in the same orders of hosts."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import inf, sqrt
from typing import Any

from instances.errors import located
from instances.formats.fleet import FleetNeeded
from instances.model.cloud import Cloud
from solvers.budget import Budget
from solvers.greedy.policy import Policy
from solvers.sizing.compaction.optimum import BestSize, best_size, least_refused
from solvers.sizing.compaction.pools import DemandPool, FleetDemand, HostOrder, fleet_demand
from solvers.sizing.compaction.replays import policy_size, refused_today
from solvers.sizing.compaction.service import ServiceTarget, equal_target, share_target
from solvers.sizing.compaction.summary import PoolRun, summary

# In each order, the searches for the optimum may together take this share of the time that is left.
_SHARE_FOR_THE_OPTIMUM = 0.2
# Whatever its share, a search may take long enough to load its code and try two or three fleets.
_SECONDS_TO_SOLVE, _SECONDS_A_REQUEST = 3.0, 1e-3
# In a later order, a search is cut to this share of the order's time, or this share of that least.
_SHARE_OF_AN_ORDER, _SHARE_OF_THE_LEAST = 0.5, 0.15
_LATER_ORDER = 0.6  # An order is expected to take at least this share of the time of the last one.
_SHARE_FOR_THE_CURVE = 0.15
# The optimum's curve has points at these steps from the best fleet, which has this many steps.
_STEPS_OF_THE_CURVE, _STEPS_IN_A_FLEET = (-1, 2, 0, -2, 1), 20

_Task = Callable[[Budget], Any]
_Runner = Callable[[Sequence[_Task], Budget], list[Any]]
_Order = dict[DemandPool, PoolRun]


def _in_turn(tasks: Sequence[_Task], budget: Budget) -> list[Any]:
    return [task(budget) if budget.remaining else None for task in tasks]


def compare_fleets(
    cloud: Cloud,
    policies: Sequence[Policy],
    budget: Budget,
    orders: int,
    run: _Runner = _in_turn,
    service: float | None = 1,
    by_size: bool = True,
) -> list[FleetNeeded]:
    """The smallest fleet on which each policy gives a level of service, beside the optimum's.

    `service` is the share of each pool's requests to serve, by their size or else by their value.
    None asks for what the first policy serves of each pool on today's fleet.

    Policies with the same rules meet the same orders of hosts, so their `runs` can be compared in
    pairs. Only orders that every policy finished count. `run` may spread the tasks over workers.
    """
    anew = cloud.evict(cloud.servers).emptied()
    rules = [policy.rules.on(anew) for policy in policies]
    with located(file=cloud.source):
        by_rules = {own: fleet_demand(cloud, own, by_size) for own in dict.fromkeys(rules)}
    demands = [by_rules[own] for own in rules]
    comparison = _Comparison(policies, demands, service, budget, run)
    done: list[_Order] = []
    took = 0.0
    while len(done) < orders and budget.remaining > _LATER_ORDER * took:
        budget.count("orders of hosts", len(done), orders, "compacting")
        started = time.monotonic()
        if (found := comparison.next_order(done, orders)) is None:
            break
        took = time.monotonic() - started
        if not done:
            comparison.draw_the_optimum([*found.values()])
        done.append(found)
    fleets = (
        summary(anew, policy, n, demand, [[o[p] for p in demand.pools] for o in done], orders)
        for n, (policy, demand) in enumerate(zip(policies, demands, strict=True))
    )
    return [replace(fleet, is_todays_service=service is None) for fleet in fleets]


@dataclass(frozen=True)
class _Comparison:
    """Hands out the tasks of each order."""

    policies: Sequence[Policy]
    demands: Sequence[FleetDemand]
    service: float | None
    budget: Budget
    run: _Runner

    def next_order(self, done: Sequence[_Order], orders: int) -> _Order | None:
        """None if time runs out. Only the first order may lack the optimum, and has curves."""
        budget, first = self.budget, not done
        cases = [(n, pool) for n, demand in enumerate(self.demands) for pool in demand.pools]
        cases.sort(key=lambda case: -len(case[1].cloud.requests))  # The longest tasks start first.
        in_order = {pool: HostOrder(pool, budget.seed, len(done)) for _, pool in cases}
        if (targets := self._targets(in_order)) is None:
            return None
        found = {pool: PoolRun(in_order[pool], targets[pool]) for pool in in_order}
        tasks: list[_Task] = [
            partial(
                policy_size,
                *(in_order[pool], self.policies[n], targets[pool]),
                guess=None if first else done[-1][pool].replayed[n].hosts,
                with_curve=first,
            )
            for n, pool in cases
        ]
        for_each = inf if first else budget.remaining / (orders - len(done))
        guesses = {} if first else {p: own.best_and_bound()[0] for p, own in done[-1].items()}
        solves = [*_solves(found, guesses, budget, for_each)]
        # The first order's replays must finish. After that, starting with the solves saves time.
        ahead = 0 if first else len(solves)
        answers = self.run([*solves[:ahead], *tasks, *solves[ahead:]], budget)
        answers = [*answers[ahead:], *answers[:ahead]]
        if None in (answers[: len(tasks)] if first else answers):
            return None
        for (n, pool), replayed in zip(cases, answers, strict=False):
            found[pool].replayed[n] = replayed
        for own, solved in zip(found.values(), answers[len(tasks) :], strict=False):
            own.solved = solved or BestSize(None, int(not own.target.needs_no_host(own.order.pool)))
        return found

    def _targets(
        self, in_order: dict[DemandPool, HostOrder]
    ) -> dict[DemandPool, ServiceTarget] | None:
        """Today's service is measured with each order's seed, so today's fleet always gives it."""
        if self.service is not None:
            return {pool: share_target(pool, self.service) for pool in in_order}
        policy, demand = self.policies[0], self.demands[0]
        tasks = [partial(refused_today, in_order[pool], policy) for pool in demand.pools]
        if None in (answers := self.run(tasks, self.budget)):
            return None
        refused = {request.name for request in demand.left_out}.union(*answers)
        return {pool: equal_target(pool, refused) for pool in in_order}

    def draw_the_optimum(self, pools: Sequence[PoolRun]) -> None:
        """Find the least that is refused on a few fleets around the best one."""
        drawn = [own for own in pools if own.order.pool.worth and own.best_and_bound()[0]]
        tasks: list[_Task] = []
        for own, share in zip(drawn, _shares(drawn), strict=True):
            best = own.best_and_bound()[0] or 0
            sizes = [best + n * max(1, best // _STEPS_IN_A_FLEET) for n in _STEPS_OF_THE_CURVE]
            seconds = _SHARE_FOR_THE_CURVE * share * self.budget.remaining
            tasks.append(partial(least_refused, own.order, [n for n in sizes if n > 0], seconds))
        for own, found in zip(drawn, self.run(tasks, self.budget), strict=True):
            own.least_refused = found or {}


def _solves(
    pools: _Order, guesses: Mapping[DemandPool, int | None], budget: Budget, for_each: float
) -> Iterator[_Task]:
    """A search gets less than its minimum if each remaining order has only `for_each` seconds."""
    for (pool, own), share in zip(pools.items(), _shares([*pools.values()]), strict=True):
        least = _SECONDS_TO_SOLVE + _SECONDS_A_REQUEST * len(pool.cloud.requests)
        most = max(_SHARE_OF_AN_ORDER * for_each, _SHARE_OF_THE_LEAST * least)
        seconds = min(max(_SHARE_FOR_THE_OPTIMUM * budget.remaining * share, least), most)
        yield partial(best_size, own.order, own.target, seconds, guess=guesses.get(pool))


def _shares(pools: Sequence[PoolRun]) -> list[float]:
    """A small pool is no easier to settle for being small, so it gets more than its proportion."""
    weights = [sqrt(len(own.order.cloud.requests)) for own in pools]
    return [weight / sum(weights) for weight in weights]
