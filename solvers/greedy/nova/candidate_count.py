"""How many allocation candidates a host has, counted without listing them.

Most queries fall into runs of like parts that share no inventory with another run. The count is
then a product over the runs, which a table of their offers gives.
"""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from solvers.greedy.nova.host_manager import Floats, HostManager, Indices, Ints, Mask
from solvers.greedy.nova.hot_loop import HotLoop
from solvers.greedy.nova.query import Offer, Query, QueryStep
from solvers.greedy.nova.state import Amounts, Layout

_MOST_PARTS = 32  # A longer run is left to the search.
_MOST_COUNTED = 2**31


class OfferRow(NamedTuple):
    """One provider's offer to a run of like parts."""

    parts: int
    most: int
    """How many of the parts it may take, whatever is free."""
    slot: int = -1
    """The host's own slot that each part draws on, or -1 if `most` is the only limit."""
    amount: int = 0
    ends_run: bool = True
    """Whether it is the run's last offer."""


_PARTS, _MOST, _SLOT, _AMOUNT, _ENDS_RUN = range(len(OfferRow._fields))
NO_OFFER = (OfferRow(parts=1, most=0),)


def offer_rows(
    query: Query, steps: Sequence[QueryStep], layout: Layout, shared: Sequence[int]
) -> Sequence[OfferRow] | None:
    """None if no table gives the count. `shared` is what is free in the shared slots."""
    runs = [step for step in steps if not step.repeats]
    if not runs or not all(run.offers for run in runs):
        return NO_OFFER
    if query.required:
        unnamed = [run.offers for run in runs if not run.part.named]
        if not unnamed or any(len(offers) > 1 for offers in unnamed):
            return None
        if query.required.difference(*(offer.provider.traits for [offer] in unnamed)):
            return NO_OFFER
    if not _independent(query, runs) or any(o.one_by_one for run in runs for o in run.offers):
        return None
    return [row for run in runs for row in _rows(run, query.isolate, layout, shared)]


def _independent(query: Query, runs: Sequence[QueryStep]) -> bool:
    offers = [(run, offer) for run in runs for offer in run.offers]
    taken: list[object] = [slot for _, offer in offers for slot, _ in offer.amounts]
    if query.isolate:
        taken += [offer.provider for run, offer in offers if run.part.named]
    return len(set(taken)) == len(taken) and all(
        run.left <= _MOST_PARTS and 1 in (len(run.offers), len(run.part.resources)) for run in runs
    )


def _rows(
    run: QueryStep, isolate: bool, layout: Layout, shared: Sequence[int]
) -> Iterator[OfferRow]:
    """A lone offer of several classes becomes a run for each class."""

    def row(offer: Offer, slot: int, amount: int) -> OfferRow:
        most, last = 1 if isolate and run.part.named else run.left, offer is run.offers[-1]
        most = min(most, layout.slots[slot].inventory.max_unit // amount)
        if slot >= layout.own_slots:
            return OfferRow(
                run.left, min(most, shared[slot - layout.own_slots] // amount), ends_run=last
            )
        return OfferRow(run.left, most, slot, amount, last)

    return (row(offer, slot, amount) for offer in run.offers for slot, amount in offer.amounts)


def has_choice(rows: Sequence[OfferRow]) -> bool:
    """Whether some run has more than one provider to choose from."""
    return not all(row.ends_run for row in rows)


class CandidateCounter:
    """Counts one query's candidates on hosts, from the offers on each of a manager's layouts."""

    def __init__(self, tables: Sequence[Sequence[OfferRow]]) -> None:
        rows = [*chain.from_iterable(tables)]
        # Most guests leave Placement no choice. Python checks those in less time than it would
        # take to load Numba.
        self._needs = None if has_choice(rows) else [_needs(table) for table in tables]
        if self._needs is None:
            self._rows, self._ways = np.array(rows, np.int64), np.zeros(_MOST_PARTS + 1)
            self._first_row = np.cumsum([0, *map(len, tables)])

    def count(self, manager: HostManager, hosts: Indices, listed: NDArray[np.uint32]) -> int:
        """Write the count of each of the hosts into `listed`, and return how much its sum grew."""
        if (needs := self._needs) is None:
            state = manager.present, manager.free, manager.first_slot, manager.layout_of
            return count_choices(hosts, *state, self._rows, self._first_row, self._ways, listed)
        counts, present, layout_of = listed.data, manager.present.data, manager.layout_of.data
        states, growth = manager.states, 0
        for host in hosts.tolist():
            count = 0
            if present[host] and (need := needs[layout_of[host]]) is not None:
                free = states[host].free
                for slot, amount in need:
                    if free[slot] < amount:
                        break
                else:
                    count = 1
            if count != counts[host]:
                growth += count - counts[host]
                counts[host] = count
        return growth


def _needs(table: Sequence[OfferRow]) -> Amounts | None:
    """What the only candidate takes of the host's own slots, or None if there never is one."""
    if any(row.most < row.parts for row in table):
        return None
    return tuple((row.slot, row.parts * row.amount) for row in table if row.slot >= 0)


@HotLoop
def count_choices(
    hosts: Indices,
    present: Mask,
    free: Ints,
    first_slot: Ints,
    layout_of: Ints,
    rows: Ints,
    first_row: Ints,
    ways: Floats,
    listed: NDArray[np.uint32],
) -> int:
    """`CandidateCounter.count`, for a query whose parts can choose among providers.

    `rows` has the `OfferRow`s of layout after layout, and each layout's start at `first_row`.
    `ways[n]` is scratch space: the ways to serve n of a run's parts from its offers so far.
    """
    growth = 0
    for host in hosts:
        layout, first = layout_of[host], first_slot[host]
        count, starts_run = 1.0 if present[host] else 0.0, True
        for row in range(first_row[layout], first_row[layout + 1]):
            parts, most, slot = rows[row, _PARTS], rows[row, _MOST], rows[row, _SLOT]
            room = most if slot < 0 else free[first + slot] // rows[row, _AMOUNT]
            ends_run = rows[row, _ENDS_RUN] != 0
            if starts_run and ends_run:  # Most runs have one offer.
                count *= room >= parts and most >= parts
            else:
                if starts_run:
                    for served in range(parts + 1):
                        ways[served] = served == 0
                for served in range(parts, 0, -1):
                    choices = 1.0
                    for taken in range(1, min(served, most, room) + 1):
                        choices = choices * (served - taken + 1) / taken
                        ways[served] += choices * ways[served - taken]
                if ends_run:
                    count = min(count * ways[parts], _MOST_COUNTED)
            if not count:
                break
            starts_run = ends_run
        growth += int(count) - listed[host]
        listed[host] = int(count)
    return growth
