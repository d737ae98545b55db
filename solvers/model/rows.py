"""Rows: the named integer capacities of a host, and what running servers leave of them."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from enum import Enum
from typing import NamedTuple

from instances.formats.result import Placement
from instances.formats.schema import AllocationSpec
from instances.model.cloud import Cloud
from instances.model.guests import Server
from instances.model.hardware import Hardware, Provider
from instances.model.host import Host
from instances.model.pages import page_size_name


class Limit(Enum):
    """What a row limits. The value describes it to the user."""

    INVENTORY = "{0}"
    SHARED = "{0} in a shared provider"
    PINNED_CPUS = "dedicated CPUs in one cell"
    SHARED_CPUS = "shared CPUs in one cell"
    WHOLE_CORES = "whole cores in one cell"
    PAGES = "memory in {0} pages in one cell"
    CELL_MEMORY = "memory in one cell"
    PINNED_MEMORY = "memory for pinned guests in one cell"
    DEVICES = "devices"
    GUESTS = "room under the limit on instances"
    LOAD = "room under the peak load"


class Row(NamedTuple):
    """Rows are told apart by position, not by name, so that like hosts have the same rows."""

    limit: Limit
    place: int | str = 0
    """The position of the provider, cell or pool in its host; a shared provider's name."""
    detail: int | str = ""
    """A resource class or a page size."""

    def __str__(self) -> str:
        paged = self.limit is Limit.PAGES
        return self.limit.value.format(page_size_name(int(self.detail)) if paged else self.detail)


def inventory_row(position: int, provider: Provider, resource: str) -> Row:
    if provider.shared:
        return Row(Limit.SHARED, provider.name, resource)
    return Row(Limit.INVENTORY, position, resource)


def capacities(hardware: Hardware) -> dict[Row, int]:
    rows = {
        Row(Limit.INVENTORY, position, resource): inventory.capacity
        for position, provider in enumerate((hardware.root, *hardware.children))
        for resource, inventory in provider.inventories.items()
    }
    for position, cell in enumerate(hardware.cells):
        rows[Row(Limit.PINNED_CPUS, position)] = cell.dedicated_cpus
        rows[Row(Limit.WHOLE_CORES, position)] = cell.dedicated_cpus // 2
        rows[Row(Limit.SHARED_CPUS, position)] = int(cell.shared_cpus * hardware.ratio("VCPU"))
        rows[Row(Limit.CELL_MEMORY, position)] = int(cell.memory_mb * hardware.ratio("MEMORY_MB"))
        rows[Row(Limit.PINNED_MEMORY, position)] = cell.memory_mb
        for size_kb, memory_mb in cell.page_memory_mb.items():
            rows[Row(Limit.PAGES, position, size_kb)] = memory_mb
    for position, pool in enumerate(hardware.pools):
        rows[Row(Limit.DEVICES, position)] = pool.count
    return rows


def existing_usage(cloud: Cloud) -> dict[int, Counter[Row]]:
    """By the host's position: what running servers and allocations hold."""
    used: defaultdict[int, Counter[Row]] = defaultdict(Counter)
    for name, indices in cloud.server_indices.items():
        host, own, plain = cloud.host_index[name], defaultdict[str, int](int), 0
        for server in map(cloud.servers.__getitem__, indices):
            if server.placement.cells or server.placement.providers or server.placement.pci:
                _hold_server(used[host], cloud.hosts[host], server)
                continue
            plain += 1  # Most servers hold only of the host's own inventories, and just add up.
            for resource, amount in server.resources.items():
                own[resource] += amount
        if plain:
            used[host][Row(Limit.GUESTS)] += plain
            used[host].update({Row(Limit.INVENTORY, 0, r): amount for r, amount in own.items()})
    for allocation in cloud.allocations:
        host = cloud.host_index[allocation.host]
        _hold(used[host], cloud.hosts[host], allocation.resources, allocation)
    return dict(used)


def server_usage(host: Host, server: Server) -> Counter[Row]:
    """What one running server holds."""
    used: Counter[Row] = Counter()
    _hold_server(used, host, server)
    return used


def _hold(
    used: Counter[Row], host: Host, own: Mapping[str, int], rest: Placement | AllocationSpec
) -> None:
    for resource, amount in own.items():
        used[Row(Limit.INVENTORY, 0, resource)] += amount
    for position, provider in enumerate(host.providers if rest.providers else ()):
        for resource, amount in rest.providers.get(provider.name, {}).items():
            used[inventory_row(position, provider, resource)] += amount
    for position, pool in enumerate(host.hardware.pools if rest.pci else ()):
        if pool.name in rest.pci:
            used[Row(Limit.DEVICES, position)] += rest.pci[pool.name]


def _hold_server(used: Counter[Row], host: Host, server: Server) -> None:
    placement, topology, cells = server.placement, server.demand.topology, host.hardware.cells
    used[Row(Limit.GUESTS)] += 1
    _hold(used, host, server.resources, placement)
    for index, cell_id in enumerate(placement.cells):
        assert topology
        guest, cell = topology.cells[index], [cell.id for cell in cells].index(cell_id)
        _pin(used, cell, cells[cell].dedicated_cpus // 2, guest.dedicated_cpus)
        if topology.isolated_emulator and index == 0:
            _pin_threads(used, cell, 1)
        used[Row(Limit.SHARED_CPUS, cell)] += guest.shared_cpus
        used[Row(Limit.CELL_MEMORY, cell)] += guest.memory_mb
        used[Row(Limit.PINNED_MEMORY, cell)] += guest.memory_mb
        used[Row(Limit.PAGES, cell, placement.page_sizes_kb[index])] += guest.memory_mb


def _pin(used: Counter[Row], cell: int, cores: int, cpus: int) -> None:
    """Nova fills whole cores while enough are left, and otherwise single threads."""
    broken = Row(Limit.WHOLE_CORES, cell)
    if cpus <= 2 * (cores - used[broken]):
        used[broken] += (cpus + 1) // 2
    _pin_threads(used, cell, cpus)


def _pin_threads(used: Counter[Row], cell: int, cpus: int) -> None:
    pinned, broken = Row(Limit.PINNED_CPUS, cell), Row(Limit.WHOLE_CORES, cell)
    used[pinned] += cpus
    used[broken] = max(used[broken], (used[pinned] + 1) // 2)
