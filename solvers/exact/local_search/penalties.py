"""What it costs, in weighted overload, to put a guest into a bin or take it out. Compiled."""

from math import inf

from numpy import uint32

from solvers.exact.local_search.jit import compiled, inlined
from solvers.exact.local_search.state import (
    AFFINITY,
    ANTI_AFFINITY,
    FIRST_SHARED_ROW,
    MISSES_ROW,
    NO_GROUP,
    NONE,
    SOFT_ANTI_AFFINITY,
    VALUE_ROW,
    State,
)


@inlined
def row_change(s: State, bin: int, index: int, amount: int, guest: int) -> float:
    """The change in a row's penalty if a guest takes the amount, or gives a negative one back."""
    row = s.rows[uint32(bin), uint32(index)]
    if row.free >= max(amount, 0):
        return 0.0
    if not row.timed:
        units = max(amount - row.free, 0) - max(-row.free, 0)
        crossed = int(row.free < amount) - int(row.free < 0)
        return float(row.weight * (units * row.per_unit + crossed * row.per_slot))
    me, slots = s.guests[uint32(guest)], s.slots[uint32(bin), uint32(index)]
    top, size = max(amount, 0), abs(amount)
    units = crossed = 0
    for slot in range(me.first_slot, me.end_slot):
        short = min(max(top - slots[slot], 0), size)
        units += short
        crossed += (short > 0) & (slots[slot] >= top - size)
    change: float = row.weight * (units * row.per_unit + crossed * row.per_slot)
    return change if amount > 0 else -change


@inlined
def charge_row(s: State, bin: int, index: int, amount: int, guest: int) -> None:
    """On a timed row this leaves `free` as it was, until `refresh`."""
    row = s.rows[uint32(bin), uint32(index)]
    if row.timed:
        me, slots = s.guests[guest], s.slots[bin, index]
        for slot in range(me.first_slot, me.end_slot):
            slots[slot] -= amount
    else:
        row.free -= amount


@compiled
def refresh(s: State, bin: int) -> None:
    """Bring a bin's summary figures up to date."""
    overloaded = False
    for index in range(s.rows.shape[1]):
        row = s.rows[bin, index]
        if row.timed:
            slots = s.slots[bin, index]
            least = slots[0]
            for slot in range(len(slots)):
                least = min(least, slots[slot])
            row.free = least
        overloaded |= row.free < 0
    s.bins[bin].overloaded = overloaded


@inlined
def charge_bin(s: State, guest: int, sign: int) -> None:
    """Take a guest's usage of its own bin's rows, or with a sign of -1 give it back."""
    bin = s.guests[guest].bin
    if bin >= s.hosts:
        s.rows[bin, VALUE_ROW].free -= sign * s.guests[guest].value
        return
    way = s.ways[s.guests[guest].way]
    for use in range(way.first_use, way.first_shared):
        charge_row(s, bin, s.uses[use].row, sign * s.uses[use].amount, guest)


@inlined
def bin_change(s: State, guest: int, bin: int, way: int, sign: int) -> float:
    """The change in a bin's penalty if the guest enters it in this way, or leaves it."""
    if bin >= s.hosts:
        return row_change(s, bin, VALUE_ROW, sign * s.guests[guest].value, guest)
    change = 0.0
    for use in range(s.ways[way].first_use, s.ways[way].first_shared):
        change += row_change(s, bin, s.uses[use].row, sign * s.uses[use].amount, guest)
    return change


@inlined
def least_bin_change(s: State, guest: int, bin: int, limit: float) -> float:
    """The least that any of its ways adds to a bin's penalty; infinite unless below the limit."""
    if bin >= s.hosts:
        return bin_change(s, guest, bin, NONE, 1)
    fit, least = s.fit_of[s.guests[uint32(guest)].shape, s.bins[uint32(bin)].kind], inf
    if fit != NONE and limit > 0:
        for number in range(s.first_way[uint32(fit)], s.first_way[uint32(fit + 1)]):
            way = s.ways[uint32(number)]
            change = 0.0
            for use in range(way.first_use, way.first_shared):
                change += row_change(s, bin, s.uses[use].row, s.uses[use].amount, guest)
                if change >= limit:
                    break
            if change < limit:
                least = limit = change
                if change == 0:
                    break
    return least


@compiled
def group_misses(s: State, guest: int, host: int) -> tuple[bool, int]:
    """Whether the guest's group allows it on the host, and the soft misses that it adds there.

    Members whose lives overlap form a chain, and only the first of a chain arrives to find no live
    member. So misses can be counted from the chains that the guest would join.
    """
    me = s.guests[guest]
    here = chains_here = chains = 0
    end_here = end = -2
    for index in range(me.first_member, me.end_member):
        other = s.guests[index]
        placed = index != guest and 0 <= other.bin < s.hosts
        if placed and other.first <= me.last and me.first <= other.last:
            chains += other.first > end
            end = max(end, other.last)
            if other.bin == host:
                here += 1
                chains_here += other.first > end_here
                end_here = max(end_here, other.last)
    s.own[0].work += (me.end_member - me.first_member) // 4
    if me.policy == ANTI_AFFINITY:
        return here < me.per_host, 0
    if me.policy == SOFT_ANTI_AFFINITY:
        return True, chains_here
    if me.policy == AFFINITY:
        return chains == chains_here, 0
    return True, chains - chains_here


@inlined
def cloud_change(s: State, guest: int, way: int, misses: int, sign: int) -> float:
    """The change in the penalty of the cloud-wide rows, with this many misses from the group."""
    cloud = s.own[0].pool + 1
    change = row_change(s, cloud, MISSES_ROW, sign * (misses + s.ways[way].misses), guest)
    for use in range(s.ways[way].first_shared, s.ways[way].end_use):
        row = FIRST_SHARED_ROW + s.uses[use].row
        change += row_change(s, cloud, row, sign * s.uses[use].amount, guest)
    return change


@inlined
def own_group_misses(s: State, guest: int) -> int:
    """The soft misses that the guest's group would have fewer without it."""
    me = s.guests[guest]
    if me.policy in (NO_GROUP, ANTI_AFFINITY, AFFINITY) or me.bin >= s.hosts:
        return 0
    return group_misses(s, guest, me.bin)[1]


@inlined
def joining_change(s: State, guest: int, bin: int) -> float:
    """What the guest's group charges for putting it into the bin; infinite if it forbids that."""
    if s.guests[guest].policy == NO_GROUP or bin >= s.hosts:
        return 0.0
    allowed, misses = group_misses(s, guest, bin)
    return row_change(s, s.own[0].pool + 1, MISSES_ROW, misses, guest) if allowed else inf


@inlined
def leaving_change(s: State, guest: int) -> float:
    """The change in the whole penalty if the guest leaves its bin."""
    me = s.guests[guest]
    change = bin_change(s, guest, me.bin, me.way, -1)
    if me.bin < s.hosts and s.bins[s.own[0].pool + 1].overloaded:
        change += cloud_change(s, guest, me.way, own_group_misses(s, guest), -1)
    return change


@compiled
def best_way(s: State, guest: int, host: int) -> int:
    """The way that adds least to the whole penalty; NONE if the guest may not be on the host."""
    me = s.guests[guest]
    fit = s.fit_of[me.shape, s.bins[host].kind]
    allowed, misses = group_misses(s, guest, host) if me.policy != NO_GROUP else (True, 0)
    least, best = inf, NONE
    if fit != NONE and allowed:
        for way in range(s.first_way[fit], s.first_way[fit + 1]):
            change = bin_change(s, guest, host, way, 1) + cloud_change(s, guest, way, misses, 1)
            s.own[0].work += 1
            if change < least:
                least, best = change, way
            if change <= 0:
                break
    return best


@compiled
def charge(s: State, guest: int, sign: int) -> float:
    """Take all that the guest uses in its bin and way, or give it back. Returns the change."""
    me = s.guests[guest]
    change = bin_change(s, guest, me.bin, me.way, sign)
    charge_bin(s, guest, sign)
    if me.bin < s.hosts:
        cloud, way, misses = s.own[0].pool + 1, s.ways[me.way], own_group_misses(s, guest)
        change += cloud_change(s, guest, me.way, misses, sign)
        s.rows[cloud, MISSES_ROW].free -= sign * (misses + way.misses)
        for use in range(way.first_shared, way.end_use):
            row = FIRST_SHARED_ROW + s.uses[use].row
            charge_row(s, cloud, row, sign * s.uses[use].amount, guest)
    s.own[0].work += 4
    return change
