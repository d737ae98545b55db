"""The hosts that can be switched off, at the least remaining cost and then with the least moved.

A model of volumes bounds the cost, and names the hosts to empty. Plans that meet its target come
from ejection chains and from a rounded flow. The policy's replay confirms their promises.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import partial
from itertools import combinations

import numpy as np

from instances.formats.fields import plain
from instances.formats.plan import MoveOutcome, Plan
from instances.formats.result import Objective
from solvers.budget import Budget, SearchStep
from solvers.exact.bounds.fleet_model import Need
from solvers.exact.packing import ANY, Rank
from solvers.exact.search import LexicographicSearch
from solvers.exact.warm_start import greedy_packing
from solvers.model.fits import Mask
from solvers.moves.assignment import Assignment
from solvers.moves.emptying import Emptied, Emptier, Target
from solvers.moves.eviction_bound import NEVER
from solvers.moves.fleet_choice import FleetChoice
from solvers.moves.frontier import Frontier
from solvers.moves.limits import MoveLimits
from solvers.moves.ordering import order_moves
from solvers.moves.outcome import move_caveats, move_objectives, qualified, verified
from solvers.moves.problem import MoveProblem
from solvers.moves.promises import Breach, Promises
from solvers.moves.repairs import Repairs
from solvers.moves.sequences import SequenceSearch, is_searchable
from solvers.moves.volumes import Volumes
from solvers.overheads import keeping_back
from solvers.verify import check
from solvers.verify.plan import check_plan

_PASSES_TO_VERIFY = 8  # Most of them are for the moves.
_SHARE_FOR_TODAY = 0.3  # Of the time, for the losses that are survived today.
_CURVE = 0.5, 0.25, 0.75, 0.125, 0.375, 0.625, 0.875  # Plans free these shares of the target.
_MOST_FAILURES = 12  # So many hosts in a row may fail to be emptied on top of the best plan.
_MOST_HOSTS_SEARCHED = 10  # With more, the sets of empty hosts are too many to try.
_MOST_BREACHES = 300  # The search of every sequence is given up after so many broken promises.

_Method = Callable[[Target, Budget], Emptied | None]


def reclaim(
    promises: Promises, limits: MoveLimits, budget: Budget, remedies: Sequence[Plan] = ()
) -> MoveOutcome:
    """The `remedies` make room for flavors that cannot boot, and still do after the plan."""
    needed = {host for remedy in remedies for host in _hosts_of(remedy)} - limits.keep_hosts
    # Other remedies may need other hosts, so the bounds must not count on keeping these.
    least = _least_cost(promises, limits, budget.part(0.3))[1] if needed else None
    limits = promises.limits(replace(limits, keep_hosts=limits.keep_hosts | needed))
    problem = _problem(promises, limits)
    searching = keeping_back(budget, problem.cloud, _PASSES_TO_VERIFY)
    search = ReclaimSearch(Assignment(problem), promises, searching)
    search.run(searching)
    plans, best = search.plans, search.plans.best
    cost = plans.in_own_units(best.cost)
    bound = plans.in_own_units(search.cost_bound) if least is None else least
    weight_bound = search.weight_bound if least is None else 0
    outcome = MoveOutcome(
        "optimal" if bound >= cost and weight_bound >= best.weight else "feasible",
        {"host_cost": Objective(plain(cost), plain(bound))}
        | move_objectives(problem, best.steps, weight_bound),
        verified(problem, plans.plan(best)),
        caveats=tuple(move_caveats(problem)),
        curve=plans.curve(),
        cut_short=not search.finished and search.cost_bound < best.cost,
    )
    for remedy in remedies if outcome.plan.emptied else ():
        outcome = _with_remedy(problem, promises, outcome, remedy, budget)
    return qualified(problem, outcome)


def most_freed(promises: Promises, limits: MoveLimits, budget: Budget) -> float | None:
    """A bound on the cost that any plan frees, from volumes alone. None if moves are unknown."""
    problem, least = _least_cost(promises, limits, budget)
    freed = plain(sum(host.cost for host in problem.cloud.hosts) - least)
    return None if problem.mobility.unknowns(limits.purpose) else freed


def _least_cost(
    promises: Promises, limits: MoveLimits, budget: Budget
) -> tuple[MoveProblem, Fraction]:
    problem = _problem(promises, promises.limits(limits))
    search = ReclaimSearch(Assignment(problem), promises, budget)
    least = search.fleet.cheapest(budget)[0] if problem.cloud.hosts else 0
    return problem, search.plans.in_own_units(least)


def _problem(promises: Promises, limits: MoveLimits) -> MoveProblem:
    """Hosts that are off already cost nothing, so that they are no saving."""
    cloud = promises.cloud
    hosts = (host if cloud.is_paid_for(host) else replace(host, cost=0) for host in cloud.hosts)
    return MoveProblem(replace(cloud, hosts=tuple(hosts)), promises.policy, limits)


def _hosts_of(plan: Plan) -> set[str]:
    ends = (host for move in plan.moves for host in (move.source, move.target))
    return {*ends, *(placement.host for placement in plan.placements)}


def _with_remedy(
    problem: MoveProblem, promises: Promises, outcome: MoveOutcome, remedy: Plan, budget: Budget
) -> MoveOutcome:
    """The plan takes in the remedy's moves, if they keep its limits and its promises."""
    limits, plan = problem.limits, replace(outcome.plan, moves=(*outcome.plan.moves, *remedy.moves))
    crosses = any(
        (m.source in own) != (m.target in own) for m in remedy.moves for own in limits.regions
    )
    too_many = limits.max_moves is not None and len(plan.moves) > limits.max_moves
    stops = limits.live_only and any(move.downtime for move in remedy.moves)
    if not remedy.moves or crosses or too_many or stops:
        return outcome
    try:
        if check_plan(problem.mobility, plan, problem.policy.rules) or promises.breach(
            plan, budget
        ):
            return outcome
    except TimeoutError:
        return outcome
    memory = {server.name: server.demand.flavor.ram for server in problem.cloud.servers}
    values = {"moves": len(plan.moves), "memory_mb": sum(memory[m.server] for m in plan.moves)}
    objectives = {
        n: replace(o, value=values.get(n, o.value)) for n, o in outcome.objectives.items()
    }
    curve = *outcome.curve[:-1], replace(outcome.curve[-1], **values)
    return replace(outcome, status="feasible", objectives=objectives, plan=plan, curve=curve)


class ReclaimSearch:
    """Costs are in the packing's units. The bound on weight is for plans that cost no more."""

    def __init__(self, today: Assignment, promises: Promises, budget: Budget) -> None:
        problem, self._volumes = today.problem, Volumes(today)
        self._today, self._problem, self._promised = today, problem, not promises.are_empty
        self._cost, self._pinned = problem.packing.cost, _must_stay_on(problem)
        self._none: Mask = np.zeros(len(self._cost), dtype=bool)
        protected = promises.survived_today(budget.part(_SHARE_FOR_TODAY))
        suited = (problem.suited(g) & problem.cloud.mask(hosts) for g, hosts in promises.bootable)
        one_each = (
            Need(1, hosts.astype(int)) for hosts in {h.tobytes(): h for h in suited}.values()
        )
        needs = *promises.needs(), *one_each
        self.fleet = FleetChoice(problem, self._volumes, self._pinned, protected, needs)
        self._emptier = Emptier(today, self._volumes, self.fleet.classes, budget.seed)
        self._repairs = Repairs(problem, self._volumes, promises, self._pinned)
        self._weights = self._volumes.today @ self._volumes.weight
        self.plans = Frontier(today, promises, ~self._pinned & (self._weights == 0))
        self._off = self._none
        """The hosts that the search aims to switch off."""
        self._reached: Target | None = None
        self._tried: set[bytes] = set()
        self.cost_bound = self.weight_bound = 0
        self.finished = False
        """Whether the search for the least cost came to its own end, and not to the time limit."""

    @property
    def is_proven(self) -> bool:
        best = self.plans.best
        return self.cost_bound >= best.cost and self.weight_bound >= best.weight

    def run(self, budget: Budget) -> None:
        if len(self._cost):
            budget.run(self._steps_to_plan(budget))
            self.finished &= not budget.stopped
            budget.run(self._steps_to_prove(budget))

    def _steps_to_plan(self, budget: Budget) -> Iterator[SearchStep]:
        promised, suits_flow = self._promised, self._emptier.suits_flow
        by_ejection, by_flow = self._emptier.by_ejection, self._emptier.by_flow
        yield SearchStep(self._choose_hosts, 0.1)
        yield SearchStep(self._choose_lighter_hosts, 0.05)
        if promised or not suits_flow:
            # A search that is cut short then has a modest plan, and not none.
            yield SearchStep(partial(self._draw, (0, _CURVE[0]), by_ejection), 0.3)
        yield SearchStep(self._empty_by_ejection, 0.6 if promised else 0.07 if suits_flow else 0.75)
        cost_by_ejection = self.plans.best.cost
        yield SearchStep(self._bound_weight, 0.1, seconds=2)
        if suits_flow and not self.is_proven:
            yield SearchStep(partial(self._empty_by_flow, budget), 0.5 if promised else 0.8)
        if self.plans.best.weight:
            self._off = self.plans.best.target.off
        yield SearchStep(self._empty_more, 0.4)
        if self.plans.best.cost < cost_by_ejection and suits_flow and not promised:
            yield SearchStep(partial(self._draw, _CURVE[:3], partial(by_flow, improve=False)), 0.7)
        else:
            yield SearchStep(partial(self._draw, (0, *_CURVE), by_ejection), 0.7)
        yield SearchStep(self._empty_more, 0.5)
        yield SearchStep(self._spare_the_standby, 0.5)

    def _steps_to_prove(self, budget: Budget) -> Iterator[SearchStep]:
        if self.cost_bound < self.plans.best.cost:
            yield SearchStep(self._solve_packing, 0.5, seconds=0.15 * budget.time_limit)
        yield SearchStep(self._bound_weight, 0.1, seconds=2)
        if is_searchable(self._problem) and len(self._cost) <= _MOST_HOSTS_SEARCHED:
            yield SearchStep(self._search_sequences)

    def _target(self, off: Mask) -> Target:
        return Target(off, self._none, self._none)

    def _choose_hosts(self, budget: Budget) -> None:
        budget.announce("choosing hosts")
        self.cost_bound, off = self.fleet.cheapest(budget)
        if off is not None:
            self._off = off & (self._cost > 0)

    def _choose_lighter_hosts(self, budget: Budget) -> None:
        _, lighter = self.fleet.lightest(int(self._cost @ ~self._off), budget)
        if lighter is not None and self._weights @ lighter <= self._weights @ self._off:
            self._off = lighter & (self._cost > 0)

    def _empty_by_ejection(self, budget: Budget) -> None:
        self._reached = self._reach(self._target(self._off), self._emptier.by_ejection, budget)
        self.finished = bool(budget.remaining)

    def _empty_by_flow(self, whole_time: Budget, budget: Budget) -> None:
        """Hosts that the promises have kept on so far stay on."""
        target = self._target(self._off)
        if reached := self._reached:
            off = self._off & ~(reached.standby | reached.frozen)
            target = self._with_room(reached._replace(off=off), budget)
        if self._reach(target, self._emptier.by_flow, budget) and whole_time.remaining:
            self.finished = True

    def _draw(self, shares: Iterable[float], empty: _Method, budget: Budget) -> None:
        """Offer plans for a share of the hosts each: those that free most for their moves."""
        hosts = np.flatnonzero(self._off & (self._weights > 0))
        hosts = hosts[np.argsort(-self._cost[hosts] / self._weights[hosts], kind="stable")]
        for share in shares:
            part = self._off.copy()
            part[hosts[round(share * len(hosts)) :]] = False
            if part.tobytes() not in self._tried:
                self._tried.add(part.tobytes())
                self._reach(self._target(part), empty, budget.part(0.6))

    def _reach(self, target: Target, empty: _Method, budget: Budget) -> Target | None:
        """Offer a plan for the target, or for as much of it as the rules and the promises allow."""
        covered: set[str] = set()
        found = empty(target, budget) if budget.remaining and target.off.any() else None
        while found and budget.remaining_overall:
            end, target = found
            if not (breach := self._offer(end, target, budget)):
                return target
            found = None
            for repaired, anew in self._repairs.of(breach, end, target, covered):
                found = (
                    empty(self._with_room(repaired, budget), budget) if anew else (end, repaired)
                )
                if found:
                    break
        return None

    def _with_room(self, target: Target, budget: Budget) -> Target:
        """The target, or the cheapest with the same standby hosts if it has too little room."""
        if self.fleet.has_room(target.emptied):
            return target
        off = self.fleet.target(target.standby, target.frozen, budget.part(0.1, least=0.2))
        return target if off is None else target._replace(off=off)

    def _offer(self, end: Assignment, target: Target, budget: Budget) -> Breach | None:
        """An end state is worth finishing, so this may run past its part of the time."""
        budget = budget.part(least=budget.remaining_overall * 0.8)
        steps = order_moves(self._today, end, budget)
        sound = steps is not None and self.fleet.keeps_promises(target.off)
        breach = self.plans.offer(steps or [], end, target, budget) if sound else None
        cost, bound = map(self.plans.in_own_units, (self.plans.best.cost, self.cost_bound))
        budget.count("host_cost", plain(cost), plain(bound), "emptying hosts")
        return breach

    def _empty_more(self, budget: Budget) -> None:
        """Switch off one host after another on top of the best plan, where volumes allow it."""
        failures, best = 0, self.plans.best
        used = np.bincount(best.end.host, minlength=len(self._cost))
        for host in np.argsort(used / np.maximum(self._cost, 1), kind="stable").tolist():
            best = self.plans.best
            off = best.target.off | (np.arange(len(self._cost)) == host)
            if failures == _MOST_FAILURES or not budget.remaining:
                return
            if self._cost[host] and not best.target.off[host] and self.fleet.allows(off):
                target = Target(off, best.target.standby & ~off, best.target.frozen & ~off)
                if end := self._emptier.one_more(best.end, target, budget):
                    self._offer(end, target, budget)
                failures = failures + 1 if self.plans.best is best else 0

    def _spare_the_standby(self, budget: Budget) -> None:
        """A host that stays on may not have to be empty, which spares its guests their moves."""
        for host in np.flatnonzero(self.plans.best.target.standby & (self._weights > 0)).tolist():
            end, target = self.plans.best.end.copy(), self.plans.best.target
            if not budget.remaining:
                return
            for guest in self._today.on(host):
                end.put(guest, host, None)
            standby = target.standby & (np.arange(len(self._cost)) != host)
            self._offer(end, target._replace(standby=standby), budget)

    def _bound_weight(self, budget: Budget) -> None:
        if self.plans.best.weight:
            bound, _ = self.fleet.lightest(self.plans.best.cost, budget)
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
        search, breaches = SequenceSearch(self._today, lambda node: (node.weight,)), 0
        for node, (weight,) in search.visit((NEVER,), budget):
            for off in self._choices(node.state):
                is_better = (int(self._cost @ ~off), weight) < self.plans.best[:2]
                if is_better and self.fleet.allows(off):
                    breach = self.plans.offer(node.steps, node.state, self._target(off), budget)
                    breaches += bool(breach)
            if breaches > _MOST_BREACHES or not budget.remaining:
                return
            if self.cost_bound >= self.plans.best.cost:
                self.weight_bound = max(self.weight_bound, min(weight, self.plans.best.weight))
            if self.is_proven:
                return
        if search.exhausted:
            self.cost_bound, self.weight_bound = self.plans.best[:2]

    def _choices(self, state: Assignment) -> Iterator[Mask]:
        """The sets of empty hosts to switch off, the largest first."""
        hosts = np.arange(len(self._cost))
        empty = hosts[~np.isin(hosts, state.host) & ~self._pinned & (self._cost > 0)].tolist()
        for size in range(len(empty), 0, -1) if self._promised else [len(empty)]:
            yield from (np.isin(hosts, chosen) for chosen in combinations(empty, size))


def _must_stay_on(problem: MoveProblem) -> Mask:
    """The hosts that are kept or off already, and those that some guest may be unable to leave."""
    cloud, names = problem.cloud, {server.placement.host for server in problem.staying}
    names.update(migration.destination or "" for migration in cloud.migrations or ())
    serving = {host.name for host in cloud.hosts if host.in_service}
    for guest in cloud.stopped_guests:
        if not (others := serving - {guest.host}) or others != {*problem.mobility.homes_for(guest)}:
            names.add(guest.host)
    names |= problem.limits.keep_hosts
    return np.array([h.name in names or not cloud.is_paid_for(h) for h in cloud.hosts], dtype=bool)
