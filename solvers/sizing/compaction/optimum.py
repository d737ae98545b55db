"""The fleet on which some packing gives a pool its service, and a bound on it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import floor

import numpy as np

from instances.model.cloud import Cloud
from solvers.bisection import largest
from solvers.budget import Budget
from solvers.exact.bounds.volume import least_need, volume_constraints
from solvers.exact.driver import verified
from solvers.exact.packing import Rank
from solvers.exact.search import LexicographicSearch
from solvers.exact.subproblems import EVERYTHING, Feasibility, requiring
from solvers.exact.warm_start import first_packing, problem_of
from solvers.model.fits import Ints
from solvers.sizing.compaction.pools import HostOrder, Worth
from solvers.sizing.compaction.service import ServiceTarget

_SHARE_FOR_A_SIZE = 0.5  # One size that stays undecided leaves this much of the time to others.
_SHARE_FOR_FLOWS = 0.3


@dataclass(frozen=True)
class BestSize:
    """The optimum needs from `bound` to `hosts` of an order's first hosts."""

    hosts: int | None
    """None if no packing was found."""
    bound: int
    curve: Mapping[int, Worth] = field(default_factory=dict)
    """The worth that each packing refuses which gives the service, by the size of its fleet."""


def best_size(
    order: HostOrder,
    target: ServiceTarget,
    seconds: float,
    budget: Budget,
    guess: int | None = None,
) -> BestSize:
    """The search takes `seconds`, and starts at the volume bound, which is often the answer.

    That bound is weaker where some requests may be refused, so a `guess` then comes first.
    """
    if target.needs_no_host(order.pool):
        return BestSize(0, 0)
    budget, step, curve = budget.part(most=seconds), 1, dict[int, Worth]()
    size = bound = _volume_bound(order, target.allowance, budget.part(_SHARE_FOR_FLOWS))
    if target.allowance and guess:
        size = max(bound, guess)

    def attempt(hosts: int, turn: Budget) -> Feasibility:
        solver = _solver(order, hosts, target.allowance, budget)
        lost = floor((target.allowance or 0) / solver.problem.value_unit)
        serves = solver.reach(EVERYTHING._replace(lost=lost), turn)
        placements, _ = verified(solver.best)
        if serves:
            curve[hosts] = solver.score.lost * solver.problem.value_unit
        return Feasibility(serves, placements)

    def can_spare(hosts: int, turn: Budget) -> bool | None:
        return attempt(size - hosts, turn).all_fit

    while budget.remaining and size <= order.most:
        trial = attempt(size, budget.part(_SHARE_FOR_A_SIZE))
        if trial.all_fit:
            each = budget.remaining * (1 if size == bound + 1 else _SHARE_FOR_A_SIZE)
            spare, most = largest(0, size - bound, can_spare, budget, each, past_undecided=False)
            return BestSize(size - spare, size - most, curve)
        if trial.all_fit is False:
            bound = size + 1
            if order.has_spares(size, trial.placements):
                break
        size, step = size + step, step * 2
    return BestSize(None, bound)


def least_refused(
    order: HostOrder, sizes: Sequence[int], seconds: float, budget: Budget
) -> dict[int, tuple[Worth, Worth]]:
    """For each size that there is time for, a bound on the worth refused, and the least found.

    A size is left out if no packing was found there that keeps every running server.
    """
    found, total = dict[int, tuple[Worth, Worth]](), order.pool.total_worth
    budget = budget.part(most=seconds)
    for size, turn in budget.each(sizes):
        if budget.remaining:
            solver = _solver(order, size, total, budget)
            if not budget.remaining:
                break
            solver.run([Rank.LOST], turn)
            verified(solver.best)
            unit = solver.problem.value_unit
            if solver.score.lost * unit <= total:
                found[size] = solver.bound(Rank.LOST) * unit, solver.score.lost * unit
    return found


def _solver(
    order: HostOrder, size: int, allowance: Worth | None, budget: Budget
) -> LexicographicSearch:
    """Its first packing is of no use if the budget cuts it short, so give it the whole of one."""
    fleet = _valued(order, size, allowance).without_costs()
    return LexicographicSearch(first_packing(fleet, budget), budget.seed)


def _valued(order: HostOrder, size: int, allowance: Worth | None) -> Cloud:
    """The fleet, in which a guest that may not be refused is worth more than the allowance."""
    fleet, worth = order.fleet(size), order.pool.worth
    if allowance is None:
        return requiring(fleet, fleet.requests)
    server = floor(allowance) + 1
    return fleet.with_requests(replace(r, value=worth.get(r.name, server)) for r in fleet.requests)


def _volume_bound(order: HostOrder, allowance: Worth | None, budget: Budget) -> int:
    """The fewest first hosts that have room for what each surrogate constraint must admit.

    The peak alone gives a bound at once. Over time, one allowance must cover every peak, and a
    flow along the timeline raises the bound while the budget lasts.
    """
    size = order.owned
    while True:
        fleet = _valued(order, size, allowance)
        problem = problem_of(fleet)
        lost = floor((allowance or 0) / problem.value_unit)
        in_order = [fleet.host_index[host.name] for host in order.hosts(size)]
        needs = [
            (c.weight, c.capacity[in_order].cumsum(), least_need(problem, c, lost))
            for c in volume_constraints(problem)
        ]
        bound = max((_hosts_for(need, room) for _, room, need in needs), default=1)
        if bound <= size or size >= order.most:
            break
        size = min(2 * size, order.most)
    if lost and problem.timed:
        from solvers.exact.bounds.timeline import flow_need  # OR-Tools is slow to load.

        for weight, room, need in sorted(needs, key=lambda entry: -_hosts_for(entry[2], entry[1])):
            peak = int(problem.arrays.load(weight).max())
            if _hosts_for(peak, room) > bound and budget.remaining:
                need = flow_need(problem, weight, lost, need, peak, budget)
                bound = max(bound, _hosts_for(need, room))
    return bound


def _hosts_for(need: int, room: Ints) -> int:
    """`room` is the capacity of the first host, of the first two, and so on."""
    return 1 + int(np.searchsorted(room, need))
