"""An order in which every host is drained for an upgrade, at most this many at a time.

A wave stays within one zone, and keeps a cluster's quorum. A plan stops the fewest guests, then
takes the fewest waves, and then moves least. A wave size is safe if waves of exactly that size, and
one for the remainder of each zone, stop no more guests than the plan.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from math import inf
from operator import itemgetter

from instances.formats.plan import MoveOutcome, Plan, Wave
from instances.formats.result import Objective
from instances.model.cloud import Cloud
from instances.model.ha import Quorum, is_cluster
from solvers.bisection import largest
from solvers.budget import Budget, SearchStep
from solvers.greedy.policy import Policy
from solvers.moves.assignment import Assignment
from solvers.moves.draining import Draining, WaveSteps, by_zone, fewest_waves
from solvers.moves.eviction_bound import NEVER, EvictionBound
from solvers.moves.limits import MoveLimits
from solvers.moves.outcome import as_plan, move_caveats, move_objectives, qualified, verified
from solvers.moves.problem import MoveProblem
from solvers.moves.sequences import Cost
from solvers.moves.wave_bounds import WaveBounds, least_weight
from solvers.moves.wave_sequences import is_tiny, search_waves
from solvers.overheads import keeping_back, work_of

_ATTEMPTS = 12  # Other orders of the hosts seldom gain anything after this many.
_ATTEMPTS_A_SIZE = 2, 6  # The search for the largest safe size runs twice, with this many attempts.
_PASSES_TO_VERIFY = 8  # Every server moves, in each of two plans.
_PASSES_TO_DRAIN = 4
_WORK = 15  # After the first plan, the search ends at this much work, on any machine.
_SHARE_FOR_A_SIZE = 0.4  # The search for the largest safe size gives each this share of the rest.


def plan_waves(
    cloud: Cloud, policy: Policy, limits: MoveLimits, budget: Budget, size: int
) -> MoveOutcome:
    problem = MoveProblem(cloud, policy, limits, leaving=cloud.host_index)
    return qualified(problem, _plan_waves(problem, budget, size))


def _plan_waves(problem: MoveProblem, budget: Budget, size: int) -> MoveOutcome:
    cloud, caveats, staying = problem.cloud, tuple(move_caveats(problem)), len(problem.staying)
    most = max(map(len, by_zone(problem, range(len(cloud.hosts)))), default=0)
    if is_cluster(cloud):
        most = min(most, Quorum.of(cloud).spare_nodes)
    if most < 1:
        lack = cloud.hosts and f"with a node off, there is {Quorum.of(cloud).lack(1)}"
        objectives = move_objectives(problem, None, None)
        return MoveOutcome(
            "impossible", objectives, reason=lack or "there are no hosts", caveats=caveats
        )
    search = WaveSearch(Assignment(problem), min(size, most), most)
    search.run(keeping_back(budget, cloud, _PASSES_TO_VERIFY, most_share=0.25))
    (stopped, waves, _), bound, found = search.cost, search.bound, search.best is not None
    steps = [step for wave in search.best or () for step in wave.steps]
    objectives = {
        "stopped": Objective(stopped + staying if found else None, bound[0] + staying),
        "waves": Objective(waves if found else None, bound[1]),
        **move_objectives(problem, steps if found else None, bound[2] if found else None),
    }
    if search.best is None:
        reason = "time ran out before every host was drained"
        return MoveOutcome("unknown", objectives, reason=reason, caveats=caveats)
    plan, safe = _verified(problem, search.best, size), search.largest_safe
    if safe > search.size:
        _verified(problem, search.full[safe][1], safe)
    return MoveOutcome(
        "optimal" if bound == search.cost else "feasible",
        objectives,
        plan,
        caveats=caveats,
        largest_safe_wave=Objective(safe, search.most_safe),
        staying={server.name: why for server, why in problem.staying.items()},
    )


def _verified(problem: MoveProblem, waves: list[WaveSteps], size: int) -> Plan:
    staying, named, start = defaultdict[str, list[str]](list), [], 0
    for server in problem.staying:
        staying[server.placement.host].append(server.name)
    for hosts, steps, left in waves:
        names = tuple(problem.cloud.hosts[host].name for host in sorted(hosts))
        stopped = [problem.servers[guest].name for guest in left]
        stopped += [server for name in names for server in staying[name]]
        named.append(Wave(names, range(start, start + len(steps)), tuple(stopped)))
        start += len(steps)
    steps = [step for wave in waves for step in wave.steps]
    plan = replace(as_plan(problem, steps, ()), waves=tuple(named), wave_size=size)
    return verified(problem, plan)


class WaveSearch:
    """The best plan so far. Each bound holds for the plans that equal it in the ranks above."""

    def __init__(self, today: Assignment, size: int, most: int) -> None:
        self._today, self.size, self._hosts = today, size, len(today.free)
        self._bounds, self._evictions = WaveBounds(today), EvictionBound(today)
        self.best: list[WaveSteps] | None = None
        self.cost: Cost = NEVER, NEVER, NEVER
        self.bound: Cost = 0, self._fewest_waves(size), 0
        self._bounded: tuple[int, int] | None = None
        """The stopped guests and the waves for which the bounds were worked out."""
        self.full: dict[int, tuple[Cost, list[WaveSteps]]] = {}
        """By size, the plan of full waves that stops the fewest guests, with its cost."""
        self.most_safe = most
        """No larger size is safe."""

    @property
    def largest_safe(self) -> int:
        """One is always safe, since a wave can be taken host by host."""
        safe = (size for size, (cost, _) in self.full.items() if cost[0] <= self.cost[0])
        return max(safe, default=1)

    def run(self, budget: Budget) -> None:
        self._offer(self._attempt(0, self.size, budget.in_work(inf)))
        if self.best is not None:
            budget.in_work(_WORK).run(self._steps())

    def _steps(self) -> Iterator[SearchStep]:
        yield SearchStep(self._raise_bounds, 0.3)
        yield SearchStep(self._try_other_orders, 0.3)
        yield SearchStep(self._raise_bounds, 0.3)
        if is_tiny(self._today.problem):
            yield SearchStep(self._search_sequences, 0.8)
        for attempts in _ATTEMPTS_A_SIZE:
            yield SearchStep(partial(self._try_larger_waves, attempts))
        yield SearchStep(self._raise_bounds)

    def _try_other_orders(self, budget: Budget) -> None:
        for attempt in range(1, _ATTEMPTS):
            if self.bound < self.cost and budget.remaining:
                self._offer(self._attempt(attempt, self.size, budget))

    def _attempt(
        self, attempt: int, size: int, budget: Budget, only_full: bool = False
    ) -> list[WaveSteps] | None:
        if budget.remaining < work_of(self._today.problem.cloud, _PASSES_TO_DRAIN):
            return None
        if self.best is None:
            budget.announce("draining")
        else:
            budget.count("waves", self.cost[1], self.bound[1], f"draining {size:,} at a time")
        draining = Draining(self._today, self._bounds, self._evictions, attempt, budget)
        return draining.waves(size, only_full)

    def _fewest_waves(self, size: int) -> int:
        return fewest_waves(self._today.problem, range(self._hosts), size)

    def _cost(self, waves: list[WaveSteps]) -> Cost:
        moved = [step.guest for wave in waves for step in wave.steps]
        stopped = sum(len(wave.stopped) for wave in waves)
        return stopped, len(waves), int(self._today.problem.weight[moved].sum())

    def _offer(self, waves: list[WaveSteps] | None) -> None:
        if waves is None:
            return
        widest = max(len(wave.hosts) for wave in waves)
        short = [wave.hosts[0] for wave in waves if len(wave.hosts) < widest]
        if len(by_zone(self._today.problem, short)) == len(short):
            offered = self._cost(waves), waves
            self.full[widest] = min(self.full.get(widest, offered), offered, key=itemgetter(0))
        if (cost := self._cost(waves := self._split(waves))) < self.cost:
            self.best, self.cost = waves, cost

    def _split(self, waves: list[WaveSteps]) -> list[WaveSteps]:
        """Waves that are too large are taken in parts, with no moves between them."""
        if all(len(wave.hosts) <= self.size for wave in waves):
            return waves
        where, parts = self._today.host.copy(), []
        for hosts, steps, stopped in waves:
            for step in steps:
                where[step.guest] = step.host
            for start in range(0, len(hosts), self.size):
                some = hosts[start : start + self.size]
                left = [guest for guest in stopped if where[guest] in some]
                parts.append(WaveSteps(some, [] if start else steps, left))
        return parts

    def _raise_bounds(self, budget: Budget) -> None:
        problem, (stopped, waves, _) = self._today.problem, self.cost
        if self._bounded == (stopped, waves) or self.bound == self.cost:
            return
        budget.announce("bounds")
        self._bounded = stopped, waves
        for host in (host for wave in self.best or () if wave.stopped for host in wave.hosts):
            self._bounds.stopped_on(host, budget)
        least = max(self.bound[0], self._bounds.stopped)
        if (most := problem.limits.max_moves) is not None:
            least = max(least, len(problem.servers) - most)
        self.most_safe = min(self.most_safe, self._bounds.hosts_at_once(stopped, budget))
        pooled = self._bounds.waves(stopped, waves, budget)
        too_few = bisect_left(
            range(1, self.most_safe + 1), True, key=lambda n: self._fewest_waves(n) < pooled
        )
        self.most_safe = max(1, too_few)
        first_wave = max(1, self._hosts - (waves - 1) * self.size)
        weight = least_weight(self._today, stopped, first_wave)
        self.bound = least, max(self.bound[1], pooled), weight

    def _search_sequences(self, budget: Budget) -> None:
        if self.bound < self.cost:
            waves, ended = search_waves(self._today, self.size, self.cost, budget)
            self._offer(waves)
            if ended:
                self.bound = self.cost
        while self.most_safe > self.largest_safe:
            below = self.cost[0] + 1, 0, 0
            waves, ended = search_waves(self._today, self.most_safe, below, budget, only_full=True)
            if not ended:
                return
            self._offer(waves)
            self.most_safe -= waves is None

    def _try_larger_waves(self, attempts: int, budget: Budget) -> None:
        """A size that fails here proves nothing, and only narrows the search."""

        def is_safe(size: int, _: Budget) -> bool:
            turn = budget.part(_SHARE_FOR_A_SIZE)
            for attempt in range(attempts):
                if self.largest_safe < size and turn.remaining:
                    self._offer(self._attempt(attempt, size, turn, only_full=True))
            return self.largest_safe >= size

        largest(self.largest_safe, self.most_safe, is_safe, budget)
