"""Loops over many hosts around the score. They are compiled together with it."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from room_weigher.score import (
    NOVAS_CHOICE,
    Guest,
    Host,
    Weights,
    room_for,
    score,
    take,
    worth,
    worth_after,
)
from solvers.model.fits import Floats, Ints, Mask

Records = NDArray[np.void]
Rows = Any
"""Arrays that the score reads as sequences, which they are in all but their type."""
WAITING, REFUSED = -1, -2
"""In place of a guest's host."""


class Fleet(NamedTuple):
    """Each array has a row for each host. Rows are padded to the longest."""

    free: Rows
    cpus: Floats
    memory: Floats
    flavors: Ints
    cells: Ints
    groups: Ints
    kinds: Rows
    near: Rows


class Arrivals(NamedTuple):
    """Guests by type, and the events in which they come and go."""

    seen: Records
    """By type, the guest as the weigher sees it."""
    real: Records
    """The same with the devices that it cannot see."""
    disk: Floats
    allowed: Mask
    """By type and host."""
    guest: Ints
    """By event, the guest's number. It arrives in its first event, and leaves in its second."""
    type: Ints
    value: Floats
    """Both are by guest."""


class Ledger(NamedTuple):
    """What a quick replay writes as it goes."""

    disk: Floats
    seen_groups: Ints
    worth: Floats
    versions: Ints
    """These four are by host."""
    scores: Floats
    groups: Ints
    scored: Ints
    """These three are by type and host. The last has the version that was scored."""
    host: Ints
    taken: Floats
    """Both are by guest."""
    trial: Rows


def host_at(fleet: Fleet, index: int, groups: int) -> Host:
    kinds, near = fleet.kinds[index, :groups], fleet.near[index, :groups]
    own = fleet.cpus[index], fleet.memory[index], fleet.flavors[index], fleet.cells[index]
    return Host(own[0], own[1], own[2], own[3], kinds, near)


def score_hosts(
    fleet: Fleet, hosts: Ints, guest: Guest, weights: Weights, trial: Rows, scores: Floats
) -> None:
    for index in hosts:
        host, free = host_at(fleet, index, fleet.groups[index]), fleet.free[index]
        scores[index] = score(host, free, guest, weights, trial)[0] - worth(host, free, weights)


def worth_with(
    fleet: Fleet, index: int, guest: Guest, group: int, weights: Weights, trial: Rows
) -> float:
    host = host_at(fleet, index, fleet.groups[index])
    return worth_after(host, fleet.free[index], guest, group, weights, trial)


def quick_replay(fleet: Fleet, arrivals: Arrivals, weights: Weights, ledger: Ledger) -> None:
    """A scheduler that has only this weigher, and knows no server groups."""
    for index in range(len(fleet.free)):
        note_change(fleet, index, weights, ledger)
    for number in arrivals.guest:
        type_, index = arrivals.type[number], ledger.host[number]
        if index >= 0:
            for figure in range(fleet.free.shape[1]):
                fleet.free[index, figure] += ledger.taken[number, figure]
            ledger.disk[index] += arrivals.disk[type_]
        elif index == WAITING:
            index = best_host(fleet, arrivals, type_, weights, ledger)
            if index < 0:
                ledger.host[number] = REFUSED
                continue
            free, host = fleet.free[index], host_at(fleet, index, fleet.groups[index])
            for figure in range(len(free)):
                ledger.taken[number, figure] = free[figure]
            take(host, free, arrivals.real[type_], ledger.groups[type_, index], weights.packs_cells)
            for figure in range(len(free)):
                ledger.taken[number, figure] -= free[figure]
            ledger.disk[index] -= arrivals.disk[type_]
            ledger.host[number] = index
        else:
            continue
        note_change(fleet, index, weights, ledger)


def note_change(fleet: Fleet, index: int, weights: Weights, ledger: Ledger) -> None:
    ledger.versions[index] += 1
    host = host_at(fleet, index, ledger.seen_groups[index])
    ledger.worth[index] = worth(host, fleet.free[index], weights)


def best_host(
    fleet: Fleet, arrivals: Arrivals, type_: int, weights: Weights, ledger: Ledger
) -> int:
    chosen, best = -1, -np.inf
    for index in range(len(fleet.free)):
        if not arrivals.allowed[type_, index]:
            continue
        if ledger.scored[type_, index] != ledger.versions[index]:
            ledger.scored[type_, index] = ledger.versions[index]
            free, value, group = fleet.free[index], -np.inf, NOVAS_CHOICE
            whole = host_at(fleet, index, fleet.groups[index])
            has_disk = ledger.disk[index] >= arrivals.disk[type_]
            if has_disk and room_for(whole, free, arrivals.real[type_]):
                host = host_at(fleet, index, ledger.seen_groups[index])
                value, group = score(host, free, arrivals.seen[type_], weights, ledger.trial)
                value -= ledger.worth[index]
            ledger.scores[type_, index], ledger.groups[type_, index] = value, group
        if ledger.scores[type_, index] > best:
            chosen, best = index, ledger.scores[type_, index]
    return chosen
