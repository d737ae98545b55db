"""What the running servers hold, and the limits that they already break."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from instances.formats.caveats import Caveat
from instances.formats.result import Placement
from instances.formats.schema import AllocationSpec
from instances.model.cloud import Cloud
from instances.model.groups import Group
from instances.model.guests import Server
from instances.model.hardware import Cell
from instances.model.host import Host
from instances.model.names import some_of
from instances.model.units import amount
from solvers.verify.cells import (
    core_limit,
    cpu_amounts,
    memory_limit,
    page_limit,
    pinned_memory_limit,
)
from solvers.verify.devices import pool_amounts, pools_taken
from solvers.verify.limits import HostLimit, Used, add
from solvers.verify.providers import inventory_amounts, inventory_limit

_OVERFULL = {
    "capacity": "an inventory",
    "dedicated-cpus": "a cell's dedicated CPUs",
    "shared-cpus": "a cell's shared vCPUs",
    "pages": "a cell's pages",
    "cell-memory": "a cell's memory",
    "pool-capacity": "a PCI pool",
}


@dataclass
class Occupancy:
    """What the live guests and the allocations hold."""

    hosts: dict[Host, Used] = field(default_factory=dict)
    shared: Used = field(default_factory=dict)
    guests: Counter[Host] = field(default_factory=Counter)
    """A host is listed once it has been in use."""
    members: defaultdict[Group, Counter[Host]] = field(default_factory=lambda: defaultdict(Counter))

    def over_capacity(self) -> Iterator[tuple[Host | None, HostLimit, int, bool]]:
        """Each limit that is passed, with its host, its use, and whether it is a root inventory."""
        for host, usage in (*self.hosts.items(), (None, self.shared)):
            for limit, used in usage.items():
                if used > limit.capacity:
                    root = host and inventory_limit(host.hardware.root, limit.resource)
                    yield host, limit, used, limit == root


def running_occupancy(cloud: Cloud) -> Occupancy:
    occupancy = Occupancy()
    lone_threads: dict[tuple[Host, Cell], int] = {}
    own = defaultdict[Host, defaultdict[str, int]](lambda: defaultdict(int))
    for server in cloud.servers:
        at = server.placement
        host = cloud.hosts[cloud.host_index[at.host]]
        occupancy.guests[host] += 1
        usage = occupancy.hosts.setdefault(host, {})
        if at.cells or at.providers or at.pci:
            _hold(occupancy, host, server.resources, at)
            _hold_cells(server, host, usage, lone_threads)
        else:  # What it holds of the host's own inventories simply adds up.
            for resource, held in server.resources.items():
                own[host][resource] += held
        if server.group:
            occupancy.members[server.group][host] += 1
    for host, resources in own.items():
        add(occupancy.hosts[host], inventory_amounts({host.hardware.root: resources}, shared=False))
    for allocation in cloud.allocations:
        host = cloud.hosts[cloud.host_index[allocation.host]]
        _hold(occupancy, host, allocation.resources, allocation)
    return occupancy


def held_alone(server: Server, host: Host) -> Occupancy:
    """What one server would hold on a host with no others."""
    occupancy = Occupancy()
    _hold(occupancy, host, server.resources, server.placement)
    _hold_cells(server, host, occupancy.hosts[host], {})
    return occupancy


def _hold(
    occupancy: Occupancy, host: Host, own: Mapping[str, int], rest: Placement | AllocationSpec
) -> None:
    usage = occupancy.hosts.setdefault(host, {})
    held = {p: rest.providers[p.name] for p in host.providers if p.name in rest.providers}
    taken = held | {host.hardware.root: own}
    add(usage, inventory_amounts(taken, shared=False))
    if held:
        add(occupancy.shared, inventory_amounts(taken, shared=True))
    if rest.pci:
        add(usage, pool_amounts(pools_taken(host.hardware, rest.pci)))


def _hold_cells(
    server: Server, host: Host, usage: Used, lone: dict[tuple[Host, Cell], int]
) -> None:
    topology, hardware, placement = server.demand.topology, host.hardware, server.placement
    if topology is None:
        return
    cells = {cell.id: cell for cell in hardware.cells}
    for index, size_kb in enumerate(placement.page_sizes_kb):
        guest, cell = topology.cells[index], cells[placement.cells[index]]
        limits = page_limit(cell, size_kb), memory_limit(hardware, cell), pinned_memory_limit(cell)
        add(usage, tuple((limit, guest.memory_mb) for limit in limits))
        add(usage, cpu_amounts(topology, index, hardware, cell))
        if cell.threads_per_core == 2:
            cores = core_limit(cell)
            whole, lone[host, cell] = _pin(
                cores.capacity - usage.get(cores, 0),
                lone.get((host, cell), cell.dedicated_cpus % 2),
                guest.dedicated_cpus,
                topology.isolated_emulator and index == 0,
            )
            usage[cores] = cores.capacity - whole


def _pin(whole: int, lone: int, vcpus: int, emulator: bool) -> tuple[int, int]:
    """The whole cores and the lone threads that are still free after a server has taken its own."""
    broken = min(whole, (vcpus + 1) // 2)
    whole, lone = whole - broken, max(lone + 2 * broken - vcpus, 0)
    if emulator and lone:
        return whole, lone - 1
    if emulator and whole:
        return whole - 1, 1
    return whole, lone


def existing_violations(cloud: Cloud) -> list[Caveat]:
    """One remark for each kind of limit or hard group that the running servers already break."""
    occupancy = running_occupancy(cloud)
    cases: defaultdict[str, list[str]] = defaultdict(list)
    faults = *_overfull(occupancy), *_broken_groups(occupancy), *_crowded(cloud, occupancy)
    for kind, case in faults:
        cases[kind].append(case)
    holders = "running servers and allocations" if cloud.allocations else "running servers"
    return [Caveat(f"{holders} already {kind}: {some_of(found)}") for kind, found in cases.items()]


def _overfull(occupancy: Occupancy) -> Iterator[tuple[str, str]]:
    for host, usage in occupancy.hosts.items():
        for limit, excess in _excesses(usage):
            yield f"put {_OVERFULL[limit.rule]} over capacity", f"{host.name} ({excess})"
    for _, excess in _excesses(occupancy.shared):
        yield "put a shared provider over capacity", excess


def _excesses(usage: Used) -> Iterator[tuple[HostLimit, str]]:
    for limit, used in usage.items():
        # Floating guests may pass the limit for pinned ones, which only shuts out new guests.
        if used > limit.capacity and limit.rule != "pinned-memory":
            has = amount(limit.resource, limit.capacity)
            yield limit, f"{limit.describe(used)}, which has {has}{limit.shortfall(used)}"


def _crowded(cloud: Cloud, occupancy: Occupancy) -> Iterator[tuple[str, str]]:
    for host, guests in occupancy.guests.items():
        if (limit := cloud.rules.guest_limit(host)) and guests > limit[1]:
            yield "exceed max_instances_per_host", f"{host.name} ({guests}, of at most {limit[1]})"


def _broken_groups(occupancy: Occupancy) -> Iterator[tuple[str, str]]:
    for group, hosts in occupancy.members.items():
        [(fullest, most)] = hosts.most_common(1)
        if group.policy == "affinity" and len(hosts) > 1:
            yield "break an affinity group", f"{group.name} (on {len(hosts)} hosts)"
        if group.policy == "anti-affinity" and most > group.max_per_host:
            crowd = f"{most} on {fullest.name}, of at most {group.max_per_host}"
            yield "break an anti-affinity group", f"{group.name} ({crowd})"
