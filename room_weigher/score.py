"""The score: what a host's free room is worth, and how much a new guest changes that.

Nova runs this file as it stands, and the planner compiles it with Numba. So it uses only numbers,
loops and sequences, and no operation whose rounding could differ between the two.
"""

from __future__ import annotations

from typing import MutableSequence, NamedTuple, Sequence

# What a host has free is one list. The host's own figures come first, then the figures of each
# NUMA cell, and then the free units of each group of devices.
VCPUS, MEMORY, GUESTS, OWN_FIGURES = 0, 1, 2, 3
PINNED, HUGE_PAGES, CELL_MEMORY, CELL_FIGURES = 0, 1, 2, 3
Free = MutableSequence[float]

ANYWHERE = -1
"""The cell of a device that belongs to none."""
NOVAS_CHOICE = -1
"""In place of a group of devices, it says that Nova chooses the guest's."""
NO_FIT = -1e9
SUPPLY_LEVELS = 0.5, 1.0, 1.5
"""Shortages of CPUs and memory are measured against these shares of what devices usually need."""


class Host(NamedTuple):
    """The fixed facts of a host. Devices of one kind on one cell or provider form a group."""

    cpus: float
    memory: float
    flavors: int
    """A bit for each flavor of the weights that its aggregates and hardware allow."""
    cells: int
    kinds: Sequence[int]
    """The kind of each group of devices."""
    near: Sequence[int]
    """The cell of each group of devices."""


class Guest(NamedTuple):
    """What a guest takes. Memory is in MiB."""

    vcpus: float
    pinned: float
    memory: float
    cells: int
    huge_pages: bool
    kinds: int
    """A bit for each kind of device that it can use."""
    devices: int
    units: float
    """What each of its devices takes of a group."""
    near: bool
    """Whether its devices must be on its cells."""
    chooses: bool
    """Whether its devices are in Placement, so that the order of the candidates decides them."""


class FlavorWeights(NamedTuple):
    """What the room for one flavor is worth."""

    each: float
    """For each guest that fits."""
    first: float
    """For the first one, on top of that."""
    usable: float
    """For each free device that it could use, if it fits."""


class KindWeights(NamedTuple):
    """One kind of device."""

    units: float
    """The units in a whole device."""
    cpus: float
    memory: float
    """The CPUs and memory that guests usually take with one device."""
    each: float
    """What a free device is worth."""


class HostWeights(NamedTuple):
    """What the host as a whole is worth. CPUs and memory are the shares that are free."""

    empty: float
    cpus: float
    memory: float
    cpus_squared: float
    memory_squared: float
    cpus_by_memory: float
    whole_device: float
    devices_squared: float


class Weights(NamedTuple):
    """All that the score reads of the configuration."""

    flavors: Sequence[Guest]
    of_flavors: Sequence[FlavorWeights]
    of_kinds: Sequence[KindWeights]
    of_host: HostWeights
    part_of_device: Sequence[float]
    """The worth of a device in part use, at even steps from none of it free to nearly all."""
    short_of_cpus: Sequence[float]
    short_of_memory: Sequence[float]
    """For each of `SUPPLY_LEVELS`, the worth of a free device that lacks them."""
    packs_cells: bool


def score(host: Host, free: Free, guest: Guest, weights: Weights, trial: Free) -> tuple[float, int]:
    """The most that the room is worth once the guest has come, and the group to take for that.

    `trial` is a list as long as `free`, which is overwritten.
    """
    best, chosen, start = NO_FIT, NOVAS_CHOICE, first_device(host)
    for group in range(len(host.kinds) if guest.chooses else 0):
        if serves(host, free, guest, group) and not repeats(host, free, start, group):
            value = worth_after(host, free, guest, group, weights, trial)
            if value > best:
                best, chosen = value, group
    if chosen == NOVAS_CHOICE:
        best = worth_after(host, free, guest, chosen, weights, trial)
    return best, chosen


def worth_after(
    host: Host, free: Free, guest: Guest, group: int, weights: Weights, trial: Free
) -> float:
    for figure in range(first_device(host) + len(host.kinds)):
        trial[figure] = free[figure]
    take(host, trial, guest, group, weights.packs_cells)
    return worth(host, trial, weights)


def worth(host: Host, free: Free, weights: Weights) -> float:
    """What this much free room is worth on this host."""
    cpus = free[VCPUS]
    for cell in range(host.cells):
        cpus += free[at_cell(cell) + PINNED]
    own, cpu_share, memory_share = weights.of_host, cpus / host.cpus, free[MEMORY] / host.memory
    total = own.empty if free[GUESTS] == 0 else 0.0
    total += cpu_share * (own.cpus + own.cpus_squared * cpu_share)
    total += memory_share * (own.memory + own.memory_squared * memory_share)
    total += own.cpus_by_memory * cpu_share * memory_share
    for number in range(len(weights.flavors)):
        if host.flavors >> number & 1:
            flavor, rates = weights.flavors[number], weights.of_flavors[number]
            count = room_for(host, free, flavor)
            if count:
                total += rates.first + rates.each * count
                if flavor.devices:
                    total += rates.usable * usable_devices(host, free, flavor, weights)
    return total + worth_of_devices(host, free, cpus, weights)


def worth_of_devices(host: Host, free: Free, cpus: float, weights: Weights) -> float:
    total = devices = cpus_needed = memory_needed = 0.0
    start, steps = first_device(host), len(weights.part_of_device)
    for group in range(len(host.kinds)):
        kind = weights.of_kinds[host.kinds[group]]
        count = free[start + group] / kind.units
        if count > 0:
            whole = int(count)
            total += kind.each * count + weights.of_host.whole_device * whole
            if count > whole and steps:
                total += weights.part_of_device[int((count - whole) * steps)]
            devices += count
            cpus_needed += count * kind.cpus
            memory_needed += count * kind.memory
    total += weights.of_host.devices_squared * devices * devices
    for number in range(len(SUPPLY_LEVELS)):
        level = SUPPLY_LEVELS[number]
        total += weights.short_of_cpus[number] * devices * lacking(cpus, level * cpus_needed)
        short = lacking(free[MEMORY], level * memory_needed)
        total += weights.short_of_memory[number] * devices * short
    return total


def lacking(free: float, needed: float) -> float:
    """The share of what is needed that is not free."""
    return 1 - max(free, 0.0) / needed if needed > max(free, 0.0) else 0.0


def room_for(host: Host, free: Free, guest: Guest) -> int:
    """How many of these guests fit."""
    # In Nova, most of the time goes here and into what this calls, so they make few calls.
    room = free[MEMORY] / guest.memory
    if guest.vcpus and free[VCPUS] / guest.vcpus < room:
        room = free[VCPUS] / guest.vcpus
    if room < 1 or guest.cells > host.cells:
        return 0
    count = int(room)
    if guest.devices:
        limit = devices_for(host, free, guest, ANYWHERE) // guest.devices
        count = limit if limit < count else count
    if guest.cells and count:
        total = most = 0
        for cell in range(host.cells):
            parts = room_in_cell(host, free, guest, cell)
            total, most = total + parts, parts if parts > most else most
        if guest.cells > 1:  # No two cells of one guest share a cell of the host.
            total = min(total // guest.cells, (total - most) // (guest.cells - 1))
        count = total if total < count else count
    return count


def room_in_cell(host: Host, free: Free, guest: Guest, cell: int) -> int:
    """How many cells of such guests fit in this cell of the host."""
    start, cells = OWN_FIGURES + CELL_FIGURES * cell, guest.cells
    room = free[start + (HUGE_PAGES if guest.huge_pages else CELL_MEMORY)] * cells / guest.memory
    if guest.pinned:
        pinnable = free[start + PINNED] * cells / guest.pinned
        room = pinnable if pinnable < room else room
    if room < 1:
        return 0
    if guest.near and cells == 1:
        limit = devices_for(host, free, guest, cell) // guest.devices
        if limit < room:
            return limit
    return int(room)


def devices_for(host: Host, free: Free, guest: Guest, cell: int) -> int:
    """How many of the guest's devices are free within reach of this cell."""
    count, start, wanted, kinds = 0, first_device(host), guest.kinds, host.kinds
    for group in range(len(kinds)):
        if wanted >> kinds[group] & 1 and (cell == ANYWHERE or in_reach(host, group, cell)):
            units = free[start + group]
            count += int(units / guest.units) if units > 0 else 0
    return count


def usable_devices(host: Host, free: Free, guest: Guest, weights: Weights) -> float:
    count, start, wanted, kinds = 0.0, first_device(host), guest.kinds, host.kinds
    for group in range(len(kinds)):
        if wanted >> kinds[group] & 1 and free[start + group] >= guest.units:
            count += free[start + group] / weights.of_kinds[kinds[group]].units
    return count


def take(host: Host, free: Free, guest: Guest, group: int, packs_cells: bool) -> None:
    """The guest arrives, on the cells that Nova would choose. It draws first on this group."""
    free[VCPUS] -= guest.vcpus
    free[MEMORY] -= guest.memory
    free[GUESTS] += 1
    taken = 0
    for _ in range(min(guest.cells, host.cells)):
        cell = next_cell(host, free, guest, group, taken, packs_cells)
        taken |= 1 << cell
        free[at_cell(cell) + PINNED] -= guest.pinned / guest.cells
        free[at_cell(cell) + CELL_MEMORY] -= guest.memory / guest.cells
        if guest.huge_pages:
            free[at_cell(cell) + HUGE_PAGES] -= guest.memory / guest.cells
    for _ in range(guest.devices):
        chosen = next_device(host, free, guest, group, taken)
        if chosen >= 0:
            free[first_device(host) + chosen] -= guest.units


def next_cell(host: Host, free: Free, guest: Guest, group: int, taken: int, packs: bool) -> int:
    """Nova sorts the cells by their free devices, pinned CPUs and memory, and takes the first."""
    chosen, best, sign = -1, (0.0, 0.0, 0.0, 0.0), 1.0 if packs else -1.0
    for cell in range(host.cells):
        if not taken >> cell & 1:
            fits = room_in_cell(host, free, guest, cell) > 0
            if guest.near and group != NOVAS_CHOICE:
                fits = fits and in_reach(host, group, cell)
            devices = 0.0
            for other in range(len(host.kinds)):
                if host.near[other] == cell:
                    devices += free[first_device(host) + other]
            rank = (
                0.0 if fits else 1.0,
                -devices if guest.devices else devices,
                sign * free[at_cell(cell) + PINNED],
                sign * free[at_cell(cell) + CELL_MEMORY],
            )
            if chosen < 0 or rank < best:
                chosen, best = cell, rank
    return chosen


def next_device(host: Host, free: Free, guest: Guest, group: int, cells: int) -> int:
    """The given group, or else the first on the guest's cells, or else any. -1 if there is none."""
    if group != NOVAS_CHOICE and serves(host, free, guest, group):
        return group
    chosen = -1
    for other in range(len(host.kinds)):
        if serves(host, free, guest, other):
            if host.near[other] != ANYWHERE and cells >> host.near[other] & 1:
                return other
            if chosen < 0:
                chosen = other
    return chosen


def serves(host: Host, free: Free, guest: Guest, group: int) -> bool:
    suits = guest.kinds >> host.kinds[group] & 1
    return suits == 1 and free[first_device(host) + group] >= guest.units


def repeats(host: Host, free: Free, start: int, group: int) -> bool:
    """Whether an earlier group of devices is just like this one."""
    for other in range(group):
        alike = host.kinds[other] == host.kinds[group] and host.near[other] == host.near[group]
        if alike and free[start + other] == free[start + group]:
            return True
    return False


def in_reach(host: Host, group: int, cell: int) -> bool:
    return cell == ANYWHERE or host.near[group] == ANYWHERE or host.near[group] == cell


def at_cell(cell: int) -> int:
    return OWN_FIGURES + CELL_FIGURES * cell


def first_device(host: Host) -> int:
    return OWN_FIGURES + CELL_FIGURES * host.cells
