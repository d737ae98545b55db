"""What the loss of one host strands, in several orders of evacuation."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from math import inf
from random import Random
from typing import NamedTuple

import numpy as np

from instances.formats.result import Placement
from instances.model.guests import Request
from solvers.budget import Budget
from solvers.greedy.policy import Policy
from solvers.model.fits import Ints, Mask
from solvers.sizing.evacuation import Evacuation, Evacuator, Order, guest_kind
from solvers.sizing.ha_recovery import HaEvacuator

_OPEN = 0.5  # The margin of a guest that is sure of a home in no turn, but may find one.


def _size(guest: Request) -> tuple[int, int]:
    return guest.demand.flavor.ram, guest.demand.flavor.vcpus


def _shuffled(seed: int) -> Order:
    return lambda guests: Random(seed).sample(guests, len(guests))


ORDERS: tuple[Order, ...] = (
    tuple,
    reversed,
    lambda guests: sorted(guests, key=_size),
    lambda guests: sorted(guests, key=_size, reverse=True),
    lambda guests: sorted(guests, key=lambda guest: _size(guest)[::-1]),
    _shuffled(1),
    _shuffled(2),
)
"""Evacuations run side by side in a real cloud, so their order is anyone's guess."""


class Stranding(NamedTuple):
    """The guests that one loss leaves without a home, and those for which a node is overfilled."""

    homeless: tuple[str, ...] = ()
    overfills: int = 0

    def is_worse_than(self, other: "Stranding") -> bool:
        return len(self.homeless) > len(other.homeless) or self.overfills > other.overfills


class _Room(NamedTuple):
    """What a kind of guest takes by row, and the hosts that have room for one."""

    use: Ints
    hosts: Mask
    host_count: int


class HostLosses:
    """Replays the loss of a host, as far as the free room leaves its outcome open."""

    def __init__(self, evacuator: Evacuator, policy: Policy, accepted: set[Hashable]) -> None:
        """`accepted` gathers the kinds of guest that the scheduler places where they have room."""
        self.evacuator, self._accepted = evacuator, accepted
        self._by_ha = isinstance(self.evacuator, HaEvacuator)
        self.orders = ORDERS[:1] if self._by_ha else ORDERS
        self._trusts_room = policy.refuses_only_without_room and not self._by_ha
        self._rooms: dict[Hashable, _Room | None] = {}
        self._margins: dict[str, dict[Request, float] | None] = {}
        self._known: dict[Hashable, Stranding] = {}
        self.decisions = 0
        """How many guests the scheduler has been asked to place."""

    def stranding(self, host: str, order: Order = tuple) -> Stranding:
        if self.has_ample_room(host):
            return Stranding()
        guests, margins = list(order(self.evacuator.guests_of([host]))), self._margins_of(host)
        hopeless: list[str] = []
        # The guests after the last one whose fate is open need no replay.
        while margins and guests and not 0 < margins[guests[-1]] < len(guests):
            if not margins[guest := guests.pop()]:
                hopeless.insert(0, guest.name)
        homeless, overfills = self._replayed(host, guests)
        return Stranding((*homeless, *hopeless), overfills)

    def evacuation(self, lost: Collection[str]) -> Evacuation:
        """As `Evacuator.replay`, but with no placements where every guest is sure of a home."""
        evacuator = self.evacuator
        if len(lost) == 1 and self.has_ample_room(*lost) and not evacuator.has_doubts(lost):
            return Evacuation(tuple(evacuator.guests_of(lost)), {})
        return evacuator.replay(lost)

    def may_be_worse(self, before: "HostLosses", host: str) -> bool:
        """False if the free room shows that the loss strands no more than before, in any order."""
        if (margins := self._margins_of(host)) is None:
            return True
        at_risk = sum(margin < len(margins) for margin in margins.values())
        return bool(at_risk) and at_risk > [*(before._margins_of(host) or {}).values()].count(0)

    def _replayed(self, host: str, guests: Sequence[Request]) -> Stranding:
        if not (guests or self._by_ha):
            return Stranding()
        if (key := (host, *map(guest_kind, guests))) not in self._known:
            self.decisions += len(guests)
            if self._trusts_room:
                self._known[key] = Stranding(self.evacuator.homeless([host], guests))
            else:
                found = self.evacuator.replay([host], lambda _: guests)
                self._known[key] = Stranding(tuple(found.homeless), found.overfills)
        return self._known[key]

    def of_zone(self, zone: str, hosts: Collection[str], budget: Budget) -> list[str]:
        """The guests that the loss of these hosts leaves without a home. May raise TimeoutError."""
        tied = [guest.name for guest in self.evacuator.guests_of(hosts) if guest.zone == zone]
        free = [guest for guest in self.evacuator.guests_of(hosts) if guest.zone != zone]
        if self._trusts_room:
            return [*tied, *self.evacuator.homeless(hosts, free, budget)]
        return list(dict.fromkeys((*tied, *self.evacuator.replay(hosts, lambda _: free).homeless)))

    def has_ample_room(self, host: str) -> bool:
        """Whether each guest is sure of a home, wherever the scheduler puts the others first."""
        margins = self._margins_of(host)
        return margins is not None and min(margins.values(), default=inf) >= len(margins)

    def _margins_of(self, host: str) -> dict[Request, float] | None:
        """For each guest, the last turn in which it is sure of a home. With 0 it never finds one.

        None if the free room cannot tell.
        """
        if host not in self._margins:
            self._margins[host] = None
            if self._trusts_room and not self.evacuator.frees_allocations([host]):
                guests = self.evacuator.guests_of([host])
                rooms = {guest: room for guest in guests if (room := self._room_for(guest))}
                if len(rooms) == len(guests):
                    self._margins[host] = {g: self._margin(g, host, rooms) for g in guests}
        return self._margins[host]

    def _margin(self, guest: Request, host: str, rooms: Mapping[Request, _Room]) -> float:
        problem, (use, hosts, count) = self.evacuator.free.problem, rooms[guest]
        group = guest.group if guest.group and guest.group.must_be_apart else None
        closed = {problem.cloud.host_index[host], *(problem.running[group] if group else ())}
        if count - len(closed) >= len(rooms):  # Each of the others fills at most one host.
            return inf
        hosts = hosts.copy()
        hosts[list(closed)] = False
        if not hosts.any():
            # A group that allows several members on a host has not closed every host of theirs.
            return 0 if not group or group.max_per_host == 1 else _OPEN
        others = [other for other in rooms if other is not guest]
        if group and any(other.group is group for other in others):
            return int(hosts.sum())
        # To fill a host, the others must take more of some row than this guest would leave.
        rows, fitting = use.nonzero()[0], (rooms[other] for other in others)
        total = sum((room.use for room in fitting if room.host_count), 0 * use)[rows]
        to_fill = np.sort(problem.free[hosts][:, rows] - use[rows] + 1, axis=0).cumsum(axis=0)
        return inf if (to_fill <= total).sum() < len(to_fill) else len(to_fill)

    def _room_for(self, guest: Request) -> _Room | None:
        """None unless it takes the same on every host, and the scheduler agrees that it fits."""
        group = guest.group
        key = self.evacuator.shape_key(guest), group and group.policy
        if key not in self._rooms:
            self._rooms[key] = None
            if guest.demand.topology or guest.demand.devices or (group and group.must_be_together):
                return None
            free = self.evacuator.free
            ways, hosts = {way for fit, _ in free.fits(guest) for way in fit.ways}, free.most(guest)
            shared = (row for way in ways for row, _ in way.shared_usage)
            if len(ways) == 1 and all(free.problem.shared_free[row] for row in shared):
                use = np.array(ways.pop().vector(free.problem.free.shape[1]))
                count = int(np.count_nonzero(hosts))
                if (count and key in self._accepted) or bool(count) == self._lands(guest):
                    self._rooms[key] = _Room(use, hosts > 0, count)
                    self._accepted.update([key] if count else ())
        return self._rooms[key]

    def _lands(self, guest: Request) -> bool:
        return isinstance(self.evacuator.scheduler.fork().place(guest), Placement)
