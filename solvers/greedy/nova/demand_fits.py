"""How far one demand gets on each host, through Placement and the NUMA and PCI filters."""

import numpy as np
from numpy.typing import NDArray

from instances.model.demand import Demand
from solvers.greedy.nova.candidate_count import NO_OFFER, CandidateCounter, has_choice, offer_rows
from solvers.greedy.nova.fitting import Fitter
from solvers.greedy.nova.host_manager import HostManager, Mask, most_asked

_STALE = -1  # The host has changed since its candidates were last searched.


class DemandFits:
    """One demand's count of candidates on each host, and the stages that it passes there.

    Only hosts that changed are looked at again. Their candidates are searched only if the count
    does not settle the fit.
    """

    def __init__(self, demand: Demand, manager: HostManager, fitter: Fitter) -> None:
        self._demand, self._fitter = demand, fitter
        self._has_fallback = len(fitter.queries(demand)) > 1
        self.listed = np.zeros(len(manager.hosts), np.uint32)
        """For each host, at least this many candidates are in Placement's first answer."""
        self.all_listed = 0
        """The sum of `listed`."""
        asked = {key: most_asked(demand, key[1]) for key in manager.shared_free}
        self._shared_asked = {key: amount for key, amount in asked.items() if amount}
        self._start(manager)

    def _start(self, manager: HostManager) -> None:
        """Tabulate the offers for what the shared providers now have, and forget every host."""
        demand, fitter = self._demand, self._fitter
        query = fitter.queries(demand)[0]
        tables = [
            offer_rows(
                query, fitter.steps(query, layout), layout, manager.shared_room(layout, demand)
            )
            for layout in manager.layouts
        ]
        needs_search = self._has_fallback or fitter.needs_filters(demand)
        if needs_search:  # The filters go through the candidates, and count them on the way.
            tables = [None if table and has_choice(table) else table for table in tables]
        self._counter = CandidateCounter([table or NO_OFFER for table in tables])
        self._untabulated = (
            np.array([table is None for table in tables]) if None in tables else None
        )
        self._shared_room, self._seen = self._room_in_shared(manager), manager.unseen()
        count_settles = not needs_search and None not in tables
        self._passed = None if count_settles else np.full(len(manager.hosts), _STALE, np.int8)

    def _room_in_shared(self, manager: HostManager) -> list[int]:
        return [min(manager.shared_free[key], most) for key, most in self._shared_asked.items()]

    def refresh(self, manager: HostManager) -> None:
        if self._shared_asked and self._room_in_shared(manager) != self._shared_room:
            self._start(manager)
        changed = manager.changed_since(self._seen)
        self.all_listed += self._counter.count(manager, changed, self.listed)
        if self._passed is not None:
            self._passed[changed] = _STALE
            if self._untabulated is not None:
                left = self._untabulated[manager.layout_of[changed]] & manager.present[changed]
                for index in changed[left].tolist():
                    found = self._fitter.host_fit(self._demand, *manager.room(index, self._demand))
                    self._passed[index], self.listed[index] = found.passed, found.listed
                    self.all_listed += found.listed

    def passed(self, manager: HostManager, among: Mask) -> NDArray[np.int8]:
        """How many of the fitter's stages each host passes. Only those `among` are up to date."""
        if self._passed is None:
            return self.listed.astype(np.bool_) * np.int8(len(self._fitter.stages))
        passed, listed, present = self._passed.data, self.listed.data, manager.present.data
        demand, host_fit = self._demand, self._fitter.host_fit
        for index in ((self._passed == _STALE) & among).nonzero()[0].tolist():
            if listed[index] or (self._has_fallback and present[index]):
                passed[index] = host_fit(demand, *manager.room(index, demand)).passed
            else:
                passed[index] = 0
        return self._passed
