"""Places guests by best fit, and by ejection chains where they have no room as things stand."""

from collections import Counter
from collections.abc import Iterable, Iterator
from heapq import heapify, heappop, heappush

import numpy as np

from solvers.budget import Budget
from solvers.model.fits import Floats, Ints, Mask
from solvers.model.modes import Way
from solvers.moves.assignment import Arrival, Assignment
from solvers.moves.eviction_bound import NEVER, EvictionBound
from solvers.moves.problem import NOWHERE

_HOSTS_TRIED = 24  # An ejection is worked out on this many hosts, those that look cheapest.
_EJECTIONS_A_GUEST, _LEAST_EJECTIONS = 3, 60  # A chain that grows past these is given up.
_ALREADY_MOVED = 0.05  # Ejecting a guest that moves anyway adds no move, but is not quite free.
_PROGRESS = 0.98  # What is left to be placed must fall to this share for patience to be renewed.
_NO_HOME = 1.5  # Ejecting a guest that has no room elsewhere costs about this many moves more.
_WORK_OF_AN_EJECTION, _WORK_WITH_LOAD = 0.003, 0.012
_STALE_WITH_LOAD = 20  # With load, whether a guest has room elsewhere is kept this many ejections.


class EjectionSearch:
    """Changes an assignment in place, using only the `allowed` hosts."""

    def __init__(
        self, state: Assignment, allowed: Mask, bound: EvictionBound, rng: np.random.Generator
    ) -> None:
        self._state, self._problem, self._allowed = state, state.problem, allowed
        self._bound, self._rng = bound, rng
        self._ejected: Counter[int] = Counter()
        self._ejections = 0
        self._has_home: dict[int, bool] = {}
        self._roomy: dict[int, int] = {}
        """By shape, a host that lately had room for it."""
        weights = self._problem.weight[: len(self._problem.servers)]
        self._typical = float(weights.mean()) if len(weights) else 1.0

    def place(self, guests: Iterable[int], budget: Budget, patience: int = 0) -> bool:
        """Place guests that are nowhere, the largest first. False if some found no host.

        With `patience`, it gives up after this many ejections that leave no less to be placed.
        """
        queue = [self._entry(guest) for guest in guests]
        heapify(queue)
        ejections, least = _LEAST_EJECTIONS + _EJECTIONS_A_GUEST * len(queue), np.inf
        while queue:
            if budget.stopped:
                return False
            _, guest = heappop(queue)
            if self._state.host[guest] != NOWHERE or self._place_directly(guest):
                continue
            if patience and (left := -self._entry(guest)[0] - sum(n for n, _ in queue)) < least:
                ejections, least = patience, left * _PROGRESS
            ejections -= 1
            budget.spend(_WORK_WITH_LOAD if self._state.load else _WORK_OF_AN_EJECTION)
            if not (ejections and budget.remaining) or (ejected := self._eject_for(guest)) is None:
                return False
            for other in ejected:
                heappush(queue, self._entry(other))
        return True

    def _entry(self, guest: int) -> tuple[float, int]:
        sizes = self._problem.packing.sizes
        return -sum(sizes[self._problem.shape(g)] for g in self._problem.units[guest]), guest

    def _place_directly(self, guest: int) -> bool:
        return self.return_home(guest) or bool(place_by_best_fit(self._state, guest, self._allowed))

    def return_home(self, guest: int) -> bool:
        """An ejected server need not move after all, if room has come back on its own host."""
        state, problem, home = self._state, self._problem, int(self._problem.home[guest])
        if home == NOWHERE or not self._allowed[home] or len(problem.units[guest]) > 1:
            return False
        held, group = problem.at_home[guest], problem.guests[guest].group
        if group and home in group.full_hosts(state.members[group]):
            return False
        if (held.rows > np.maximum(state.free[home], 0)).any():
            return False
        if state.load and state.load.broken(guest, home) is not None and self._has_arrivals(home):
            return False
        if home in state.host[problem.opponents.get(guest, ([], []))[0]]:
            return False
        state.put(guest, home, None)
        return True

    def _has_arrivals(self, host: int) -> bool:
        return any(self._state.way[guest] for guest in self._state.on(host))

    def _eject_for(self, guest: int) -> list[int] | None:
        """Put the guest where it ejects the cheapest set of others, and return those."""
        if len(self._problem.units[guest]) > 1:
            return None
        self._ejections += 1
        if not self._state.load or self._ejections % _STALE_WITH_LOAD == 0:
            self._has_home.clear()
        found = [
            (*ejection, host, way)
            for host in self._likely_hosts(guest)
            for way in self._problem.ways(guest, host)
            if (ejection := self._ejection(guest, host, way))
        ]
        if not found:
            return None
        _, ejected, host, way = min(found, key=lambda entry: entry[0])
        for other in ejected:
            self._state.put(other, NOWHERE, None)
        self._ejected.update([guest, *ejected])
        self._state.put(guest, host, self._state.way_on(guest, host) or way)
        return ejected

    def _likely_hosts(self, guest: int) -> Iterator[int]:
        """Half are the cheapest as the cloud runs today, and half are the roomiest now."""
        least = self._bound.weight(guest)
        hosts = np.flatnonzero(self._allowed & (least < NEVER))
        hosts = self._rng.permutation(hosts[hosts != self._problem.home[guest]])
        roomy = self._state.free[hosts] @ self._problem.packing.row_prices
        orders = np.argsort(least[hosts], kind="stable"), np.argsort(-roomy, kind="stable")
        yield from dict.fromkeys(h for o in orders for h in hosts[o[: _HOSTS_TRIED // 2]].tolist())

    def _ejection(self, guest: int, host: int, way: Way) -> tuple[float, list[int]] | None:
        """Greedily, the guests to eject so that the way has room, and what that costs."""
        state, problem = self._state, self._problem
        others = [g for g in state.on(host) if len(problem.units[g]) == 1 and g not in problem.new]
        rows, amounts = [row for row, _ in way.usage], [amount for _, amount in way.usage]
        uses = np.array([problem.held(g, host, state.way[g]).rows[rows] for g in others], float)
        uses, lacking = uses.reshape(len(others), len(rows)), amounts - 1.0 * state.free[host, rows]
        if (group := problem.guests[guest].group) and group.must_be_apart:
            uses = np.column_stack([uses, [problem.guests[g].group is group for g in others]])
            lacking = np.append(lacking, state.members[group][host] + 1 - group.max_per_host)
        if guest in problem.opponents:
            moving, fixed = problem.opponents[guest]
            uses = np.column_stack([uses, [other in moving for other in others]])
            lacking = np.append(lacking, [*state.host[moving], *fixed].count(host))
        load, chosen, costs = state.load, list[int](), np.zeros(0)
        while (uses.sum(axis=0) >= lacking).all():
            if (lacking > 0).any():
                if not len(costs):
                    costs = np.array([self._cost(other) for other in others])
                    costs *= self._rng.uniform(1, 1.1, len(others))
                chosen = cheap_cover(uses, lacking.astype(float), costs)
            ejected = [others[n] for n in chosen]
            if not load or (row := load.broken(guest, host, ejected)) is None:
                return (float(costs[chosen].sum()), ejected) if ejected else None
            uses = np.column_stack([uses, [load.use(other)[row] for other in others]])
            lacking = np.append(lacking, float(load.use(guest)[row] - load.free[host][row]))
        return None

    def _cost(self, guest: int) -> float:
        """Guests that were ejected before cost more each time, so that chains do not circle."""
        state, item = self._state, self._problem.item[guest]
        if item not in self._has_home:
            self._has_home[item] = self._has_room_elsewhere(guest)
        share = 1 if state.way[guest] is None else _ALREADY_MOVED
        extra = _NO_HOME * (not self._has_home[item]) + self._ejected[guest]
        return share * float(self._problem.weight[guest]) + extra * self._typical

    def _has_room_elsewhere(self, guest: int) -> bool:
        state, problem, own = self._state, self._problem, self._state.host[guest]
        known = self._roomy.get(shape := problem.shape(guest), own)
        if known != own and not problem.has_choice(guest) and state.way_on(guest, known):
            return True
        for _, hosts in state.options(guest, self._allowed):
            if len(others := hosts[hosts != own]):
                self._roomy[shape] = int(others[-1])
                return True
        return False


def cheap_cover(uses: Floats, lacking: Floats, costs: Floats) -> list[int]:
    """Greedily, some of the lines of `uses` that add up to what is lacking in each column."""
    scale, chosen = np.maximum(lacking, 1), list[int]()
    while (lacking > 0).any():
        gains = (np.minimum(uses, np.maximum(lacking, 0)) / scale).sum(axis=1) / costs
        gains[chosen] = -1
        chosen.append(int(gains.argmax()))
        lacking = lacking - uses[chosen[-1]]
    for spare in chosen[::-1]:
        if (lacking + uses[spare] <= 0).all():
            lacking = lacking + uses[spare]
            chosen.remove(spare)
    return chosen


def place_by_best_fit(
    state: Assignment, guest: int, allowed: Mask, order: Ints | None = None
) -> list[Arrival] | None:
    """Put its unit on the host that it leaves with the least room, or that is least in `order`.

    It first avoids downtime, and then soft misses.
    """
    problem, ranks = state.problem, []
    group, unit = problem.guests[guest].group, problem.units[guest]
    live = problem.onward(guest, int(state.host[guest]), live=True)
    members = np.zeros(len(allowed), dtype=np.int64)
    if group and group.is_soft:
        members[list(state.members[group])] = list(state.members[group].values())
        members = members if group.prefers_apart else np.int64(members.any()) * (members == 0)
    for way, hosts in state.options(guest, allowed):
        left = np.maximum(state.free[hosts], 0) @ problem.packing.row_prices
        misses = way.misses + 2 * (hosts == problem.home[guest]) + members[hosts]
        rank = left if order is None else order[hosts]
        ranks.append(np.array([hosts, rank, misses, ~live[hosts]], dtype=float))
    ranked = np.concatenate(ranks, axis=1) if ranks else np.zeros((4, 0))
    for host in _in_order(ranked):
        if made := state.move_together(unit, host):
            return made
    return None


def _in_order(ranked: Floats) -> Iterator[int]:
    """The first row, sorted by all rows from the last. The first mostly does, so it sorts late."""
    if ranked.shape[1]:
        best = ranked
        for row in range(len(ranked) - 1, -1, -1):
            best = best[:, best[row] == best[row].min()]
        yield int(best[0, 0])
        yield from ranked[0, np.lexsort(ranked)[1:]].astype(int).tolist()
