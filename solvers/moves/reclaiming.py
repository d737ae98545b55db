"""The hosts that can be switched off, at the least remaining cost."""

import numpy as np

from instances import Caveat, Cloud, Objective, Rules, plain
from solvers.budget import Budget
from solvers.exact.driver import in_own_units
from solvers.exact.packing import Rank
from solvers.exact.search import LexicographicSearch
from solvers.exact.warm_start import greedy_packing
from solvers.greedy.policy import Policy
from solvers.moves.assignment import Arrival, Assignment
from solvers.moves.ejection import EjectionSearch
from solvers.moves.eviction_bound import EvictionBound
from solvers.moves.ordering import order_moves
from solvers.moves.outcome import MoveOutcome, Saving, move_caveats, move_objectives, verified_plan
from solvers.moves.problem import NOWHERE, MoveLimits, MoveProblem


def reclaim(
    cloud: Cloud, rules: Rules, limits: MoveLimits, budget: Budget, spare: Policy | None = None
) -> MoveOutcome:
    """With `spare`, a pool that survives any one loss under that policy today still does."""
    problem = MoveProblem(cloud, rules, limits)
    packing, today = problem.packing, Assignment(problem)
    start = greedy_packing(packing, budget)
    solver = LexicographicSearch(start, budget.seed, tolerated_misses=2**30)
    solver.run(list(Rank), budget.part(0.2))
    bound = in_own_units(packing, Rank.COST, solver.bound(Rank.COST))
    state, steps, search = today, list[Arrival](), budget.part(0.7)
    used = np.bincount(problem.home, minlength=len(cloud.hosts))
    allowed, evictions = (used > 0) | (packing.cost == 0), EvictionBound(today)
    rng, freed, curve = np.random.default_rng(budget.seed), 0, [Saving(0, 0, 0, 0)]
    for host in np.argsort(used / np.maximum(packing.cost, 1)).tolist():
        if packing.cost[host] and used[host] and search.remaining:
            trial, guests, allowed[host] = state.copy(), state.on(host), False
            for guest in guests:
                trial.put(guest, NOWHERE, None)
            placed = EjectionSearch(trial, allowed, evictions, rng).place(guests, search)
            if placed and (order := order_moves(today, trial, search)):
                state, steps, freed = trial, order, freed + cloud.hosts[host].cost
                memory = int(problem.memory[[step.guest for step in steps]].sum())
                curve.append(Saving(len(steps), memory, len(curve), plain(freed)))
            else:
                allowed[host] = True
    plan = verified_plan(problem, steps, np.flatnonzero(~allowed).tolist())
    cost = packing.fixed_cost + int(packing.cost[allowed].sum()) * packing.cost_unit
    objectives = {"host_cost": Objective(plain(cost), plain(min(cost, bound)))}
    objectives |= move_objectives(problem, steps, None)
    caveats = tuple(move_caveats(problem))
    caveats += (Caveat("the spare is not kept"),) if spare else ()
    return MoveOutcome("feasible", objectives, plan, caveats=caveats, curve=tuple(curve))
