"""The search for moves that leave the fewest hosts hot, and of those for the lightest.

Each hot host must lose a cover of its excess, and the covers add up to a bound. A plan sends them
to the coolest hosts, by ejection chains if need be. If it misses the bound, an end-state model of a
few hosts at a time improves it, and a model of all hosts raises the bound.
"""

from collections.abc import Iterator
from functools import partial
from itertools import takewhile

import numpy as np

from solvers.budget import Budget, SearchStep
from solvers.model.fits import Ints, Mask
from solvers.moves.assignment import Arrival, Assignment
from solvers.moves.ejection import EjectionSearch, place_by_best_fit
from solvers.moves.excess import Covering, Excess, Unit, fewest_to_cover
from solvers.moves.ordering import order_moves
from solvers.moves.problem import NOWHERE
from solvers.moves.relief_model import ReliefModel
from solvers.moves.sequences import Cost, SearchNode, SequenceSearch, is_searchable

_RESTARTS = 5  # The plan is built anew this many times before any model is solved.
_NEIGHBORS = 5  # A model of a few hosts has one that costs too much, its targets, and these more.
_SECONDS_FOR_A_FEW_HOSTS = 2
_PATIENCE = 8  # They are given up after this many, and one for each hot host, find nothing better.
_MOST_VARIABLES = 30_000  # A larger model of all hosts takes longer than it could give back.
_PEAKS = 64  # A guest is tried in this many of its highest rows before it is tried in all.
_EJECTIONS = 30  # A chain is given up after this many ejections that bring it no nearer its end.


def _has_room_at_peaks(state: Assignment, guest: int) -> Mask:
    """This rules out most of the hosts that have no room, at the cost of a few rows."""
    assert state.load
    rows = np.argsort((use := state.load.use(guest)), kind="stable")[-_PEAKS:]
    free = np.array([own[rows] for own in state.load.free])
    return np.asarray((use[rows] <= np.maximum(free, 0)).all(axis=1))


class ReliefSearch:
    """The best plan so far and its bound. A cost is the hosts left hot, and the weight moved."""

    def __init__(self, excess: Excess, seed: int) -> None:
        self.excess, self._today, self._problem = excess, excess.today, excess.today.problem
        self._rng = np.random.default_rng(seed)
        cloud = self._problem.cloud
        self._used_today = np.array([bool(cloud.server_indices[h.name]) for h in cloud.hosts])
        coverings = [Covering(excess, host) for host in excess.hot]
        self.stuck = {covering.host: covering for covering in coverings if covering.is_stuck}
        self._open = {covering.host: covering for covering in coverings if not covering.is_stuck}
        self.best: list[Arrival] = []
        self.end = self._today
        self.cost: Cost = (len(excess.hot), 0)
        self.bound: Cost = (0, 0)
        self.beyond_capacity = self._beyond_capacity()
        """Besides those that are stuck, this many hosts stay hot for want of capacity."""
        self._raise_bound((len(self.stuck) + self.beyond_capacity, 0))

    def run(self, budget: Budget, enough: Cost = (0, 0)) -> None:
        """It ends as soon as the plan meets the bound, or costs no more than `enough`."""

        def is_open(_: SearchStep) -> bool:
            return self.cost > max(self.bound, enough) and bool(budget.remaining)

        budget.run(takewhile(is_open, self._steps()))

    def least_weight(self, left: int) -> int:
        """A bound on the weight of any plan that leaves no more than this many hosts hot."""
        covers = sorted(covering.bound for covering in self._open.values())
        proven = self.bound[1] if self.bound[0] == left else 0
        return max(proven, sum(covers[: len(self.excess.hot) - left]))

    def _steps(self) -> Iterator[SearchStep]:
        yield SearchStep(partial(self._build, exact=False))
        yield SearchStep(self._tighten, 0.5)
        yield SearchStep(self._build, 0.7)
        for restart in range(_RESTARTS):
            yield SearchStep(partial(self._build, spread=restart % 2 == 1), 0.25)
        hosts = len(self._today.free)
        idle, patience = 0, _PATIENCE + len(self._open) if hosts > _NEIGHBORS + 1 else 0
        while idle < patience:
            before = self.cost
            yield SearchStep(self._improve, 0.5, _SECONDS_FOR_A_FEW_HOSTS)
            idle = 0 if self.cost < before else idle + 1
        searchable = is_searchable(self._problem)
        if hosts * len(self._problem.servers) <= _MOST_VARIABLES:
            yield SearchStep(self._solve_all, 0.5 if searchable else 1)
        if searchable:
            yield SearchStep(self._search_sequences)

    def _beyond_capacity(self) -> int:
        """At each time, the load that no host has room for must stay on hosts that remain hot."""
        cloud, kept = self._problem.cloud, self._problem.limits.keep_hosts
        total = np.zeros_like(self.excess.load.free[0])
        for index, host in enumerate(cloud.hosts):
            over = self.excess.of(self._today, index)
            if index in self.stuck:
                over = np.minimum(over, 0)
            total += over if host.in_service and host.name not in kept else np.maximum(over, 0)
        if not (rows := total > 0).any():
            return 0
        held = [np.maximum(self.excess.of(self._today, host)[rows], 0) for host in self._open]
        return fewest_to_cover(np.array(held), total[rows])

    def _raise_bound(self, bound: Cost) -> None:
        left, most = bound[0], self._problem.limits.max_moves
        if most is not None:
            moves = np.cumsum(sorted(covering.least_moves for covering in self._open.values()))
            left = max(left, len(self.excess.hot) - int((moves <= most).sum()))
        self.bound = max(self.bound, bound, (left, self.least_weight(left)))

    def _tighten(self, budget: Budget) -> None:
        for covering, turn in budget.each(self._open.values(), 10, "hot hosts"):
            if budget.remaining:
                covering.tighten(turn)
        self._raise_bound(self.bound)

    def _cost_of(self, end: Assignment, steps: list[Arrival]) -> Cost:
        weight = int(self._problem.weight[[step.guest for step in steps]].sum())
        return len(self.excess.hot_among(end, self.excess.hot)), weight

    def _allows(self, moves: int) -> bool:
        return (most := self._problem.limits.max_moves) is None or moves <= most

    def _offer(self, steps: list[Arrival] | None) -> None:
        if steps is None or not self._allows(len(steps)):
            return
        end = self._today.copy()
        for step in steps:
            end.put(*step)
        if (cost := self._cost_of(end, steps)) < self.cost:
            self.best, self.end, self.cost = steps, end, cost

    def _build(self, budget: Budget, exact: bool = True, spread: bool = True) -> None:
        """Relieve one host after another, the cheapest first, and then the rest by ejections."""
        budget.announce("relieving hot hosts")
        state, steps, unrelieved = self._today.copy(), list[Arrival](), list[Covering]()
        allowed = ~np.isin(np.arange(len(state.free)), self.excess.hot)
        never_hot = allowed.copy()
        for covering in sorted(
            self._open.values(), key=lambda c: c.bound * self._rng.uniform(1, 2)
        ):
            if not (budget.remaining and self._allows(len(steps) + covering.least_moves)):
                continue
            if not (found := self._send_away(state, covering, allowed, budget, exact, spread)):
                unrelieved.append(covering)
            elif self._allows(len(steps) + len(found[1])):
                state, steps, allowed[covering.host] = found[0], steps + found[1], True
        self._offer(steps)
        for covering in takewhile(lambda _: budget.remaining, unrelieved if exact else ()):
            chain = self._eject(state, covering, never_hot, budget)
            if chain and self._allows(len(steps) + len(chain)):
                steps = steps + chain
                for step in chain:
                    state.put(*step)
        if unrelieved and exact:
            self._offer(steps)
            self._offer(order_moves(self._today, state, budget))

    def _send_away(
        self,
        start: Assignment,
        covering: Covering,
        allowed: Mask,
        budget: Budget,
        exact: bool,
        spread: bool,
    ) -> tuple[Assignment, list[Arrival]] | None:
        """Move a cover to hosts that have room for it now. One that has none is chosen anew."""
        staying: set[int] = set()
        while cover := (exact and covering.cheapest(staying, budget)) or covering.greedy(
            staying, self._rng
        ):
            state, steps = start.copy(), list[Arrival]()
            for unit in sorted(cover.units, key=self._peak, reverse=True):
                coolest_first = self._coolest_first(state) if spread else None
                likely = allowed & _has_room_at_peaks(state, unit[0])
                if not (made := place_by_best_fit(state, unit[0], likely, coolest_first)):
                    staying.add(unit[0])
                    break
                steps += made
            else:
                return state, steps
        return None

    def _coolest_first(self, state: Assignment) -> Ints:
        """Empty hosts come last, since the largest flavors may need them."""
        assert state.load
        used = self._used_today.copy()
        used[state.host] = True
        return np.where(used, -state.load.least, 1 + np.abs(state.load.least).max())

    def _peak(self, unit: Unit) -> int:
        return sum(int(self.excess.load.use(guest).max()) for guest in unit)

    def _eject(
        self, start: Assignment, covering: Covering, allowed: Mask, budget: Budget
    ) -> list[Arrival] | None:
        if not (cover := covering.greedy((), self._rng)):
            return None
        state, guests = start.copy(), [guest for unit in cover.units for guest in unit]
        for guest in guests:
            state.put(guest, NOWHERE, None)
        search = EjectionSearch(state, allowed, self.excess.evictions, self._rng)
        return (
            order_moves(start, state, budget) if search.place(guests, budget, _EJECTIONS) else None
        )

    def _improve(self, budget: Budget) -> None:
        """Solve the model of a host that is still hot or lost too much, and of a few others."""
        problem, end = self._problem, self.end
        assert end.load
        budget.count("hot_hosts", self.cost[0], self.bound[0], "end-state model")
        moved = np.flatnonzero(end.host != problem.home)
        lost = np.bincount(problem.home[moved], problem.weight[moved], len(end.free))
        needed = {host: covering.bound for host, covering in self._open.items()}
        costly = [host for host, weight in enumerate(lost) if weight > needed.get(host, 0)]
        costly += self.excess.hot_among(end, self._open)
        host = int(self._rng.choice(costly or list(self._open)))
        reach = np.zeros(len(end.free), bool)
        for unit in problem.units_of(np.flatnonzero(problem.home == host).tolist()):
            reach |= self.excess.hosts_for(unit)
        others = np.flatnonzero(reach)
        ranks = np.argsort(np.argsort(-end.load.least[others])) + 1
        cool = others[np.argsort(ranks * self._rng.exponential(size=len(others)))[:_NEIGHBORS]]
        hosts = sorted({host, *end.host[problem.home == host].tolist(), *cool.tolist()})
        self._solve(ReliefModel(self.excess, self._open, end, hosts, self.cost), budget)

    def _solve_all(self, budget: Budget) -> None:
        budget.count("hot_hosts", self.cost[0], self.bound[0], "end-state model")
        hosts = range(len(self._today.free))
        model = ReliefModel(self.excess, self._open, self._today, hosts, self.cost)
        self._solve(model, budget)
        if self.excess.is_complete:
            self._raise_bound(model.bound)

    def _solve(self, model: ReliefModel, budget: Budget) -> None:
        if end := model.solve(budget.part(0.9)):
            self._offer(order_moves(self._today, end, budget))

    def _search_sequences(self, budget: Budget) -> None:
        left, lightest = self.bound[0], int(self._problem.weight.min())

        def least(node: SearchNode) -> Cost:
            hot, weight = self._cost_of(node.state, node.steps)
            return left, weight + lightest * max(0, hot - left)

        search, proven = SequenceSearch(self._today, least), self.bound
        for node, proven in search.visit(self.cost, budget):
            if self._cost_of(node.state, node.steps) < self.cost:
                self._offer(node.steps)
            if proven >= self.cost:
                break
        if self.excess.is_complete:
            self._raise_bound(self.cost if search.exhausted else min(proven, self.cost))
