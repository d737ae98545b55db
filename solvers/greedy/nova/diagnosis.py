"""Every stage at which a host would fail a request, each judged as if it came first."""

from collections.abc import Iterator

from instances.model.cloud import Request
from instances.model.demand import Demand
from instances.nova.catalogue import GROUP_FILTERS, NUMA_FILTER, PCI_FILTER
from solvers.greedy.decision import Blocker
from solvers.greedy.nova import blockers
from solvers.greedy.nova.filter_chain import FilterChain
from solvers.greedy.nova.fitting import PLACEMENT, Fitter
from solvers.greedy.nova.placement import Candidate
from solvers.greedy.nova.state import HostState

CLAIM = "claim"

_UNALLOCATED = Candidate((), (), 0)
_TOGETHER = {
    PLACEMENT: "no choice of providers serves all of the guest's request groups at once",
    NUMA_FILTER: "Nova finds no NUMA cells that take all of the guest's cells and devices at once",
    PCI_FILTER: "the free PCI devices do not serve all of the guest's requests in turn",
}


def host_blockers(request: Request, index: int, filters: FilterChain) -> tuple[Blocker, ...]:
    manager, demand = filters.manager, request.demand
    found = [
        *filters.static.refusals(request, manager.hosts[index]),
        *fit_blockers(demand, *manager.room(index, demand), filters.fitter),
        *_count_blockers(request, index, filters),
    ]
    if not manager.present[index]:
        found.append(Blocker(PLACEMENT, "disabled", "the host is gone"))
    order = (*filters.stages, CLAIM)
    return tuple(sorted(dict.fromkeys(found), key=lambda blocker: order.index(blocker.stage)))


def fit_blockers(
    demand: Demand, state: HostState, shared: tuple[int, ...], fitter: Fitter
) -> Iterator[Blocker]:
    stages = fitter.options.stages
    host_fit = fitter.host_fit(demand, state, shared)
    if host_fit.candidate:
        claim = fitter.claim(demand, state, host_fit.candidate)
        if not claim.holding:
            yield Blocker(CLAIM, "combination", claim.failure)
            yield from blockers.cell_blockers(demand, state, CLAIM)
            yield from blockers.device_blockers(demand, state, CLAIM)
        return
    # A pinned guest that is short of PCPU passes through the fallback, and fails later.
    details = {
        PLACEMENT: blockers.placement_blockers(fitter.queries(demand)[0], state, shared),
        NUMA_FILTER: blockers.cell_blockers(demand, state, NUMA_FILTER),
        PCI_FILTER: blockers.device_blockers(demand, state, PCI_FILTER),
    }
    for number, stage in enumerate(stages[host_fit.passed :]):
        if number == 0 or not any(fitter.passing(stage, demand, state, [_UNALLOCATED])):
            yield from list(details[stage]) or [Blocker(stage, "combination", _TOGETHER[stage])]


def _count_blockers(request: Request, index: int, filters: FilterChain) -> Iterator[Blocker]:
    manager = filters.manager
    guests, group = int(manager.guests[index]), request.group
    for stage, limits in filters.guest_limits.items():
        if guests >= (limit := int(limits[index])):
            reason = f"has {guests} guests, and max_instances_per_host is {limit}"
            yield Blocker(stage, "guests", reason, "", guests + 1, limit)
    if group is None or GROUP_FILTERS.get(group.policy) not in filters.stages:
        return
    stage, members = GROUP_FILTERS[group.policy], manager.members[group.name]
    if group.policy == "affinity" and members and not members[index]:
        yield Blocker(stage, "affinity", f"has no member of {group.name}", group.name)
    if group.policy == "anti-affinity" and members[index] >= group.max_per_host:
        reason = f"has {members[index]} of the group {group.name}, the most for one host"
        yield Blocker(
            stage, "anti-affinity", reason, group.name, members[index] + 1, group.max_per_host
        )
