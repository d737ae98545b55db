"""The CP-SAT model of where guests end up. It ignores the order of moves, so it gives a bound."""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping
from math import gcd

import numpy as np
from ortools.sat.python import cp_model

from solvers.exact.cpsat.engine import Terms, total
from solvers.exact.cpsat.guests import Guests
from solvers.model.problem import Item
from solvers.moves.assignment import Assignment
from solvers.moves.problem import NOWHERE

_sum = cp_model.LinearExpr.sum


class EndStateModel:
    """Reassigns the guests of some `hosts`, and those that are nowhere, among these hosts.

    All other guests stay as `base` has them. The `closed` hosts must end up empty. A guest of an
    item in `may_leave` may also go nowhere, which stands for some host outside the model. That
    makes the model a relaxation, which ignores shared rows: moves outside might free them.
    Unless like guests are `interchangeable`, each is an item of its own, with the guest's number.
    """

    def __init__(
        self,
        base: Assignment,
        hosts: Collection[int],
        closed: Collection[int] = (),
        may_leave: Collection[int] | None = None,
        interchangeable: bool = True,
    ) -> None:
        self.model, self._problem = cp_model.CpModel(), base.problem
        problem, self.rest = base.problem, base.copy()
        """The assignment without the guests that the model places."""
        self.by_item: defaultdict[int, list[int]] = defaultdict(list)
        """The guests that the model places."""
        for guest in base.on_any([*hosts, NOWHERE]):
            self.rest.put(guest, NOWHERE, None)
            self.by_item[problem.item[guest] if interchangeable else guest].append(guest)
        self._open = [host for host in hosts if host not in closed]
        # For each limit, what the servers that stay and the guests that arrive take of it.
        self._staying: defaultdict[Hashable, Terms] = defaultdict(list)
        self._arriving: defaultdict[Hashable, Terms] = defaultdict(list)
        self._room: dict[Hashable, int] = {}
        self._most_staying: Counter[Hashable] = Counter()
        self.stays: dict[tuple[int, int], list[tuple[list[int], cp_model.IntVar]]] = {}
        """By item and host: like servers that run there today, and how many of them stay."""
        self.arrivals: dict[tuple[int, int], Guests] = {}
        self.leaving = {
            i: self.model.new_int_var(0, len(self.by_item[i]), "") for i in may_leave or ()
        }
        self._relaxed = may_leave is not None
        self.moves, self.weight = self._add_items()
        """The moves of these guests, and the same weighted as the objective has it."""
        self._add_limits()
        self._keep_affinity_groups_whole()

    def solution(self, solver: cp_model.CpSolver) -> Assignment:
        """The guests that leave the model are nowhere."""
        end, problem = self.rest.copy(), self._problem
        for (_, host), kinds in self.stays.items():
            for servers, staying in kinds:
                for server in servers[: solver.value(staying)]:
                    end.put(server, host, None)
        for (item, host), guests in self.arrivals.items():
            for way in guests.ways(solver, problem.packing.compiler.registry).elements():
                waiting = (guest for guest in self.by_item[item] if end.host[guest] == NOWHERE)
                end.put(min(waiting, key=lambda guest: problem.home[guest] == host), host, way)
        return end

    def _spec(self, item: int) -> Item:
        return self._problem.packing.items[self._problem.item[self.by_item[item][0]]]

    def _add_items(self) -> tuple[cp_model.LinearExpr, cp_model.LinearExpr]:
        problem, packing, moves, weights = self._problem, self._problem.packing, [], []
        room = np.maximum(self.rest.free[self._open], 0)
        rows, fitting = room.tolist(), {}
        for item, guests in self.by_item.items():
            spec, counts = self._spec(item), list[cp_model.LinearExprT]()
            stays = self._add_stays(item, guests)
            for index, host in enumerate(self._open):
                if fit := packing.kinds[packing.kind_of[host]].fits.get(spec.shape):
                    if fit not in fitting:
                        fitting[fit] = fit.most(room).tolist()
                    if most := min(len(guests), spec.per_host, fitting[fit][index]):
                        arriving = Guests(self.model, fit, rows[index], most)
                        self._add_arrivals(item, host, arriving)
                        counts.append(arriving.count)
            self.model.add(_sum([*stays, *counts, self.leaving.get(item, 0)]) == len(guests))
            if servers := [guest for guest in guests if guest not in problem.new]:
                moved = len(servers) - _sum(stays) + self._returns(item, guests)
                moves.append(moved)
                weights.append(int(problem.weight[servers[0]]) * moved)
        return _sum(moves), _sum(weights)

    def _add_stays(self, item: int, guests: Iterable[int]) -> list[cp_model.IntVar]:
        problem, open_hosts = self._problem, set(self._open)
        alike: defaultdict[tuple[int, int], list[int]] = defaultdict(list)
        for guest in guests:
            if (home := int(problem.home[guest])) in open_hosts:
                alike[home, id(problem.at_home[guest])].append(guest)
        found = []
        for (host, _), servers in alike.items():
            found.append(staying := self.model.new_int_var(0, len(servers), ""))
            self.stays.setdefault((item, host), []).append((servers, staying))
            rows, shared = (dict(enumerate(n.tolist())) for n in problem.at_home[servers[0]])
            for limit, amount in self._limits(item, host, rows, shared).items():
                self._staying[limit].append((staying, amount))
                self._most_staying[limit] += len(servers) * amount
        return found

    def _add_arrivals(self, item: int, host: int, guests: Guests) -> None:
        self.arrivals[item, host] = guests
        uses = [(n, dict(way.usage), dict(way.shared_usage), False) for way, n in guests.parts]
        for times, rows, shared, member in (*uses, (guests.count, {}, {}, True)):
            for limit, amount in self._limits(item, host, rows, shared, member).items():
                self._arriving[limit].append((times, amount))

    def _limits(
        self,
        item: int,
        host: int,
        rows: Mapping[int, int],
        shared: Mapping[int, int],
        member: bool = True,
    ) -> dict[Hashable, int]:
        """What a guest takes of the host's rows, the shared rows and its anti-affinity group."""
        rest, group = self.rest, self._spec(item).group
        taken: list[tuple[Hashable, int, int]]
        taken = [((host, row), n, rest.free[host, row]) for row, n in rows.items() if n]
        if not self._relaxed:
            taken += [((None, row), n, rest.shared_free[row]) for row, n in shared.items() if n]
        if member and group and group.must_be_apart:
            taken.append(((host, group), 1, group.max_per_host - rest.members[group][host]))
        self._room.update((limit, int(room)) for limit, _, room in taken)
        return {limit: amount for limit, amount, _ in taken}

    def _add_limits(self) -> None:
        """A limit that is broken today may stay broken, as long as nothing arrives there."""
        for limit, arriving in self._arriving.items():
            terms, room = [*self._staying[limit], *arriving], self._room[limit]
            unit = gcd(*(amount for _, amount in terms))
            within = self.model.add(total((n, a // unit) for n, a in terms) <= room // unit)
            if self._most_staying[limit] > room:
                used = self.model.new_bool_var("")
                within.only_enforce_if(used)
                self.model.add(total(arriving) == 0).only_enforce_if(~used)

    def _returns(self, item: int, guests: list[int]) -> cp_model.LinearExpr:
        """The servers that come back to their own host in another way, and so move twice."""
        problem, again = self._problem, []
        homes = Counter(problem.home[guests].tolist())
        for host, own in homes.items():
            arriving = self.arrivals.get((item, host))
            if arriving and len(arriving.parts) > 1:
                # Those that leave the item's other hosts can arrive here in one move.
                others = [n for home in homes if home != host for _, n in self._kinds(item, home)]
                again.append(returning := self.model.new_int_var(0, own, ""))
                self.model.add(arriving.count <= returning + len(guests) - own - sum(others))
        return _sum(again)

    def _kinds(self, item: int, host: int) -> list[tuple[list[int], cp_model.IntVar]]:
        return self.stays.get((item, host), [])

    def _keep_affinity_groups_whole(self) -> None:
        items: defaultdict[Hashable, list[int]] = defaultdict(list)
        for item in self.by_item:
            if (group := self._spec(item).group) and group.must_be_together:
                items[group].append(item)
        for members in items.values():
            for host in self._open:
                here = self.model.new_bool_var("")
                for item in members:
                    present = [staying for _, staying in self._kinds(item, host)]
                    if arriving := self.arrivals.get((item, host)):
                        present.append(arriving.count)
                    self.model.add(len(self.by_item[item]) * here == sum(present))
