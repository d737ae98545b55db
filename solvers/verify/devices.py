"""PCI devices: whether those that a placement takes answer its aliases and ports."""

from collections.abc import Mapping, Sequence

from instances.model.devices import DeviceRequest
from instances.model.hardware import Hardware, Pool
from solvers.verify.limits import Amounts, BrokenRule, HostLimit

_Misses = dict[tuple[int, Pool], int]
"""For each request, by position, and pool that may serve it: the soft misses of one device."""


def pools_taken(hardware: Hardware, listed: Mapping[str, int]) -> dict[Pool, int]:
    pools = {pool.name: pool for pool in hardware.pools}
    for name, count in listed.items():
        if name not in pools:
            raise BrokenRule("unknown-pool", f"the host has no PCI pool {name!r}")
        if count < 0:
            raise BrokenRule("device-count", f"takes {count} devices of pool {name}")
    return {pools[name]: count for name, count in listed.items() if count}


def pool_amounts(taken: Mapping[Pool, int]) -> Amounts:
    return tuple(
        (HostLimit("pool-capacity", "devices", f"of pool {pool.name}", pool.count), count)
        for pool, count in taken.items()
    )


def fewest_misses(
    requests: Sequence[DeviceRequest],
    hardware: Hardware,
    cells: Sequence[int],
    taken: Mapping[Pool, int],
) -> int:
    """The soft misses of the best way to deal the devices out to the requests."""
    asked, given = sum(request.count for request in requests), sum(taken.values())
    if asked != given:
        raise BrokenRule("device-count", f"takes {given} PCI devices, but asks for {asked}")
    matching = [(i, pool) for i, r in enumerate(requests) for pool in taken if r.matches(pool)]
    near = {
        (index, pool): int(_is_miss(requests[index], pool, cells))
        for index, pool in matching
        if _in_reach(requests[index], pool, hardware, cells)
    }
    if (misses := _assign(requests, taken, near)) is not None:
        return misses
    wanted = ", ".join(f"{r.count} x {r} ({r.numa_policy})" for r in requests)
    held = ", ".join(f"{n} of {pool.name} ({_home(pool)})" for pool, n in taken.items())
    if _assign(requests, taken, dict.fromkeys(matching, 0)) is None:
        raise BrokenRule("device-match", f"asks for {wanted}, but takes {held}")
    raise BrokenRule(
        "device-affinity", f"asks for {wanted} near cells {list(cells)}, but takes {held}"
    )


def _home(pool: Pool) -> str:
    return "no cell" if pool.cell is None else f"cell {pool.cell}"


def _is_miss(request: DeviceRequest, pool: Pool, cells: Sequence[int]) -> bool:
    return request.numa_policy == "preferred" and bool(cells) and pool.cell not in cells


def _in_reach(request: DeviceRequest, pool: Pool, hardware: Hardware, cells: Sequence[int]) -> bool:
    if not cells or pool.cell in cells or request.numa_policy == "preferred":
        return True
    if pool.cell is None:
        return request.numa_policy == "legacy"
    sockets = {cell.id: cell.socket for cell in hardware.cells}
    return (
        request.numa_policy == "socket"
        and None not in sockets.values()
        and any(sockets[cell] == sockets[pool.cell] for cell in cells)
    )


def _assign(
    requests: Sequence[DeviceRequest], taken: Mapping[Pool, int], misses: _Misses
) -> int | None:
    """A transportation problem; None if it has no solution."""
    if len(requests) <= 1 or len(taken) == 1:  # then every pair is used, and its count is forced
        if len(misses) < len(requests) * len(taken):
            return None
        return sum(miss * min(requests[i].count, taken[pool]) for (i, pool), miss in misses.items())
    import networkx as nx  # slow to load, and few checks come this far

    graph: nx.DiGraph[int | Pool] = nx.DiGraph()
    graph.add_nodes_from((index, {"demand": -r.count}) for index, r in enumerate(requests))
    graph.add_nodes_from((pool, {"demand": count}) for pool, count in taken.items())
    graph.add_weighted_edges_from((index, pool, miss) for (index, pool), miss in misses.items())
    try:
        return int(nx.min_cost_flow_cost(graph))
    except nx.NetworkXUnfeasible:
        return None
