"""Which host came closest to taking a guest. No decision depends on this."""

from functools import lru_cache

import numpy as np

from instances.model.demand import Demand
from instances.model.guests import Request
from solvers.greedy.decision import Blocker, Distance
from solvers.greedy.nova.arrays import FREE_RAM_MB, Floats, Mask
from solvers.greedy.nova.blockers import fit_blockers
from solvers.greedy.nova.filter_chain import FilterChain
from solvers.greedy.nova.host_manager import HostManager
from solvers.greedy.nova.state import HostState

_SHORTLIST = 6  # hosts looked at closely; more would slow down every rejection of a replay


class ClosestHost:
    """Finds the host that a rejection quotes, from a shortlist. All forks share its caches."""

    def __init__(self, filters: FilterChain) -> None:
        self._static, self._fitter = filters.static, filters.fitter
        self._layouts = filters.manager.layouts
        self._layout_of = filters.manager.arrays.layout_of
        self._when_empty = lru_cache(maxsize=1024)(self._rank_when_empty)
        self._distance = lru_cache(maxsize=2**16)(self._measure)

    def closest(self, manager: HostManager, request: Request, among: Mask) -> int:
        demand = request.demand
        refused = sum(
            (~mask for mask in self._static.masks(request).values()), np.zeros(len(among))
        )
        tier = np.where(among, self._when_empty(demand) + refused, np.inf)
        hosts = (tier == tier.min()).nonzero()[0]
        if len(hosts) > _SHORTLIST:
            roomiest = np.argpartition(-manager.figures[FREE_RAM_MB][hosts], _SHORTLIST)[
                :_SHORTLIST
            ]
            hosts = np.sort(hosts[roomiest])
        return min(map(int, hosts), key=lambda n: self._distance(demand, *manager.room(n, demand)))

    def _measure(self, demand: Demand, state: HostState, shared: tuple[int, ...]) -> Distance:
        return Blocker.distance(fit_blockers(demand, state, shared, self._fitter))

    def _rank_when_empty(self, demand: Demand) -> Floats:
        ranks = []
        for layout in self._layouts:
            shared = tuple(slot.inventory.capacity for slot in layout.slots[layout.own_slots :])
            missing, _, blockers, _ = self._measure(demand, layout.empty, shared)
            ranks.append(1000 * missing + blockers)
        return np.array(ranks, float)[self._layout_of]
