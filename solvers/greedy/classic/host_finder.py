"""Finds the hosts that a guest fits, or the stage at which the last of them drops out."""

from collections import Counter
from collections.abc import Hashable
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from instances.errors import suggestion
from instances.model.cloud import Host, Request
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


class _Layer(NamedTuple):
    vacancies: Vacancies
    misfits: list[tuple[str, str] | None]
    """For each kind of host, the stage and the reason if no free room would help."""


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
        self._kind_of = np.array([kinds.setdefault(k, len(kinds)) for k in keys], dtype=np.int64)
        firsts = np.unique(self._kind_of, return_index=True)[1]
        self._examples = [self._cloud.hosts[host] for host in firsts.tolist()]
        self._layers: dict[Hashable, _Layer] = {}
        self._fits: dict[Hashable, Fit | None] = {}

    def vacancies(self, request: Request) -> Vacancies:
        return self._layer(request, Depth.FILTERS).vacancies

    def cause(self, left: FreeRows, request: Request) -> tuple[str, str]:
        """The stage and the reason, for a request that has no vacancy."""
        if request.zone and request.zone not in self._cloud.zones:
            hint = suggestion(request.zone, self._cloud.zones)
            return "prefilter", f"no host is in zone {request.zone!r}{hint}"
        if not left.present.any():
            return "placement", "the cloud has no hosts"
        survivors = left.present
        for depth in Depth:
            layer = self._layer(request, depth)
            if not layer.vacancies.now(left).any():
                break
            survivors = layer.vacancies.now(left)
        with_devices = NUMA_STAGE if request.demand.topology else PCI_STAGE
        misfits: Counter[tuple[str, str]] = Counter()
        for kind, count in enumerate(np.bincount(self._kind_of[survivors]).tolist()):
            if count and (misfit := layer.misfits[kind]):
                misfits[misfit] += count
            elif count:
                return ("placement", NUMA_STAGE, with_devices)[depth], _SHORTAGES[depth]
        [((stage, reason), count)] = misfits.most_common(1)
        stage = with_devices if stage == PCI_STAGE else stage
        return stage, f"{reason} (on {count:,} of {left.present.sum():,} hosts)"

    def _layer(self, request: Request, depth: Depth) -> _Layer:
        key = request.demand, request.zone, self._cloud.rules.guest_key(request), depth
        if key not in self._layers:
            fits: list[Fit | None] = []
            misfits: list[tuple[str, str] | None] = []
            for host in self._examples:
                try:
                    fits.append(self._fit(request, host, depth))
                    misfits.append(None)
                except Misfit as misfit:
                    fits.append(None)
                    misfits.append((misfit.stage, misfit.reason))
            vacancies = Vacancies(self._left, request.demand, fits, self._kind_of)
            self._layers[key] = _Layer(vacancies, misfits)
        return self._layers[key]

    def _fit(self, request: Request, host: Host, depth: Depth) -> Fit | None:
        compiler = self._compiler
        compiler.check_eligible(request, host)
        if depth == Depth.FILTERS and (refusal := self._cloud.rules.refusal(request, host)):
            raise Misfit(*refusal)
        cells, devices = depth >= Depth.CELLS, depth >= Depth.DEVICES
        key = request.demand, inventory_key(host), cells, devices
        if key not in self._fits:
            self._fits[key] = compiler.fit_of(compiler.modes(request.demand, host, cells, devices))
        return self._fits[key]
