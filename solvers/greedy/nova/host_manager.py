"""All hosts as they stand now: their arrays, and the cells, devices and groups beside those."""

from array import array
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from instances.formats.schema import AllocationSpec
from instances.model.cloud import Cloud
from instances.model.demand import Demand
from instances.model.groups import Group
from instances.model.guests import Request, Server
from instances.model.hardware import Provider
from instances.model.host import Host
from instances.model.likeness import inventory_key
from instances.nova.config import NovaConfig
from instances.nova.images import known_properties
from solvers.greedy.host_counts import HostCounts
from solvers.greedy.nova import arrays as at
from solvers.greedy.nova.arrays import Floats, Hosts, Indices, Ints
from solvers.greedy.nova.compilation import viewed
from solvers.greedy.nova.decisions import count_guest, touch
from solvers.greedy.nova.holdings import allocation_holding, holding_of, slots_of
from solvers.greedy.nova.state import Holding, HostState, Layout, PciTracking, layout_of

_MOST_DEVICES = 100  # PCIWeigher stops counting one short of this


class HostManager:
    """The state of every host, and the figures that the weighers read."""

    def __init__(self, cloud: Cloud, tracking: PciTracking, config: NovaConfig) -> None:
        self.cloud, self._config = cloud, config
        self.hosts = hosts = cloud.hosts
        layouts: dict[object, Layout] = {}
        states = []
        for host in hosts:
            if (key := inventory_key(host)) not in layouts:
                layouts[key] = layout_of(
                    host.hardware, host.shared_providers, tracking, config.release
                )
            states.append(layouts[key].empty)
        shared = {
            (provider, resource): inventory.capacity
            for provider in cloud.shared_providers
            for resource, inventory in provider.inventories.items()
        }
        self.shared_slots = {key: number for number, key in enumerate(shared)}
        self._tabulate(states, shared.values(), _empty_figures(hosts))
        for index in range(len(hosts)):
            self._count_cells_and_devices(index)
        self.members, self.image_properties = HostCounts(), HostCounts()
        """They count by the name of a server group, and by an image's property and value."""
        self._residents: dict[int, tuple[Request | Server, ...]] | None = None
        for server in cloud.servers:
            index = cloud.host_index[server.placement.host]
            self.change(index, server, holding_of(server, self._states[index]), +1)
        self.allocate(cloud.allocations, +1)

    def _tabulate(
        self, states: Sequence[HostState], shared: Iterable[int], figures: Floats
    ) -> None:
        """Lay the states out in arrays, which compiled code can read."""
        self._states = [*states]
        """Each host's layout, cells and devices. Its slots are as of `_state_versions`."""
        self._state_versions = array("q", bytes(8 * len(states)))
        numbers: dict[Layout, int] = {}
        numbered = [numbers.setdefault(state.layout, len(numbers)) for state in states]
        self.layouts, blocks = tuple(numbers), -(-len(states) // at.BLOCK)
        sizes = len(self.shared_slots), *(len(state.free) for state in states)
        arrays = Hosts(
            free=np.fromiter(chain(shared, *(state.free for state in states)), np.int64),
            first_slot=np.cumsum(sizes, dtype=np.int64),
            layout_of=np.array(numbered, np.int64),
            present=np.ones(len(states), np.bool_),
            versions=np.zeros(len(states), np.int64),
            last_version=np.zeros(1, np.int64),
            figures=figures,
            lowest=np.zeros((at.BOUNDED, blocks)),
            highest=np.zeros((at.BOUNDED, blocks)),
            outdated=np.ones(blocks, np.bool_),
        )
        self._use(arrays)

    def _use(self, arrays: Hosts) -> None:
        self.arrays, self.present, self.figures = arrays, arrays.present, arrays.figures
        self.views: Hosts = viewed(arrays)
        """The same memory, for reading and writing single items."""

    def state(self, index: int) -> HostState:
        views = self.views
        if self._state_versions[index] != views.versions[index]:
            self._state_versions[index] = views.versions[index]
            layout, _, cells, devices = self._states[index]
            free = views.free[views.first_slot[index] : views.first_slot[index + 1]]
            self._states[index] = HostState(layout, tuple(free), cells, devices)
        return self._states[index]

    def layout(self, index: int) -> Layout:
        return self._states[index].layout

    def figure(self, figure: int, index: int) -> int:
        return int(self.views.figures[figure, index])

    @property
    def shared_free(self) -> dict[tuple[Provider, str], int]:
        return dict(zip(self.shared_slots, self.views.free, strict=False))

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
            self.hold(index, allocation_holding(allocation, self.layout(index)), sign)

    def hold(self, index: int, holding: Holding, sign: int) -> None:
        views, parts = self.views, self._states[index]
        layout, first = parts.layout, views.first_slot[index]
        for slot, amount in holding.slots:
            own = slot < layout.own_slots
            place = first + slot if own else self.shared_slots[layout.slots[slot][:2]]
            views.free[place] -= sign * amount
        if holding.cells or holding.devices:
            self._states[index] = parts.after(Holding((), holding.cells, holding.devices), sign)
            self._count_cells_and_devices(index)
        touch(views, index)

    def _count_cells_and_devices(self, index: int) -> None:
        state, figures = self._states[index], self.views.figures
        figures[at.PINNABLE, index] = state.pinnable
        figures[at.FREE_DEVICES, index] = free = state.free_devices
        figures[at.FEW_DEVICES, index] = _MOST_DEVICES - min(free, _MOST_DEVICES - 1)

    def count_build(self, index: int, failed: bool) -> None:
        """A host's count of failed builds grows with each, and is cleared by a success."""
        figures = self.views.figures
        figures[at.FAILED_BUILDS, index] = figures[at.FAILED_BUILDS, index] + 1 if failed else 0
        self.views.outdated[index // at.BLOCK] = True

    def change(self, index: int, guest: Request | Server, holding: Holding, sign: int) -> None:
        """The guest arrives (+1) or departs (-1)."""
        demand = guest.demand
        self.hold(index, holding, sign)
        count_guest(self.views, index, *weighed_size(demand), sign)
        if self._residents is not None:
            here = [*self.guests_on(index)]
            (here.append if sign > 0 else here.remove)(guest)
            self._residents[index] = tuple(here)
        if guest.group:
            self.members.add(guest.group.name, index, sign)
        if demand.image_properties and self._config.image_props_weight_multiplier:
            for entry in known_properties(demand.image_properties).items():
                self.image_properties.add(entry, index, sign)

    def leave_stale_member(self, index: int, group: Group) -> bool:
        """A member was sent to this host and did not stay. Whether Nova still counts it there.

        The scheduler notes it in its cache of the host's guests, which it trusts from the host's
        second report on. Only the affinity filter asks the database instead.
        """
        if stays := self.figure(at.REPORTS, index) >= 2 and group.policy != "affinity":
            self.members.add(group.name, index, 1)
        return stays

    def exclude(self, index: int) -> None:
        """The host is gone, and its running servers with it."""
        if self.present[index]:
            self.present[index] = False
            touch(self.views, index)
            for server in self.cloud.servers_on(self.cloud.hosts[index].name):
                slots = slots_of(server, self.layout(index))
                self.change(index, server, Holding(slots, (), ()), -1)

    def copy(self) -> "HostManager":
        other = copy(self)
        changing = "free", "present", "versions", "figures", "lowest", "highest", "outdated"
        other._use(self.arrays._replace(**{n: getattr(self.arrays, n).copy() for n in changing}))
        for name in ("_states", "members", "image_properties"):
            setattr(other, name, getattr(self, name).copy())
        other._state_versions = self._state_versions[:]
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
        blank = HostManager(replace(cloud.emptied(), hosts=hosts), tracking, self._config)
        other = self.copy()
        edited = len(changed) - (len(cloud.hosts) - len(self.hosts))
        other.cloud, other.hosts = cloud, cloud.hosts
        empties = [*map(blank.state, range(len(hosts)))]
        states = [*map(self.state, range(len(self.hosts))), *empties[edited:]]
        for index, empty in zip(changed[:edited], empties, strict=False):
            state = states[index]
            slots = zip(state.free, state.layout.empty.free, empty.free, strict=True)
            free = tuple(free - was + now for free, was, now in slots)
            states[index] = state._replace(layout=empty.layout, free=free)
        figures = np.ascontiguousarray(np.hstack((self.figures, blank.figures[:, edited:])))
        figures[at.VCPU_LIMIT, changed] = blank.figures[at.VCPU_LIMIT]
        figures[at.FREE_VCPUS] = figures[at.VCPU_LIMIT] - figures[at.VCPUS_USED]
        other._tabulate(states, self.shared_free.values(), figures)
        other.present[: len(self.hosts)] = self.present
        return other

    def changed_since(self, seen: Ints) -> Indices:
        """The hosts whose versions differ from those in `seen`, which is brought up to date."""
        changed: Indices = (self.arrays.versions != seen).nonzero()[0]
        seen[:] = self.arrays.versions
        return changed

    def unseen(self) -> Ints:
        """The versions with which a cache starts: to `changed_since`, every host is new."""
        return np.full(len(self.hosts), -1, np.int64)

    def room(self, index: int, demand: Demand) -> tuple[HostState, tuple[int, ...]]:
        """A host's state, and what is free in its shared slots, up to what the demand notices."""
        state = self.state(index)
        if not self.shared_slots:
            return state, ()
        layout = state.layout
        return state, self.shared_room((s[:2] for s in layout.slots[layout.own_slots :]), demand)

    def shared_room(self, slots: Iterable[tuple[Provider, str]], demand: Demand) -> tuple[int, ...]:
        free, numbers = self.views.free, self.shared_slots
        return tuple(min(free[numbers[key]], most_asked(demand, key[1])) for key in slots)

    def per_host(self, counts: Mapping[int, int]) -> Floats:
        column = np.zeros(len(self.hosts))
        column[list(counts)] = list(counts.values())
        return column


def weighed_size(demand: Demand) -> tuple[int, int, int]:
    """The MiB of memory, the MiB of disk and the vCPUs by which the weighers see a host fill."""
    flavor = demand.flavor
    root_gb = 0 if demand.boot_from_volume else flavor.disk
    return flavor.ram, (root_gb + flavor.ephemeral + flavor.swap // 1024) * 1024, flavor.vcpus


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
        return self._manager.figure(at.GUESTS, self._index)

    def capacity(self, resource: str) -> int:
        """Over the host, its child providers and its PCI pools; shared providers are left out."""
        return free_by_class(self._manager.layout(self._index).empty)[resource]

    def free(self, resource: str) -> int:
        return free_by_class(self._manager.state(self._index))[resource]

    @property
    def free_pinned_cpus(self) -> Mapping[int, int]:
        """The free dedicated CPUs, by cell id."""
        state = self._manager.state(self._index)
        cells = zip(state.layout.cells, state.cells, strict=True)
        return {cell.id: sum(now.cores) for cell, now in cells}

    @property
    def free_devices(self) -> Mapping[str, int]:
        """The free PCI devices, by pool name."""
        state = self._manager.state(self._index)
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


def _empty_figures(hosts: Sequence[Host]) -> Floats:
    figures = np.zeros((at.FIGURES, len(hosts)))
    figures[at.FREE_RAM_MB] = [_unreserved(host, "MEMORY_MB") for host in hosts]
    figures[at.FREE_DISK_MB] = [_unreserved(host, "DISK_GB") * 1024 for host in hosts]
    figures[at.VCPU_LIMIT] = [_vcpus(host)[0] for host in hosts]
    figures[at.VCPUS_USED] = [_vcpus(host)[1] for host in hosts]
    figures[at.FREE_VCPUS] = figures[at.VCPU_LIMIT] - figures[at.VCPUS_USED]
    figures[at.FAILED_BUILDS] = [host.failed_builds for host in hosts]
    figures[at.HYPERVISOR] = [host.hypervisor_version for host in hosts]
    return figures


def _unreserved(host: Host, resource: str) -> int:
    inventory = host.hardware.root.inventories.get(resource)
    return inventory.total - inventory.reserved if inventory else 0


def _vcpus(host: Host) -> tuple[float, int]:
    """The limit and what is reserved. Unlike Placement, the weigher applies the ratio first."""
    inventory = host.hardware.root.inventories.get("VCPU")
    return (
        (inventory.total * inventory.allocation_ratio, inventory.reserved) if inventory else (0, 0)
    )
