"""One guest on one host: Placement, the NUMA and PCI filters, and the claim."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain, islice
from typing import NamedTuple

from instances.model.cloud import Cloud
from instances.model.demand import Demand
from instances.model.hardware import Pool
from instances.nova.catalogue import NUMA_FILTER, PCI_FILTER
from instances.nova.config import NovaConfig
from instances.nova.releases import Behaviour
from instances.nova.stages import PLACEMENT
from solvers.greedy.nova import numa
from solvers.greedy.nova.decisions import MOST_COUNTED
from solvers.greedy.nova.pci import pci_tracking, take_devices, tracked_devices
from solvers.greedy.nova.placement import AllocationCandidate, CandidateSearch, DeviceMap
from solvers.greedy.nova.query import queries, steps
from solvers.greedy.nova.state import CellUsage, Holding, HostState, Layout, PciTracking

_COUNTED_CANDIDATES = 16  # on one host, towards the warning about max_placement_results
_REMEMBERED = 2**16  # cached answers, which bounds the memory of a long replay


class HostFit(NamedTuple):
    """How far a guest gets on one host, and the candidate with which it would be claimed."""

    passed: int
    """How many of the stages the host passes."""
    candidate: AllocationCandidate | None


_OPTIONS_READ = (
    *("release", "allocation_candidate_order", "disable_fallback_pcpu_query"),
    *("keep_device_cells_free", "packing_host_numa_cells_allocation_strategy"),
)


class Claim(NamedTuple):
    """What a guest would hold on a host, or why the claim fails."""

    holding: Holding | None
    failure: str = ""


class Fitter:
    """Fits one guest to one host. Its answers depend only on their arguments, and are cached."""

    def __init__(self, config: NovaConfig, tracking: PciTracking, pools: frozenset[Pool]) -> None:
        self.stages = (PLACEMENT, *dict.fromkeys(config.filters))
        self._config = config
        self._order = {"first": 0, "pack": 1, "spread": -1}[config.allocation_candidate_order]
        self.sorts_providers = bool(self._order)
        tracked, fallback = tracked_devices(tracking, pools), not config.disable_fallback_pcpu_query
        self.queries = lru_cache(maxsize=_REMEMBERED)(
            lambda demand: queries(demand, tracked, fallback)
        )
        self._searched = lru_cache(maxsize=_REMEMBERED)(self._search)
        self._only = lru_cache(maxsize=_REMEMBERED)(self._only_candidates)
        self._fit = lru_cache(maxsize=_REMEMBERED // 8)(self._fit_cells)
        self.listed = lru_cache(maxsize=_REMEMBERED)(self._count)
        self.claim = lru_cache(maxsize=_REMEMBERED // 8)(self._claim)

    def candidates(
        self, demand: Demand, state: HostState, shared: tuple[int, ...], which: int = 0
    ) -> Iterator[AllocationCandidate]:
        """`shared` is what is free in the host's shared slots; query 1 is the fallback."""
        layout, free = state.layout, state.free + shared
        for query in self.queries(demand)[which : which + 1]:
            plan = steps(query, layout)
            yield from CandidateSearch(query, plan, layout, free, self._order).candidates()

    def passing(
        self,
        stage: str,
        demand: Demand,
        state: HostState,
        candidates: Iterable[AllocationCandidate],
    ) -> Iterator[AllocationCandidate]:
        if stage == NUMA_FILTER and demand.topology:
            return self._with_fitting_cells(demand, state, candidates)
        if stage == PCI_FILTER and demand.devices:
            return (c for c in candidates if take_devices(demand, state, c.devices) is not None)
        return iter(candidates)

    def host_fit(self, demand: Demand, state: HostState, shared: tuple[int, ...]) -> HostFit:
        """Most guests leave nothing to search for, and are checked directly."""
        only = self._only(demand, state.layout)
        if only is None or demand.devices:
            return self._searched(demand, state, shared)
        if not (candidate := next(_with_room(only, state.free + shared), None)):
            return HostFit(0, None)
        if demand.topology and NUMA_FILTER in self.stages:
            if not numa.is_order_free(demand.topology):
                return self._searched(demand, state, shared)
            if not numa.has_enough_cells(demand.topology, state):
                return HostFit(self.stages.index(NUMA_FILTER), None)
        return HostFit(len(self.stages), candidate)

    def needs_filters(self, demand: Demand) -> bool:
        """Whether a host that has a candidate may still be refused for its cells or devices."""
        by_cells = demand.topology and NUMA_FILTER in self.stages
        return bool(by_cells or (demand.devices and PCI_FILTER in self.stages))

    def _only_candidates(
        self, demand: Demand, layout: Layout
    ) -> tuple[AllocationCandidate, ...] | None:
        """The candidate of each query if there is room; None if the guest leaves a choice."""
        capacity = [slot.inventory.capacity for slot in layout.slots]
        found: list[AllocationCandidate] = []
        for query in self.queries(demand):
            plan = steps(query, layout)
            if any(len(step.offers) > 1 for step in plan):
                return None
            found += CandidateSearch(query, plan, layout, capacity, 0).candidates()
        return tuple(found)

    def _count(self, demand: Demand, state: HostState, shared: tuple[int, ...]) -> int:
        """At least this many candidates come from Placement's first answer."""
        counted = islice(self.candidates(demand, state, shared), _COUNTED_CANDIDATES)
        return min(sum(candidate.listed for candidate in counted), MOST_COUNTED)

    def all_passing(
        self, demand: Demand, state: HostState, shared: tuple[int, ...]
    ) -> Iterator[AllocationCandidate]:
        """The candidates that are left to a host after the filters."""
        left: Iterator[AllocationCandidate]
        left = chain(*(self.candidates(demand, state, shared, which) for which in (0, 1)))
        for stage in self.stages:
            left = self.passing(stage, demand, state, left)
        return left

    def _search(self, demand: Demand, state: HostState, shared: tuple[int, ...]) -> HostFit:
        left: Iterator[AllocationCandidate]
        if (only := self._only(demand, state.layout)) is None:
            left = chain(*(self.candidates(demand, state, shared, which) for which in (0, 1)))
        else:
            left = _with_room(only, state.free + shared)
        first = None
        for passed, stage in enumerate(self.stages):
            left = self.passing(stage, demand, state, left)
            if (first := next(left, None)) is None:
                return HostFit(passed, None)
            left = chain((first,), left)
        return HostFit(len(self.stages), first)

    def _with_fitting_cells(
        self, demand: Demand, state: HostState, candidates: Iterable[AllocationCandidate]
    ) -> Iterator[AllocationCandidate]:
        assert demand.topology
        marks = numa.fresh_marks(demand.topology)
        hopeless: set[numa.Marks] = set()  # these failed whatever the candidate, one after another
        for candidate in candidates:
            fit = self._fit(demand, state, candidate.devices, marks, True, False)
            if fit.cells is not None:
                yield candidate
            if fit.cells is not None or (fit.tried_devices and candidate.devices):
                hopeless.clear()
            else:
                hopeless.add(marks)
            marks = fit.marks
            if marks in hopeless:
                return

    def _fit_cells(
        self,
        demand: Demand,
        state: HostState,
        chosen: DeviceMap,
        marks: numa.Marks,
        limited: bool,
        any_cell: bool,
    ) -> numa.CellFit:
        def has_devices(cells: Iterable[int]) -> bool:
            ids = [state.layout.cells[index].id for index in cells]
            return take_devices(demand, state, chosen, ids) is not None

        assert demand.topology
        avoids_devices = self._config.keep_device_cells_free and not any_cell
        device_sign = -1 if demand.devices else int(avoids_devices)
        pack = self._config.packing_host_numa_cells_allocation_strategy
        order = numa.cell_order(demand.topology, state, pack, device_sign)
        check = has_devices if demand.devices else None
        return numa.fit(demand.topology, state, order, marks, limited, check)

    def _claim(self, demand: Demand, state: HostState, candidate: AllocationCandidate) -> Claim:
        """The host fits the guest again. It has limits for its cells only from the NUMA filter."""
        layout = state.layout
        usages: tuple[CellUsage, ...] = ()
        if demand.topology and layout.cells:
            limited = NUMA_FILTER in self.stages
            fresh = numa.fresh_marks(demand.topology)  # each host works on a copy of the guest
            any_cell = not demand.devices and self._config.release.has(Behaviour.CLAIMS_ANY_CELL)
            cells, marks, _ = self._fit(demand, state, candidate.devices, fresh, limited, any_cell)
            if cells is None:
                with_devices = " together with its PCI devices" if demand.devices else ""
                return Claim(None, f"no NUMA cells fit the guest{with_devices}")
            for index, mark in zip(cells, marks, strict=True):
                if mark.threads and mark.pinned_on is not layout.cells[index]:
                    return Claim(None, "Nova pins the guest to CPUs of another NUMA cell")
            usages = numa.cell_usages(demand.topology, cells, marks)
        if not demand.devices:
            return Claim(Holding(candidate.slots, usages, ()))
        homes = [layout.cells[usage.cell].id for usage in usages]
        devices = take_devices(demand, state, candidate.devices, homes)
        if devices is None or take_devices(demand, state, candidate.devices) is None:
            return Claim(None, "too few matching PCI devices are free")
        return Claim(Holding(candidate.slots, usages, devices))


def _with_room(
    candidates: Iterable[AllocationCandidate], free: Sequence[int]
) -> Iterator[AllocationCandidate]:
    for candidate in candidates:
        for slot, amount in candidate.slots:
            if free[slot] < amount:
                break
        else:
            yield candidate


def fitter_for(cloud: Cloud, config: NovaConfig) -> Fitter:
    """Replays that differ only in their weighers or in the number of hosts share one."""
    filters = tuple(name for name in config.filters if name in (NUMA_FILTER, PCI_FILTER))
    read = {option: getattr(config, option) for option in _OPTIONS_READ}
    pools = frozenset(
        pool for kind in {host.hardware for host in cloud.hosts} for pool in kind.pools
    )
    return _shared_fitter(
        NovaConfig(enabled_filters=filters, **read), pci_tracking(cloud, config), pools
    )


_shared_fitter = lru_cache(maxsize=8)(Fitter)
