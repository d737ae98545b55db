"""The fleet on which some packing serves a pool's demand, and a bound on it."""

from dataclasses import dataclass

import numpy as np

from solvers.bisection import largest
from solvers.budget import Budget
from solvers.exact.bounds.volume import volume_constraints
from solvers.exact.subproblems import Feasibility, place_all
from solvers.exact.warm_start import problem_of
from solvers.sizing.compaction.pools import HostOrder

_SHARE_FOR_A_SIZE = 0.5  # One size that stays undecided leaves this much of the time to others.


@dataclass(frozen=True)
class BestSize:
    """The optimum needs from `bound` to `hosts` of an order's first hosts."""

    hosts: int | None
    """None if no packing was found."""
    bound: int


def best_size(order: HostOrder, seconds: float, budget: Budget) -> BestSize:
    """The search starts at the volume bound, which is often the answer, and takes `seconds`."""
    size = bound = _volume_bound(order)
    budget, step = budget.part(most=seconds), 1

    def attempt(hosts: int, turn: Budget) -> Feasibility:
        fleet = order.fleet(hosts).without_costs()
        return place_all(fleet, fleet.requests, turn)

    def can_spare(hosts: int, turn: Budget) -> bool | None:
        return attempt(size - hosts, turn).all_fit

    while budget.remaining and size <= order.most:
        trial = attempt(size, budget.part(_SHARE_FOR_A_SIZE))
        if trial.all_fit:
            each = budget.remaining * (1 if size == bound + 1 else _SHARE_FOR_A_SIZE)
            spare, most = largest(0, size - bound, can_spare, budget, each, past_undecided=False)
            return BestSize(size - spare, size - most)
        if trial.all_fit is False:
            bound = size + 1
            if order.has_spares(size, trial.placements):
                break
        size, step = size + step, step * 2
    return BestSize(None, bound)


def _volume_bound(order: HostOrder) -> int:
    """The fewest first hosts that have room for each surrogate constraint's peak."""
    size = order.owned
    while True:
        fleet = order.fleet(size)
        problem, bound = problem_of(fleet), 1
        in_order = [fleet.host_index[host.name] for host in order.hosts(size)]
        items = problem.arrays
        for weight, capacity in volume_constraints(problem):
            need = int((weight * items.guests)[items.alive_at_peak(weight)].sum())
            bound = max(bound, 1 + int(np.searchsorted(capacity[in_order].cumsum(), need)))
        if bound <= size or size >= order.most:
            return bound
        size = min(2 * size, order.most)
