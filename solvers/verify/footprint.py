"""What a placement takes, and the rules that can be judged without looking at other guests."""

from functools import lru_cache
from typing import NamedTuple

from instances.formats.result import Placement
from instances.model.cloud import Host
from instances.model.demand import Demand
from instances.model.hardware import Hardware, Provider
from solvers.verify.cells import Seat, seats
from solvers.verify.charges import Charges, Fault
from solvers.verify.devices import fewest_misses, pool_charges, pools_taken
from solvers.verify.providers import holdings, inventory_charges, require_served


class Footprint(NamedTuple):
    on_host: Charges
    on_shared: Charges
    open_seats: tuple[Seat, ...]
    """The guest cells with a choice of page sizes. Their memory is not in `on_host`."""
    soft_misses: int


def footprint(demand: Demand, host: Host, placement: Placement) -> Footprint:
    """Raises Fault if the placement breaks a rule of shape, whatever else the host holds."""
    found = _analyse(
        demand,
        host.hardware,
        host.shared_providers,
        tuple(placement.cells),
        tuple(placement.page_sizes_kb),
        tuple(placement.pci.items()),
        tuple([(name, tuple(held.items())) for name, held in placement.providers.items()]),
    )
    if isinstance(found, Fault):
        raise Fault(found.rule, found.reason)
    return found


@lru_cache(maxsize=2**15)
def _analyse(
    demand: Demand,
    hardware: Hardware,
    shared: tuple[Provider, ...],
    cells: tuple[int, ...],
    page_sizes: tuple[int, ...],
    pci: tuple[tuple[str, int], ...],
    providers: tuple[tuple[str, tuple[tuple[str, int], ...]], ...],
) -> Footprint | Fault:
    """A fault is returned, not raised, so that the cache keeps it too."""
    try:
        listed = {name: dict(amounts) for name, amounts in providers}
        held = holdings(demand, (hardware.root, *hardware.children, *shared), listed)
        require_served(demand, held)
        seated = list(seats(demand.topology, hardware, cells, page_sizes))
        taken = pools_taken(hardware, dict(pci))
        misses = fewest_misses(demand.devices, hardware, cells, taken)
    except Fault as fault:
        return fault.with_traceback(None)
    on_host = inventory_charges(held, shared=False) + pool_charges(taken)
    for seat in seated:
        on_host += seat.cpus + (seat.memory[0] if len(seat.memory) == 1 else ())
    open_seats = tuple(seat for seat in seated if len(seat.memory) > 1)
    return Footprint(on_host, inventory_charges(held, shared=True), open_seats, misses)
