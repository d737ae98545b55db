"""Encodes a problem and its packings as the compiled search's arrays, and decodes packings."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from instances.model.groups import Group
from solvers.exact.local_search import state
from solvers.exact.local_search.state import NONE, Records, State
from solvers.exact.packing import Packing, Score
from solvers.model.fits import Floats, Ints
from solvers.model.modes import Way
from solvers.model.problem import Problem
from solvers.model.table import Uses

_POLICIES = {
    "anti-affinity": state.ANTI_AFFINITY,
    "soft-anti-affinity": state.SOFT_ANTI_AFFINITY,
    "affinity": state.AFFINITY,
    "soft-affinity": state.SOFT_AFFINITY,
}
_PER_SLOT = 0.2  # Any overload at all costs this many typical guests, so that none lingers.
_MOST_SLOTS = 4_096  # A move takes time for each slot that its guest spans.
_MOST_CELLS = 2**25  # This keeps the array of bins by rows by slots within 256 MiB.
# Moments share a slot while all of their guests together stay under this share of the peak.
_MERGE_BELOW = 0.92


class EncodedPacking(NamedTuple):
    """Each guest's bin and way. Those that are left out are in the first pool."""

    bins: Ints
    ways: Ints


class Encoding:
    """A problem as arrays, without the requests that are worth nothing or that fit nowhere."""

    def __init__(self, start: Packing, threads: int) -> None:
        self._problem = problem = start.problem
        self._threads, self.hosts = threads, len(problem.cost)
        self._rows = max(problem.free.shape[1], state.FIRST_SHARED_ROW + len(problem.shared_free))
        self._ways = list(problem.table.ways)
        self._way_number = {way: number for number, way in enumerate(self._ways)}
        self._way_arrays = _way_arrays(self._ways)
        arrays = problem.arrays
        self._wanted = (arrays.value > 0) & problem.placeable[arrays.shape]
        self._never = int((arrays.value * arrays.guests)[~self._wanted].sum())
        most_slots = min(_MOST_SLOTS, _MOST_CELLS // ((self.hosts + 2 * threads) * self._rows))
        self._slot_of = _slots(start, max(most_slots, 1))
        self._item, self._guests = self._encode_guests()
        self._first_guest = np.zeros(len(problem.items), dtype=np.int64)
        items, firsts = np.unique(self._item, return_index=True)
        self._first_guest[items[items >= 0]] = firsts[items >= 0]
        self._template = self._encode_rows()

    def _encode_guests(self) -> tuple[Ints, Records]:
        """Each guest's item, which is NONE for a running member of a group, and its record."""
        problem, arrays = self._problem, self._problem.arrays
        groups: list[Group] = list(dict.fromkeys(i.group for i in problem.items if i.group))
        number = {group: index for index, group in enumerate(groups)}
        running = [
            (n, h) for n, group in enumerate(groups) for h in problem.running[group].elements()
        ]
        running_group, running_host = np.array(running, dtype=np.int64).reshape(-1, 2).T
        group_of = np.array([number[i.group] if i.group else NONE for i in problem.items], np.int64)
        new = np.repeat(np.arange(len(group_of)), arrays.guests * self._wanted)
        group = np.concatenate([running_group, group_of[new]])
        order = np.argsort(group, kind="stable")
        item, group = np.concatenate([np.full(len(running), NONE), new])[order], group[order]
        guests, fixed = np.zeros(len(item), state.GUEST), item == NONE
        guests["fixed"], guests["bin"] = fixed, NONE
        guests["bin"][fixed] = running_host
        guests["value"], guests["shape"] = arrays.value[item], arrays.shape[item]
        guests["first"] = np.where(fixed, -1, arrays.first[item])
        guests["last"] = np.where(fixed, len(self._slot_of), arrays.last[item])
        guests["first_slot"] = self._slot_of[arrays.first[item]]
        guests["end_slot"] = self._slot_of[arrays.last[item]] + 1
        # The extra last entry is for the guests in no group.
        guests["policy"] = np.array([*(_POLICIES[g.policy] for g in groups), state.NO_GROUP])[group]
        guests["per_host"] = np.array([*(min(g.max_per_host, 2**30) for g in groups), 0])[group]
        guests["first_member"] = np.where(group == NONE, NONE, np.searchsorted(group, group))
        guests["end_member"] = np.where(group == NONE, NONE, np.searchsorted(group, group, "right"))
        return item, guests

    def _encode_rows(self) -> Records:
        """Overload is measured in typical guests, so that unlike rows weigh alike."""
        problem, hosts = self._problem, self.hosts
        rows = np.zeros((hosts + 2 * self._threads, self._rows), state.ROW)
        rows["weight"], rows["per_unit"], rows["per_slot"] = 1, 1, _PER_SLOT
        local = rows[:hosts, : problem.free.shape[1]]
        pools, clouds = rows[hosts::2], rows[hosts + 1 :: 2]
        local["free"] = problem.fillable
        local["per_unit"] = 1 / _typical_amounts(problem)[problem.kind_of]
        pools["per_unit"] = 1 / _mean(self._guests["value"])
        shared = slice(state.FIRST_SHARED_ROW, state.FIRST_SHARED_ROW + len(problem.shared_free))
        uses = Uses.of([way.shared_usage for way in self._ways if way.shared_usage])
        count = len(problem.shared_free)
        clouds["per_unit"][:, shared] = 1 / _mean_by(
            uses.row, uses.amount, np.ones(len(uses.row)), count
        )
        clouds["free"][0, shared] = problem.shared_free
        if self._slot_of[-1]:
            local["timed"] = clouds["timed"][:, shared] = True
            typical_stay = _mean(self._guests["end_slot"] - self._guests["first_slot"])
            for field in ("per_unit", "per_slot"):
                rows[field][rows["timed"]] /= typical_stay
        return rows

    def encode(self, packing: Packing) -> EncodedPacking:
        known = len(self._ways)
        entries = [(item, host, self._number(way), count) for host, item, way, count in packing]
        if len(self._ways) > known:
            self._way_arrays = _way_arrays(self._ways)
        table = np.array(entries, dtype=np.int64).reshape(-1, 4)
        table = table[self._wanted[table[:, 0]]]
        item, host, way = np.repeat(table[:, :3], table[:, 3], axis=0)[
            np.argsort(np.repeat(table[:, 0], table[:, 3]), kind="stable")
        ].T
        guest = self._first_guest[item] + np.arange(len(item)) - np.searchsorted(item, item)
        bins, ways = np.full(len(self._item), self.hosts), np.full(len(self._item), NONE)
        bins[guest], ways[guest] = host, way
        return EncodedPacking(bins, ways)

    def _number(self, way: Way) -> int:
        """A way that is not among a fit's sample can be left, but not taken again."""
        if way not in self._way_number:
            self._way_number[way] = len(self._ways)
            self._ways.append(way)
        return self._way_number[way]

    def decode(self, packed: EncodedPacking) -> Packing:
        bins, ways = packed
        placed = (bins < self.hosts) & (self._item != NONE)
        guests = zip(*(column[placed].tolist() for column in (bins, self._item, ways)), strict=True)
        packing = Packing(self._problem)
        for (host, item, way), count in Counter(guests).items():
            packing.add(host, item, self._ways[way], count)
        return packing

    def host_loads(self, packed: EncodedPacking) -> Floats:
        """By host, the total size of its guests."""
        sizes = self._problem.sizes[self._guests["shape"]] * (self._item != NONE)
        return np.bincount(packed.bins, sizes, self.hosts)[: self.hosts].astype(float)

    def empty_states(self, ways: Ints, caps: Score) -> list[State]:
        """One state for each thread, with every bin empty. The first has all of the allowances."""
        problem, hosts = self._problem, self.hosts
        guests, rows = self._guests.copy(), self._template.copy()
        guests["way"] = ways
        rows["free"][hosts, state.VALUE_ROW] = min(caps.lost, problem.total_value) - self._never
        rows["free"][hosts + 1, state.MISSES_ROW] = min(caps.misses, 2**40)
        bins = np.zeros(len(rows), state.BIN)
        bins["kind"][:hosts] = problem.kind_of
        bins["thread"][hosts:] = np.arange(2 * self._threads) // 2
        slots = np.repeat(rows["free"][:, :, None], self._slot_of[-1] + 1, axis=2)
        table = problem.table
        # A fit whose sample holds no way is of no use to this search.
        fit_of = np.where(np.append(np.diff(table.first_way), 0)[table.fit_of], table.fit_of, NONE)
        shared = hosts, fit_of, table.first_way, *self._way_arrays, guests, bins, rows, slots
        largest_group = int((guests["end_member"] - guests["first_member"]).max(initial=0))
        return [
            State(*shared, *state.scratch(hosts + 2 * thread, largest_group))
            for thread in range(self._threads)
        ]


def _way_arrays(ways: list[Way]) -> tuple[Records, Records]:
    flat = Uses.of([way.usage + way.shared_usage for way in ways])
    uses, records = np.zeros(len(flat.row), state.USE), np.zeros(len(ways), state.WAY)
    uses["row"], uses["amount"] = flat.row, flat.amount
    records["first_use"], records["end_use"] = flat.start[:-1], flat.start[1:]
    records["first_shared"] = flat.start[:-1] + [len(way.usage) for way in ways]
    records["misses"] = [way.misses for way in ways]
    return records, uses


def _mean(amounts: Ints) -> float:
    """At least 1, so that it can be divided by."""
    return max(1.0, amounts.sum(dtype=float) / max(len(amounts), 1))


def _mean_by(keys: Ints, amounts: Ints, weights: Floats, count: int) -> Floats:
    """The weighted mean of the amounts for each key, and 1 for a key that has none."""
    totals = np.bincount(keys, weights, count)
    means = np.bincount(keys, weights * amounts, count) / np.maximum(totals, 1e-300)
    return np.where(totals > 0, means, 1.0)


def _typical_amounts(problem: Problem) -> Floats:
    """By kind and row, the mean amount that a guest takes if it takes any."""
    table, rows = problem.table, problem.free.shape[1]
    guests = np.bincount(problem.arrays.shape, problem.arrays.guests, len(problem.shapes))
    means = []
    for fits in table.fit_of.T:
        weights = np.bincount(fits[fits >= 0], guests[fits >= 0], len(table.fits))
        by_use = weights[table.fit_of_use].astype(float)
        means.append(_mean_by(table.uses.row, table.uses.amount, by_use, rows))
    return np.array(means).reshape(len(problem.kinds), rows)


def _slots(start: Packing, most: int) -> Ints:
    """The slot of each moment. A guest holds its room for all of a slot in which it is ever alive.

    That never lets a host overflow, and loses little where the cloud is far from its peak.
    """
    problem, arrays = start.problem, start.problem.arrays
    sizes = problem.sizes[arrays.shape] * (1 - np.array(start.left) / arrays.guests)
    load = arrays.load(sizes)
    arrived = np.bincount(arrays.first, sizes * arrays.guests, len(load)).cumsum()
    ceiling, margin = _MERGE_BELOW * load.max(), 0.0
    while True:
        starts, moment = list[int](), 0
        while moment < len(load) and len(starts) <= most:
            starts.append(moment)
            room = max(ceiling - load[moment], margin)
            moment = max(moment + 1, int(np.searchsorted(arrived, arrived[moment] + room, "right")))
        if len(starts) <= most:
            return np.searchsorted(starts, np.arange(len(load)), "right") - 1
        margin = max(2 * margin, load.max() / 4096, 1e-300)
