"""Server groups in the count model."""

from collections.abc import Iterator, Mapping

from ortools.sat.python import cp_model

from instances.cloud import Group
from solvers.exact.sat.guests import Guests
from solvers.model.problem import Problem, moments

Members = Mapping[tuple[int, int], Guests]
"""(item, host) to the variables of a group's members."""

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
        if self._group.policy == "anti-affinity":
            self._keep_apart()
            return []
        if self._problem.timed:
            return list(self._in_order_of_arrival())
        if self._group.policy == "soft-anti-affinity":
            return list(self._crowding())
        return self._keep_together()

    def _keep_apart(self) -> None:
        items = self._problem.items
        for host, present in self._by_host.items():
            limit = max(0, self._group.max_per_host - self._running[host])
            spans = {item: (items[item].first, items[item].last) for item in present}
            for moment in moments(spans.values()):
                alive = [present[i].count for i, (a, b) in spans.items() if a <= moment <= b]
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
        misses = model.new_int_var(0, len(new_homes) if self._is_soft else 0, "")
        model.add(misses >= _sum(new_homes) - first_is_free)
        return [misses] if self._is_soft else []

    def _in_order_of_arrival(self) -> Iterator[cp_model.IntVar]:
        """Each member is an item of its own, judged against those who came earlier and remain."""
        model, items = self._model, self._problem.items
        homes: dict[int, dict[int, cp_model.IntVar]] = {}
        for (item, host), guests in self._members.items():
            homes.setdefault(item, {})[host] = guests.count
        for item, host in self._settled:
            homes[item] = {host: model.new_constant(1)}
        alive: list[int] = []
        for item in sorted(homes):
            alive = [other for other in alive if items[other].last >= items[item].first]
            miss = model.new_int_var(0, int(self._is_soft), "")
            anyone = model.new_int_var(int(bool(self._running)), 1, "")
            for other in alive:
                model.add(_sum(list(homes[other].values())) <= anyone)
            for host, here in homes[item].items():
                company = [homes[other][host] for other in alive if host in homes[other]]
                if self._group.policy == "soft-anti-affinity":
                    for neighbour in [1] if self._running[host] else company:
                        model.add(here + neighbour <= 1 + miss)
                elif not self._running[host]:
                    model.add(here + anyone <= 1 + _sum(company) + miss)
            alive.append(item)
            yield miss

    @property
    def _is_soft(self) -> bool:
        return self._group.policy.startswith("soft")
