"""The moves that relieve an overloaded bin: shifts, swaps, new ways and whole groups. Compiled."""

from math import inf
from random import random

from solvers.exact.local_search.jit import compiled, inlined
from solvers.exact.local_search.penalties import (
    best_way,
    charge,
    charge_bin,
    joining_change,
    least_bin_change,
    leaving_change,
    refresh,
)
from solvers.exact.local_search.state import AFFINITY, MOST_CANDIDATES, NONE, VALUE_ROW, State
from solvers.model.fits import Ints

# For one move, at least this many bins are sampled, and this many pairs of guests.
_TARGETS, _PAIRS = 3, 500
_TO_THE_POOL = 0.35  # the share of them that are the pool, if guests may be left out
_TOURNAMENT = 6  # hosts of which the roomiest becomes a target
_EXACT_TRIALS = 4  # of the most promising moves to one target
_LEAST_GAIN = 1e-9

_MOVERS, _PARTNERS = 0, 1
_NOBODY = MOST_CANDIDATES  # the column of `changes` for a shift
_GAINS = MOST_CANDIDATES  # the line of `changes` that holds what each mover gains by leaving
_JOINING = MOST_CANDIDATES + 1  # the line that holds what its group charges for the target


@inlined
def pick(count: int) -> int:
    return int(random() * count)


@compiled
def link(s: State, guest: int) -> None:
    """Add the guest to the ring of its bin."""
    me = s.guests[guest]
    bin = s.bins[me.bin]
    if bin.size:
        me.next, me.previous = bin.head, s.guests[bin.head].previous
        s.guests[me.next].previous = s.guests[me.previous].next = guest
    else:
        bin.head = me.next = me.previous = guest
    bin.size += 1


@compiled
def _unlink(s: State, guest: int, bin: int) -> None:
    me = s.guests[guest]
    s.guests[me.next].previous, s.guests[me.previous].next = me.previous, me.next
    s.bins[bin].head = me.next
    s.bins[bin].size -= 1


@compiled
def _apply(s: State, count: int, keep: bool) -> float:
    """The change in penalty from the first `count` of `s.moves`; infinite if a rule forbids one.

    They are undone again, unless they are to be kept.
    """
    change, made = 0.0, 0
    for move in s.moves[:count]:
        me = s.guests[move.guest]
        move.source, move.old_way = me.bin, me.way
        change += charge(s, move.guest, -1)
        me.bin = NONE
    for move in s.moves[:count]:
        way = best_way(s, move.guest, move.target) if move.target < s.hosts else NONE
        if way == NONE and move.target < s.hosts:
            change = inf
            break
        s.guests[move.guest].bin, s.guests[move.guest].way = move.target, way
        change += charge(s, move.guest, 1)
        made += 1
        if count > 2 or move.source == move.target:  # the next may land on the same rows
            refresh(s, move.target)
    if keep and change < inf:
        for move in s.moves[:count]:
            _unlink(s, move.guest, move.source)
            link(s, move.guest)
    else:
        for move in s.moves[:made]:
            charge(s, move.guest, -1)
            s.guests[move.guest].bin = NONE
        for move in s.moves[:count]:
            s.guests[move.guest].bin, s.guests[move.guest].way = move.source, move.old_way
            charge(s, move.guest, 1)
    if keep or count > 2 or s.moves[0].source == s.moves[0].target:
        refresh(s, s.moves[0].source)
        refresh(s, s.moves[0].target)
        refresh(s, s.own[0].pool + 1)
    return change


@compiled
def _exchange(s: State, mover: int, target: int, partner: int, keep: bool) -> float:
    """Move a guest to the target, and a partner back. As its own partner, it takes its group."""
    me, count = s.guests[mover], 0
    if partner == mover:
        for member in range(me.first_member, me.end_member):
            if s.guests[member].bin == me.bin and not s.guests[member].fixed:
                s.moves[count].guest, s.moves[count].target = member, target
                count += 1
    else:
        s.moves[0].guest, s.moves[0].target = mover, target
        s.moves[1].guest, s.moves[1].target = partner, me.bin
        count = 1 if partner == NONE else 2
    return _apply(s, count, keep)


@compiled
def _gather(s: State, bin: int, slot: int, side: int) -> int:
    """List some unlike guests of the bin that are alive in the slot. Movers must gain by leaving.

    The ring turns, so that the next call starts where this one stopped.
    """
    count, guest = 0, s.bins[bin].head
    most = s.bins[bin].size if slot != NONE else min(s.bins[bin].size, 8 * MOST_CANDIDATES)
    for _ in range(most):
        me = s.guests[guest]
        wanted = not me.pinned and (slot == NONE or me.first_slot <= slot < me.end_slot)
        for index in range(count if wanted and s.slots.shape[2] == 1 else 0):
            other = s.guests[s.candidates[side, index]]
            if other.shape == me.shape and other.way == me.way and other.value == me.value:
                wanted &= other.first_member != me.first_member
        if wanted and side == _MOVERS:
            s.changes[_GAINS, count] = leaving_change(s, guest)
            wanted = s.changes[_GAINS, count] < 0
        if wanted:
            s.candidates[side, count] = guest
            count += 1
        guest = me.next
        s.own[0].work += 1
        if count == MOST_CANDIDATES:
            break
    s.bins[bin].head = guest
    return count


@compiled
def _estimate(s: State, source: int, target: int, movers: int, partners: int, best: float) -> None:
    """Fill `s.changes`, judging each guest's move alone. What cannot beat `best` is cut short."""
    for m in range(movers):
        mover = s.candidates[_MOVERS, m]
        change = s.changes[_JOINING, m] = joining_change(s, mover, target)
        change += s.changes[_GAINS, m]
        s.changes[m, _NOBODY] = change + least_bin_change(s, mover, target, best - change)
    for p in range(partners):
        partner = s.candidates[_PARTNERS, p]
        leaving, joining = leaving_change(s, partner), joining_change(s, partner, source)
        charge_bin(s, partner, -1)
        for m in range(movers):
            mover = s.candidates[_MOVERS, m]
            change = s.changes[_GAINS, m] + leaving
            if s.guests[mover].first_member != s.guests[partner].first_member:
                change += s.changes[_JOINING, m] + joining
            s.changes[m, p] = change + least_bin_change(s, mover, target, best - change)
        charge_bin(s, partner, 1)
    for m in range(movers):
        charge_bin(s, s.candidates[_MOVERS, m], -1)
        for p in range(partners):
            if s.changes[m, p] < best:
                limit = best - s.changes[m, p]
                s.changes[m, p] += least_bin_change(s, s.candidates[_PARTNERS, p], source, limit)
        charge_bin(s, s.candidates[_MOVERS, m], 1)
    s.own[0].work += movers * (partners + 1) * (1 + s.slots.shape[2] // 128)


@compiled
def _best_exchange(
    s: State, source: int, target: int, movers: int, slot: int, best: float
) -> tuple[float, int, int]:
    """The change, mover and partner of the best move to one target, if it beats `best`."""
    partners = _gather(s, target, slot, _PARTNERS)
    _estimate(s, source, target, movers, partners, best)
    found = best, NONE, NONE
    for _ in range(_EXACT_TRIALS):
        least, line, column = found[0], NONE, NONE
        for m in range(movers):
            for p in range(partners):
                if s.changes[m, p] < least:
                    least, line, column = s.changes[m, p], m, p
            if s.changes[m, _NOBODY] <= least and s.changes[m, _NOBODY] < found[0]:
                least, line, column = s.changes[m, _NOBODY], m, _NOBODY
        if line == NONE:
            break
        s.changes[line, column] = inf
        mover = int(s.candidates[_MOVERS, line])
        partner = NONE if column == _NOBODY else int(s.candidates[_PARTNERS, column])
        change = _exchange(s, mover, target, partner, False)
        if change < found[0]:
            found = change, mover, partner
    for m in range(movers):
        mover = int(s.candidates[_MOVERS, m])
        if s.guests[mover].policy >= AFFINITY:
            change = _exchange(s, mover, target, mover, False)
            if change < found[0]:
                found = change, mover, mover
    return found


@compiled
def _best_new_way(
    s: State, host: int, movers: int, slot: int, best: float
) -> tuple[float, int, int]:
    """Like `_best_exchange`, for guests that stay on their host and change cells or devices."""
    found, partners = (best, NONE, NONE), NONE
    for m in range(movers):
        mover = int(s.candidates[_MOVERS, m])
        fit = s.fit_of[s.guests[mover].shape, s.bins[host].kind]
        if s.first_way[fit + 1] - s.first_way[fit] > 1:
            partners = _gather(s, host, slot, _PARTNERS) if partners == NONE else partners
            for p in range(NONE, partners):
                partner = NONE if p == NONE else int(s.candidates[_PARTNERS, p])
                change = inf if partner == mover else _exchange(s, mover, host, partner, False)
                if change < found[0]:
                    found = change, mover, partner
    return found


@compiled
def _trouble_spot(s: State, bin: int) -> tuple[int, int]:
    """A random overloaded row of the bin, and a slot in which it is. Either may be NONE."""
    row, seen = NONE, 0
    for index in range(s.rows.shape[1]):
        if s.rows[bin, index].free < 0:
            seen += 1
            row = index if pick(seen) == 0 else row
    if row == NONE or not s.rows[bin, row].timed:
        return row, NONE
    slot = pick(s.slots.shape[2])
    while s.slots[bin, row, slot] >= 0:
        slot = slot + 1 if slot + 1 < s.slots.shape[2] else 0
    return row, slot


@compiled
def _target(s: State, hosts: Ints, mover: int, row: int, slot: int) -> int:
    """A host for the mover: beside its group, or else the roomiest of a few, or else any."""
    me = s.guests[mover]
    if me.policy >= AFFINITY and pick(2):
        host = int(s.guests[me.first_member + pick(me.end_member - me.first_member)].bin)
        if 0 <= host < s.hosts and s.bins[host].thread == s.bins[me.bin].thread:
            return host
    fit = s.fit_of[me.shape]
    best, most = int(hosts[pick(len(hosts))]), -(2**62)
    entrants = _TOURNAMENT if pick(2) else 1
    for _ in range(4 * _TOURNAMENT):
        host = int(hosts[pick(len(hosts))])
        if fit[s.bins[host].kind] != NONE:
            # Room is compared on the overloaded row, or else on one that the mover would use.
            own = row
            if me.bin >= s.hosts or row == NONE:
                way = s.ways[s.first_way[fit[s.bins[host].kind]]]
                uses = int(way.first_shared) - int(way.first_use)
                own = s.uses[int(way.first_use) + pick(uses)].row if uses else 0
                row = own if row == NONE else row
            timed = slot != NONE and s.rows[host, own].timed
            free = s.slots[host, own, slot] if timed else s.rows[host, own].free
            if free > most:
                best, most = host, free
            entrants -= 1
            if not entrants:
                break
    return best


@compiled
def relieve(s: State, hosts: Ints, source: int) -> bool:
    """Make the best move out of a bin that a sample of targets offers. False if none gains."""
    row, slot = _trouble_spot(s, source)
    movers = _gather(s, source, slot, _MOVERS)
    if not movers:
        return False
    best, mover, partner, target = -_LEAST_GAIN, NONE, NONE, source
    if source < s.hosts:
        best, mover, partner = _best_new_way(s, source, movers, slot, best)
    pool, most_gain = s.own[0].pool, 0.0
    may_reject = source != pool and (s.bins[pool].size > 0 or s.rows[pool, VALUE_ROW].free > 0)
    for m in range(movers):
        most_gain = min(most_gain, s.changes[_GAINS, m])
    targets = pairs = 0
    while (targets < _TARGETS or pairs < _PAIRS) and best > most_gain + _LEAST_GAIN:
        guest, when = s.candidates[_MOVERS, pick(movers)], slot
        if slot == NONE and s.slots.shape[2] > 1:
            me = s.guests[guest]
            when = int(me.first_slot) + pick(int(me.end_slot) - int(me.first_slot))
        if may_reject and random() < _TO_THE_POOL:
            other, when = pool, NONE
        else:
            other = _target(s, hosts, guest, row if source < s.hosts else NONE, when)
        targets, pairs = targets + 1, pairs + movers * (1 + s.bins[other].size)
        if other != source:
            change, going, coming = _best_exchange(s, source, other, movers, when, best)
            if going != NONE:
                best, mover, partner, target = change, going, coming, other
    if mover != NONE:
        _exchange(s, mover, target, partner, True)
    return mover != NONE
