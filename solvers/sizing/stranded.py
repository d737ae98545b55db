"""Stranded resources: free after the last arrival, but usable by no flavor in demand."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from fractions import Fraction
from heapq import nlargest

import numpy as np
from numpy.typing import NDArray

from instances.formats.fields import plain
from instances.formats.result import Placement, Stranded
from instances.model.cloud import Cloud
from instances.model.hardware import Hardware, is_gpu_class
from instances.model.pages import SMALL_PAGE_KB, page_size_name
from instances.model.units import GPU_SHARE, SHARES_IN_GPU
from solvers.exact.warm_start import as_packing
from solvers.model.compiler import Compiler
from solvers.model.fits import Ints, room
from solvers.model.problem import build_problem
from solvers.model.rows import Limit, Row
from solvers.sizing.free_capacity import fit_parts

_ORDER = {"GPUs": 0, "VFs": 1, "pinned CPUs": 2}  # Huge pages come after these.
_MOST_BLOCKERS = 5  # A report names no more of the guests that are in the way.


class StrandedFinder:
    """Finds what packings of one cloud strand. Its requests say which flavors are in demand."""

    def __init__(self, cloud: Cloud) -> None:
        self._hosts: dict[Hardware, list[int]] = {}
        for index, host in enumerate(cloud.hosts):
            if host.in_service:
                self._hosts.setdefault(host.hardware, []).append(index)
        compiler = Compiler(rules=cloud.rules)
        for hardware in self._hosts:  # also the rows that no request uses
            compiler.registry.way([], {row: 1 for row, _, _ in _scarce_rows(hardware)})
        self._problem = build_problem(cloud, compiler)
        self._end = max((request.arrive for request in cloud.requests), default=0)

    def stranded(self, valid: Sequence[Placement]) -> tuple[Stranded, ...]:
        problem = self._problem
        departs = {request.name: request.depart for request in problem.cloud.requests}
        alive = [p for p in valid if (time := departs[p.request]) is None or time > self._end]
        packing = as_packing(problem, alive)
        free = packing.free()
        idle = free * ~self._usable(free, packing.shared_free())
        left, stranded = defaultdict[str, Fraction](Fraction), defaultdict[str, Fraction](Fraction)
        places: defaultdict[str, set[tuple[str, int | None]]] = defaultdict(set)
        for hardware, hosts in self._hosts.items():
            for row, kind, unit in _scarce_rows(hardware):
                column = problem.compiler.registry.rows[row]
                parts = SHARES_IN_GPU if row.detail == GPU_SHARE else 1
                left[kind] += Fraction(int((free[hosts, column] // unit).sum()), parts)
                stranded[kind] += Fraction(int((idle[hosts, column] // unit).sum()), parts)
                if row.limit in (Limit.DEVICES, Limit.INVENTORY):
                    is_pool = row.limit is Limit.DEVICES
                    cell = hardware.pools[int(row.place)].cell if is_pool else None
                    for position in idle[hosts, column].nonzero()[0]:
                        places[kind].add((problem.cloud.hosts[hosts[position]].name, cell))
        return tuple(
            Stranded(
                kind, plain(left[kind]), plain(stranded[kind]), self._blockers(alive, places[kind])
            )
            for kind in sorted(left, key=lambda kind: (_ORDER.get(kind, len(_ORDER)), kind))
        )

    def _usable(self, free: Ints, shared_free: Sequence[int]) -> NDArray[np.bool_]:
        """By host and row: whether one more guest of some shape could take from it."""
        usable = np.zeros(free.shape, dtype=bool)
        for kind in self._problem.kinds:
            rooms = free[kind.hosts]
            for fit in set(kind.fits.values()):
                # Where ways are too many to list, this errs towards usable.
                possible = fit.most(rooms) > 0
                for way in fit_parts(fit):
                    if all(amount <= shared_free[row] for row, amount in way.shared_usage):
                        hosts = kind.hosts[possible & (room(way, rooms) > 0)]
                        for row, _ in way.usage:
                            usable[hosts, row] = True
        # A flavor never asks for a port. Where no request shows one, any guest may bring it.
        takes_a_guest, rows = usable.sum(axis=1) > 0, self._problem.compiler.registry.rows
        demands = {request.demand for request in self._problem.cloud.requests}
        wired = {ask.name for demand in demands for ask in demand.devices if not ask.aliases}
        for hardware, alike in self._hosts.items():
            for position, pool in enumerate(hardware.pools):
                column = rows.get(Row(Limit.DEVICES, position))
                if column is not None and pool.physical_network not in (None, *wired):
                    usable[alike, column] |= takes_a_guest[alike]
        return usable

    def _blockers(
        self, alive: Sequence[Placement], places: set[tuple[str, int | None]]
    ) -> tuple[str, ...]:
        cloud = self._problem.cloud
        guests = [(p, cloud.request_named[p.request].demand) for p in alive if places]
        guests += [(server.placement, server.demand) for server in cloud.servers]
        sizes = {
            placement.request: (demand.flavor.ram, demand.flavor.vcpus)
            for placement, demand in guests
            if places and not demand.devices and not any(map(is_gpu_class, demand.resources))
            if any((placement.host, cell) in places for cell in (None, *placement.cells))
        }
        return tuple(nlargest(_MOST_BLOCKERS, sizes, key=sizes.__getitem__))


def _scarce_rows(hardware: Hardware) -> Iterator[tuple[Row, str, int]]:
    """Each row that can be stranded, what it holds, and how much of the row makes one of those."""
    for position, provider in enumerate((hardware.root, *hardware.children)):
        for resource in filter(is_gpu_class, provider.inventories):
            yield Row(Limit.INVENTORY, position, resource), "GPUs", 1
    for position, pool in enumerate(hardware.pools):
        if pool.is_gpu or pool.device_type == "type-VF":
            yield Row(Limit.DEVICES, position), "GPUs" if pool.is_gpu else "VFs", 1
    for position, cell in enumerate(hardware.cells):
        if cell.dedicated_cpus:
            yield Row(Limit.PINNED_CPUS, position), "pinned CPUs", 1
        for size_kb, memory_mb in cell.page_memory_mb.items():
            if memory_mb and size_kb > SMALL_PAGE_KB:
                pages = f"{page_size_name(size_kb)} huge pages"
                yield Row(Limit.PAGES, position, size_kb), pages, size_kb // 1024
