"""PCI devices: whether Placement tracks them, and which pools Nova takes them from."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import lru_cache

from instances.model.cloud import Cloud
from instances.model.demand import Demand
from instances.model.devices import DeviceRequest, needs_placement
from instances.model.hardware import Pool
from instances.nova.config import NovaConfig
from solvers.greedy.nova.placement import DeviceMap
from solvers.greedy.nova.query import device_part
from solvers.greedy.nova.state import Amounts, HostState, Layout, PciTracking


def pci_tracking(cloud: Cloud, config: NovaConfig) -> PciTracking:
    if config.pci_in_placement is None and any(map(needs_placement, cloud.pci_aliases)):
        return PciTracking.SOUND
    return PciTracking.ON if config.pci_in_placement else PciTracking.OFF


def tracked_devices(
    tracking: PciTracking, pools: Collection[Pool]
) -> Callable[[DeviceRequest], bool]:
    """Whether Placement is asked for a request's devices. `auto` spares those it would hide."""

    def tracked(request: DeviceRequest) -> bool:
        if tracking is PciTracking.OFF or len(request.aliases) > 1:
            return False
        if tracking is PciTracking.ON:
            return True
        resource = device_part(request, 0).resources[0][0]
        matching = filter(request.matches, pools)
        return all(not p.physical_network and p.resource_class == resource for p in matching)

    return tracked


def take_devices(
    demand: Demand, state: HostState, chosen: DeviceMap, cells: Sequence[int] = ()
) -> Amounts | None:
    """Greedily, request by request, near the cells with these ids. Placement chose `chosen`."""
    layout, free = state.layout, list(state.devices)
    for index, matching in enumerate(matching_pools(demand, layout)):
        request = demand.devices[index]
        allocated = Counter(pool for owner, pool in chosen if owner == index)
        looks_alike = _lookalikes(request, layout, bool(allocated))
        pools = [
            p for p in usable_pools(request, looks_alike, layout, free, cells) if p in matching
        ]
        if allocated:
            pools = [pool for pool in pools if 0 < allocated[pool] <= free[pool]]
            # Nova counts all that is free in the allocated pools, not what was allocated there.
            whole = [layout.pools[pool].device_type == "type-VF" for pool in pools]
            seen = sum(free[p] if vf else allocated[p] for p, vf in zip(pools, whole, strict=True))
        else:
            seen = sum(free[pool] for pool in pools)
        if seen < request.count:
            return None
        wanted = request.count
        for pool in pools:
            count = allocated[pool] if allocated else min(wanted, free[pool])
            free[pool] -= count
            wanted -= count
        if wanted and layout.sound_pci:
            return None
    before = state.devices
    return tuple((pool, before[pool] - n) for pool, n in enumerate(free) if n != before[pool])


@lru_cache(maxsize=4096)
def matching_pools(demand: Demand, layout: Layout) -> tuple[tuple[int, ...], ...]:
    """The pools that match each of the guest's device requests."""
    return tuple(
        tuple(index for index, pool in enumerate(layout.pools) if request.matches(pool))
        for request in demand.devices
    )


@lru_cache(maxsize=4096)
def _lookalikes(request: DeviceRequest, layout: Layout, in_placement: bool) -> tuple[int, ...]:
    """Nova applies the NUMA policy before it looks at class and traits, or leaves out PFs.

    So near devices of the wrong kind can hide far ones of the right kind.
    """
    ignored: dict[str, object] = {"resource_class": None, "traits": ()} if in_placement else {}
    loose = replace(request, aliases=tuple(a.model_copy(update=ignored) for a in request.aliases))
    typed = request.port_type or any(alias.device_type for alias in request.aliases)
    return tuple(
        index
        for index, pool in enumerate(layout.pools)
        if loose.matches(pool if typed else replace(pool, device_type="type-VF"))
    )


def usable_pools(
    request: DeviceRequest,
    matching: Sequence[int],
    layout: Layout,
    free: Sequence[int],
    cells: Sequence[int],
) -> list[int]:
    """The pools that the NUMA policy leaves, in the order in which they are emptied."""
    homes = {pool: layout.pools[pool].cell for pool in matching if free[pool] > 0}
    if not cells:
        return list(homes)
    near = [pool for pool, home in homes.items() if home in cells]
    if request.numa_policy == "required" or sum(free[pool] for pool in near) >= request.count:
        return near
    if request.numa_policy == "socket":
        neighbours = _on_same_sockets(layout, cells)
        return [pool for pool, home in homes.items() if home in neighbours]
    near = [pool for pool, home in homes.items() if home is None or home in cells]
    if request.numa_policy == "legacy" or sum(free[pool] for pool in near) >= request.count:
        return near
    return near + [pool for pool in homes if pool not in near]


def _on_same_sockets(layout: Layout, cells: Sequence[int]) -> set[int]:
    if any(cell.socket is None for cell in layout.cells):
        return set()
    sockets = {cell.socket for cell in layout.cells if cell.id in cells}
    return {cell.id for cell in layout.cells if cell.socket in sockets}
