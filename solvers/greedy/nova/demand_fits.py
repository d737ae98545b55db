"""How far one demand gets on each host, where the tables of offers do not settle that."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from instances.model.demand import Demand
from instances.nova.catalogue import NUMA_FILTER, PCI_FILTER
from solvers.greedy.nova.arrays import PINNABLE, Mask, Searches, Tables
from solvers.greedy.nova.compilation import run
from solvers.greedy.nova.decisions import mark_candidates
from solvers.greedy.nova.fitting import Fitter
from solvers.greedy.nova.host_manager import HostManager, most_asked
from solvers.greedy.nova.state import HostState

NO_SEARCHES = Searches(np.zeros(0, np.int64), np.zeros(0, np.bool_))


class DemandFits:
    """The outcomes of one demand's searches. Each is made on demand, and holds for one version."""

    def __init__(
        self,
        demand: Demand,
        manager: HostManager,
        fitter: Fitter,
        untabulated: Sequence[Sequence[bool]],
    ) -> None:
        """`untabulated` says by query and layout where only a search finds the candidates."""
        self._demand, self._fitter, count = demand, fitter, len(manager.hosts)
        self._is_tabulated = not any(map(any, untabulated))
        self._uncounted = np.array(untabulated[0], np.bool_)
        self.needs_search = not self._is_tabulated or fitter.needs_filters(demand)
        self.searches = NO_SEARCHES
        if self.needs_search:
            self.searches = Searches(manager.unseen(), np.zeros(count, np.bool_))
            self._passed = np.zeros(count, np.int8)
        if not self._is_tabulated:
            self._listed, self._counted = np.zeros(count, np.int64), manager.unseen()
        self.shared_slots = [key for key in manager.shared_slots if most_asked(demand, key[1])]
        self._shared_room: tuple[int, ...] = ()
        cells = demand.topology.cells if demand.topology and NUMA_FILTER in fitter.stages else ()
        # Nova's cache can pass one guest cell for another, so only the smallest is sure to count.
        self.needs_pinnable = min((cell.dedicated_cpus for cell in cells), default=0)
        devices = demand.devices if PCI_FILTER in fitter.stages else ()
        self.needs_devices = max((request.count for request in devices), default=0)

    def may_fit(self, state: HostState) -> bool:
        return state.pinnable >= self.needs_pinnable and state.free_devices >= self.needs_devices

    def watch_shared(self, manager: HostManager) -> None:
        """Forget every search if the shared providers have changed as far as the demand notices."""
        if self.shared_slots and self.needs_search:
            room = manager.shared_room(self.shared_slots, self._demand)
            if room != self._shared_room:
                self._shared_room, self.searches.versions[:] = room, -1
                if not self._is_tabulated:
                    self._counted[:] = -1

    def search(self, manager: HostManager, hosts: Iterable[int]) -> bool:
        """Search those of the hosts that have changed, and say whether they all pass."""
        demand, fitter, all_pass = self._demand, self._fitter, True
        seen, versions = self.searches.versions.data, manager.views.versions
        for host in hosts:
            if seen[host] != versions[host]:
                passed, _ = fitter.host_fit(demand, *manager.room(host, demand))
                seen[host], self._passed[host] = versions[host], passed
                self.searches.fits[host] = passed == len(fitter.stages)
                all_pass &= passed == len(fitter.stages)
        return all_pass

    def fitting(self, manager: HostManager, among: Mask) -> Mask:
        """Those of these hosts that a search does not rule out."""
        if not self.needs_search:
            return among
        self._search_among(manager, among)
        return among & self.searches.fits

    def passed(
        self, manager: HostManager, tables: Tables, kind: int, among: Mask
    ) -> NDArray[np.int8]:
        """How many of the fitter's stages each host passes. Only those `among` are up to date."""
        stages, left = self._fitter.stages, np.empty_like(among)
        run(mark_candidates, manager.arrays, tables, kind, left)
        if not self.needs_search:
            return left * np.int8(len(stages))
        passed = np.zeros(len(among), np.int8)
        if self._is_tabulated and stages[1] == NUMA_FILTER:
            short = left & (manager.figures[PINNABLE] < self.needs_pinnable)
            passed[short], left[short] = 1, False
        self._search_among(manager, left & among)
        return np.where(left, self._passed, passed)

    def listed_by_search(self, manager: HostManager, among: Mask) -> int:
        """These hosts have at least this many candidates that the tables leave out."""
        if self._is_tabulated:
            return 0
        among = among & self._uncounted[manager.arrays.layout_of] & manager.present
        versions = manager.arrays.versions
        for host in (among & (self._counted != versions)).nonzero()[0].tolist():
            self._listed[host] = self._fitter.listed(
                self._demand, *manager.room(host, self._demand)
            )
            self._counted[host] = versions[host]
        return int(self._listed[among].sum())

    def _search_among(self, manager: HostManager, among: Mask) -> None:
        changed = among & (self.searches.versions != manager.arrays.versions)
        self.search(manager, changed.nonzero()[0].tolist())
