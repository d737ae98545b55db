"""What a placement takes, and the rules that can be judged without looking at other guests."""

from functools import lru_cache
from typing import NamedTuple

from instances.formats.result import Placement
from instances.model.demand import Demand
from instances.model.hardware import Hardware, Provider
from instances.model.host import Host
from instances.model.rules import Rules
from solvers.verify.cells import CellUse, cell_uses
from solvers.verify.devices import fewest_misses, pool_amounts, pools_taken
from solvers.verify.limits import Amounts, BrokenRule
from solvers.verify.providers import holdings, inventory_amounts, require_served


class Footprint(NamedTuple):
    """What one guest takes from its host and from shared providers."""

    on_host: Amounts
    on_shared: Amounts
    open_cells: tuple[CellUse, ...]
    """The guest cells with a choice of page sizes. Their memory is not in `on_host`."""
    soft_misses: int


def footprint(demand: Demand, host: Host, placement: Placement, rules: Rules) -> Footprint:
    """Raises BrokenRule if the placement breaks a rule of shape, whatever else the host holds."""
    providers = placement.providers.items()
    found = _analyse(
        demand,
        host.hardware,
        host.shared_providers,
        tuple(placement.cells),
        tuple(placement.page_sizes_kb),
        tuple(placement.pci.items()),
        tuple([(name, tuple(held.items())) for name, held in providers]) if providers else (),
        rules.pins_against_cell_memory,
    )
    if isinstance(found, BrokenRule):
        raise BrokenRule(found.rule, found.reason)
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
    by_cell_memory: bool,
) -> Footprint | BrokenRule:
    """A fault is returned, not raised, so that the cache keeps it too."""
    try:
        demand = demand.on(hardware)
        listed = {name: dict(amounts) for name, amounts in providers}
        held = holdings(demand, (hardware.root, *hardware.children, *shared), listed)
        require_served(demand, held)
        uses = list(cell_uses(demand.topology, hardware, cells, page_sizes, by_cell_memory))
        taken = pools_taken(hardware, dict(pci))
        misses = fewest_misses(demand.devices, hardware, cells, taken)
    except BrokenRule as fault:
        return fault.with_traceback(None)
    on_host = inventory_amounts(held, shared=False) + pool_amounts(taken)
    for use in uses:
        on_host += use.cpus + (use.memory[0] if len(use.memory) == 1 else ())
    open_cells = tuple(use for use in uses if len(use.memory) > 1)
    return Footprint(on_host, inventory_amounts(held, shared=True), open_cells, misses)
