"""The entry points of the compiled search: loading a packing, sharing it out, and searching."""

import random

from solvers.exact.local_search.jit import compiled, entry_point
from solvers.exact.local_search.moves import link, pick, relieve
from solvers.exact.local_search.penalties import charge, refresh
from solvers.exact.local_search.state import AFFINITY, NONE, State
from solvers.model.fits import Ints

_GROWTH = 1.35  # of an overloaded row's weight, when no move relieves it
_HEAVIEST = 1e9
_DECAY = 0.7  # of what each weight has above 1


@entry_point
def load(s: State, order: Ints, bins: Ints) -> None:
    """Put the guests into their bins in this order. All of the bins must be empty."""
    for guest in order:
        s.guests[guest].bin = bins[guest]
        charge(s, guest, 1)
        if not s.guests[guest].fixed:
            link(s, guest)
    for bin in range(len(s.bins)):
        refresh(s, bin)


@compiled
def _assign_group(s: State, first: int, threads: int) -> None:
    """An affinity rule reads all of a group's hosts, so only one thread may move its members."""
    members = s.guests[first : s.guests[first].end_member]
    thread, split = NONE, False
    for member in members:
        if member.bin < s.hosts and not member.fixed:
            split |= thread >= 0 and thread != s.bins[member.bin].thread
            thread = s.bins[member.bin].thread
    thread = pick(threads) if thread == NONE else thread
    for member in members:
        member.pinned = split
        if member.bin >= s.hosts:
            member.bin = s.hosts + 2 * thread


@compiled
def _share_row(s: State, first: int, row: int, threads: int) -> None:
    """Divide what is free or overloaded on one row of the pools, or of the clouds, evenly."""
    timed, lucky, weight = s.rows[first, row].timed, pick(threads), 1.0
    for slot in range(s.slots.shape[2] if timed else 1):
        total = 0
        for bin in range(first, len(s.bins), 2):
            total += s.slots[bin, row, slot] if timed else s.rows[bin, row].free
            weight = max(weight, s.rows[bin, row].weight)
        for thread, bin in enumerate(range(first, len(s.bins), 2)):
            share = (total + (thread + lucky) % threads) // threads if thread < threads else 0
            s.rows[bin, row].weight = weight if thread < threads else 1.0
            if timed:
                s.slots[bin, row, slot] = share
            else:
                s.rows[bin, row].free = share


@entry_point
def share_out(s: State, threads: int, seed: int) -> None:
    """Deal the waiting guests and the cloud-wide room to the threads, whose hosts are marked."""
    random.seed(seed)
    for pool in range(s.hosts, len(s.bins), 2):
        s.bins[pool].size = 0
    for index in range(len(s.guests)):
        if s.guests[index].first_member == index and s.guests[index].policy >= AFFINITY:
            _assign_group(s, index, threads)
    # A stride that is a large prime visits every guest, and mixes the shapes in each ring.
    index = pick(len(s.guests))
    for _ in range(len(s.guests)):
        index = (index + 15_485_863) % len(s.guests)
        me = s.guests[index]
        if me.bin >= s.hosts and not me.fixed:
            if me.policy < AFFINITY:
                me.bin = s.hosts + 2 * pick(threads)
            link(s, index)
    for offset in range(2):
        for row in range(s.rows.shape[1]):
            _share_row(s, s.hosts + offset, row, threads)
    for bin in range(s.hosts, len(s.bins)):
        refresh(s, bin)


@compiled
def _raise_weights(s: State, bin: int) -> None:
    for row in s.rows[bin]:
        if row.free < 0:
            row.weight = min(row.weight * _GROWTH, _HEAVIEST)
            s.own[0].raises += 1


@compiled
def _decay_weights(s: State, bin: int) -> None:
    for row in s.rows[bin]:
        row.weight = 1 + (row.weight - 1) * _DECAY


@compiled
def _overload(s: State, bin: int) -> float:
    total = 0.0
    for row in s.rows[bin]:
        if row.free < 0:
            total += 1 - row.free * row.per_unit / row.per_slot
    return total


@entry_point
def search(s: State, hosts: Ints, work: int, memory: float, seed: int) -> float:
    """Sweep over the hosts, relieving those that are overloaded, until none is or the work is done.

    Weights decay each time that they have been raised `memory` times for each host.
    Returns a measure of the overload that is left, which is 0 only if there is none.
    """
    random.seed(seed)
    own = s.own[0]
    pool, cloud = own.pool, own.pool + 1
    own.work = calm = 0
    while own.work < work and calm <= len(hosts):
        calm += 1
        own.position = own.position + 1 if own.position < len(hosts) else 0
        if own.position < len(hosts):
            host = hosts[own.position]
            if s.bins[host].overloaded or s.bins[cloud].overloaded:
                calm = 0
                if not relieve(s, hosts, host):
                    _raise_weights(s, host)
            continue
        for _ in range(1 + len(hosts) // 8):
            if s.bins[pool].overloaded and own.work < work:
                calm = 0
                if not relieve(s, hosts, pool):
                    _raise_weights(s, pool)
                    break
        _raise_weights(s, cloud)
        own.work += 8 + len(hosts) // 8
        if own.raises > memory * len(hosts):
            own.raises = 0
            for host in hosts:
                _decay_weights(s, host)
            _decay_weights(s, pool)
            _decay_weights(s, cloud)
    left = _overload(s, pool) + _overload(s, cloud)
    for host in hosts:
        if s.bins[host].overloaded:
            left += _overload(s, host)
    return left
