"""The textbook model as a matrix: a Boolean for each VM, host and way, and one for each host.

It imports no solver, because OR-Tools and highspy cannot share a process.
"""

from collections import defaultdict
from itertools import pairwise
from math import ceil, isfinite
from typing import NamedTuple

import numpy as np

from solvers.model.fits import room
from solvers.model.placements import placement_of
from tests.benchmarks.peers.lap import batch_problem


class Seats(NamedTuple):
    """The hosts and ways that have room for one guest of a shape, and what each would use."""

    hosts: np.ndarray
    ways: list
    misses: np.ndarray
    entries: np.ndarray
    """Three lines: the capacity's row, the seat, the amount."""


def seats_of(problem, shape):
    width = problem.free.shape[1]
    hosts, ways, entries = [np.empty(0, int)], [], [np.empty((3, 0), int)]
    for fit, kinds in problem.fits_of_shape[shape].items():
        eligible = np.concatenate([problem.kinds[kind].hosts for kind in kinds])
        for way in fit.ways:
            roomy = eligible[room(way, problem.free[eligible]) > 0]
            seats = len(ways) + np.arange(len(roomy))
            entries += [
                np.stack([roomy * width + row, seats, np.full(len(roomy), amount)])
                for row, amount in way.usage
            ]
            hosts.append(roomy)
            ways += [way] * len(roomy)
    misses = np.array([way.misses for way in ways], dtype=int)
    return Seats(np.concatenate(hosts), ways, misses, np.hstack(entries))


class Textbook:
    """Minimise `offset + objective @ x`, with `lower <= rows @ x <= upper`. Hosts come first."""

    def __init__(self, cloud, lap):
        self.problem = problem = batch_problem(cloud)
        self.lap, self._best = lap, None
        seats = [seats_of(problem, shape) for shape in range(len(problem.shapes))]
        self._guests = [(r, i, seats[i.shape]) for i in problem.items for r in i.requests]
        sizes = [len(seats.ways) for *_, seats in self._guests]
        self._first = np.cumsum([len(cloud.hosts), *sizes])
        self._entries, self.upper = [], []
        self._capacities()
        self._anti_affinity()
        self._like_hosts_in_order()
        self._one_seat_each()
        self.lower = np.full(len(self.upper), -(2**53))
        if lap.optimum:  # in bin packing, every item must be placed
            self.lower[-len(self._guests) :] = 1
        self._ranked_objective()
        rows, columns, amounts = map(np.concatenate, zip(*self._entries, strict=True))
        self._entries.clear()
        order = np.argsort(rows, kind="stable")
        self.columns, self.amounts = columns[order], amounts[order]
        self.starts = np.searchsorted(rows[order], np.arange(len(self.upper) + 1))

    def _add(self, rows, columns, amounts):
        rows, columns, amounts = np.broadcast_arrays(rows, columns, amounts)
        self._entries.append((rows.astype(np.int32), columns.astype(np.int32), amounts))

    def _each_guest(self):
        for first, (_, item, seats) in zip(self._first, self._guests, strict=False):
            yield item, seats, first + np.arange(len(seats.ways))

    def _capacities(self):
        free = self.problem.free
        paid = free * (self.problem.cost > 0)[:, None]
        self.upper += (free - paid).ravel().tolist()
        [rows] = paid.ravel().nonzero()
        self._add(rows, rows // free.shape[1], -paid.ravel()[rows])
        for _, seats, columns in self._each_guest():
            rows, seat, amounts = seats.entries
            self._add(rows, columns[seat], amounts)

    def _anti_affinity(self):
        first_row, hosts = {}, range(len(self.problem.cost))
        for item, seats, columns in self._each_guest():
            if group := item.group:
                if group not in first_row:
                    first_row[group], running = len(self.upper), self.problem.running[group]
                    self.upper += [max(0, group.max_per_host - running[host]) for host in hosts]
                self._add(first_row[group] + seats.hosts, columns, 1)

    def _like_hosts_in_order(self):
        problem, alike = self.problem, defaultdict(list)
        for host in problem.cost.nonzero()[0]:
            alike[problem.kind_of[host], problem.cost[host], *problem.free[host]].append(host)
        for hosts in alike.values():
            for pair in pairwise(hosts):
                self._add(len(self.upper), pair, (-1, 1))
                self.upper.append(0)

    def _one_seat_each(self):
        for *_, columns in self._each_guest():
            self._add(len(self.upper), columns, 1)
            self.upper.append(1)

    def _ranked_objective(self):
        """One sum, in which a unit of each objective outweighs all of the later ones."""
        most_misses = sum(int(seats.misses.max(initial=0)) for *_, seats in self._guests)
        self._per_miss = int(self.problem.cost.sum()) + 1
        self._per_value = self._per_miss * (most_misses + 1)
        reward = 0 if self.lap.optimum else self._per_value
        self.offset = reward * self.problem.total_value
        self.objective = np.concatenate(
            [self.problem.cost]
            + [s.misses * self._per_miss - item.value * reward for _, item, s in self._guests]
        )

    def _ranks(self, total):
        lost, rest = divmod(total, self._per_value)
        return lost, *divmod(rest, self._per_miss)

    def _in_own_units(self, lost, misses, cost):
        problem = self.problem
        admitted = (problem.total_value - lost) * problem.value_unit
        return float(admitted), misses, float(problem.fixed_cost + cost * problem.cost_unit)

    def found(self, solution):
        """Hand in a solution. True if it meets the published optimum, which none can improve."""
        hosts = self.problem.cloud.hosts
        chosen = np.flatnonzero(np.asarray(solution) > 0.5)
        chosen = chosen[chosen >= len(hosts)]
        placements, used = [], set()
        for column, guest in zip(
            chosen, self._first.searchsorted(chosen, "right") - 1, strict=True
        ):
            request, _, seats = self._guests[guest]
            seat = column - self._first[guest]
            used.add(seats.hosts[seat])
            placements.append(placement_of(request, hosts[seats.hosts[seat]], seats.ways[seat]))
        total = self.offset + int(self.objective[[*used, *chosen]].sum())
        if self._best is None or total < self._best:
            self._best = total
            self.lap.reached(*self._in_own_units(*self._ranks(total)))
            self.lap.hand_in(placements)
        return len(used) == self.lap.optimum

    def proved(self, bound):
        """A bound on the sum bounds an objective only where the earlier ones meet theirs."""
        sampled = any(not fit.complete for fits in self.problem.fits_of_shape for fit in fits)
        if self._best is None or sampled or not isfinite(bound):
            return
        least, best = self._ranks(max(0, ceil(bound - 1e-3))), self._ranks(self._best)
        valid = (n if least[:rank] == best[:rank] else 0 for rank, n in enumerate(least))
        self.lap.save(bounds=self._in_own_units(*valid))
