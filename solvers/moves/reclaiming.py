"""The hosts that can be switched off, at the least remaining cost and then with the least moved.

A model of volumes bounds the cost, and names the hosts to empty. Plans that meet its target come
from ejection chains and from a rounded flow. The policy's replay confirms their promises.

Each step may do a fixed amount of work, whatever the time limit, so every machine that finishes
gives the same plan. A limit on the moves binds only after the search without it, so it gives at
least what that search drew on the curve.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import combinations, takewhile
from math import inf

import numpy as np

from instances.formats.fields import plain
from instances.formats.plan import MoveOutcome
from instances.formats.result import Objective
from solvers.budget import Budget, SearchStep
from solvers.exact.bounds.fleet_model import Minimum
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
from solvers.moves.remedies import Remedies
from solvers.moves.repairs import PlanRepairs
from solvers.moves.sequences import SequenceSearch, is_searchable
from solvers.moves.volumes import Volumes
from solvers.overheads import keeping_back, work_of
from solvers.verify import check

_PASSES_TO_VERIFY, _PASSES_TO_PACK = 1, 5
_CURVE = 0.5, 0.25, 0.75, 0.125, 0.375, 0.625, 0.875  # Plans free these shares of the target.
_FALLBACKS = 0.5, 0.75, 0.25  # These shares are tried if no plan comes near the target.
_MOST_FAILURES = 12  # This many hosts in a row may fail to be emptied on top of the best plan.
_MOST_HOSTS_SEARCHED = 10  # With more, the sets of empty hosts are too many to try.
_MOST_BREACHES = 300  # The search of every sequence is given up after this many broken promises.

_MOST_PACKED = 100  # With a reserve, a packing seldom bounds the cost, so only few guests get one.
_SECONDS_TO_PACK = 2, 9  # A packing may take so long with a reserve, and without.

# These amounts of work are in the units of `Budget.in_work`.
_FOR_A_FLEET, _FOR_THE_WEIGHT, _FOR_REMEDIES, _FOR_LIGHTER_HOSTS = 3, 0.5, 3, 2
_FOR_EJECTIONS, _FOR_EJECTIONS_BEFORE_A_FLOW, _FOR_A_FLOW = 10, 1, 10
_FOR_REPAIRS, _LEAST_REPAIRS = 40, 10
_FOR_MORE_HOSTS, _FOR_THE_CURVE, _FOR_THE_STANDBY, _FOR_SEQUENCES = 6, 2.5, 2, 5

_Method = Callable[[Target, Budget], Emptied | None]


def reclaim(
    promises: Promises, limits: MoveLimits, budget: Budget, polish: bool = True
) -> MoveOutcome:
    """Without `polish`, the search ends once it has the least cost that it can find."""
    problem = _problem(promises, limits)
    searching = keeping_back(budget, problem.cloud, _PASSES_TO_VERIFY).in_work(inf)
    search = ReclaimSearch(Assignment(problem), promises, searching)
    search.run(searching, polish)
    plans, best = search.plans, search.plans.best
    cost, bound = plans.in_own_units(best.cost), plans.in_own_units(search.cost_bound)
    outcome = MoveOutcome(
        "optimal" if search.is_proven else "feasible",
        {"host_cost": Objective(plain(cost), plain(bound))}
        | move_objectives(problem, best.steps, search.weight_bound),
        verified(problem, plans.plan(best)),
        caveats=tuple(move_caveats(problem)),
        curve=plans.curve(),
        cut_short=not search.finished and search.cost_bound < best.cost,
    )
    return qualified(problem, outcome)


def most_freed(promises: Promises, limits: MoveLimits, budget: Budget) -> float | None:
    """A bound on the cost that any plan frees, from volumes alone. None if moves are unknown."""
    problem, work = _problem(promises, limits), budget.in_work(_FOR_A_FLEET)
    search = ReclaimSearch(Assignment(problem), promises, work)
    least = search.least_cost(work) if problem.cloud.hosts else 0
    freed = plain(sum(host.cost for host in problem.cloud.hosts) - search.plans.in_own_units(least))
    return None if problem.mobility.unknowns(limits.purpose) else freed


def _problem(promises: Promises, limits: MoveLimits) -> MoveProblem:
    """Hosts that are off already cost nothing, so that they are no saving."""
    cloud = promises.cloud
    hosts = (host if cloud.is_paid_for(host) else replace(host, cost=0) for host in cloud.hosts)
    return MoveProblem(replace(cloud, hosts=tuple(hosts)), promises.policy, promises.limits(limits))


class ReclaimSearch:
    """Costs are in the packing's units. The bound on weight is for plans that cost no more."""

    def __init__(self, today: Assignment, promises: Promises, budget: Budget) -> None:
        problem, self._volumes = today.problem, Volumes(today)
        self._today, self._problem, self._promised = today, problem, not promises.are_empty
        self._cost, self._pinned = problem.packing.cost, _must_stay_on(problem)
        self._none: Mask = np.zeros(len(self._cost), dtype=bool)
        protected = promises.survived_today(budget)
        suited = (problem.suited(g) & problem.cloud.mask(hosts) for g, hosts in promises.bootable)
        one_each = (
            Minimum(1, hosts.astype(int)) for hosts in {h.tobytes(): h for h in suited}.values()
        )
        needs = *promises.needs(), *one_each
        self._any_fleet = FleetChoice(problem, self._volumes, self._pinned, protected, needs)
        """Other remedies may need other hosts, so the bounds must not count on keeping any."""
        self._promises, self._remedies = promises, Remedies(today, promises)
        self._most_moves: int | None = None
        self.fleet = self._any_fleet
        self._emptier = Emptier(today, self._volumes, self.fleet.classes, budget.seed)
        self._repairs = PlanRepairs(problem, self._volumes, promises, self._pinned)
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

    def least_cost(self, budget: Budget) -> int:
        return self._any_fleet.within(self._problem.limits.max_moves, self._none).cheapest(budget)[
            0
        ]

    def run(self, budget: Budget, polish: bool) -> None:
        if not len(self._cost):
            return
        self._take(self._steps_to_plan(), budget)
        self.finished = bool(budget.seconds_left) and not self.plans.timed_out
        most = self._problem.limits.max_moves
        if polish or most is not None:
            self._take(self._steps_to_polish(), budget)
        if most is not None:
            too_long = len(self.plans.best.steps) > most
            self._most_moves = most
            self.plans.limit_to(most)
            self._any_fleet = self._any_fleet.within(most, self._none)
            if too_long:
                self._remedies.give_up()
                self._reached, self._tried = None, set()
                self._take(self._steps_within_limit(), budget)
                self.finished &= bool(budget.seconds_left) and not self.plans.timed_out
        if polish:
            self._take(self._steps_to_prove(), budget)

    def _take(self, steps: Iterable[SearchStep], budget: Budget) -> None:
        budget.run(takewhile(lambda _: budget.seconds_left, steps))

    def _steps_to_plan(self) -> Iterator[SearchStep]:
        yield SearchStep(partial(self._remedies.make, self._emptier), seconds=_FOR_REMEDIES)
        yield from self._steps_to_empty()
        if not self._reached:
            yield SearchStep(partial(self._draw, _FALLBACKS), seconds=_FOR_REPAIRS)
        yield SearchStep(self._empty_more, seconds=_FOR_MORE_HOSTS)

    def _steps_to_empty(self) -> Iterator[SearchStep]:
        yield SearchStep(self._choose_hosts, seconds=_FOR_A_FLEET)
        yield SearchStep(self._choose_lighter_hosts, seconds=_FOR_THE_WEIGHT)
        repairs = _FOR_REPAIRS + _LEAST_REPAIRS * self._promises.work
        yield SearchStep(self._empty_by_ejection, seconds=repairs)
        if self._emptier.suits_flow and self._flow_may_pay:
            yield SearchStep(self._empty_by_flow, seconds=_FOR_REPAIRS / 2)

    @property
    def _flow_may_pay(self) -> bool:
        """Promises are dear to check, so with them a flow is not tried for fewer moves alone."""
        best, aim = self.plans.best, self._reached or self._target(self._off)
        if self._promised:
            return best.cost > int(self._cost @ ~(self._off & ~(aim.standby | aim.frozen)))
        return best.cost > self.cost_bound or best.weight > int(self._weights @ best.target.off)

    def _steps_to_polish(self) -> Iterator[SearchStep]:
        yield SearchStep(self._empty_lighter_hosts, seconds=_FOR_LIGHTER_HOSTS)
        yield SearchStep(self._spare_the_standby, seconds=_FOR_THE_STANDBY)
        if self.plans.best.weight:
            self._off = self.plans.best.target.off
        yield SearchStep(partial(self._draw, (0, *_CURVE)), seconds=_FOR_THE_CURVE)

    def _steps_within_limit(self) -> Iterator[SearchStep]:
        yield from self._steps_to_empty()
        yield SearchStep(partial(self._draw, sorted(_CURVE)[::-1]), seconds=_FOR_REPAIRS)
        yield SearchStep(self._empty_more, seconds=_FOR_MORE_HOSTS)

    def _steps_to_prove(self) -> Iterator[SearchStep]:
        if self.cost_bound < self.plans.best.cost:
            yield SearchStep(self._solve_packing)
        yield SearchStep(self._bound_weight, seconds=_FOR_THE_WEIGHT)
        tiny = is_searchable(self._problem) and len(self._cost) <= _MOST_HOSTS_SEARCHED
        if tiny and not self.is_proven:
            yield SearchStep(self._search_sequences, seconds=_FOR_SEQUENCES)

    def _can_check(self, budget: Budget) -> bool:
        """Whether enough work is left to check one more plan."""
        return budget.remaining > self._promises.work

    def _target(self, off: Mask) -> Target:
        return self._remedies.made._replace(off=off & ~self._remedies.made.frozen)

    def _choose_hosts(self, budget: Budget) -> None:
        budget.announce("choosing hosts")
        self.fleet = self._any_fleet.within(self._most_moves, self._remedies.made.frozen)
        bound, off = self.fleet.cheapest(budget.part(0.5))
        if self._remedies.made.frozen.any():
            bound, _ = self._any_fleet.cheapest(budget)
        self.cost_bound = max(self.cost_bound, bound)
        self._off = self._none if off is None else off & (self._cost > 0)

    def _choose_lighter_hosts(self, budget: Budget) -> None:
        if self._weights @ self._off:
            _, lighter = self.fleet.lightest(int(self._cost @ ~self._off), budget)
            if lighter is not None and self._weights @ lighter <= self._weights @ self._off:
                self._off = lighter & (self._cost > 0)

    def _by_ejection(self, target: Target, budget: Budget) -> Emptied | None:
        brief = self._emptier.suits_flow and not self._promised
        work = _FOR_EJECTIONS_BEFORE_A_FLOW if brief else _FOR_EJECTIONS
        return self._emptier.by_ejection(target, budget.in_work(work))

    def _by_flow(self, target: Target, budget: Budget) -> Emptied | None:
        improving = 0.15 if self._promised else 0.8  # Each repair of a promise starts again.
        return self._emptier.by_flow(target, budget.in_work(_FOR_A_FLOW), improving)

    def _empty_by_ejection(self, budget: Budget) -> None:
        self._reached = self._reach(self._target(self._off), self._by_ejection, budget)

    def _empty_by_flow(self, budget: Budget) -> None:
        """Hosts that the promises have kept on so far stay on."""
        target = self._target(self._off)
        if reached := self._reached:
            off = self._off & ~(reached.standby | reached.frozen)
            target = self._with_room(reached._replace(off=off), budget)
        self._reach(target, self._by_flow, budget)

    def _draw(self, shares: Iterable[float], budget: Budget) -> None:
        """Offer plans for a share of the hosts each: those that free most for their moves."""
        hosts = np.flatnonzero(self._off & (self._weights > 0))
        hosts = hosts[np.argsort(-self._cost[hosts] / self._weights[hosts], kind="stable")]
        for share in shares:
            part = self._off & ~self._remedies.left_alone.frozen
            part[hosts[round(share * len(hosts)) :]] = False
            is_new = part.tobytes() not in self._tried and self._can_check(budget)
            if is_new and (self._most_moves is None or self._cost @ ~part < self.plans.best.cost):
                self._tried.add(part.tobytes())
                self._reach(self._remedies.left_alone._replace(off=part), self._by_ejection, budget)

    def _reach(self, target: Target, empty: _Method, budget: Budget) -> Target | None:
        """Offer a plan for the target, or for as much of it as the rules and the promises allow."""
        covered: set[str] = set()
        found = empty(target, budget) if target.off.any() else None
        while found:
            end, target = found
            if not (breach := self._offer(end, target, budget)):
                return target
            found = None
            repairs = self._repairs.of(breach, end, target, covered)
            for repaired, anew in repairs if self._can_check(budget) else ():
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
        off = self.fleet.target(target.standby, target.frozen, budget.in_work(_FOR_A_FLEET))
        return target if off is None else target._replace(off=off)

    def _offer(self, end: Assignment, target: Target, budget: Budget) -> Breach | None:
        """An end state is worth finishing, so this may do more work than the budget has left."""
        steps = order_moves(self._today, end, budget.in_work(_FOR_EJECTIONS))
        sound = steps is not None and self.fleet.keeps_promises(target.off)
        breach = self.plans.offer(steps or [], end, target, budget) if sound else None
        cost, bound = map(self.plans.in_own_units, (self.plans.best.cost, self.cost_bound))
        budget.count("host_cost", plain(cost), plain(bound), "emptying hosts")
        return breach

    def _empty_more(self, budget: Budget) -> None:
        """Switch off one host after another on top of the best plan, where volumes allow it."""
        failures, needed = 0, (self._cost == 0) | self._pinned | self._remedies.needed
        self.fleet = self._any_fleet.within(self._most_moves, self._remedies.needed)
        used = np.bincount(self.plans.best.end.host, minlength=len(self._cost))
        for host in np.argsort(used / np.maximum(self._cost, 1), kind="stable").tolist():
            best = self.plans.best
            if failures == _MOST_FAILURES or best.cost <= self.cost_bound:
                return
            if needed[host] or best.target.off[host]:
                continue
            if not self.fleet.allows(off := best.target.off | (np.arange(len(used)) == host)):
                needed[next((alike for alike in self.fleet.classes if host in alike), host)] = True
                continue
            if not self._can_check(budget):
                return
            kept = best.target if best.target.off.any() else self._remedies.made
            released = off | (
                self._remedies.made.frozen & ~self._remedies.needed & bool(kept.remedial)
            )
            target = Target(off, kept.standby & ~off, kept.frozen & ~released, kept.remedial)
            if end := self._emptier.one_more(best.end, target, budget):
                self._offer(end, target, budget)
            failures = failures + 1 if self.plans.best is best else 0

    def _empty_lighter_hosts(self, budget: Budget) -> None:
        """Repairs may have led to hosts that take far more moves than others of the same cost."""
        best = self.plans.best
        if best.cost > self._cost @ ~self._off and best.weight and self._can_check(budget):
            fleet = self._any_fleet.within(None, self._remedies.made.frozen | best.target.frozen)
            _, lighter = fleet.lightest(best.cost, budget.part(most=_FOR_THE_WEIGHT))
            if lighter is not None and self._weights @ lighter < best.weight:
                target = self._target(lighter & (self._cost > 0)).freezing(best.target.frozen)
                self._reach(target, self._by_ejection, budget)

    def _spare_the_standby(self, budget: Budget) -> None:
        """A host that stays on may not have to be empty, which spares its guests their moves."""
        for host in np.flatnonzero(self.plans.best.target.standby & (self._weights > 0)).tolist():
            end, target = self.plans.best.end.copy(), self.plans.best.target
            if not self._can_check(budget):
                return
            for guest in self._today.on(host):
                end.put(guest, host, None)
            standby = target.standby & (np.arange(len(self._cost)) != host)
            self._offer(end, target._replace(standby=standby), budget)

    def _bound_weight(self, budget: Budget) -> None:
        if self.plans.best.weight:
            bound, _ = self._any_fleet.lightest(self.plans.best.cost, budget)
            self.weight_bound = max(self.weight_bound, bound)

    def _solve_packing(self, budget: Budget) -> None:
        """The least cost of placing every server anew, if they are validly placed today."""
        problem, packing = self._problem, self._problem.packing
        placed, careful = [s.placement for s in problem.servers], problem.limits.keep_soft
        # The exact solver counts time and not work, so it gives only a bound, and never a plan.
        budget = budget.on_the_clock().part(0.5, _SECONDS_TO_PACK[not careful])
        fits_in = budget.remaining > work_of(problem.cloud, _PASSES_TO_PACK)
        if (
            fits_in
            and not (careful and len(placed) > _MOST_PACKED)
            and not check(packing.cloud, placed).violations
        ):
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
        within_reach = self.fleet.cheapest(budget)[0] if self._promises.remedies else 0
        for node, (weight,) in search.visit((NEVER,), budget):
            for off in self._choices(node.state):
                is_better = (int(self._cost @ ~off), weight) < self.plans.best[:2]
                if is_better and self._any_fleet.allows(off):
                    left = [
                        move for move in self._remedies.made.remedial if node.state.way[move[0]]
                    ]
                    target = Target(off, self._none, self._none, tuple(left))
                    breach = self.plans.offer(node.steps, node.state, target, budget)
                    breaches += bool(breach)
            if breaches > _MOST_BREACHES or not budget.remaining:
                return
            if self.cost_bound >= self.plans.best.cost and not self._promises.remedies:
                self.weight_bound = max(self.weight_bound, min(weight, self.plans.best.weight))
            best = self.plans.best
            if self.is_proven or (best.cost <= within_reach and weight > best.weight):
                return
        if search.exhausted and not self._promises.remedies:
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
