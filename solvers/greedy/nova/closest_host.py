"""Words a refusal, by the host that came closest. No decision depends on this."""

from functools import lru_cache

import numpy as np

from instances.formats.result import Rejection
from instances.model.demand import Demand
from instances.model.guests import Request
from instances.nova.stages import PLACEMENT
from solvers.greedy.decision import Blocker, Distance
from solvers.greedy.nova.arrays import FREE_RAM_MB, Floats, Indices, Mask
from solvers.greedy.nova.blockers import fit_blockers, host_blockers
from solvers.greedy.nova.filter_chain import FilterChain
from solvers.greedy.nova.kinds import RequestKind
from solvers.greedy.nova.state import HostState

_SHORTLIST = 6  # hosts looked at closely; more would slow down every rejection of a replay


class ClosestHost:
    """Finds the host that a rejection quotes, from a shortlist. All forks share its caches."""

    def __init__(self, filters: FilterChain) -> None:
        self._static, self._fitter = filters.static, filters.fitter
        self._layouts = filters.manager.layouts
        self._layout_of = filters.manager.arrays.layout_of
        self._when_empty = lru_cache(maxsize=1024)(self._rank_when_empty)
        self._suited_of_all: dict[RequestKind, Indices] = {}
        self._distance = lru_cache(maxsize=2**16)(self._measure)

    def rejection(self, filters: FilterChain, request: Request, kind: RequestKind) -> Rejection:
        """The stage that leaves no host, and as an example the host that came closest."""
        manager = filters.manager
        *earlier, (stage, _) = filters.narrowing(request)
        before = earlier[-1][1] if earlier else manager.present
        if not (count := np.count_nonzero(before)):
            return Rejection(request.name, stage, "the cloud has no hosts")
        hosts = self._best_suited(request, kind, before, count == len(before))
        if len(hosts) > _SHORTLIST:
            free_ram = manager.figures[FREE_RAM_MB].take(hosts)
            hosts = hosts.take((-free_ram).argpartition(_SHORTLIST)[:_SHORTLIST])
        demand = request.demand
        index = min(
            hosts.tolist(), key=lambda n: (self._distance(demand, *manager.room(n, demand)), n)
        )
        if stage == PLACEMENT and filters.kinds.tables.masks[kind.row.listable, index]:
            found = fit_blockers(demand, *manager.room(index, demand), self._fitter)
        else:
            found = host_blockers(request, index, filters)
        reasons = list(dict.fromkeys([b.reason for b in found if b.stage == stage]))
        summary = f"none of {count:,} hosts passes" if count > 1 else "the only host left fails"
        example = f"{manager.hosts[index].name}: {'; '.join(reasons[:3])}"
        return Rejection(request.name, stage, f"{summary} ({example})")

    def _best_suited(
        self, request: Request, kind: RequestKind, among: Mask, is_all: bool
    ) -> Indices:
        """Those of these hosts that would come closest if they were empty."""
        if is_all and kind in self._suited_of_all:
            return self._suited_of_all[kind]
        masks = self._static.masks(request).values()
        refused = sum((~mask for mask in masks), np.zeros(len(among)))
        tier = np.where(among, self._when_empty(request.demand) + refused, np.inf)
        hosts: Indices = (tier == tier.min()).nonzero()[0]
        if is_all:
            self._suited_of_all[kind] = hosts
        return hosts

    def _measure(self, demand: Demand, state: HostState, shared: tuple[int, ...]) -> Distance:
        return Blocker.distance(fit_blockers(demand, state, shared, self._fitter))

    def _rank_when_empty(self, demand: Demand) -> Floats:
        ranks = []
        for layout in self._layouts:
            shared = tuple(slot.inventory.capacity for slot in layout.slots[layout.own_slots :])
            missing, _, blockers, _ = self._measure(demand, layout.empty, shared)
            ranks.append(1000 * missing + blockers)
        return np.array(ranks, float)[self._layout_of]
