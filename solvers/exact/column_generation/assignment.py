"""From patterns to a packing: real requests take the seats, with their groups' rules back on."""

from collections import Counter, defaultdict
from heapq import heapify, heappop, heappush

from solvers.exact.bounds.relaxation import Product, Relaxation
from solvers.exact.column_generation.master import Pattern
from solvers.model.modes import Way

Seats = dict[int, list[Way]]
"""The seats for one product, by host."""


class Assignment:
    def __init__(self, relaxation: Relaxation, patterns: Counter[Pattern]) -> None:
        self.packing = relaxation.base.copy()
        self.crowded_out: list[int] = []
        """Items that had seats, but too few on hosts that their group allows."""
        self._shared_free = list(relaxation.shared_free)
        self._present = {g: Counter(hosts) for g, hosts in relaxation.problem.running.items()}
        seats: defaultdict[int, Seats] = defaultdict(dict)
        taken: Counter[tuple[int, int]] = Counter()
        for pattern, count in patterns.items():
            ways: defaultdict[int, list[Way]] = defaultdict(list)
            for product, way, copies in sorted(pattern.guests, key=_last_to_go):
                ways[product] += [way] * copies
            start = taken[pattern[:2]]
            taken[pattern[:2]] += count
            for host in relaxation.kinds[pattern.kind].hosts[pattern.host_class][start:][:count]:
                for product, own in ways.items():
                    seats[product][host] = list(own)
        # Products with few hosts have the least choice, so their members pick first.
        for product in sorted(seats, key=lambda product: len(seats[product])):
            self._seat_product(relaxation.products[product], seats[product])

    def _seat_product(self, product: Product, seats: Seats) -> None:
        specs, left = self.packing.problem.items, self.packing.left
        available = sum(map(len, seats.values()))
        quota = {}
        for item in sorted(product.items, key=lambda i: (-specs[i].value, bool(specs[i].group))):
            quota[item] = min(left[item], available)
            available -= quota[item]
        roomiest = [(-len(ways), host) for host, ways in seats.items()]
        heapify(roomiest)
        for item in sorted(quota, key=lambda item: -quota[item]):
            if specs[item].group:
                self._spread(item, quota[item], seats, roomiest)
        # Hosts with many seats fill first, so that spare seats leave whole hosts empty.
        hosts = sorted(seats, key=lambda host: len(seats[host]))
        for item in quota:
            while not specs[item].group and left[item] and hosts:
                ways = seats[hosts[-1]]
                taken = [ways.pop() for _ in range(min(len(ways), left[item]))]
                for way in dict.fromkeys(taken):
                    self._sit(hosts[-1], item, way, taken.count(way))
                if not ways:
                    hosts.pop()

    def _spread(self, item: int, count: int, seats: Seats, roomiest: list[tuple[int, int]]) -> None:
        group = self.packing.problem.items[item].group
        assert group
        present, passed = self._present[group], []
        while count and roomiest:
            _, host = heappop(roomiest)
            while count and seats[host] and present[host] < group.max_per_host:
                present[host] += self._sit(host, item, seats[host].pop(), 1)
                count -= 1
            if seats[host]:
                passed.append((-len(seats[host]), host))
        for entry in passed:
            heappush(roomiest, entry)
        if count:
            self.crowded_out.append(item)

    def _sit(self, host: int, item: int, way: Way, count: int) -> int:
        for row, amount in way.shared_usage:
            count = min(count, self._shared_free[row] // amount)
        for row, amount in way.shared_usage:
            self._shared_free[row] -= amount * count
        if count:
            self.packing.add(host, item, way, count)
        return count


def _last_to_go(guests: tuple[int, Way, int]) -> tuple[object, ...]:
    """Seats are taken from the end, so those with misses come first and may stay empty."""
    return -guests[1].misses, guests[1].usage
