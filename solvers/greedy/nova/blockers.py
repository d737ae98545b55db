"""Why one guest does not fit one host, with the numbers. No decision depends on this."""

from collections.abc import Iterator, Sequence

from instances.model.demand import Demand
from instances.model.hardware import Provider
from instances.model.pages import SMALL_PAGE_KB, page_size_name
from instances.model.topology import Topology
from instances.nova.catalogue import NUMA_FILTER
from solvers.greedy.decision import Blocker
from solvers.greedy.nova import numa
from solvers.greedy.nova.fitting import PLACEMENT
from solvers.greedy.nova.pci import matching_pools, usable_pools
from solvers.greedy.nova.pinning import pin
from solvers.greedy.nova.query import Query, QueryPart, steps, unit_fault
from solvers.greedy.nova.state import HostState


def placement_blockers(query: Query, state: HostState, shared: Sequence[int]) -> Iterator[Blocker]:
    layout, free = state.layout, (*state.free, *shared)
    for step in steps(query, layout):
        room = sum(max(min(free[s] // n for s, n in offer.amounts), 0) for offer in step.offers)
        if step.repeats or room >= step.left:
            continue
        if step.left > 1 and step.offers:
            name = step.part.resources[0][0]
            reason = f"needs {step.left} like groups with {name}, and has room for {room}"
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
        yield Blocker(PLACEMENT, "inventory", f"has no {name}", name, part.resources[0][1], 0)
    for provider in able:
        who = f"{provider.name} " if provider.name else ""
        yield from _trait_blockers(part, provider, who)
        for name, amount in part.resources:
            faults = []
            if fault := unit_fault(provider.inventories[name], amount):
                limit = "powers of" if fault[0] == "power_stepping" else fault[0]
                faults.append((*fault, f"gives {name} in {limit} {fault[1]}, not {amount}"))
            if (left := free[layout.slot_of[provider, name]]) < amount:
                faults.append(
                    ("capacity", left, f"has {left:,} {name} free of the {amount:,} needed")
                )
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


def cell_blockers(demand: Demand, state: HostState, stage: str) -> Iterator[Blocker]:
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
            for kind, subject, needed, free, text in _lacks(
                topology, number, state, index, limited=stage == NUMA_FILTER
            ):
                reason = f"cell {cell.id} has {free:,.10g} {text} of the {needed:,.10g} needed"
                yield Blocker(stage, kind, reason, subject, needed, free, None, cell.id, number)
        if wanted == 1:
            yield from device_blockers(demand, state, stage, cell.id)


def _lacks(
    topology: Topology, number: int, state: HostState, index: int, limited: bool
) -> Iterator[tuple[str, str, float, float, str]]:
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
                yield "pages", name, memory, room[size], "MiB free in small pages"
            else:
                yield "pages", name, pages, room[size] * 1024 // size, f"free {name} pages"
    if guest.shared_cpus > cell.shared_cpus:
        yield "cell_size", "VCPU", guest.shared_cpus, cell.shared_cpus, "shared CPUs"
    if topology.cpu_policy != "shared":
        emulator, policy = topology.isolated_emulator and number == 0, topology.thread_policy
        needed = guest.dedicated_cpus + emulator
        if needed > sum(now.cores):
            yield "dedicated_cpus", "PCPU", needed, sum(now.cores), "free dedicated CPUs"
        elif pin(cell, now.cores, guest.dedicated_cpus, policy, emulator) is None:
            usable = sum(free for free in now.cores if free > 1) * (policy == "require")
            yield "thread_policy", policy or "", needed, usable, f"CPUs fit for policy {policy}"
    if limited and topology.cpu_policy != "dedicated":
        for what, wanted, free in numa.ratio_shortages(guest, layout, index, now):
            if what == "memory":
                yield what, "MEMORY_MB", wanted, free, "MiB free"
            else:
                yield what, "VCPU", wanted, free, "shared vCPUs free"


def device_blockers(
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
