"""Turns a way, which speaks of positions, into a placement in the instance's own names."""

from collections import Counter
from collections.abc import Hashable

from instances.formats.result import Placement
from instances.model.guests import Request
from instances.model.host import Host
from instances.model.likeness import inventory_key
from solvers.model.modes import FromPool, OnCell, Way


class PlacementCache:
    """A quicker `placement_of` for many guests, since like guests on like hosts share the work."""

    def __init__(self) -> None:
        self._known: dict[Hashable, Placement] = {}

    def placement_of(self, request: Request, host: Host, way: Way) -> Placement:
        key = way, request.demand, inventory_key(host)
        like = self._known.get(key) or self._known.setdefault(key, placement_of(request, host, way))
        return Placement(
            request.name, host.name, like.cells, like.pci, like.providers, like.page_sizes_kb
        )


def placement_of(request: Request, host: Host, way: Way) -> Placement:
    if not way.picks:
        return Placement(request.name, host.name)
    on_cell: dict[int, OnCell] = {}
    devices: Counter[int] = Counter()
    supplied: dict[int, Counter[str]] = {}
    for pick in way.picks:
        if isinstance(pick, OnCell):
            on_cell[next(guest for guest in pick.guest_cells if guest not in on_cell)] = pick
        elif isinstance(pick, FromPool):
            devices[pick.pool] += 1
        elif pick.provider:
            supplied.setdefault(pick.provider, Counter()).update(dict(pick.resources))
    cells = [on_cell[guest] for guest in sorted(on_cell)]
    topology = request.demand.topology
    open_size = topology and isinstance(topology.page_size, str)
    return Placement(
        request.name,
        host.name,
        tuple(host.hardware.cells[pick.cell].id for pick in cells),
        {host.hardware.pools[pool].name: devices[pool] for pool in sorted(devices)},
        {host.providers[position].name: dict(supplied[position]) for position in sorted(supplied)},
        tuple(pick.page_size_kb for pick in cells) if open_size else (),
    )
