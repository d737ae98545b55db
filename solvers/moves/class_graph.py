"""A running cloud as an arc-flow graph, in which like hosts are counted and not named.

A host chooses which of its servers leave, and that *exit* puts it in a *state*: its free room.
Each arrival is an arc to a fuller state, and new guests take what the last state has left.
Groups and shared rows are left out, so the graph is a relaxation.
"""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable
from math import prod
from typing import NamedTuple

import numpy as np

from solvers.model.fits import Floats, Ints
from solvers.model.modes import Way
from solvers.moves.assignment import Assignment

_MOST_EXITS = 1_000_000
_MOST_ARCS = 60_000


class TooLarge(Exception):
    """The hosts have too many exits, states or ways to list."""


class HostClass(NamedTuple):
    """Hosts with the same free room and like servers."""

    hosts: list[int]
    servers: list[list[list[int]]]
    """For each host, its servers in runs of like ones. The runs match from host to host."""

    @property
    def choices(self) -> list[int]:
        """For each run, the number of ways to say how many of its servers leave."""
        return [len(run) + 1 for run in self.servers[0]]


class Arcs(NamedTuple):
    """A server of this type arrives in this way, which is a position in `ClassGraph.ways`."""

    tail: Ints
    head: Ints
    type: Ints
    way: Ints

    def only(self, chosen: Ints) -> "Arcs":
        return Arcs(*(column[chosen] for column in self))

    def best_paths(self, at_end: Floats, by_type: Floats) -> Floats:
        """By state, the most that a path from it earns: for each arrival, and where it ends."""
        value, before = at_end.copy(), np.full(len(at_end), -np.inf)
        while (value > before).any():
            before = value.copy()
            np.maximum.at(value, self.tail, value[self.head] + by_type[self.type])
        return value


class FlowCounts(NamedTuple):
    """How many hosts take each exit, and each arc."""

    exits: dict[int, int]
    arcs: dict[int, int]


class ClassGraph:
    """Servers of one type have the same shape and weight. The `closed` hosts lose every server."""

    def __init__(self, today: Assignment, closed: Collection[int]) -> None:
        self.today, problem = today, today.problem
        numbers: dict[Hashable, int] = {}
        keys = (
            (problem.shape(guest), int(problem.weight[guest]), len(problem.units[guest]))
            for guest in range(len(problem.servers))
        )
        self.type_of = np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.int64)
        self.samples: list[int] = np.unique(self.type_of, return_index=True)[1].tolist()
        """One server of each type."""
        self.weight: Ints = problem.weight[self.samples]
        self.evicted = np.flatnonzero(np.isin(problem.home[: len(self.type_of)], list(closed)))
        self.classes = self._classes(host for host in range(len(today.free)) if host not in closed)
        sizes = [prod(entry.choices) for entry in self.classes]
        if not sizes or sum(sizes) > _MOST_EXITS:
            raise TooLarge
        self.first_exit = np.cumsum([0, *sizes[:-1]])
        """By class. Its first exit is the one in which every server stays."""
        self.exit_class = np.repeat(np.arange(len(sizes)), sizes)
        leaving, free = map(np.concatenate, zip(*map(self._exits, self.classes), strict=True))
        self.exit_leavers: Floats = leaving.astype(float)
        """By exit and type."""
        self.exit_state = np.zeros(len(free), np.int64)
        self.ways: list[Way] = []
        self.states = 0
        kinds = problem.packing.kind_of[[entry.hosts[0] for entry in self.classes]]
        found: list[Ints] = [np.zeros((0, 4), np.int64)]
        for kind in np.unique(kinds).tolist():
            exits = np.flatnonzero(kinds[self.exit_class] == kind)
            self.exit_state[exits] = self._add_states(kind, free[exits], found)
        arcs, types = Arcs(*np.concatenate(found).T), len(self.samples)
        self.arcs = arcs.only(np.flatnonzero(arcs.type < types))
        booting = arcs.only(np.flatnonzero(arcs.type == types))
        self.boots = booting.best_paths(np.zeros(self.states), np.ones(types + 1)).astype(np.int64)
        """By state, how many new guests it has room for."""

    def leavers(self, exit_: int, nth_host: int = 0) -> list[int]:
        """The servers that leave this host of the exit's class."""
        number = self.exit_class[exit_]
        entry, offset = self.classes[number], exit_ - self.first_exit[number]
        runs = zip(entry.servers[nth_host], np.unravel_index(offset, entry.choices), strict=True)
        return [guest for run, count in runs for guest in run[:count]]

    def _classes(self, hosts: Iterable[int]) -> list[HostClass]:
        problem, found = self.today.problem, dict[Hashable, HostClass]()
        runs = [defaultdict[tuple[int, bytes], list[int]](list) for _ in self.today.free]
        for guest, type_ in enumerate(self.type_of.tolist()):
            runs[problem.home[guest]][type_, problem.at_home[guest].rows.tobytes()].append(guest)
        for host in hosts:
            own = sorted(runs[host].items())
            sizes = tuple((like, len(run)) for like, run in own)
            key = problem.packing.kind_of[host], self.today.free[host].tobytes(), sizes
            entry = found.setdefault(key, HostClass([], []))
            entry.hosts.append(host)
            entry.servers.append([run for _, run in own])
        return list(found.values())

    def _exits(self, entry: HostClass) -> tuple[Ints, Ints]:
        """For each exit of the class: the leavers by type, and the free room by row."""
        firsts, free = [run[0] for run in entry.servers[0]], self.today.free[entry.hosts[0]]
        counts = np.indices(entry.choices).reshape(len(firsts), prod(entry.choices)).T
        held = np.array([self.today.problem.at_home[guest].rows for guest in firsts], np.int64)
        types = self.type_of[firsts, None] == np.arange(len(self.samples))
        return counts @ types, free + counts @ held.reshape(len(firsts), len(free))

    def _add_states(self, kind: int, free: Ints, arcs: list[Ints]) -> Ints:
        """Add the states and arcs of one kind of host. Returns each `free` line's state."""
        problem = self.today.problem
        guests, fits = [*self.samples, *problem.new[:1]], problem.packing.kinds[kind].fits
        own = {n: fit for n, guest in enumerate(guests) if (fit := fits.get(problem.shape(guest)))}
        if not all(fit.complete for fit in own.values()):
            raise TooLarge
        types = np.array([type_ for type_, fit in own.items() for _ in fit.ways], np.int64)
        first_way, ways = len(self.ways), [way for fit in own.values() for way in fit.ways]
        self.ways += ways
        use = np.array([way.vector(free.shape[1]) for way in ways], np.int64)
        use = use.reshape(len(ways), free.shape[1])
        if not use.any(axis=1).all():  # A guest that takes nothing of its host would be a loop.
            raise TooLarge
        states = _States(use, self.states)
        starts, newest = states.number(free)
        while len(newest):
            tails, taken = np.nonzero((newest[:, None] >= use).all(axis=2))
            if sum(map(len, arcs)) + len(tails) > _MOST_ARCS:
                raise TooLarge
            first = states.end - len(newest)
            heads, newest = states.number(newest[tails] - use[taken])
            arcs.append(np.column_stack([first + tails, heads, types[taken], first_way + taken]))
        self.states = states.end
        return starts


class _States:
    """Numbers the free room of one kind of host. Room that no guests could use is cut off first."""

    def __init__(self, use: Ints, first: int) -> None:
        self._first, self._numbers = first, dict[bytes, int]()
        self._step, self._used = np.maximum(np.gcd.reduce(use, axis=0), 1), use.any(axis=0)
        self._limits: list[tuple[int, int, Ints]] = []
        """A row, another that all its users need, and the way with the most of one to the other."""
        for row in np.flatnonzero(self._used).tolist():
            users = use[use[:, row] > 0]
            for other in np.flatnonzero(users.all(axis=0)).tolist():
                self._limits.append((row, other, users[(users[:, row] / users[:, other]).argmax()]))

    @property
    def end(self) -> int:
        return self._first + len(self._numbers)

    def number(self, free: Ints) -> tuple[Ints, Ints]:
        """The state of each line of free room, and the room of those states that are new."""
        free = np.maximum(free, 0) // self._step * self._step * self._used
        for row, other, way in self._limits:
            free[:, row] = np.minimum(free[:, row], free[:, other] * way[row] // way[other])
        free -= free % self._step
        known, numbers = len(self._numbers), self._numbers
        found = np.array([numbers.setdefault(line.tobytes(), len(numbers)) for line in free], int)
        if len(numbers) > _MOST_ARCS // 4:
            raise TooLarge
        distinct, first_lines = np.unique(found, return_index=True)
        return self._first + found, free[first_lines[distinct >= known]]
