"""From the solver's packing to placements in the instance's own names."""

from collections import Counter
from itertools import islice

from instances.formats.result import Placement
from instances.model.cloud import Host, Request
from solvers.exact.packing import Packing
from solvers.model.modes import FromPool, OnCell, Way


def placements(packing: Packing) -> list[Placement]:
    """In the order of the requests. Of like requests, the earliest are the ones admitted."""
    problem = packing.problem
    waiting = [iter(item.requests) for item in problem.items]
    spelt: dict[tuple[object, ...], Placement] = {}
    found: dict[Request, Placement] = {}
    for index in sorted(packing.loads):
        host = problem.cloud.hosts[index]
        for (item, way), count in packing.loads[index].items():
            key = way, problem.items[item].shape, host.hardware, host.shared_providers
            for request in islice(waiting[item], count):
                like = spelt.get(key) or spelt.setdefault(key, placement_of(request, host, way))
                found[request] = Placement(
                    request.name,
                    host.name,
                    like.cells,
                    like.pci,
                    like.providers,
                    like.page_sizes_kb,
                )
    return [found[request] for request in problem.cloud.requests if request in found]


def placement_of(request: Request, host: Host, way: Way) -> Placement:
    if not way.picks:
        return Placement(request.name, host.name, (), {}, {}, ())
    seats: dict[int, OnCell] = {}
    devices: Counter[int] = Counter()
    supplied: dict[int, Counter[str]] = {}
    for pick in way.picks:
        if isinstance(pick, OnCell):
            seats[next(guest for guest in pick.guest_cells if guest not in seats)] = pick
        elif isinstance(pick, FromPool):
            devices[pick.pool] += 1
        elif pick.provider:
            supplied.setdefault(pick.provider, Counter()).update(dict(pick.resources))
    cells = [seats[guest] for guest in sorted(seats)]
    topology = request.demand.topology
    open_size = topology and isinstance(topology.page_size, str)
    return Placement(
        request.name,
        host.name,
        tuple(host.hardware.cells[seat.cell].id for seat in cells),
        {host.hardware.pools[pool].name: devices[pool] for pool in sorted(devices)},
        {host.providers[position].name: dict(supplied[position]) for position in sorted(supplied)},
        tuple(seat.page_size_kb for seat in cells) if open_size else (),
    )
