"""What the loss of one host strands, in several orders of evacuation."""

from collections.abc import Collection, Hashable, Sequence
from random import Random
from typing import NamedTuple

import numpy as np

from instances.formats.result import Placement
from instances.model.guests import Request
from solvers.greedy.policy import Policy
from solvers.model.fits import Ints
from solvers.sizing.evacuation import Evacuator, Order, guest_kind
from solvers.sizing.ha_recovery import HaEvacuator

_ROOMIEST = 128  # Ample room is looked for on this many hosts.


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
    """What a kind of guest takes by row, and the roomiest hosts that could take one."""

    use: Ints
    hosts: Ints


class HostLosses:
    """Replays the loss of a host, unless there is room for its guests in any order."""

    def __init__(self, evacuator: Evacuator, policy: Policy) -> None:
        self.evacuator = evacuator
        self._by_ha = isinstance(self.evacuator, HaEvacuator)
        self.orders = ORDERS[:1] if self._by_ha else ORDERS
        self._trusts_room = policy.refuses_only_without_room and not self._by_ha
        self._rooms: dict[Hashable, _Room | None] = {}
        self._ample: dict[str, bool] = {}
        self._known: dict[Hashable, Stranding] = {}

    def stranding(self, host: str, order: Order = tuple) -> Stranding:
        if self.has_ample_room(host):
            return Stranding()
        kinds = map(guest_kind, order(self.evacuator.guests_of([host])))
        if (key := (host, *kinds)) not in self._known:
            found = self.evacuator.replay([host], order)
            self._known[key] = Stranding(tuple(found.homeless), found.overfills)
        return self._known[key]

    def of_zone(self, zone: str, hosts: Collection[str]) -> list[str]:
        """The guests that the loss of all these hosts leaves without a home."""
        tied = [guest.name for guest in self.evacuator.guests_of(hosts) if guest.zone == zone]
        others = self.evacuator.replay(hosts, lambda guests: [g for g in guests if g.zone != zone])
        return list(dict.fromkeys((*tied, *others.homeless)))

    def has_ample_room(self, host: str) -> bool:
        """Whether each guest is sure of a home, wherever the scheduler puts the others first."""
        if host not in self._ample:
            guests = self.evacuator.guests_of([host])
            self._ample[host] = self._is_ample(host, guests) if self._trusts_room else False
        return self._ample[host]

    def _is_ample(self, host: str, guests: Sequence[Request]) -> bool:
        rooms = [room for guest in guests if (room := self._room_for(guest))]
        if len(rooms) < len(guests):
            return False
        problem, total = self.evacuator.free.problem, sum(room.use for room in rooms)
        apart = (g.group if g.group and g.group.must_be_apart else None for g in guests)
        kinds = {(id(room), group): room for room, group in zip(rooms, apart, strict=True)}
        for (_, group), (use, hosts) in kinds.items():
            closed = [problem.cloud.host_index[host], *(problem.running[group] if group else ())]
            hosts = hosts[~np.isin(hosts, closed)] if group else hosts[hosts != closed[0]]
            if len(hosts) >= len(guests):  # Each of the others spoils at most one host.
                continue
            # To spoil a host, the others must spend a share of all that they take of some row.
            rows = use.nonzero()[0]
            to_spoil = problem.free[hosts][:, rows] - use[rows] + 1
            shares = (to_spoil / np.maximum(total - use, 0.5)[rows]).min(axis=1, initial=np.inf)
            if group or not (shares.max(initial=0) > 1 or shares.sum() > len(rows)):
                return False
        return True

    def _room_for(self, guest: Request) -> _Room | None:
        """None unless the guest takes the same on every host, and the scheduler accepts it."""
        free, group = self.evacuator.free, guest.group
        key = free.problem.shape_of(guest), group and group.policy
        if key not in self._rooms:
            ways = {way for fit, _ in free.fits(guest) for way in fit.ways}
            plain = not (guest.demand.topology or guest.demand.devices or len(ways) != 1)
            self._rooms[key] = None
            if plain and not (group and group.must_be_together) and self._lands(guest):
                most, way = free.most(guest), ways.pop()
                if all(free.problem.shared_free[row] for row, _ in way.shared_usage):
                    hosts = np.argsort(-most, kind="stable")[:_ROOMIEST]
                    use = np.array(way.vector(free.problem.free.shape[1]))
                    self._rooms[key] = _Room(use, hosts[most[hosts] > 0])
        return self._rooms[key]

    def _lands(self, guest: Request) -> bool:
        return isinstance(self.evacuator.scheduler.fork().place(guest), Placement)
