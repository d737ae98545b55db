"""First fit, item by item: the packing that every search starts from, and what fills its gaps."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from instances.model.groups import Group
from solvers.exact.packing import Packing
from solvers.model.fits import PLENTY, Ints, room, shared_room
from solvers.model.modes import Way
from solvers.model.table import NO_FIT

# Past this many items, scanning the fleet for each one takes longer than a short time limit.
_MANY_ITEMS = 3_000

Takes = list[tuple[Way, Ints]]
"""Ways, and how often each of some hosts would take them."""


def complete(packing: Packing, dearest_first: bool = False) -> None:
    """Place what is left out where it fits: the largest first, or the most value for its size."""
    problem, sizes = packing.problem, packing.problem.sizes.tolist()

    def urgency(index: int) -> tuple[float, ...]:
        item = problem.items[index]
        size = sizes[item.shape]
        return (-item.value / size,) if dearest_first else (-size, not item.group, -item.value)

    if waiting := [i for i, left in enumerate(packing.left) if left and problem.items[i].value]:
        FirstFit(packing).place_items(sorted(waiting, key=urgency))


class FirstFit:
    """Adds guests to a packing, on the hosts that are cheapest for their room first."""

    def __init__(self, packing: Packing) -> None:
        self.packing, self.problem = packing, packing.problem
        self.free, self.shared_free = packing.free(), packing.shared_free()
        self.alive = {group: packing.hosts_of(group) for group in self.problem.running}
        cost = self.problem.cost.astype(float)
        cost[list(packing.loads)] = 0
        self.order = np.argsort(cost / (self.free @ self.problem.row_prices + 1e-12), kind="stable")
        self.full_up_to: dict[tuple[int, bool], int] = {}
        self._ways: dict[int, list[tuple[Way, Ints]]] = {}

    def place_items(self, items: Sequence[int]) -> None:
        together: dict[Group, list[int]] = {}
        apart = []
        for item in items:
            group = self.problem.items[item].group
            if group and self.problem.items[item].together:
                together.setdefault(group, []).append(item)
            else:
                apart.append(item)
        for group, members in together.items():
            self._place_together(group, members)
        if len(apart) > _MANY_ITEMS:
            apart = self._place_from_shortlists(apart)
        for item in apart:
            self._place(item, with_misses=False)
            self._place(item, with_misses=True)

    def _place_from_shortlists(self, items: Sequence[int]) -> list[int]:
        """Place the items that have one way and no group. Returns the others.

        Neighbours in the order are of like size, so the hosts that had room for one are tried for
        the next, and the whole fleet is scanned only when they run out.
        """
        table, left, others = self.problem.table, self.packing.left, []
        fits_of = table.fit_of.tolist()
        kinds, length = self.problem.kind_of[self.order], 4 + len(self.order) // 100
        shortlists: dict[tuple[bool, ...], list[int]] = {}
        for item in items:
            spec = self.problem.items[item]
            fits = set(fits_of[spec.shape]) - {NO_FIT}
            ways = table.fits[fits.pop()].ways if len(fits) == 1 else ()
            if spec.group or len(ways) != 1 or ways[0].shared_usage:
                others.append(item)
                continue
            [way] = ways
            eligible = tuple(fit != NO_FIT for fit in fits_of[spec.shape])
            shortlist = shortlists.setdefault(eligible, [])
            while left[item]:
                if not shortlist:
                    fitting = table.eligible[spec.shape][kinds]
                    for row, amount in way.usage:
                        fitting &= self.free[self.order, row] >= amount
                    shortlist += self.order[fitting][:length][::-1].tolist()
                    if not shortlist:
                        break
                free = self.free[shortlist[-1]].tolist()
                if count := min([left[item], *[free[row] // n for row, n in way.usage]]):
                    self.admit(shortlist[-1], item, way, count)
                else:
                    shortlist.pop()
        return others

    def _place(self, item: int, with_misses: bool) -> None:
        spec = self.problem.items[item]
        if not self.packing.left[item]:
            return
        key = spec.shape, with_misses
        for start, hosts in self._stretches(self.full_up_to.get(key, 0)):
            while self.packing.left[item]:
                takes = self._takes(item, hosts, self.free[hosts], with_misses)
                fitting = sum((counts for _, counts in takes), np.zeros_like(hosts))
                if self.full_up_to.get(key, 0) == start:
                    full = int(np.argmax(fitting > 0)) if fitting.any() else len(hosts)
                    self.full_up_to[key] = start + full
                placed = self._commit(item, hosts, takes, np.flatnonzero(fitting), with_misses)
                if not (placed and self.shared_free):  # a shared row ran out: try other ways
                    break
            if not self.packing.left[item]:
                return

    def _place_together(self, group: Group, items: Sequence[int]) -> None:
        """Beside the live members, or else on the first host that takes the most value."""
        alive = self.alive[group]
        self._place_on_best(items, [np.array(list(alive), dtype=np.int64)] if alive else [])
        while (not alive or group.is_soft) and self._place_on_best(
            items, (hosts for _, hosts in self._stretches(0))
        ):
            pass

    def _place_on_best(self, items: Sequence[int], stretches: Iterable[Ints]) -> bool:
        specs, left = self.problem.items, self.packing.left
        wanted = sum(specs[item].value * left[item] for item in items)
        best, best_value = None, 0
        for hosts in stretches if wanted else ():
            free, value = self.free[hosts], np.zeros_like(hosts)
            for item in items:
                for _, counts in self._takes(item, hosts, free, with_misses=True):
                    value += specs[item].value * counts
            if value.max() > best_value:
                best, best_value = hosts[[value.argmax()]], value.max()
            if best_value == wanted:
                break
        if best is None:
            return False
        placed = [
            self._commit(item, best, self._takes(item, best, self.free[best], True), [0], True)
            for item in items
        ]
        return any(placed)

    def _stretches(self, start: int) -> Iterator[tuple[int, Ints]]:
        """The hosts in order, in growing stretches, so that a near host is found cheaply."""
        length = 128
        while start < len(self.order):
            yield start, self.order[start : start + length]
            start, length = start + length, length * 4

    def _takes(self, item: int, hosts: Ints, free: Ints, with_misses: bool) -> Takes:
        """What each host would take if it came first. This uses `free` up."""
        wanted, kinds = np.full_like(hosts, self.packing.left[item]), self.problem.kind_of[hosts]
        takes = []
        for way, on_kind in self.ways_of(self.problem.items[item].shape):
            if (with_misses or not way.misses) and shared_room(way, self.shared_free):
                counts = np.minimum(room(way, free), wanted) * on_kind[kinds]
                if counts.any():
                    takes.append((way, counts))
                    wanted -= counts
                    for row, amount in way.usage:
                        free[:, row] -= amount * counts
        return takes

    def _commit(
        self, item: int, hosts: Ints, takes: Takes, positions: Iterable[int], with_misses: bool
    ) -> bool:
        spec, left = self.problem.items[item], self.packing.left
        before = left[item]
        for position in positions:
            if not left[item]:
                break
            host = int(hosts[position])
            for way, counts in takes:
                allowed = self._group_room(spec.group, host, with_misses)
                allowed = min(allowed, left[item], shared_room(way, self.shared_free))
                count = min(int(counts[position]), allowed)
                if count > 0:
                    self.admit(host, item, way, count)
        return left[item] < before

    def admit(self, host: int, item: int, way: Way, count: int) -> None:
        self.packing.add(host, item, way, count)
        self.charge(host, item, way, count)

    def charge(self, host: int, item: int, way: Way, count: int) -> None:
        free = self.free[host]
        for row, amount in way.usage:
            free[row] -= amount * count
        for row, amount in way.shared_usage:
            self.shared_free[row] -= amount * count
        if group := self.problem.items[item].group:
            self.alive[group][host] += count
            if not self.alive[group][host]:
                del self.alive[group][host]

    def _group_room(self, group: Group | None, host: int, with_misses: bool) -> int:
        if group and group.must_be_apart:
            return group.max_per_host - self.alive[group][host]
        if group and group.prefers_apart and not with_misses:
            return 1 - self.alive[group][host]
        return PLENTY

    def ways_of(self, shape: int) -> list[tuple[Way, Ints]]:
        """The shape's ways, fewest misses first, each with the kinds on which it is open."""
        if shape not in self._ways:
            ways: dict[Way, Ints] = {}
            for fit, kinds in self.problem.fits_of_shape[shape].items():
                for way in fit.ways:
                    ways.setdefault(way, np.zeros(len(self.problem.kinds), np.int64))[kinds] = 1
            self._ways[shape] = sorted(ways.items(), key=lambda entry: entry[0].misses)
        return self._ways[shape]
