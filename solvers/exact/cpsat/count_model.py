"""The count model: an integer for each host, item and way."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
from ortools.sat.python import cp_model

from instances.model.groups import Group
from solvers.exact.cpsat.engine import Terms, total
from solvers.exact.cpsat.groups import GroupRule
from solvers.exact.cpsat.guests import Guests, limit_rows
from solvers.exact.packing import Load, Packing
from solvers.model.fits import Ints
from solvers.model.modes import Way
from solvers.model.problem import moments


class CountModel:
    """Places up to `counts` of each item on `hosts`, around the `rest` of a packing.

    Only if the problem is timed may the rest have guests on these hosts.
    """

    def __init__(self, rest: Packing, hosts: Sequence[int], counts: Mapping[int, int]) -> None:
        self.model = cp_model.CpModel()
        self.problem, self._rest = rest.problem, rest
        self.guests: dict[int, dict[int, Guests]] = {host: {} for host in hosts}
        unused = (host for host in hosts if self.problem.cost[host] and host not in rest.loads)
        self.in_use = {host: self.model.new_bool_var("") for host in unused}
        self._add_guests(counts)
        for host in hosts:
            self._limit_host(host)
        self._limit_shared_rows()
        self.objectives = self._lost(counts), self._misses(), self._cost()
        """The objectives by Rank, over these hosts and items alone."""

    def loads(self, solver: cp_model.CpSolver) -> dict[int, Load]:
        registry = self.problem.compiler.registry
        return {
            host: {
                (item, way): count
                for item, guests in present.items()
                for way, count in guests.ways(solver, registry).items()
            }
            for host, present in self.guests.items()
        }

    def hint(self, loads: Mapping[int, Load]) -> None:
        for host, present in self.guests.items():
            ways: defaultdict[int, dict[Way, int]] = defaultdict(dict)
            for (item, way), count in loads.get(host, {}).items():
                ways[item][way] = count
            for item, guests in present.items():
                guests.hint(ways.get(item, {}))
            if host in self.in_use:
                self.model.add_hint(self.in_use[host], bool(ways))

    def _add_guests(self, counts: Mapping[int, int]) -> None:
        problem = self.problem
        by_kind: defaultdict[int, list[int]] = defaultdict(list)
        for host in self.guests:
            by_kind[int(problem.kind_of[host])].append(host)
        for kind, hosts in by_kind.items():
            fits, free = problem.kinds[kind].fits, problem.free[hosts]
            rows = free.tolist()
            shapes = {problem.items[item].shape for item in counts} & fits.keys()
            room = {shape: fits[shape].most(free).tolist() for shape in shapes}
            for item, count in counts.items():
                spec = problem.items[item]
                for index, fitting in enumerate(room.get(spec.shape, ())):
                    if most := min(count, fitting, spec.per_host):
                        guests = Guests(self.model, fits[spec.shape], rows[index], most)
                        self.guests[hosts[index]][item] = guests

    def _limit_host(self, host: int) -> None:
        items, present = self.problem.items, self.guests[host]
        spans = {item: items[item].span for item in present}
        for alive, free in self._live_sets(host, spans).items():
            limit_rows(self.model, map(present.__getitem__, alive), free, self.in_use.get(host, 1))
        if host in self.in_use:
            for guests in present.values():
                self.model.add(guests.count <= guests.most * self.in_use[host])

    def _live_sets(
        self, host: int, spans: Mapping[int, tuple[int, int]]
    ) -> dict[tuple[int, ...], list[int]]:
        """Each set of items that is alive at some moment, and the least room that it then has."""
        if not spans:
            return {}
        items = self.problem.items
        start, end = min(spans.values())[0], max(last for _, last in spans.values())
        settled = [
            (max(items[item].first, start), items[item].last, way, count)
            for (item, way), count in self._rest.loads.get(host, {}).items()
            if items[item].first <= end and items[item].last >= start
        ]
        times = moments([*spans.values(), *(guest[:2] for guest in settled)])
        free = np.tile(self.problem.free[host], (len(times), 1))
        for first, last, way, count in settled:
            for row, amount in way.usage:
                free[bisect_left(times, first) : bisect_right(times, last), row] -= amount * count
        live_sets: dict[tuple[int, ...], Ints] = {}
        for moment, room in zip(times, free, strict=True):
            alive = tuple(item for item, (first, last) in spans.items() if first <= moment <= last)
            live_sets[alive] = np.minimum(room, live_sets.get(alive, room))
        return {alive: room.tolist() for alive, room in live_sets.items()}

    def _limit_shared_rows(self) -> None:
        items = self.problem.items
        users: defaultdict[int, defaultdict[int, Terms]] = defaultdict(lambda: defaultdict(list))
        for present in self.guests.values() if self.problem.shared_free else ():
            for item, guests in present.items():
                for way, times in guests.parts:
                    for row, amount in way.shared_usage:
                        users[row][item].append((times, amount))
        for row, terms in users.items():
            settled = {item: n for (item, r), n in self._rest.shared_use.items() if r == row and n}
            spans = {item: items[item].span for item in (*terms, *settled)}
            for moment in moments(spans.values()):
                alive = [item for item, (first, last) in spans.items() if first <= moment <= last]
                free = self.problem.shared_free[row] - sum(settled.get(item, 0) for item in alive)
                self.model.add(total(t for item in alive for t in terms.get(item, ())) <= free)

    def _lost(self, counts: Mapping[int, int]) -> cp_model.LinearExpr:
        placed: defaultdict[int, Terms] = defaultdict(list)
        for present in self.guests.values():
            for item, guests in present.items():
                placed[item].append((guests.count, 1))
        self.left_out = {item: self.model.new_int_var(0, n, "") for item, n in counts.items()}
        for item, left_out in self.left_out.items():
            self.model.add(total(placed[item]) + left_out == counts[item])
        return total((n, self.problem.items[item].value) for item, n in self.left_out.items())

    def _misses(self) -> cp_model.LinearExpr:
        devices: Terms = []
        members: defaultdict[Group, dict[tuple[int, int], Guests]] = defaultdict(dict)
        for host, present in self.guests.items():
            for item, guests in present.items():
                devices += [(times, way.misses) for way, times in guests.parts if way.misses]
                if group := self.problem.items[item].group:
                    members[group][item, host] = guests
        misses: list[cp_model.LinearExprT] = [total(devices)]
        self.misses_elsewhere = self._rest.score().misses
        for group, own in members.items():
            if self.problem.timed:  # then the rule counts the settled members' misses again
                self.misses_elsewhere -= self._rest.group_misses().get(group, 0)
            settled = self._rest.members.get(group, {})
            misses += GroupRule(self.model, self.problem, group, own, settled).misses()
        return cp_model.LinearExpr.sum(misses)

    def _cost(self) -> cp_model.LinearExpr:
        return total((used, int(self.problem.cost[host])) for host, used in self.in_use.items())
