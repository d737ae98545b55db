"""From patterns to a packing: requests take the places, with their groups' rules back on."""

from collections import Counter, defaultdict
from heapq import heapify, heappop, heappush

from solvers.exact.bounds.relaxation import Product, Relaxation
from solvers.exact.column_generation.master import Pattern
from solvers.model.fits import shared_room
from solvers.model.modes import Way

Places = dict[int, list[Way]]
"""By host, the way of each place that the patterns hold for one product."""


class PatternAssignment:
    """The `packing` that results when this many hosts take each pattern."""

    def __init__(self, relaxation: Relaxation, patterns: Counter[Pattern]) -> None:
        self.packing = relaxation.base.copy()
        self.crowded_out: list[int] = []
        """Items that had places, but too few on hosts that their group allows."""
        self._shared_free = list(relaxation.shared_free)
        self._present = {g: Counter(hosts) for g, hosts in relaxation.problem.running.items()}
        places: defaultdict[int, Places] = defaultdict(dict)
        taken: Counter[tuple[int, int]] = Counter()
        for pattern, count in patterns.items():
            ways: defaultdict[int, list[Way]] = defaultdict(list)
            for product, way, copies in sorted(pattern.guests, key=_most_misses_first):
                ways[product] += [way] * copies
            start = taken[pattern[:2]]
            taken[pattern[:2]] += count
            for host in relaxation.kinds[pattern.kind].hosts[pattern.host_class][start:][:count]:
                for product, own in ways.items():
                    places[product][host] = list(own)
        # Products with few hosts have the least choice, so their members pick first.
        for product in sorted(places, key=lambda product: len(places[product])):
            self._assign_product(relaxation.products[product], places[product])

    def _assign_product(self, product: Product, places: Places) -> None:
        specs, left = self.packing.problem.items, self.packing.left
        available = sum(map(len, places.values()))
        quota = {}
        for item in sorted(product.items, key=lambda i: (-specs[i].value, bool(specs[i].group))):
            quota[item] = min(left[item], available)
            available -= quota[item]
        roomiest = [(-len(ways), host) for host, ways in places.items()]
        heapify(roomiest)
        for item in sorted(quota, key=lambda item: -quota[item]):
            if specs[item].group:
                self._spread(item, quota[item], places, roomiest)
        # Hosts with many places fill first, so that spare places leave whole hosts empty.
        hosts = sorted(places, key=lambda host: len(places[host]))
        for item in quota:
            while not specs[item].group and left[item] and hosts:
                ways = places[hosts[-1]]
                taken = [ways.pop() for _ in range(min(len(ways), left[item]))]
                for way in dict.fromkeys(taken):
                    self._place(hosts[-1], item, way, taken.count(way))
                if not ways:
                    hosts.pop()

    def _spread(
        self, item: int, count: int, places: Places, roomiest: list[tuple[int, int]]
    ) -> None:
        group = self.packing.problem.items[item].group
        assert group
        present, passed = self._present[group], []
        while count and roomiest:
            _, host = heappop(roomiest)
            while count and places[host] and present[host] < group.max_per_host:
                present[host] += self._place(host, item, places[host].pop(), 1)
                count -= 1
            if places[host]:
                passed.append((-len(places[host]), host))
        for entry in passed:
            heappush(roomiest, entry)
        if count:
            self.crowded_out.append(item)

    def _place(self, host: int, item: int, way: Way, count: int) -> int:
        count = min(count, shared_room(way, self._shared_free))
        for row, amount in way.shared_usage:
            self._shared_free[row] -= amount * count
        if count:
            self.packing.add(host, item, way, count)
        return count


def _most_misses_first(guests: tuple[int, Way, int]) -> tuple[object, ...]:
    """Places are taken from the end, so those with misses come first and may stay empty."""
    return -guests[1].misses, guests[1].usage
