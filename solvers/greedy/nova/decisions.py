"""Nova's decisions as loops over arrays. Python runs them until `compilation.py` has loaded them.

A decision needs only the hosts that set a weigher's scale, and the best few. So a host is checked
only if it would be one of those, and whole blocks of hosts are skipped by their bounds.
Each function comes after those that it calls.
"""

from math import inf

from solvers.greedy.nova import arrays as at
from solvers.greedy.nova.arrays import BLOCK, Hosts, Ints, Mask, Searches, Tables, Weighers

MOST_COUNTED = 2**31
_MOST_QUERIES = 2**24

unsigned = int
"""Compiled code takes this for `uint64`. Numba vectorises a loop only if no index is negative."""


def touch(hosts: Hosts, host: int) -> None:
    """Note that the host has changed."""
    hosts.last_version[0] += 1
    hosts.versions[host] = hosts.last_version[0]
    hosts.outdated[host // BLOCK] = True


def count_guest(hosts: Hosts, host: int, ram_mb: int, disk_mb: int, vcpus: int, sign: int) -> None:
    """A guest arrives (+1) or departs (-1), as the weighers see it."""
    figures = hosts.figures
    figures[at.FREE_RAM_MB, host] -= sign * ram_mb
    figures[at.FREE_DISK_MB, host] -= sign * disk_mb
    figures[at.VCPUS_USED, host] += sign * vcpus
    figures[at.FREE_VCPUS, host] = figures[at.VCPU_LIMIT, host] - figures[at.VCPUS_USED, host]
    figures[at.GUESTS, host] += sign
    figures[at.REPORTS, host] += 1
    touch(hosts, host)


def _slot(hosts: Hosts, tables: Tables, offer: int, host: int) -> int:
    first = hosts.first_slot[host] * tables.offers[offer, at.IS_OWN]
    slot: int = first + tables.offers[offer, at.SLOT]
    return slot


def _room(hosts: Hosts, tables: Tables, offer: int, host: int) -> int:
    """How many of its run's parts the offer can take now."""
    most: int = tables.offers[offer, at.MOST]
    if not most:
        return 0
    free, amount = hosts.free[_slot(hosts, tables, offer, host)], tables.offers[offer, at.AMOUNT]
    if free < amount:
        return 0
    return most if most == 1 else min(most, free // amount)


def _first_choice(hosts: Hosts, tables: Tables, query: int, host: int) -> int:
    """The host's first allocation candidate, or -1. Each offer in turn takes all that it can."""
    layout, choice, served = hosts.layout_of[host], 0, 0
    first, last = tables.first_offer[query, layout], tables.first_offer[query, layout + 1]
    for offer in range(unsigned(first), unsigned(last)):
        parts = tables.offers[offer, at.PARTS]
        taken = min(_room(hosts, tables, offer, host), parts - served)
        choice += taken * tables.offers[offer, at.PLACE_VALUE]
        served += taken
        if tables.offers[offer, at.ENDS_RUN]:
            if served < parts:
                return -1
            served = 0
    return choice


def parts_taken(tables: Tables, offer: int, choice: int) -> int:
    place_value, offers = tables.offers[offer, at.PLACE_VALUE], tables.offers
    taken: int = offers[offer, at.PARTS]
    if place_value:
        taken = choice // place_value % (offers[offer, at.MOST] + 1)
    return taken


def _candidates(hosts: Hosts, tables: Tables, query: int, host: int) -> int:
    """How many allocation candidates the host has: the product of the ways to serve each run.

    `ways[n]` counts the ways to serve n of a run's parts from its offers so far.
    """
    layout, ways = hosts.layout_of[host], tables.ways
    first, last = tables.first_offer[query, layout], tables.first_offer[query, layout + 1]
    count, starts_run = 1.0 if first < last else 0.0, True
    for offer in range(first, last):
        parts, room = tables.offers[offer, at.PARTS], _room(hosts, tables, offer, host)
        ends_run = tables.offers[offer, at.ENDS_RUN] != 0
        if starts_run and ends_run:  # Most runs have one offer.
            count *= room >= parts
        else:
            if starts_run:
                for served in range(parts + 1):
                    ways[served] = served == 0
            for served in range(parts, 0, -1):
                choices = 1.0
                for taken in range(1, min(served, room) + 1):
                    choices = choices * (served - taken + 1) / taken
                    ways[served] += choices * ways[served - taken]
            if ends_run:
                count = min(count * ways[parts], MOST_COUNTED)
        if not count:
            break
        starts_run = ends_run
    return int(count)


def count_listed(hosts: Hosts, tables: Tables, kind: int, limit: int) -> int:
    """The candidates in Placement's answer that the tables give. Counting stops past the limit."""
    query, listable, count = tables.kinds[kind, at.QUERY], tables.kinds[kind, at.LISTABLE], 0
    for host in range(len(hosts.present)):
        if tables.masks[listable, host] and hosts.present[host]:
            count += _candidates(hosts, tables, query, host)
            if count > limit:
                break
    return count


def _has_candidate(hosts: Hosts, tables: Tables, kind: int, host: int) -> bool:
    query, fallback = tables.kinds[kind, at.QUERY], tables.kinds[kind, at.FALLBACK]
    row, stamp = (
        query & (len(tables.too_full) - 1),
        hosts.versions[host] * _MOST_QUERIES + query + 1,
    )
    if tables.too_full[unsigned(row), unsigned(host)] == stamp:
        return False
    if _first_choice(hosts, tables, query, host) >= 0:
        return True
    if fallback != query and _first_choice(hosts, tables, fallback, host) >= 0:
        return True
    if not tables.kinds[kind, at.USES_SHARED]:
        tables.too_full[row, host] = stamp
    return False


def mark_candidates(hosts: Hosts, tables: Tables, kind: int, marks: Mask) -> None:
    """Mark the hosts that have a candidate, or that only a search can rule out."""
    for host in range(len(marks)):
        marks[host] = hosts.present[host] and _has_candidate(hosts, tables, kind, host)


def _passes(hosts: Hosts, tables: Tables, searches: Searches, kind: int, host: int) -> bool:
    """Whether the host passes every stage. A search that is yet to be made is taken to succeed."""
    kinds, figures = tables.kinds, hosts.figures
    if not tables.masks[kinds[kind, at.ALLOWED], unsigned(host)] or not hosts.present[host]:
        return False
    if figures[at.GUESTS, host] >= tables.guest_limits[host]:
        return False
    if len(searches.versions):
        if searches.versions[host] == hosts.versions[host]:
            return bool(searches.fits[host])
        if figures[at.PINNABLE, host] < kinds[kind, at.NEEDS_PINNABLE]:
            return False
        if figures[at.FREE_DEVICES, host] < kinds[kind, at.NEEDS_DEVICES]:
            return False
    return _has_candidate(hosts, tables, kind, host)


def mark_passing(hosts: Hosts, tables: Tables, searches: Searches, kind: int, marks: Mask) -> None:
    for host in range(len(marks)):
        marks[host] = _passes(hosts, tables, searches, kind, host)


def _hosts_in(hosts: Hosts, block: int) -> tuple[int, int]:
    return block * BLOCK, min((block + 1) * BLOCK, len(hosts.present))


def _is_open(hosts: Hosts, tables: Tables, kind: int, block: int) -> bool:
    """Whether any host of the block may pass."""
    return bool(
        tables.open_blocks[tables.kinds[kind, at.ALLOWED], block]
        and hosts.highest[at.PINNABLE, block] >= tables.kinds[kind, at.NEEDS_PINNABLE]
        and hosts.highest[at.FREE_DEVICES, block] >= tables.kinds[kind, at.NEEDS_DEVICES]
    )


def _update_blocks(hosts: Hosts) -> None:
    for block in range(len(hosts.outdated)):
        if hosts.outdated[block]:
            hosts.outdated[block] = False
            first, last = _hosts_in(hosts, block)
            for figure in range(at.BOUNDED):
                lowest, highest = inf, -inf
                for host in range(first, last):
                    value = hosts.figures[figure, unsigned(host)]
                    lowest = value if value < lowest else lowest
                    highest = value if value > highest else highest
                hosts.lowest[figure, block], hosts.highest[figure, block] = lowest, highest


def _extreme(
    hosts: Hosts, tables: Tables, searches: Searches, kind: int, figure: int, sign: int
) -> int:
    """A passing host with the highest (+1) or lowest (-1) figure, or -1 if none passes."""
    ends = hosts.highest if sign > 0 else hosts.lowest
    found, record = -1, -inf
    for block in range(len(hosts.outdated)):
        if sign * ends[figure, block] > record and _is_open(hosts, tables, kind, block):
            first, last = _hosts_in(hosts, block)
            for host in range(first, last):
                value = sign * hosts.figures[figure, unsigned(host)]
                if value > record and _passes(hosts, tables, searches, kind, host):
                    found, record = host, value
                    if record == sign * ends[figure, block]:
                        break
    return found


def scale(hosts: Hosts, tables: Tables, searches: Searches, weighers: Weighers, kind: int) -> bool:
    """Find each weigher's scale among the hosts that pass. False if it finds that none does."""
    _update_blocks(hosts)
    for weigher in range(len(weighers.figure)):
        figure, least, bottom = weighers.figure[weigher], 0.0, -1
        top = _extreme(hosts, tables, searches, kind, figure, 1)
        if top < 0:
            return False
        if not weighers.from_zero[weigher]:
            bottom = _extreme(hosts, tables, searches, kind, figure, -1)
            least = hosts.figures[figure, bottom]
        span = max(hosts.figures[figure, top] - least, 0.0)
        weighers.least[weigher], weighers.span[weigher] = least, span
        weighers.decisive[2 * weigher] = top if span else -1
        weighers.decisive[2 * weigher + 1] = bottom if span else -1
    return True


def _weight(value: float, least: float, span: float, multiplier: float) -> float:
    return (value - least if value > least else 0.0) / span * multiplier


def add_weights(hosts: Hosts, weighers: Weighers, weigher: int, first: int, last: int) -> None:
    """Add what one weigher gives to each of these hosts."""
    figure, least, span = weighers.figure[weigher], weighers.least[weigher], weighers.span[weigher]
    if span:
        for host in range(unsigned(first), unsigned(last)):
            multiplier = weighers.multipliers[weigher, host]
            weighers.weights[host] += _weight(hosts.figures[figure, host], least, span, multiplier)


def _bound_blocks(hosts: Hosts, weighers: Weighers) -> None:
    """Rounding keeps order, so the same sum over a block's extremes bounds its hosts exactly."""
    for block in range(len(weighers.bounds)):
        weighers.bounds[block] = 0.0
    for weigher in range(len(weighers.figure)):
        figure = weighers.figure[weigher]
        least, span = weighers.least[weigher], weighers.span[weigher]
        for block in range(len(weighers.bounds) if span else 0):
            multiplier = weighers.highest_multipliers[weigher, block]
            lowest, highest = hosts.lowest[figure, block], hosts.highest[figure, block]
            value = highest if multiplier > 0 else lowest
            weighers.bounds[block] += _weight(value, least, span, multiplier)


def _outranks(weighers: Weighers, weight: float, host: int, rival: int) -> bool:
    """Nova's sort is stable, so the earlier host wins a tie."""
    other: float = weighers.weights[rival]
    return weight > other or (weight == other and host < rival)


def rank(
    hosts: Hosts, tables: Tables, searches: Searches, weighers: Weighers, kind: int, wanted: int
) -> int:
    """Put the `wanted` best hosts at the end of `decisive`, and return how many there are."""
    if not scale(hosts, tables, searches, weighers, kind):
        return 0
    _bound_blocks(hosts, weighers)
    bounds, best = weighers.bounds, weighers.decisive
    # The most promising block goes first, so that its hosts rule out most of the others.
    promising, record = 0, -inf
    for block in range(len(bounds)):
        if bounds[block] > record and _is_open(hosts, tables, kind, block):
            promising, record = block, bounds[block]
    start = end = 2 * len(weighers.figure)
    to_beat = -inf
    for turn in range(len(bounds)):
        block = promising if turn == 0 else turn - (turn <= promising)
        if bounds[block] < to_beat or not _is_open(hosts, tables, kind, block):
            continue
        first, last = _hosts_in(hosts, block)
        if end - start == wanted and not _outranks(weighers, bounds[block], first, best[end - 1]):
            continue
        for host in range(unsigned(first), unsigned(last)):
            weighers.weights[host] = 0.0
        for weigher in range(len(weighers.figure)):
            add_weights(hosts, weighers, weigher, first, last)
        for host in range(first, last):
            weight = weighers.weights[unsigned(host)]
            if weight < to_beat:
                continue
            if end - start == wanted and not _outranks(weighers, weight, host, best[end - 1]):
                continue
            if _passes(hosts, tables, searches, kind, host):
                end = min(end + 1, start + wanted)
                place = end - 1
                while place > start and _outranks(weighers, weight, host, best[place - 1]):
                    best[place] = best[place - 1]
                    place -= 1
                best[place] = host
                if end - start == wanted:
                    to_beat = weighers.weights[best[end - 1]]
    return end - start


def drawn(draw: int, choices: int) -> int:
    """Which of this many choices a random number of 32 bits picks."""
    return draw * choices >> 32


def _change(hosts: Hosts, tables: Tables, kind: int, host: int, choice: int, sign: int) -> None:
    kinds, query, layout = tables.kinds, tables.kinds[kind, at.QUERY], hosts.layout_of[host]
    for offer in range(tables.first_offer[query, layout], tables.first_offer[query, layout + 1]):
        amount = parts_taken(tables, offer, choice) * tables.offers[offer, at.AMOUNT]
        hosts.free[_slot(hosts, tables, offer, host)] -= sign * amount
    ram_mb, disk_mb, vcpus = kinds[kind, at.RAM_MB], kinds[kind, at.DISK_MB], kinds[kind, at.VCPUS]
    count_guest(hosts, host, ram_mb, disk_mb, vcpus, sign)


def play(
    hosts: Hosts,
    tables: Tables,
    searches: Searches,
    weighers: Weighers,
    events: Ints,
    start: int,
    subset: int,
    limit: int,
) -> int:
    """Play the events from `start` on, and return the number of the first that needs Python.

    That includes a refusal, which needs a reason, and more candidates than the `limit`.
    """
    for event in range(start, len(events) // at.EVENT_COLUMNS):
        row = event * at.EVENT_COLUMNS
        kind, arrival = events[row + at.KIND], events[row + at.ARRIVAL] * at.EVENT_COLUMNS
        if kind < 0:
            return event
        if arrival >= 0:
            if events[arrival + at.HOST] < 0:
                return event
            _change(hosts, tables, kind, events[arrival + at.HOST], events[arrival + at.CHOICE], -1)
            continue
        may_be_cut = tables.kinds[kind, at.MOST_LISTED] > limit
        if may_be_cut and count_listed(hosts, tables, kind, limit) > limit:
            return event
        found = rank(hosts, tables, searches, weighers, kind, subset)
        if not found:
            return event
        host = weighers.decisive[2 * len(weighers.figure) + drawn(events[row + at.DRAW], found)]
        choice = _first_choice(hosts, tables, tables.kinds[kind, at.QUERY], host)
        events[row + at.HOST], events[row + at.CHOICE] = host, choice
        hosts.figures[at.FAILED_BUILDS, host] = 0
        _change(hosts, tables, kind, host, choice, 1)
    return len(events) // at.EVENT_COLUMNS
