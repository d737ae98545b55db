"""Hosts that differ only in sizes larger than any guest have the same fits, compiled once."""

from collections import Counter
from collections.abc import Hashable, Iterable

from instances.cloud import Host
from instances.demand import Demand
from instances.hardware import Hardware


class Twins:
    def __init__(self, demands: Iterable[Demand]) -> None:
        self._largest: Counter[str] = Counter()
        self._first: dict[Hashable, Host] = {}
        for demand in demands:
            self._largest |= Counter(demand.resources)
            self._largest |= Counter(cpus=demand.flavor.vcpus + 1, memory=demand.flavor.ram)

    def first_like(self, host: Host) -> Host:
        return self._first.setdefault((host.shared_providers, self._outline(host.hardware)), host)

    def _outline(self, hardware: Hardware) -> tuple[object, ...]:
        """All that compiling reads of the hardware, with sizes cut down to the largest guest."""
        largest = self._largest
        providers = tuple(
            (
                provider.traits,
                *(
                    (
                        name,
                        i.min_unit,
                        i.step_size,
                        i.power_stepping,
                        min(i.max_unit, largest[name]),
                        min(i.capacity, largest[name]),
                    )
                    for name, i in provider.inventories.items()
                ),
            )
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
        return providers, cells, hardware.pools, hardware.ratio("MEMORY_MB") < 1
