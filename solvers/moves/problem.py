"""A running cloud in rows and ways: who may move, what each holds, and what a move costs."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from instances import Cloud, Group, Request, Rules, Server, inventory_key
from instances.formats.fields import exact
from instances.model.running import ServerFactory
from solvers.exact.warm_start import problem_of
from solvers.model.fits import Fit, Ints
from solvers.model.modes import Way
from solvers.model.placements import placement_of
from solvers.model.rows import Limit, Row, server_usage

NOWHERE = -1


@dataclass(frozen=True)
class MoveLimits:
    """What a plan may do, and what it should do least of."""

    minimize: Literal["moves", "memory"] = "moves"
    max_moves: int | None = None
    max_fill: float = 1
    keep: frozenset[str] = frozenset()
    """The names of the servers that stay."""
    live_only: bool = False


class Held(NamedTuple):
    """What one guest takes of its host's rows, and of the cloud-wide rows."""

    rows: Ints
    shared: Ints


def needs_downtime(cloud: Cloud) -> set[Server]:
    """The running servers that cannot move live: those with devices, or in an affinity group."""
    return {
        s
        for s in cloud.servers
        if s.status != "SHUTOFF" and (s.demand.devices or (s.group and s.group.must_be_together))
    }


def reasons_to_stay(cloud: Cloud, limits: MoveLimits) -> dict[Server, str]:
    """The servers that no plan moves, each with the reason."""
    downtime = needs_downtime(cloud) if limits.live_only else set()
    busy = {move.server for move in cloud.migrations or ()}
    busy |= {held.consumer for held in cloud.allocations}
    reasons = {}
    together: dict[Group, list[Server]] = {}
    for server in cloud.servers:
        if server.name in limits.keep:
            reasons[server] = "it is kept"
        elif server in downtime:
            reasons[server] = "it cannot move live"
        elif not cloud.host_named[server.placement.host].up:
            reasons[server] = "its host is down"
        elif not busy.isdisjoint((server.name, server.id)):
            reasons[server] = "it is being moved, or holds an allocation elsewhere"
        if server.group and server.group.must_be_together:
            together.setdefault(server.group, []).append(server)
    for group, members in together.items():
        if len({s.placement.host for s in members}) > 1:
            reasons |= dict.fromkeys(members, f"its affinity group {group.name} is already split")
        elif not reasons.keys().isdisjoint(members):
            reasons = dict.fromkeys(members, f"a member of its group {group.name} stays") | reasons
    return reasons


class MoveProblem:
    """Guests go by position: first the servers that may move, and then the `new` guests."""

    def __init__(
        self, cloud: Cloud, rules: Rules, limits: MoveLimits, new: Sequence[Request] = ()
    ) -> None:
        self.cloud, self.rules, self.limits = cloud, rules, limits
        self.staying = reasons_to_stay(cloud, limits)
        self.servers = [server for server in cloud.servers if server not in self.staying]
        self.packing = problem_of(cloud.with_requests(new).evict(self.servers).under(rules))
        """The problem of placing every guest anew, around the servers that stay."""
        self.guests = self.packing.cloud.requests
        self.new = range(len(self.servers), len(self.guests))
        item_of = {r: n for n, item in enumerate(self.packing.items) for r in item.requests}
        self.item = [item_of[guest] for guest in self.guests]
        homes = [cloud.host_index[server.placement.host] for server in self.servers]
        self.home = np.array(homes + [NOWHERE] * len(new), dtype=np.int64)
        self.memory = np.array([s.demand.flavor.ram for s in self.servers] + [0] * len(new), int)
        self.weight = self.memory if limits.minimize == "memory" else np.sign(self.memory)
        """What one move of each guest adds to the objective."""
        self._held: dict[Hashable, Held] = {}
        self._hosts_by_fit: dict[int, list[tuple[Fit, Ints]]] = {}
        self.at_home = [self._running(s, host) for s, host in zip(self.servers, homes, strict=True)]
        self.room = self._room()
        """By host and row, what is free when all of the guests are away."""

    @cached_property
    def units(self) -> list[list[int]]:
        """For each guest, those that move with it, itself included: its hard affinity group."""
        groups: dict[Hashable, list[int]] = {}
        units = []
        for index, guest in enumerate(self.guests):
            joint = guest.group and guest.group.must_be_together
            units.append(groups.setdefault(guest.group if joint else index, []))
            units[-1].append(index)
        return units

    def shape(self, guest: int) -> int:
        return self.packing.items[self.item[guest]].shape

    def fits(self, guest: int) -> list[tuple[Fit, Ints]]:
        """Each of the guest's fits, with the hosts on which it holds."""
        if (shape := self.shape(guest)) not in self._hosts_by_fit:
            self._hosts_by_fit[shape] = list(self.packing.hosts_by_fit(shape))
        return self._hosts_by_fit[shape]

    def ways(self, guest: int, host: int) -> Iterator[Way]:
        if fit := self.packing.kinds[self.packing.kind_of[host]].fits.get(self.shape(guest)):
            yield from fit.ways

    def held(self, guest: int, host: int, way: Way | None) -> Held:
        """A way of None is the server as it runs today."""
        if way is None:
            return self.at_home[guest]
        request, target = self.guests[guest], self.cloud.hosts[host]
        # Once it runs, a NUMA guest also holds rows against which its arrival was not checked.
        runs = request.demand.topology and guest not in self.new
        key = (way, request.demand, inventory_key(target)) if runs else way
        if key not in self._held:
            if runs:
                placed = ServerFactory().placed(request, placement_of(request, target, way), target)
                self._held[key] = self._running(placed, host)
            else:
                self._held[key] = self._vectors(dict(way.usage), dict(way.shared_usage))
        return self._held[key]

    def _running(self, server: Server, host: int) -> Held:
        registry = self.packing.compiler.registry
        used = server_usage(self.cloud.hosts[host], server).items()
        local, shared = (
            {rows[row]: amount for row, amount in used if row in rows}
            for rows in (registry.rows, registry.shared_rows)
        )
        key = tuple(local.items()), tuple(shared.items())
        return self._held.get(key) or self._held.setdefault(key, self._vectors(local, shared))

    def _vectors(self, local: dict[int, int], shared: dict[int, int]) -> Held:
        sizes = (local, self.packing.free.shape[1]), (shared, len(self.packing.shared_free))
        return Held(*(np.array([of.get(n, 0) for n in range(k)], np.int64) for of, k in sizes))

    def _room(self) -> Ints:
        room, rows = self.packing.free.copy(), self.packing.compiler.registry.rows
        share = exact(self.limits.max_fill)
        for resource in ("VCPU", "PCPU", "MEMORY_MB") if share < 1 else ():
            if (row := rows.get(Row(Limit.INVENTORY, 0, resource))) is not None:
                for index, host in enumerate(self.cloud.hosts):
                    if inventory := host.hardware.root.inventories.get(resource):
                        room[index, row] -= inventory.capacity - int(share * inventory.capacity)
        return room
