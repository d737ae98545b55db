"""Which hosts are left after Placement and after each filter."""

from collections.abc import Iterator
from copy import copy

import numpy as np

from instances.model.cloud import Cloud, Request
from instances.model.demand import Demand
from instances.nova.config import NovaConfig
from instances.nova.host_filters import INSTANCE_LIMITS
from solvers.greedy.nova.fitting import NO_CANDIDATE, PLACEMENT, Fitter, HostFit
from solvers.greedy.nova.host_manager import HostManager, Indices, Mask, most_asked
from solvers.greedy.nova.static_filters import GROUP_FILTERS, StaticFilters


class DemandFits:
    """How far one demand gets on each host. Only hosts that changed are looked at again."""

    def __init__(self, demand: Demand, manager: HostManager, fitter: Fitter) -> None:
        self._demand, self._fitter = demand, fitter
        self.passed = np.zeros(len(manager.hosts), np.int8)
        self.listed = np.zeros(len(manager.hosts), np.uint32)
        self._seen = manager.unseen()
        asked = {key: most_asked(demand, key[1]) for key in manager.shared_free}
        self._shared_asked = {key: amount for key, amount in asked.items() if amount}
        self._shared_room: list[int] = []

    def host_fit(self, manager: HostManager, index: int) -> HostFit:
        state = manager.states[index]
        shared = manager.shared_room(state.layout, self._demand) if manager.shared_free else ()
        return self._fitter.host_fit(self._demand, state, shared)

    def refresh(self, manager: HostManager) -> None:
        room = [min(manager.shared_free[key], most) for key, most in self._shared_asked.items()]
        if room != self._shared_room:
            self._shared_room, self._seen = room, manager.unseen()
        # Memory views are quicker than numpy for one item.
        passed, listed, present = self.passed.data, self.listed.data, manager.present.data
        for index in manager.changed_since(self._seen):
            host_fit = self.host_fit(manager, index) if present[index] else NO_CANDIDATE
            passed[index], listed[index], _ = host_fit


class FilterChain:
    """Placement and the filters, in their order, at work on one fleet."""

    def __init__(
        self, cloud: Cloud, config: NovaConfig, manager: HostManager, fitter: Fitter
    ) -> None:
        self._manager, self._fitter = manager, fitter
        self.static_filters = StaticFilters(cloud, config)
        self.stages = (PLACEMENT, *dict.fromkeys(config.filters))
        self.guest_limits = {
            name: np.array([INSTANCE_LIMITS[name](host, config) for host in cloud.hosts], float)
            for name in self.stages
            if name in INSTANCE_LIMITS
        }
        self._fits: dict[Demand, DemandFits] = {}

    def on(self, manager: HostManager) -> "FilterChain":
        """The same funnel on a copy of its fleet. The two share their caches."""
        other = copy(self)
        other._manager = manager
        return other

    def fits(self, demand: Demand) -> DemandFits:
        if demand not in self._fits:
            self._fits[demand] = DemandFits(demand, self._manager, self._fitter)
        fits = self._fits[demand]
        fits.refresh(self._manager)
        return fits

    def survivors(self, request: Request, fits: DemandFits) -> Indices:
        left: Mask = fits.passed == len(self._fitter.options.stages)
        for _, mask in self._other_masks(request):
            left &= mask
        return left.nonzero()[0]

    def narrowing(self, request: Request, fits: DemandFits) -> Iterator[tuple[str, Mask]]:
        """The hosts left after each stage, up to the first that leaves none."""
        masks = [(s, fits.passed > n) for n, s in enumerate(self._fitter.options.stages)]
        masks += self._other_masks(request)
        left = np.ones(len(self._manager.hosts), np.bool_)
        for stage in self.stages:
            for owner, mask in masks:
                if owner == stage:
                    left = left & mask
            yield stage, left
            if not left.any():
                return

    def listed(self, request: Request, fits: DemandFits) -> int:
        """At least this many candidates are in Placement's answer."""
        mask = dict(self.static_filters.masks(request)).get(PLACEMENT)
        return int((fits.listed if mask is None else fits.listed[mask]).sum())

    def _other_masks(self, request: Request) -> Iterator[tuple[str, Mask]]:
        manager, group = self._manager, request.group
        yield from self.static_filters.masks(request)
        for name, limits in self.guest_limits.items():
            yield name, manager.guests < limits
        if group and group.policy in GROUP_FILTERS and (members := manager.members[group.name]):
            together = group.policy == "affinity"
            least = 1 if together else group.max_per_host
            mask = np.full(len(manager.hosts), not together)
            mask[[index for index, count in members.items() if count >= least]] = together
            yield GROUP_FILTERS[group.policy], mask
