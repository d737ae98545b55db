"""How far one demand gets on each host, through Placement and the NUMA and PCI filters."""

from itertools import chain

import numpy as np
from numpy.typing import NDArray

from instances import Demand
from solvers.greedy.nova.candidate_count import MOST_PARTS, NO_OFFER, count_candidates, offer_rows
from solvers.greedy.nova.fitting import Fitter, HostFit
from solvers.greedy.nova.host_manager import HostManager, Mask, most_asked


class DemandFits:
    """Only hosts that changed are looked at again, and they are searched only if they must be."""

    def __init__(self, demand: Demand, manager: HostManager, fitter: Fitter) -> None:
        self._demand, self._fitter = demand, fitter
        self._has_fallback = len(fitter.queries(demand)) > 1
        self.listed = np.zeros(len(manager.hosts), np.uint32)
        """For each host, at least this many candidates are in Placement's first answer."""
        self.all_listed = 0
        """The sum of `listed`."""
        asked = {key: most_asked(demand, key[1]) for key in manager.shared_free}
        self._shared_asked = {key: amount for key, amount in asked.items() if amount}
        self._ways = np.zeros(MOST_PARTS + 1)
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
        rows = [table or NO_OFFER for table in tables]
        self._rows = np.array([*chain.from_iterable(rows)], np.int64).reshape(-1, len(NO_OFFER[0]))
        self._first_row = np.cumsum([0, *map(len, rows)])
        self._untabulated = (
            np.array([table is None for table in tables]) if None in tables else None
        )
        self._shared_room, self._seen = self._room_in_shared(manager), manager.unseen()
        by_count = not (None in tables or self._has_fallback or fitter.needs_filters(demand))
        # Where the count does not decide, -1 marks a host that has changed since it was searched.
        self._passed = None if by_count else np.full(len(manager.hosts), -1, np.int8)

    def _room_in_shared(self, manager: HostManager) -> list[int]:
        return [min(manager.shared_free[key], most) for key, most in self._shared_asked.items()]

    def refresh(self, manager: HostManager) -> None:
        if self._shared_asked and self._room_in_shared(manager) != self._shared_room:
            self._start(manager)
        changed = manager.changed_since(self._seen)
        self.all_listed += count_candidates(
            changed,
            manager.present,
            manager.free,
            manager.first_slot,
            manager.layout_of,
            self._rows,
            self._first_row,
            self._ways,
            self.listed,
        )
        if self._passed is not None:
            self._passed[changed] = -1
            if self._untabulated is not None:
                left = self._untabulated[manager.layout_of[changed]] & manager.present[changed]
                for index in changed[left].tolist():
                    self._passed[index], listed, _ = self._search(manager, index)
                    self.listed[index] = listed
                    self.all_listed += listed

    def passed(self, manager: HostManager, among: Mask) -> NDArray[np.int8]:
        """How many of the fitter's stages each host passes. Only those `among` are up to date."""
        if self._passed is None:
            return self.listed.astype(np.bool_) * np.int8(len(self._fitter.stages))
        passed, listed, present = self._passed.data, self.listed.data, manager.present.data
        for index in ((self._passed < 0) & among).nonzero()[0].tolist():
            has_a_chance = listed[index] or (self._has_fallback and present[index])
            passed[index] = self._search(manager, index).passed if has_a_chance else 0
        return self._passed

    def _search(self, manager: HostManager, index: int) -> HostFit:
        return self._fitter.host_fit(self._demand, *manager.room(index, self._demand))
