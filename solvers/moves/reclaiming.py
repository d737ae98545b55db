"""The hosts that can be switched off, at the least remaining cost and then with the least moved.

A model of volumes bounds the cost, and names the hosts to empty. Plans that meet its target come
from ejection chains and from a rounded flow. With the spare, the policy's replay confirms each.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import combinations

import numpy as np

from instances import Cloud, Objective, Rules, plain
from solvers.budget import Budget
from solvers.exact.packing import ANY, Rank
from solvers.exact.search import LexicographicSearch
from solvers.exact.warm_start import greedy_packing
from solvers.greedy.policy import Policy
from solvers.moves.assignment import Assignment, Mask
from solvers.moves.emptying import Emptied, Emptier, Target
from solvers.moves.eviction_bound import NEVER
from solvers.moves.fleet_choice import FleetChoice
from solvers.moves.frontier import Frontier
from solvers.moves.ordering import order_moves
from solvers.moves.outcome import MoveOutcome, move_caveats, move_objectives
from solvers.moves.problem import NOWHERE, MoveLimits, MoveProblem
from solvers.moves.sequences import SequenceSearch, arrivals, is_searchable
from solvers.moves.spare import FatalLoss, Spare
from solvers.moves.volumes import Volumes
from solvers.verify import check

_SECONDS_TO_VERIFY = 2e-4  # This is kept back for each server.
_SHARE_FOR_TODAY = 0.3  # Of the time, for the losses that are survived today.
_CURVE = 0.5, 0.25, 0.75, 0.125, 0.375, 0.625, 0.875  # Plans free these shares of the target.
_MOST_FAILURES = 12  # So many hosts in a row may fail to be emptied on top of the best plan.
_MOST_HOSTS_SEARCHED = 10  # With more, the sets of empty hosts are too many to try.

_Method = Callable[[Target, Budget], Emptied | None]


def reclaim(
    cloud: Cloud, rules: Rules, limits: MoveLimits, budget: Budget, spare: Policy | None = None
) -> MoveOutcome:
    """With `spare`, each loss of one host that this policy survives today is still survived."""
    problem = MoveProblem(cloud, rules, limits)
    budget = budget.part(most=budget.remaining - _SECONDS_TO_VERIFY * len(cloud.servers))
    search = ReclaimSearch(Assignment(problem), spare, budget)
    search.run(budget)
    plans, best = search.plans, search.plans.best
    cost, bound = plans.in_own_units(best.cost), plans.in_own_units(search.cost_bound)
    objectives = {"host_cost": Objective(plain(cost), plain(bound))}
    objectives |= move_objectives(problem, best.steps, search.weight_bound)
    caveats = (*move_caveats(problem), *(search.spare.caveats() if search.spare else ()))
    outcome = MoveOutcome("feasible", objectives, plans.plan, caveats=caveats, curve=plans.curve())
    return replace(outcome, status="optimal") if search.is_proven else outcome


class ReclaimSearch:
    """Costs are in the packing's units. The bound on weight is for plans that cost no more."""

    def __init__(self, today: Assignment, policy: Policy | None, budget: Budget) -> None:
        self._today, self._problem, self._volumes = today, today.problem, Volumes(today)
        self._cost, self._pinned = today.problem.packing.cost, _must_stay_on(today.problem)
        self._none: Mask = np.zeros(len(self._cost), dtype=bool)
        for_today = budget.part(_SHARE_FOR_TODAY)
        self.spare = Spare(today.problem, self._volumes, policy, for_today) if policy else None
        protected = self.spare.proven if self.spare else self._none
        self._fleet = FleetChoice(today.problem, self._volumes, self._pinned, protected)
        self._emptier = Emptier(today, self._volumes, self._fleet.class_of, budget.seed)
        self._weights = self._volumes.today @ self._volumes.weight
        unused = ~self._pinned & (self._weights == 0)
        in_service = np.array([host.in_service for host in today.problem.cloud.hosts], dtype=bool)
        self.plans = Frontier(today, self.spare, unused & ~in_service if policy else unused)
        self.cost_bound = self.weight_bound = 0

    @property
    def is_proven(self) -> bool:
        best = self.plans.best
        return self.cost_bound >= best.cost and self.weight_bound >= best.weight

    def run(self, budget: Budget) -> None:
        if not len(self._cost):
            return
        off, emptier = self._first_target(budget), self._emptier
        target, tried = self._target(off), set[bytes]()
        if self.spare or not emptier.suits_flow:
            self._draw(off, _CURVE[:1], emptier.by_ejection, tried, budget.part(0.3))
        quick = budget.part(0.6 if self.spare else 0.07 if emptier.suits_flow else 0.75)
        reached = self._reach(target, emptier.by_ejection, quick)
        cost_by_ejection = self.plans.best.cost
        self._bound_weight(budget)
        if emptier.suits_flow and not self.is_proven:
            if reached:
                target = reached._replace(off=off & ~(reached.standby | reached.frozen))
                target = self._with_room(target, budget)
            self._reach(target, emptier.by_flow, budget.part(0.5 if self.spare else 0.8))
        off = self.plans.best.off if self.plans.best.weight else off
        self._empty_more(budget.part(0.4))
        if self.plans.best.cost < cost_by_ejection and emptier.suits_flow and not self.spare:
            rough = partial(emptier.by_flow, improve=False)
            self._draw(off, _CURVE[:3], rough, tried, budget.part(0.7))
        else:
            self._draw(off, (0, *_CURVE), emptier.by_ejection, tried, budget.part(0.7))
        self._empty_more(budget.part(0.5))
        if self.cost_bound < self.plans.best.cost:
            self._solve_packing(budget.part(0.5, most=0.15 * budget.time_limit))
        self._bound_weight(budget)
        if is_searchable(self._problem) and len(self._cost) <= _MOST_HOSTS_SEARCHED:
            self._search_sequences(budget)

    def _target(self, off: Mask) -> Target:
        return Target(off, self._none, self._none)

    def _first_target(self, budget: Budget) -> Mask:
        budget.announce("choosing hosts")
        self.cost_bound, off = self._fleet.cheapest(budget.part(0.1))
        if off is None:
            return self._none
        _, lighter = self._fleet.lightest(int(self._cost @ ~off), budget.part(0.05))
        options = (off,) if lighter is None else (lighter, off)
        return min(options, key=lambda hosts: self._weights @ hosts) & (self._cost > 0)

    def _draw(
        self, off: Mask, shares: Iterable[float], empty: _Method, tried: set[bytes], budget: Budget
    ) -> None:
        """Offer plans for a share of these hosts each: those that free most for their moves."""
        hosts = np.flatnonzero(off & (self._weights > 0))
        hosts = hosts[np.argsort(-self._cost[hosts] / self._weights[hosts], kind="stable")]
        for share in shares:
            part = off.copy()
            part[hosts[round(share * len(hosts)) :]] = False
            if part.tobytes() not in tried:
                tried.add(part.tobytes())
                self._reach(self._target(part), empty, budget.part(0.6))

    def _reach(self, target: Target, empty: _Method, budget: Budget) -> Target | None:
        """Offer a plan for the target, or for as much of it as the rules and the spare allow."""
        covered: set[int] = set()
        found = empty(target, budget) if budget.remaining and target.off.any() else None
        while found and budget.remaining_overall:
            end, target = found
            if not (loss := self._offer(end, target.off, budget)) or not self.spare:
                return target
            found = None
            for repaired, again in self.spare.repairs(loss, end, target, covered, self._pinned):
                found = (
                    empty(self._with_room(repaired, budget), budget) if again else (end, repaired)
                )
                if found:
                    break
        return None

    def _with_room(self, target: Target, budget: Budget) -> Target:
        """The target, or the cheapest with the same standby hosts if it has too little room."""
        if self._fleet.has_room(target.emptied):
            return target
        off = self._fleet.target(target.standby, target.frozen, budget.part(0.1, least=0.2))
        return target if off is None else target._replace(off=off)

    def _offer(self, end: Assignment, off: Mask, budget: Budget) -> FatalLoss | None:
        """An end state is worth finishing, so this may run past its part of the time."""
        budget = budget.part(least=budget.remaining_overall * 0.8)
        steps = order_moves(self._today, end, budget)
        loss = None if steps is None else self.plans.offer(steps, end, off, budget)
        cost, bound = map(self.plans.in_own_units, (self.plans.best.cost, self.cost_bound))
        budget.count("host_cost", plain(cost), plain(bound), "emptying hosts")
        return loss

    def _empty_more(self, budget: Budget) -> None:
        """Switch off one host after another on top of the best plan, where volumes allow it."""
        failures, best = 0, self.plans.best
        used = np.bincount(best.end.host, minlength=len(self._cost))
        for host in np.argsort(used / np.maximum(self._cost, 1), kind="stable").tolist():
            best = self.plans.best
            off = best.off | (np.arange(len(self._cost)) == host)
            if failures == _MOST_FAILURES or not budget.remaining:
                return
            if self._cost[host] and not best.off[host] and self._fleet.allows(off):
                idle = ~np.isin(np.arange(len(off)), best.end.host) & ~off & bool(self.spare)
                target = Target(off, idle, self._none)
                if end := self._emptier.one_more(best.end, target, budget):
                    self._offer(end, off, budget)
                failures = failures + 1 if self.plans.best is best else 0

    def _bound_weight(self, budget: Budget) -> None:
        if self.plans.best.weight:
            bound, _ = self._fleet.lightest(self.plans.best.cost, budget.part(0.1, most=2))
            self.weight_bound = max(self.weight_bound, bound)

    def _solve_packing(self, budget: Budget) -> None:
        """The least cost of placing every server anew, if they are validly placed today."""
        problem, packing = self._problem, self._problem.packing
        placed = [server.placement for server in problem.servers]
        if budget.remaining and not check(packing.cloud, placed).violations:
            budget.announce("bounding the cost")
            start = greedy_packing(packing, budget)
            solver = LexicographicSearch(start, budget.seed, tolerated_misses=ANY)
            solver.run(list(Rank), replace(budget, on_progress=None))
            if not solver.score.lost:
                self.cost_bound = max(self.cost_bound, solver.bound(Rank.COST))
            if self.cost_bound > self.plans.best.cost:
                raise RuntimeError("the solver's bound on host_cost is wrong")

    def _search_sequences(self, budget: Budget) -> None:
        """Visit every assignment in reach, the least moved first."""
        search, least = SequenceSearch(self._today, lambda state: 0), (NEVER**2, 0)
        for state, steps, weight in search.visit(NEVER, budget):
            for off in self._choices(state):
                key, best = (int(self._cost @ ~off), weight), self.plans.best
                if key < max(least, (best.cost, best.weight)) and self._may_survive(state, off):
                    least = min(least, key)
                    if key < (best.cost, best.weight):
                        self.plans.offer(steps, state, off, budget)
            if self.cost_bound >= self.plans.best.cost:
                self.weight_bound = max(self.weight_bound, min(weight, self._weight_at(least)))
            if self.is_proven:
                return
        if search.exhausted:
            self.cost_bound = max(self.cost_bound, min(least[0], self.plans.best.cost))
            if self.cost_bound >= self.plans.best.cost:
                self.weight_bound = max(self.weight_bound, self._weight_at(least))

    def _weight_at(self, least: tuple[int, int]) -> int:
        """The least weight not ruled out at the best plan's cost, of the assignments visited."""
        best = self.plans.best
        return min(least[1], best.weight) if least[0] <= best.cost else best.weight

    def _choices(self, state: Assignment) -> Iterator[Mask]:
        """The sets of empty hosts to switch off, the largest first."""
        hosts = np.arange(len(self._cost))
        empty = hosts[~np.isin(hosts, state.host) & ~self._pinned & (self._cost > 0)].tolist()
        for size in range(len(empty), -1, -1) if self.spare else [len(empty)]:
            yield from (np.isin(hosts, chosen) for chosen in combinations(empty, size))

    def _may_survive(self, state: Assignment, off: Mask) -> bool:
        """False only if some loss that must be survived is not, by any scheduler."""
        if not self.spare or self._problem.limits.max_fill < 1:
            return True
        for host in np.flatnonzero(self.spare.proven & ~off).tolist():
            after, guests = state.copy(), state.on(host)
            for guest in guests:
                after.put(guest, NOWHERE, None)
            if not any(arrivals(after, guests, ~off & (np.arange(len(off)) != host))):
                return False
        return True


def _must_stay_on(problem: MoveProblem) -> Mask:
    """The hosts of servers that stay, and those that a migration in flight may end on."""
    names = {server.placement.host for server in problem.staying}
    names.update(migration.destination or "" for migration in problem.cloud.migrations or ())
    return np.array([host.name in names for host in problem.cloud.hosts], dtype=bool)
