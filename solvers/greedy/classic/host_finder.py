"""Finds the hosts that a guest fits, or the stage at which the last of them drops out."""

from collections import Counter
from collections.abc import Hashable
from enum import IntEnum

import numpy as np

from instances.errors import suggestion
from instances.model.guests import Request
from instances.model.host import Host
from instances.model.likeness import fit_key, inventory_key
from solvers.greedy.classic.free_rows import FreeRows
from solvers.greedy.classic.vacancies import Vacancies
from solvers.model.fits import Fit
from solvers.model.modes import Misfit
from solvers.model.numa import NUMA_STAGE, PCI_STAGE


class Depth(IntEnum):
    """How many of the rules are applied; each includes those before it."""

    INVENTORIES = 0
    CELLS = 1
    DEVICES = 2
    FILTERS = 3


_SHORTAGES = {
    Depth.INVENTORIES: "no host has enough free in its inventories",
    Depth.CELLS: "no host with free inventory has room in its NUMA cells",
    Depth.DEVICES: "no host with room has the devices free where the guest may use them",
}


class HostFinder:
    """Keeps the vacancies of each kind of guest. All forks of a scheduler share one."""

    def __init__(self, left: FreeRows) -> None:
        self._cloud, self._compiler = left.initial.cloud, left.initial.compiler
        self._left = left
        kinds: dict[Hashable, int] = {}
        keys = (fit_key(host, self._cloud.rules) for host in self._cloud.hosts)
        self.kind_of = np.array([kinds.setdefault(k, len(kinds)) for k in keys], dtype=np.int64)
        self.firsts: list[int] = np.unique(self.kind_of, return_index=True)[1].tolist()
        self.examples = [self._cloud.hosts[host] for host in self.firsts]
        """The first host of each kind."""
        self._vacancies: dict[Hashable, Vacancies] = {}
        self._fits: dict[Hashable, Fit | None] = {}

    def vacancies(self, request: Request, depth: Depth = Depth.FILTERS) -> Vacancies:
        key = request.demand, request.zone, self._cloud.rules.guest_key(request), depth
        if key not in self._vacancies:
            fits = [self._fit(request, host, depth) for host in self.examples]
            self._vacancies[key] = Vacancies(self._left, request.demand, fits, self.kind_of)
        return self._vacancies[key]

    def cause(self, left: FreeRows, request: Request) -> tuple[str, str]:
        """The stage and the reason, for a request that has no vacancy."""
        if request.zone and request.zone not in self._cloud.zones:
            hint = suggestion(request.zone, self._cloud.zones)
            return "prefilter", f"no host is in zone {request.zone!r}{hint}"
        if not left.present.any():
            return "placement", "the cloud has no hosts"
        survivors = left.present
        for depth in Depth:
            vacancies = self.vacancies(request, depth)
            if not vacancies.now(left).any():
                break
            survivors = vacancies.now(left)
        with_devices = NUMA_STAGE if request.demand.topology else PCI_STAGE
        misfits: Counter[tuple[str, str]] = Counter()
        for kind, count in enumerate(np.bincount(self.kind_of[survivors]).tolist()):
            if count and isinstance(misfit := vacancies.by_kind[kind], Misfit):
                misfits[misfit.stage, misfit.reason] += count
            elif count:
                return ("placement", NUMA_STAGE, with_devices)[depth], _SHORTAGES[depth]
        [((stage, reason), count)] = misfits.most_common(1)
        stage = with_devices if stage == PCI_STAGE else stage
        return stage, f"{reason} (on {count:,} of {left.present.sum():,} hosts)"

    def _fit(self, request: Request, host: Host, depth: Depth) -> Fit | Misfit | None:
        compiler, demand = self._compiler, request.demand
        cells, devices = depth >= Depth.CELLS, depth >= Depth.DEVICES
        key = demand, inventory_key(host), cells, devices
        try:
            compiler.check_eligible(request, host)
            if depth == Depth.FILTERS and (refusal := self._cloud.rules.refusal(request, host)):
                return Misfit(*refusal)
            if key not in self._fits:
                self._fits[key] = compiler.fit_of(compiler.modes(demand, host, cells, devices))
        except Misfit as misfit:
            return misfit.with_traceback(None)
        return self._fits[key]
