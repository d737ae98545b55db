"""The moves of ejection search, on arrays of every hole that some hosts could open."""

import random
from collections import Counter
from functools import cache
from itertools import combinations, islice

import numpy as np
from numpy.typing import NDArray

from instances.cloud import Group
from solvers.exact.packing import Load, Packing
from solvers.model.fits import Ints
from solvers.model.modes import Way
from solvers.search import Search

_MOST_HOLES = 64  # on one host
_NOBODY = 0
_GROWTH = 0.15  # of a guest's size, each time that it finds no seat
_TENURE = 5  # the most turns for which a guest that just sat down stays put


@cache
def _subsets(guests: int) -> Ints:
    """Nobody, each one and each two, as pairs of positions counted from 1."""
    return np.array([(0, 0), *combinations(range(min(guests, 100) + 1), 2)]).T


class Court:
    """Some hosts and their guests, with every hole that ejecting one or two would open."""

    def __init__(
        self, packing: Packing, hosts: list[int], with_misses: bool, dice: random.Random
    ) -> None:
        self._problem = problem = packing.problem
        self._packing, self._hosts, self._dice, self._with_misses = (
            packing,
            hosts,
            dice,
            with_misses,
        )
        self._kinds = problem.kind_of[hosts]
        self._position = {host: position for position, host in enumerate(hosts)}
        self._shared_free = packing.shared_free()
        self._free = packing.free(hosts)
        self._item: list[int] = [-1]
        self._way: list[Way | None] = [None]
        self._guests: list[list[int]] = [[] for _ in hosts]
        self._fixed: list[Load] = [{} for _ in hosts]
        self._members: dict[Group, Counter[int]] = {}
        for position, host in enumerate(hosts):
            for (item, way), count in packing.loads.get(host, {}).items():
                if problem.items[item].movable:
                    self._guests[position] += [self._enrol(item, way) for _ in range(count)]
                else:
                    self._fixed[position][item, way] = count
        self._options: dict[int, tuple[list[Way], Ints, NDArray[np.bool_]]] = {}

    def _enrol(self, item: int, way: Way | None) -> int:
        self._item.append(item)
        self._way.append(way)
        return len(self._item) - 1

    def play(self, items: list[int], patience: int, search: Search) -> dict[int, Load] | None:
        """The hosts' loads when the least value was waiting; for a closed host, when none was."""
        specs, dice = self._problem.items, self._dice
        waiting = [self._enrol(item, None) for item in items]
        self._prepare()
        values = [0, *(specs[item].value for item in self._item[1:])]
        least, best = sum(values[guest] for guest in waiting), None
        for turn in range(patience):
            if not waiting or (turn % 16 == 0 and not search.remaining):
                break
            guest = dice.choice(waiting)
            if not self._push(guest, waiting, turn):
                self._weight[guest] += self._size[guest] * _GROWTH
            elif self._with_misses and (value := sum(values[g] for g in waiting)) < least:
                least, best = value, self._loads()
        return best if waiting else self._loads()

    def _prepare(self) -> None:
        problem, rows = self._problem, self._free.shape[1]
        self._size = np.array([0, *(problem.sizes[problem.items[i].shape] for i in self._item[1:])])
        self._weight = self._size.copy()
        self._usage = np.zeros((len(self._item), rows), dtype=np.int64)
        for guest, way in enumerate(self._way):
            for row, amount in way.usage if way else ():
                self._usage[guest, row] = amount
        typical = sorted(map(len, self._guests))[len(self._guests) * 9 // 10] + 1
        self._width = min(_MOST_HOLES, _subsets(typical).shape[1])
        self._room = np.full((rows, len(self._hosts) * self._width), -1, dtype=np.int64)
        self._ejected = np.zeros((2, self._room.shape[1]), dtype=np.int64)
        self._settled_until = np.zeros(len(self._item), dtype=np.int64)
        for position in range(len(self._hosts)):
            self._open_holes(position)

    def _open_holes(self, position: int) -> None:
        guests = self._guests[position]
        if _subsets(len(guests)).shape[1] > self._width:
            self._dice.shuffle(guests)
            pairs = _sampled_subsets(len(guests), self._width)
        else:
            pairs = _subsets(len(guests))
        ejected = np.array([_NOBODY, *guests])[pairs]
        start = position * self._width
        end = start + ejected.shape[1]
        self._ejected[:, start:end] = ejected
        self._room[:, start:end] = (self._free[position] + self._usage[ejected].sum(axis=0)).T
        self._room[:, end : start + self._width] = -1

    def _ways_of(self, item: int) -> tuple[list[Way], Ints, NDArray[np.bool_]]:
        """An item's ways, their usage, and by way and host whether the way is open there."""
        shape = self._problem.items[item].shape
        if shape not in self._options:
            open_on: dict[Way, NDArray[np.bool_]] = {}
            for fit, kinds in self._problem.fits_of_shape[shape].items():
                hosts = np.isin(self._kinds, kinds)
                for way in fit.ways if hosts.any() else ():
                    if self._with_misses or not way.misses:
                        open_on[way] = open_on.get(way, False) | hosts
            usage = np.zeros((len(open_on), self._free.shape[1]), dtype=np.int64)
            for index, way in enumerate(open_on):
                for row, amount in way.usage:
                    usage[index, row] = amount
            self._options[shape] = list(open_on), usage, np.array(list(open_on.values()))
        return self._options[shape]

    def _choose_way(self, guest: int) -> tuple[Way, Ints, NDArray[np.bool_]] | None:
        """One way at random, and the hosts that allow the guest in that way."""
        item = self._item[guest]
        ways, usage, open_on = self._ways_of(item)
        if not ways:
            return None
        index = self._dice.randrange(len(ways))
        if any(amount > self._shared_free[row] for row, amount in ways[index].shared_usage):
            return None
        allowed = open_on[index]
        if group := self._problem.items[item].group:
            allowed = allowed.copy()
            allowed[[p for p, n in self._present(group).items() if n >= group.max_per_host]] = False
        return ways[index], usage[index], allowed

    def _present(self, group: Group) -> Counter[int]:
        if group not in self._members:
            seated = Counter(self._problem.running[group])
            for (_, host), count in self._packing.members.get(group, {}).items():
                seated[host] += count
            here = {self._position[host]: n for host, n in seated.items() if host in self._position}
            self._members[group] = Counter(here)
        return self._members[group]

    def _push(self, guest: int, waiting: list[int], turn: int) -> bool:
        """Seat the guest, with another if one fits beside it, where that lightens the queue."""
        if not (chosen := self._choose_way(guest)):
            return False
        way, usage, allowed = chosen
        holes = np.flatnonzero((self._room >= usage[:, None]).all(axis=0))
        holes = holes[allowed[holes // self._width]]
        if not len(holes):
            return False
        ejected = self._ejected[:, holes]
        gain = self._weight[guest] - self._weight[ejected[0]] - self._weight[ejected[1]]
        gain[self._settled_until[ejected].max(axis=0) > turn] = -np.inf
        best, company = gain, None
        others = [other for other in waiting if other != guest and self._may_pair(guest, other)]
        offers = [
            (o, c)
            for o in self._dice.sample(others, min(len(others), 6))
            if (c := self._choose_way(o))
        ]
        if offers:
            room, positions = self._room[:, holes] - usage[:, None], holes // self._width
            extra = np.array(
                [
                    self._weight[other] * ((room >= its[:, None]).all(axis=0) & open_on[positions])
                    for other, (_, its, open_on) in offers
                ]
            )
            best, company = gain + extra.max(axis=0), extra
        index = int(best.argmax())
        if best[index] <= 1e-9 * self._weight[guest]:
            return False
        arrivals = [(guest, way, usage)]
        if company is not None and company[:, index].max() > 0:
            other, (its_way, its_usage, _) = offers[int(company[:, index].argmax())]
            arrivals.append((other, its_way, its_usage))
        self._move(int(holes[index]), arrivals, waiting, turn)
        return True

    def _may_pair(self, guest: int, other: int) -> bool:
        first, second = (self._problem.items[self._item[g]].group for g in (guest, other))
        return not self._shared_free and (first is None or first is not second)

    def _move(
        self, hole: int, arrivals: list[tuple[int, Way, Ints]], waiting: list[int], turn: int
    ) -> None:
        position = hole // self._width
        for guest in self._ejected[:, hole].tolist():
            if guest != _NOBODY:
                self._guests[position].remove(guest)
                waiting.append(guest)
                self._charge(position, guest, -1)
        for guest, way, usage in arrivals:
            self._guests[position].append(guest)
            waiting.remove(guest)
            self._way[guest], self._usage[guest] = way, usage
            self._settled_until[guest] = turn + self._dice.randint(1, _TENURE)
            self._charge(position, guest, 1)
        self._open_holes(position)

    def _charge(self, position: int, guest: int, sign: int) -> None:
        way = self._way[guest]
        assert way
        self._free[position] -= sign * self._usage[guest]
        for row, amount in way.shared_usage:
            self._shared_free[row] -= sign * amount
        if group := self._problem.items[self._item[guest]].group:
            self._present(group)[position] += sign

    def _loads(self) -> dict[int, Load]:
        return {
            host: fixed | Counter((self._item[g], way) for g in guests if (way := self._way[g]))
            for host, guests, fixed in zip(self._hosts, self._guests, self._fixed, strict=True)
        }


@cache
def _sampled_subsets(guests: int, width: int) -> Ints:
    """Nobody, single guests, and then pairs, for guests in random order."""
    singles = [(0, one) for one in range(min(guests, width // 2) + 1)]
    pairs = ((one, one + gap) for gap in range(1, guests) for one in range(1, guests - gap + 1))
    return np.array([*singles, *islice(pairs, width - len(singles))]).T
