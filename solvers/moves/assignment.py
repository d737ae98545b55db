"""Where each guest is at one moment, and the room that this leaves."""

from collections import Counter
from collections.abc import Iterable, Iterator
from copy import copy
from typing import NamedTuple

import numpy as np

from solvers.model.fits import Ints, Mask, room
from solvers.model.modes import Way
from solvers.moves.landing import Landing
from solvers.moves.problem import NOWHERE, MoveProblem


class Arrival(NamedTuple):
    """A guest takes its place on a host."""

    guest: int
    host: int
    way: Way


class Assignment:
    """It starts as the cloud runs today, with the new guests nowhere."""

    def __init__(self, problem: MoveProblem) -> None:
        self.problem, self.landing = problem, Landing(problem)
        self.host = np.full(len(problem.guests), NOWHERE)
        self.way: list[Way | None] = [None] * len(problem.guests)
        """None for a server that is as it runs today."""
        self.free = problem.room.copy()
        """By host and row. It is negative where a host is overfull."""
        self.shared_free = np.array(problem.packing.shared_free, dtype=np.int64)
        self.load = problem.load and problem.load.copy()
        self.members = {group: Counter(hosts) for group, hosts in problem.packing.running.items()}
        homes = self.host[: len(problem.servers)] = problem.home[: len(problem.servers)]
        if problem.servers:
            np.subtract.at(self.free, homes, np.array([held.rows for held in problem.at_home]))
            self.shared_free -= np.array([held.shared for held in problem.at_home]).sum(axis=0)
        for guest, home in zip(problem.guests, homes.tolist(), strict=False):
            if guest.group:
                self.members[guest.group][home] += 1

    def copy(self) -> "Assignment":
        other = copy(self)
        other.host, other.way, other.free = self.host.copy(), self.way.copy(), self.free.copy()
        other.shared_free, other.load = self.shared_free.copy(), self.load and self.load.copy()
        other.members = {group: hosts.copy() for group, hosts in self.members.items()}
        return other

    def put(self, guest: int, host: int, way: Way | None) -> None:
        """The guest leaves where it was. Nothing is checked."""
        if self.host[guest] != NOWHERE:
            self._account(guest, -1)
        self.host[guest], self.way[guest] = host, way
        if host != NOWHERE:
            self._account(guest, +1)

    def _account(self, guest: int, sign: int) -> None:
        host = int(self.host[guest])
        held = self.problem.held(guest, host, self.way[guest])
        self.free[host] -= sign * held.rows
        self.shared_free -= sign * held.shared
        if self.load:
            self.load.account(guest, host, sign)
        if group := self.problem.guests[guest].group:
            self.members[group][host] += sign
            if not self.members[group][host]:
                del self.members[group][host]

    def on(self, host: int) -> list[int]:
        return np.flatnonzero(self.host == host).tolist()

    def on_any(self, hosts: Iterable[int]) -> list[int]:
        return np.flatnonzero(np.isin(self.host, list(hosts))).tolist()

    def way_on(self, guest: int, host: int) -> Way | None:
        """How the guest would land if it were sent there now, or None if it could not.

        A hard affinity group is the caller's concern.
        """
        problem, group = self.problem, self.problem.guests[guest].group
        if group and group.must_be_apart and self.members[group][host] >= group.max_per_host:
            return None
        way = next((way for way in problem.ways(guest, host) if self._has_room(host, way)), None)
        if not (way or problem.is_sampled(guest, host)) or not self.reachable(guest)[host]:
            return None
        if self.load and self.load.broken(guest, host) is not None:
            return None
        if problem.has_choice(guest):
            way = self.landing.way(guest, host, {n: self.way[n] for n in self.on(host)})
        return way if way and self._has_room(host, way) else None

    def reachable(self, guest: int) -> Mask:
        """The hosts to which it could migrate from where it is, and that hold no opponent."""
        hosts = self.problem.onward(guest, int(self.host[guest]))
        if guest in self.problem.opponents:
            moving, fixed = self.problem.opponents[guest]
            hosts = hosts & ~np.isin(np.arange(len(hosts)), [*self.host[moving], *fixed])
        return hosts

    def options(self, guest: int, allowed: Mask) -> Iterator[tuple[Way, Ints]]:
        """Each of the guest's ways, with the allowed hosts on which it has room now.

        Of the rows of measured load, only each host's tightest is tried.
        """
        allowed = allowed & self.reachable(guest)
        if self.load:
            allowed &= self.load.may_fit(guest)
        if group := self.problem.guests[guest].group:
            allowed[group.full_hosts(self.members[group])] = False
        for fit, hosts in self.problem.fits(guest):
            hosts = hosts[allowed[hosts]]
            free = self.free[hosts]
            for way in filter(self._shares_fit, fit.ways):
                if len(roomy := hosts[room(way, free) > 0]):
                    yield way, roomy

    def _has_room(self, host: int, way: Way) -> bool:
        free, missed = self.free[host], way.misses and self.problem.limits.keep_soft
        return not missed and all(free[row] >= n for row, n in way.usage) and self._shares_fit(way)

    def _shares_fit(self, way: Way) -> bool:
        return all(self.shared_free[row] >= amount for row, amount in way.shared_usage)

    def move_together(
        self, guests: list[int], host: int, like: "Assignment | None" = None
    ) -> list[Arrival] | None:
        """Move all of them to the host, or move none. Each must land as it does in `like`."""
        before, made = [(g, int(self.host[g]), self.way[g]) for g in guests], list[Arrival]()
        for guest in guests:
            way, meant = self.way_on(guest, host), like and like.way[guest]
            if not way or (meant and meant.usage != way.usage):
                for position in before[: len(made)]:
                    self.put(*position)
                return None
            self.put(guest, host, way)
            made.append(Arrival(guest, host, way))
        return made
