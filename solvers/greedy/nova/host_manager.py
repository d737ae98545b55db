"""All hosts as they stand now: a state for each, and the weighers' inputs as columns."""

from collections import Counter
from collections.abc import Iterable, Mapping
from copy import copy
from dataclasses import dataclass, replace
from itertools import chain, count

import numpy as np
from numpy.typing import NDArray

from instances.formats.schema import AllocationSpec
from instances.model.cloud import Cloud
from instances.model.demand import Demand
from instances.model.groups import Group
from instances.model.guests import Request, Server
from instances.model.host import Host
from instances.model.likeness import inventory_key
from instances.nova.images import known_properties
from instances.nova.releases import Release
from solvers.greedy.host_counts import HostCounts
from solvers.greedy.nova.holdings import allocation_holding, holding_of
from solvers.greedy.nova.state import Holding, HostState, Layout, PciTracking

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]

_COLUMNS = (
    *("free_ram_mb", "free_disk_mb", "vcpu_limit", "vcpus_used", "free_devices"),
    *("failed_builds", "guests", "reports", "present", "versions"),
)


class HostManager:
    """The state of every host, and a column for each figure that the weighers read."""

    def __init__(self, cloud: Cloud, tracking: PciTracking, release: Release) -> None:
        self.cloud, self._release = cloud, release
        self.hosts = hosts = cloud.hosts
        layouts: dict[object, Layout] = {}
        self.states: list[HostState] = []
        for host in hosts:
            if (key := inventory_key(host)) not in layouts:
                layouts[key] = Layout(host, tracking, release)
            self.states.append(layouts[key].empty)
        self._tabulate()
        self.shared_free = {
            (provider, resource): inventory.capacity
            for provider in cloud.shared_providers
            for resource, inventory in provider.inventories.items()
        }
        self.present = np.ones(len(hosts), np.bool_)
        """False for a host that has been excluded."""
        self.versions = np.zeros(len(hosts), np.uint32)
        """Each change to a host gives it a number that no copy has used, so copies share caches."""
        self._next_version = count(1)
        self.free_ram_mb = _column(_unreserved(host, "MEMORY_MB") for host in hosts)
        self.free_disk_mb = _column(_unreserved(host, "DISK_GB") * 1024 for host in hosts)
        self.vcpu_limit = _column(_vcpus(host)[0] for host in hosts)
        self.vcpus_used = _column(_vcpus(host)[1] for host in hosts)
        self.free_devices = _column(sum(state.devices) for state in self.states)
        self.failed_builds = _column(host.failed_builds for host in hosts)
        self.guests = np.zeros(len(hosts))
        self.reports = np.zeros(len(hosts))
        """How often each host has told the scheduler that a guest came or went."""
        self.members, self.image_properties = HostCounts(), HostCounts()
        """They count by the name of a server group, and by an image's property and value."""
        self._residents: dict[int, tuple[Request | Server, ...]] | None = None
        for server in cloud.servers:
            index = cloud.host_index[server.placement.host]
            self.change(index, server, holding_of(server, self.states[index]), +1)
        self.allocate(cloud.allocations, +1)

    def _tabulate(self) -> None:
        """Lay the states out in arrays, which compiled code can read."""
        numbers: dict[Layout, int] = {}
        layouts = (numbers.setdefault(state.layout, len(numbers)) for state in self.states)
        self.layout_of, self.layouts = np.fromiter(layouts, np.int64), tuple(numbers)
        self.free = np.fromiter(chain.from_iterable(s.free for s in self.states), np.int64)
        """What is free in the hosts' own slots, host after host. Each starts at `first_slot`."""
        self.first_slot = np.cumsum([0, *(len(state.free) for state in self.states)])

    def list_residents(self) -> None:
        """From now on, keep what `guests_on` needs. Call it before any request is placed."""
        self._residents = {
            index: tuple(self.cloud.servers_on(host.name)) for index, host in enumerate(self.hosts)
        }

    def guests_on(self, index: int) -> tuple[Request | Server, ...]:
        assert self._residents is not None
        return self._residents.get(index, ())

    def allocate(self, allocations: Iterable[AllocationSpec], sign: int) -> None:
        for allocation in allocations:
            index = self.cloud.host_index[allocation.host]
            self.hold(index, allocation_holding(allocation, self.states[index].layout), sign)

    def hold(self, index: int, holding: Holding, sign: int) -> HostState:
        state = self.states[index] = self.states[index].after(holding, sign)
        self.versions[index] = next(self._next_version)
        # Memory views are quicker than numpy for one item.
        free, first = self.free.data, self.first_slot.data[index]
        for slot, amount in holding.slots:
            if slot < state.layout.own_slots:
                free[first + slot] -= sign * amount
            else:
                self.shared_free[state.layout.slots[slot][:2]] -= sign * amount
        return state

    def change(self, index: int, guest: Request | Server, holding: Holding, sign: int) -> None:
        """The guest arrives (+1) or departs (-1)."""
        state = self.hold(index, holding, sign)
        demand, flavor = guest.demand, guest.demand.flavor
        root_gb = 0 if demand.boot_from_volume else flavor.disk
        if disk_gb := root_gb + flavor.ephemeral + flavor.swap // 1024:
            self.free_disk_mb[index] -= sign * disk_gb * 1024
        self.free_ram_mb[index] -= sign * flavor.ram
        self.vcpus_used[index] += sign * flavor.vcpus
        self.guests[index] += sign
        self.reports[index] += 1
        if self._residents is not None:
            here = [*self.guests_on(index)]
            (here.append if sign > 0 else here.remove)(guest)
            self._residents[index] = tuple(here)
        if holding.devices:
            self.free_devices[index] = sum(max(free, 0) for free in state.devices)
        if guest.group:
            self.members.add(guest.group.name, index, sign)
        if demand.image_properties:
            for entry in known_properties(demand.image_properties).items():
                self.image_properties.add(entry, index, sign)

    def leave_stale_member(self, index: int, group: Group) -> bool:
        """A member was sent to this host and did not stay. Whether Nova still counts it there.

        The scheduler notes it in its cache of the host's guests, which it trusts from the host's
        second report on. Only the affinity filter asks the database instead.
        """
        if stays := bool(self.reports[index] >= 2) and group.policy != "affinity":
            self.members.add(group.name, index, 1)
        return stays

    def exclude(self, index: int) -> None:
        """The host is gone, and its running servers with it."""
        if self.present[index]:
            self.present[index], self.versions[index] = False, next(self._next_version)
            for server in self.cloud.servers_on(self.cloud.hosts[index].name):
                slots = holding_of(server, self.states[index]).slots
                self.change(index, server, Holding(slots, (), ()), -1)

    def copy(self) -> "HostManager":
        other = copy(self)
        for name in (*_COLUMNS, "states", "free", "shared_free", "members", "image_properties"):
            setattr(other, name, getattr(self, name).copy())
        other._residents = copy(self._residents)
        return other

    def moved_to(self, cloud: Cloud, tracking: PciTracking) -> "HostManager":
        """A copy on a cloud's edited and added hosts, without placing every server again."""
        changed = [
            index
            for index, host in enumerate(cloud.hosts)
            if index >= len(self.hosts) or host.hardware is not self.hosts[index].hardware
        ]
        hosts = tuple(cloud.hosts[index] for index in changed)
        blank = HostManager(replace(cloud.emptied(), hosts=hosts), tracking, self._release)
        other = self.copy()
        edited = len(changed) - (len(cloud.hosts) - len(self.hosts))
        other.cloud, other.hosts = cloud, cloud.hosts
        other.states = self.states + blank.states[edited:]
        for index, empty in zip(changed[:edited], blank.states, strict=False):
            state = self.states[index]
            slots = zip(state.free, state.layout.empty.free, empty.free, strict=True)
            free = tuple(free - was + now for free, was, now in slots)
            other.states[index] = state._replace(layout=empty.layout, free=free)
        for name in _COLUMNS:
            setattr(other, name, np.append(getattr(self, name), getattr(blank, name)[edited:]))
        other.vcpu_limit[changed] = blank.vcpu_limit
        other._tabulate()
        return other

    def changed_since(self, seen: NDArray[np.uint32]) -> Indices:
        """The hosts whose versions differ from those in `seen`, which is brought up to date."""
        changed: Indices = (self.versions != seen).nonzero()[0]
        seen[:] = self.versions
        return changed

    def unseen(self) -> NDArray[np.uint32]:
        """The versions with which a cache starts: to `changed_since`, every host is new."""
        return np.full(len(self.hosts), 2**32 - 1, np.uint32)

    def room(self, index: int, demand: Demand) -> tuple[HostState, tuple[int, ...]]:
        """A host's state, and its `shared_room`."""
        state = self.states[index]
        return state, self.shared_room(state.layout, demand) if self.shared_free else ()

    def shared_room(self, layout: Layout, demand: Demand) -> tuple[int, ...]:
        """What is free in the layout's shared slots, up to what the demand notices."""
        free, slots = self.shared_free, layout.slots[layout.own_slots :]
        return tuple(min(free[s[:2]], most_asked(demand, s.resource)) for s in slots)

    def per_host(self, counts: Mapping[int, int]) -> Floats:
        column = np.zeros(len(self.hosts))
        column[list(counts)] = list(counts.values())
        return column


def most_asked(demand: Demand, resource: str) -> int:
    """The most that either query asks for. The fallback takes every vCPU as VCPU."""
    return max(demand.resources.get(resource, 0), demand.flavor.vcpus * (resource == "VCPU"))


@dataclass(frozen=True, slots=True)
class HostView:
    """What a custom weigher may read of a host. It is current only during the call."""

    _manager: HostManager
    _index: int

    @property
    def host(self) -> Host:
        return self._manager.hosts[self._index]

    @property
    def guests(self) -> int:
        return int(self._manager.guests[self._index])

    def capacity(self, resource: str) -> int:
        """Over the host, its child providers and its PCI pools; shared providers are left out."""
        return free_by_class(self._manager.states[self._index].layout.empty)[resource]

    def free(self, resource: str) -> int:
        return free_by_class(self._manager.states[self._index])[resource]

    @property
    def free_pinned_cpus(self) -> Mapping[int, int]:
        """The free dedicated CPUs, by cell id."""
        state = self._manager.states[self._index]
        cells = zip(state.layout.cells, state.cells, strict=True)
        return {cell.id: sum(now.cores) for cell, now in cells}

    @property
    def free_devices(self) -> Mapping[str, int]:
        """The free PCI devices, by pool name."""
        state = self._manager.states[self._index]
        return {p.name: n for p, n in zip(state.layout.pools, state.devices, strict=True)}

    def members(self, group: Group) -> int:
        return self._manager.members[group.name][self._index]


def free_by_class(state: HostState) -> Counter[str]:
    """What is free of each resource class, PCI devices included."""
    layout = state.layout
    free: Counter[str] = Counter()
    for slot, amount in zip(layout.slots, state.free, strict=False):
        if slot.provider not in layout.pool_of:
            free[slot.resource] += amount
    for pool, amount in zip(layout.pools, state.devices, strict=True):
        free[pool.resource_class] += amount
    return free


def _column(values: Iterable[float]) -> Floats:
    return np.fromiter(values, np.float64)


def _unreserved(host: Host, resource: str) -> int:
    inventory = host.hardware.root.inventories.get(resource)
    return inventory.total - inventory.reserved if inventory else 0


def _vcpus(host: Host) -> tuple[float, int]:
    """The limit and what is reserved. Unlike Placement, the weigher applies the ratio first."""
    inventory = host.hardware.root.inventories.get("VCPU")
    return (
        (inventory.total * inventory.allocation_ratio, inventory.reserved) if inventory else (0, 0)
    )
