"""Why one guest does not fit one host, with the numbers. No decision depends on this."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

from instances.model import units
from instances.model.demand import Demand
from instances.model.guests import OUT_OF_REACH, Request
from instances.model.hardware import Provider
from instances.model.pages import SMALL_PAGE_KB, page_size_name
from instances.model.topology import Topology
from instances.nova.catalogue import GROUP_FILTERS, NUMA_FILTER, PCI_FILTER
from instances.nova.stages import CLAIM, PLACEMENT, SOURCE_HOST
from solvers.greedy.decision import Blocker
from solvers.greedy.nova import numa
from solvers.greedy.nova.arrays import GUESTS
from solvers.greedy.nova.filter_chain import REACH, FilterChain
from solvers.greedy.nova.fitting import Fitter
from solvers.greedy.nova.pci import matching_pools, usable_pools
from solvers.greedy.nova.pinning import pin
from solvers.greedy.nova.placement import AllocationCandidate
from solvers.greedy.nova.query import Query, QueryPart, steps, unit_fault
from solvers.greedy.nova.state import HostState

_UNALLOCATED = AllocationCandidate((), (), 0)
_TOGETHER = {
    PLACEMENT: "no choice of providers serves all of the guest's request groups at once",
    NUMA_FILTER: "Nova finds no NUMA cells that take all of the guest's cells and devices at once",
    PCI_FILTER: "the free PCI devices do not serve all of the guest's requests in turn",
}


def host_blockers(request: Request, index: int, filters: FilterChain) -> tuple[Blocker, ...]:
    """Every stage at which the host would fail the request, each judged as if it came first."""
    manager, demand = filters.manager, request.demand
    found = [
        *filters.static.refusals(request, manager.hosts[index]),
        *fit_blockers(demand, *manager.room(index, demand), filters.fitter),
        *_count_blockers(request, index, filters),
    ]
    if own := filters.own_refusal(request, index):
        found.append(Blocker(own, "filter", f"{own} refuses it"))
    if not manager.present[index]:
        found.append(Blocker(PLACEMENT, "disabled", "the host is gone"))
    order = (*filters.stages_of(request), CLAIM)
    if index == filters.source_of(request) and SOURCE_HOST in order:
        found.append(Blocker(SOURCE_HOST, "source", "the server must leave this host"))
    if not manager.cloud.mask(request.only_hosts)[index]:
        found.append(Blocker(REACH, "reach", OUT_OF_REACH))
    return tuple(sorted(dict.fromkeys(found), key=lambda blocker: order.index(blocker.stage)))


@lru_cache(maxsize=2**14)
def fit_blockers(
    demand: Demand, state: HostState, shared: tuple[int, ...], fitter: Fitter
) -> tuple[Blocker, ...]:
    """They are cached, since a full cloud refuses guest after guest on the same hosts."""
    return tuple(_fit_blockers(demand, state, shared, fitter))


def _fit_blockers(
    demand: Demand, state: HostState, shared: tuple[int, ...], fitter: Fitter
) -> Iterator[Blocker]:
    host_fit = fitter.host_fit(demand, state, shared)
    if host_fit.candidate:
        claim = fitter.claim(demand, state, host_fit.candidate)
        if not claim.holding:
            yield Blocker(CLAIM, "combination", claim.failure)
            yield from _cell_blockers(demand, state, CLAIM)
            yield from _device_blockers(demand, state, CLAIM)
        return
    # A pinned guest that is short of PCPU passes through the fallback, and fails later.
    details = {
        PLACEMENT: _placement_blockers(fitter.queries(demand)[0], state, shared),
        NUMA_FILTER: _cell_blockers(demand, state, NUMA_FILTER),
        PCI_FILTER: _device_blockers(demand, state, PCI_FILTER),
    }
    for number, stage in enumerate(fitter.stages[host_fit.passed :]):
        if number == 0 or not any(fitter.passing(stage, demand, state, [_UNALLOCATED])):
            yield from list(details[stage]) or [Blocker(stage, "combination", _TOGETHER[stage])]


def _count_blockers(request: Request, index: int, filters: FilterChain) -> Iterator[Blocker]:
    manager = filters.manager
    guests, group = manager.figure(GUESTS, index), request.group
    for stage, limits in filters.guest_limits.items():
        if guests >= (limit := int(limits[index])):
            reason = f"has {guests} guests, and max_instances_per_host is {limit}"
            yield Blocker(stage, "guests", reason, "", guests + 1, limit)
    if group is None or GROUP_FILTERS.get(group.policy) not in filters.stages:
        return
    if index == filters.source_of(request):
        return
    stage, members = GROUP_FILTERS[group.policy], manager.members[group.name]
    if group.policy == "affinity" and members and not members[index]:
        yield Blocker(stage, "affinity", f"has no member of {group.name}", group.name)
    if group.policy == "anti-affinity" and members[index] >= group.max_per_host:
        reason = f"has {members[index]} of the group {group.name}, the most for one host"
        yield Blocker(
            stage, "anti-affinity", reason, group.name, members[index] + 1, group.max_per_host
        )


def _placement_blockers(query: Query, state: HostState, shared: Sequence[int]) -> Iterator[Blocker]:
    layout, free = state.layout, (*state.free, *shared)
    for step in steps(query, layout):
        room = sum(max(min(free[s] // n for s, n in offer.amounts), 0) for offer in step.offers)
        if step.repeats or room >= step.left:
            continue
        if step.left > 1 and step.offers:
            name = step.part.resources[0][0]
            noun = units.resource_noun(name)
            reason = f"needs {step.left} like groups with {noun}, and has room for {room}"
            yield Blocker(PLACEMENT, "groups", reason, name, step.left, room)
        else:
            yield from _part_blockers(step.part, state, free)
    unnamed = {part.resources[0][0] for part in query.parts if not part.named}
    suppliers = [p.traits for p in layout.providers if unnamed & p.inventories.keys()]
    for trait in sorted(query.required.difference(*suppliers)):
        yield Blocker(PLACEMENT, "required_trait", f"lacks the trait {trait}", trait)


def _part_blockers(part: QueryPart, state: HostState, free: Sequence[int]) -> Iterator[Blocker]:
    layout = state.layout
    able = [p for p in layout.providers if all(r in p.inventories for r, _ in part.resources)]
    if not able:
        name = " with ".join(name for name, _ in part.resources)
        nouns = " with ".join(units.resource_noun(name) for name, _ in part.resources)
        yield Blocker(PLACEMENT, "inventory", f"has no {nouns}", name, part.resources[0][1], 0)
    for provider in able:
        who = f"{provider.name} " if provider.name else ""
        yield from _trait_blockers(part, provider, who)
        for name, amount in part.resources:
            faults = []
            if fault := unit_fault(provider.inventories[name], amount):
                limit = "powers of" if fault[0] == "power_stepping" else fault[0]
                given = units.amount(name, fault[1], amount)
                asked = units.amount(name, amount, fault[1])
                noun = units.resource_noun(name)
                faults.append((*fault, f"gives {noun} in {limit} {given}, not {asked}"))
            if (left := free[layout.slot_of[provider, name]]) < amount:
                has, needs = units.quantity(name, left, amount), units.amount(name, amount, left)
                faults.append(("capacity", left, f"has {has} free of the {needs} needed"))
            for kind, limit_value, text in faults:
                yield Blocker(
                    PLACEMENT, kind, who + text, name, amount, limit_value, provider.name or None
                )


def _trait_blockers(part: QueryPart, provider: Provider, who: str) -> Iterator[Blocker]:
    for kind, traits, verb in (
        ("required_trait", part.required - provider.traits, "lacks the"),
        ("forbidden_trait", part.forbidden & provider.traits, "has the forbidden"),
    ):
        for trait in sorted(traits):
            reason = f"{who}{verb} trait {trait}"
            yield Blocker(PLACEMENT, kind, reason, trait, provider=provider.name or None)


def _cell_blockers(demand: Demand, state: HostState, stage: str) -> Iterator[Blocker]:
    """What each host cell lacks for each guest cell, and the devices that are too far from it."""
    topology, layout = demand.topology, state.layout
    if not topology:
        return
    wanted, present = len(topology.cells), len(layout.cells)
    if wanted > present:
        reason = f"has {present} NUMA cells of the {wanted} needed"
        yield Blocker(stage, "cells", reason, "", wanted, present)
        return
    for index, cell in enumerate(layout.cells):
        for number in range(wanted):
            lacks = _lacks(topology, number, state, index, limited=stage == NUMA_FILTER)
            for kind, subject, needed, free, text in lacks:
                has, needs = f"{free:,.10g}", f"{needed:,.10g}"
                if kind == "memory" or (kind, subject) == ("pages", page_size_name(SMALL_PAGE_KB)):
                    has, needs = units.size(free, needed), units.size(needed, free)
                reason = f"cell {cell.id} has {has} {text} of the {needs} needed"
                yield Blocker(stage, kind, reason, subject, needed, free, None, cell.id, number)
        if wanted == 1:
            yield from _device_blockers(demand, state, stage, cell.id)


def _lacks(
    topology: Topology, number: int, state: HostState, index: int, limited: bool
) -> Iterator[tuple[str, str, float, float, str]]:
    """The kind, the subject, what is needed, what is free, and the words for what is free."""
    layout, guest, now = state.layout, topology.cells[number], state.cells[index]
    cell, memory = layout.cells[index], guest.memory_mb
    sizes = numa.allowed_page_sizes(topology.page_size, layout)
    room = {size: numa.page_room(topology, layout, index, now, size) for size in sizes}
    if not any(memory <= room[size] and memory * 1024 % size == 0 for size in sizes):
        for size in sizes:
            name, pages = page_size_name(size), memory * 1024 / size
            if pages % 1:
                yield "page_multiple", name, pages, pages // 1, f"whole {name} pages"
            elif size == SMALL_PAGE_KB:
                yield "pages", name, memory, room[size], "free in small pages"
            else:
                yield "pages", name, pages, room[size] * 1024 // size, f"free {name} pages"
    if guest.shared_cpus > cell.shared_cpus:
        yield "cell_size", "VCPU", guest.shared_cpus, cell.shared_cpus, "shared CPUs"
    if topology.cpu_policy != "shared":
        emulator, policy = topology.isolated_emulator and number == 0, topology.thread_policy
        needed = guest.dedicated_cpus + emulator
        if layout.pins_against_cell_memory and memory > now.memory_free:
            yield "memory", "MEMORY_MB", memory, now.memory_free, "of memory free"
        if needed > sum(now.cores):
            yield "dedicated_cpus", "PCPU", needed, sum(now.cores), "free dedicated CPUs"
        elif pin(cell, now.cores, guest.dedicated_cpus, policy, emulator) is None:
            usable = sum(free for free in now.cores if free > 1) * (policy == "require")
            yield "thread_policy", policy or "", needed, usable, f"CPUs fit for policy {policy}"
    if limited and topology.cpu_policy != "dedicated":
        for resource, free in numa.ratio_shortages(guest, layout, index, now):
            if resource == "VCPU":
                yield "shared_cpus", resource, guest.shared_cpus, free, "shared vCPUs free"
            else:
                yield "memory", resource, memory, free, "of memory free"


def _device_blockers(
    demand: Demand, state: HostState, stage: str, cell: int | None = None
) -> Iterator[Blocker]:
    """The devices that are short on the whole host, or within the reach of one cell."""
    layout = state.layout
    cells = [] if cell is None else [cell]
    for request, matching in zip(demand.devices, matching_pools(demand, layout), strict=True):
        usable = usable_pools(request, matching, layout, state.devices, cells)
        free = sum(state.devices[pool] for pool in usable)
        if free < request.count:
            pools = tuple((layout.pools[pool].name, state.devices[pool]) for pool in matching)
            reason = f"has {free} free devices of the {request.count} needed for {request}"
            kind = "devices" if cell is None else "device_affinity"
            if cell is not None:
                reason = f"cell {cell} {reason} under the policy {request.numa_policy}"
            yield Blocker(
                stage, kind, reason, request.name, request.count, free, cell=cell, pools=pools
            )
