"""Hosts that differ only in sizes larger than any guest have the same fits, compiled once."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from itertools import starmap

from instances.model.demand import Demand
from instances.model.hardware import Hardware, Inventory
from instances.model.host import Host
from instances.model.likeness import inventory_key


class Representatives:
    """For each host, the first one seen on which these demands compile alike."""

    def __init__(self, demands: Iterable[Demand]) -> None:
        self._largest: defaultdict[str, int] = defaultdict(int)
        self._first: dict[Hashable, Host] = {}
        self._known: dict[Hashable, Host] = {}
        for demand in demands:
            sizes = ("cpus", demand.flavor.vcpus + 1), ("memory", demand.flavor.ram)
            fallback = demand.without_pcpu().resources.items() if demand.topology else ()
            for name, amount in (*demand.resources.items(), *fallback, *sizes):
                if amount > self._largest[name]:
                    self._largest[name] = amount

    def of(self, host: Host) -> Host:
        key = inventory_key(host)
        if key not in self._known:
            outline = host.shared_providers, self._outline(host.hardware)
            self._known[key] = self._first.setdefault(outline, host)
        return self._known[key]

    def _outline(self, hardware: Hardware) -> tuple[object, ...]:
        """All that compiling reads of the hardware, with sizes cut down to the largest guest."""
        largest = self._largest

        def cut(name: str, inventory: Inventory) -> tuple[object, ...]:
            steps = inventory.min_unit, inventory.step_size, inventory.power_stepping
            most = largest[name]
            return name, steps, min(inventory.max_unit, most), min(inventory.capacity, most)

        providers = tuple(
            (provider.traits, *starmap(cut, provider.inventories.items()))
            for provider in (hardware.root, *hardware.children)
        )
        cells = tuple(
            (
                (cell.id, cell.socket, cell.threads_per_core),
                (min(cell.shared_cpus, largest["cpus"]), min(cell.dedicated_cpus, largest["cpus"])),
                *((kb, min(mb, largest["memory"])) for kb, mb in cell.page_memory_mb.items()),
            )
            for cell in hardware.cells
        )
        rules = frozenset(hardware.node_priorities)
        return providers, cells, rules, hardware.pools, hardware.ratio("MEMORY_MB") < 1
