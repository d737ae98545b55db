"""A running cloud in rows and ways: who may move, what each holds, and what a move costs."""

from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np

from instances.formats.fields import exact
from instances.mobility.rule import Mobility
from instances.model.cloud import Cloud
from instances.model.groups import Group
from instances.model.guests import Request, Server
from instances.model.ha import apart_rules, are_kept_apart
from instances.model.host import Host
from instances.model.likeness import fit_key, inventory_key
from instances.model.running import ServerFactory
from solvers.exact.warm_start import problem_of
from solvers.greedy.policy import Policy
from solvers.model.fits import Fit, Ints, Mask
from solvers.model.modes import Way
from solvers.model.placements import placement_of
from solvers.model.rows import Limit, Row, server_usage
from solvers.moves.limits import Leeway, MoveLimits
from solvers.moves.load_rows import LoadRows, has_load_rows

NOWHERE = -1
_Guest = TypeVar("_Guest", Request, Server)


class Held(NamedTuple):
    """What one guest takes of its host's rows, and of the cloud-wide rows."""

    rows: Ints
    shared: Ints


def _in_group(guest: _Guest, group: Group | None) -> _Guest:
    return guest if guest.group is group else replace(guest, group=group)


class MoveProblem:
    """Guests go by position: first the servers that may move, and then the `new` guests.

    The hosts in `leaving` are being taken out of service.
    """

    def __init__(
        self,
        cloud: Cloud,
        policy: Policy,
        limits: MoveLimits,
        new: Sequence[Request] = (),
        leaving: Collection[str] = (),
    ) -> None:
        self.cloud, self.policy, self.limits = cloud, policy, limits
        self.mobility = Mobility(cloud, policy.nova_config, leaving)
        self.leeway = Leeway(self.mobility, limits)
        self.staying = self.leeway.reasons_to_stay()
        self.servers = [server for server in cloud.servers if server not in self.staying]
        self.packing = problem_of(self._with_all_evicted(new).under(policy.rules))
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
        self._suits: dict[Hashable, int] = {}
        self._suited: list[Mask] = []
        self.at_home = [self._running(s, host) for s, host in zip(self.servers, homes, strict=True)]
        self.room = self._room()
        """By host and row, what is free when all of the guests are away."""
        measured = has_load_rows(cloud, limits.ceilings)
        self.load = LoadRows(cloud, self.servers, limits.ceilings) if measured else None
        """The rows of measured load as the cloud runs today, if there are any."""

    def _with_all_evicted(self, new: Sequence[Request]) -> Cloud:
        cloud, group = (
            self.cloud.with_requests(new).evict(self.servers, self.leeway.targets),
            self.leeway.group,
        )
        if not self.limits.keep_soft:
            return cloud
        evicted = zip(cloud.requests, self.servers, strict=False)
        requests = (*(_in_group(guest, group(server)) for guest, server in evicted), *new)
        servers = tuple(_in_group(server, group(server)) for server in cloud.servers)
        groups = dict.fromkeys(g.group for guests in (requests, servers) for g in guests if g.group)
        numbered = {str(number): group for number, group in enumerate(groups)}
        return replace(cloud, servers=servers, requests=requests, groups=numbered)

    @cached_property
    def opponents(self) -> dict[int, tuple[list[int], list[int]]]:
        """For a guest in negative rules besides its group: the others in them, and their hosts.

        The first list has the guests that may move, and the second the hosts of those that stay.
        """
        ruled = [n for n, guest in enumerate(self.guests) if apart_rules(guest)]
        fixed, found = list(filter(apart_rules, self.staying)), {}
        for index, guest in ((index, self.guests[index]) for index in ruled):
            moving = [n for n in ruled if n != index and are_kept_apart(guest, self.guests[n])]
            hosts = (server.placement.host for server in fixed if are_kept_apart(guest, server))
            found[index] = moving, [self.cloud.host_index[name] for name in hosts]
        return found

    def onward(self, guest: int, source: int, live: bool = False) -> Mask:
        """The hosts that the guest can migrate to from this one, if need be with no downtime."""
        if guest in self.new:
            return self.cloud.mask(None)
        start = self.cloud.hosts[self.home[guest] if source == NOWHERE else source].name
        purpose = "live" if live else self.limits.purpose
        return self.cloud.mask(self.mobility.targets(self.servers[guest], purpose, start))

    def suitability(self, guest: Request) -> int:
        """The number of the set of hosts that `suited` gives."""
        compiler = self.packing.compiler
        if (key := (guest.demand, guest.zone, compiler.rules.guest_key(guest))) not in self._suits:
            firsts, class_of = self._host_classes
            hosts = np.array([bool(fit) for [fit] in compiler.fits([guest], firsts)], bool)[
                class_of
            ]
            same = (n for n, known in enumerate(self._suited) if np.array_equal(known, hosts))
            self._suits[key] = next(same, len(self._suited))
            self._suited += [hosts] * (self._suits[key] == len(self._suited))
        return self._suits[key]

    @cached_property
    def _host_classes(self) -> tuple[list[Host], Ints]:
        """One of each class of hosts that the same guests fit, and the class of each host."""
        firsts: dict[Hashable, tuple[int, Host]] = {}
        rules, hosts = self.packing.compiler.rules, self.cloud.hosts
        numbers = [firsts.setdefault(fit_key(h, rules), (len(firsts), h))[0] for h in hosts]
        return [host for _, host in firsts.values()], np.array(numbers, dtype=np.int64)

    def suited(self, guest: Request) -> Mask:
        """The hosts in service that could boot it when empty, wherever it runs now."""
        number = self.suitability(guest)
        return self._suited[number]

    def has_choice(self, guest: int) -> bool:
        """Whether the host alone may leave open how the guest lands."""
        demand = self.guests[guest].demand
        return bool(demand.topology or demand.devices) or self._has_ways[self.shape(guest)]

    @cached_property
    def _has_ways(self) -> list[bool]:
        return [any(len(fit.ways) > 1 for fit in fits) for fits in self.packing.fits_of_shape]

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

    def units_of(self, guests: Iterable[int]) -> list[list[int]]:
        """The units that these guests are in, each once."""
        return list({self.units[guest][0]: self.units[guest] for guest in guests}.values())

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

    def is_sampled(self, guest: int, host: int) -> bool:
        """Whether the guest has more ways there than `ways` lists."""
        fit = self.packing.kinds[self.packing.kind_of[host]].fits.get(self.shape(guest))
        return bool(fit and not fit.complete)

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
        at = server.placement
        if at.cells or at.providers or at.pci:
            return self._in_rows(server, host)
        key = frozenset(server.resources.items())
        return self._held.get(key) or self._held.setdefault(key, self._in_rows(server, host))

    def _in_rows(self, server: Server, host: int) -> Held:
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
        for resource in ("VCPU", "PCPU", "MEMORY_MB"):
            ceilings = self.limits.most_vcpus if resource == "VCPU" else {}
            row = rows.get(Row(Limit.INVENTORY, 0, resource))
            for index, host in enumerate(self.cloud.hosts if share < 1 or ceilings else ()):
                if row is not None and (capacity := host.hardware.capacity(resource)):
                    most = min(int(share * capacity), ceilings.get(host.name, capacity))
                    room[index, row] -= capacity - most
        return room
