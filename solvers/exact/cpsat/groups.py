"""Server groups in the count model."""

from collections import Counter
from collections.abc import Iterator, Mapping
from heapq import heappop, heappush

from ortools.sat.python import cp_model

from instances.model.groups import Group
from solvers.exact.cpsat.guests import Guests
from solvers.model.problem import Problem, moments

Members = Mapping[tuple[int, int], Guests]
"""The variables of a group's members, by item and host."""

_sum = cp_model.LinearExpr.sum


class GroupRule:
    """Constrains one group, of which `settled` members already sit on other hosts."""

    def __init__(
        self,
        model: cp_model.CpModel,
        problem: Problem,
        group: Group,
        members: Members,
        settled: Mapping[tuple[int, int], int],
    ) -> None:
        self._model, self._problem, self._group = model, problem, group
        self._members, self._settled = members, settled
        self._running = problem.running[group]
        self._by_host: dict[int, dict[int, Guests]] = {}
        for (item, host), guests in members.items():
            self._by_host.setdefault(host, {})[item] = guests

    def misses(self) -> list[cp_model.LinearExprT]:
        """Add the rule to the model, and return the terms of its soft misses."""
        if self._group.must_be_apart:
            self._keep_apart()
            return []
        if self._problem.timed:
            return list(self._in_order_of_arrival())
        if self._group.prefers_apart:
            return list(self._crowding())
        return self._keep_together()

    def _keep_apart(self) -> None:
        items = self._problem.items
        for host, present in self._by_host.items():
            limit = max(0, self._group.max_per_host - self._running[host])
            counts: list[tuple[int, cp_model.LinearExprT]]
            counts = [(item, guests.count) for item, guests in present.items()]
            counts += [(item, n) for (item, home), n in self._settled.items() if home == host]
            for moment in moments(items[item].span for item, _ in counts):
                alive = [n for item, n in counts if items[item].first <= moment <= items[item].last]
                self._model.add(_sum(alive) <= limit)

    def _crowding(self) -> Iterator[cp_model.IntVar]:
        for host, present in self._by_host.items():
            misses = self._model.new_int_var(0, sum(g.most for g in present.values()), "")
            first_is_free = 0 if self._running[host] else 1
            self._model.add(misses >= _sum([g.count for g in present.values()]) - first_is_free)
            yield misses

    def _keep_together(self) -> list[cp_model.LinearExprT]:
        model, new_homes = self._model, []
        for host, present in self._by_host.items():
            if not self._running[host]:
                new_homes.append(model.new_bool_var(""))
                for guests in present.values():
                    model.add(guests.count <= guests.most * new_homes[-1])
        first_is_free = 0 if self._running or self._settled else 1
        misses = model.new_int_var(0, len(new_homes) if self._group.is_soft else 0, "")
        model.add(misses >= _sum(new_homes) - first_is_free)
        return [misses] if self._group.is_soft else []

    def _in_order_of_arrival(self) -> Iterator[cp_model.LinearExprT]:
        """Each member is an item of its own, judged against those who came earlier and remain."""
        items, home_of = self._problem.items, dict(self._settled.keys())
        homes: dict[int, dict[int, cp_model.IntVar]] = {}
        for (item, host), guests in self._members.items():
            homes.setdefault(item, {})[host] = guests.count
        settled = Counter(self._running)
        leaving: list[tuple[int, int]] = []
        open_items: list[int] = []
        for item in sorted(homes.keys() | home_of.keys()):
            while leaving and leaving[0][0] < items[item].first:
                settled -= Counter([heappop(leaving)[1]])
            open_items = [other for other in open_items if items[other].last >= items[item].first]
            earlier = [homes[other] for other in open_items]
            if item in homes:
                yield self._miss(homes[item], earlier, settled)
                open_items.append(item)
            else:
                yield self._miss({home_of[item]: 1}, earlier, settled)
                settled[home_of[item]] += 1
                heappush(leaving, (items[item].last, home_of[item]))

    def _miss(
        self,
        homes: Mapping[int, cp_model.IntVar | int],
        earlier: list[dict[int, cp_model.IntVar]],
        settled: Counter[int],
    ) -> cp_model.IntVar:
        model = self._model
        miss = model.new_int_var(0, int(self._group.is_soft), "")
        if self._group.prefers_apart:
            for host, here in homes.items():
                for neighbour in [1] if settled[host] else (o[host] for o in earlier if host in o):
                    model.add(miss >= here + neighbour - 1)
            return miss
        anyone = model.new_int_var(int(bool(settled)), 1, "")
        for other in () if settled else earlier:
            model.add(_sum(list(other.values())) <= anyone)
        for host, here in homes.items():
            if not settled[host]:
                company = _sum([other[host] for other in earlier if host in other])
                model.add(miss + company >= here + anyone - 1)
        return miss
