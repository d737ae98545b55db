"""How much of a host's scarce resources a typical guest could use. The rest is fragmentation."""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from instances.model.cloud import Cloud
from instances.model.demand import Demand
from instances.model.guests import Request
from instances.model.hardware import Hardware
from instances.model.units import GPU_SHARE, SHARES_IN_GPU
from solvers.greedy.classic.free_rows import FreeRows, row_class
from solvers.greedy.classic.host_finder import HostFinder
from solvers.model.fits import PLENTY, Fit, Floats, Ints
from solvers.model.modes import Mode, Usage
from solvers.model.rows import Row, capacities

_Item = TypeVar("_Item", bound=Hashable)
_Number = TypeVar("_Number", bound=np.generic)
_GuestOnKind = tuple[int, tuple[Mode, ...], Usage]
"""A kind of host, a guest's modes there, and the least that it takes of each scarce row."""

_TYPICAL_SHARE = 0.95  # As in the paper's experiments, the rarest kinds of guest are left out.
_UNITS_IN_DEVICE = {GPU_SHARE: SHARES_IN_GPU, "MEMORY_MB": 1024}  # Otherwise a unit counts as one.


class Fragmentation:
    """The measure of Weng et al. for one cloud. All forks of a scheduler share it.

    A guest that does not fit a host can use none of it. One that fits can use what is free of
    each provider or pool that has enough left to serve it.
    """

    def __init__(self, left: FreeRows, finder: HostFinder, classes: Collection[str]) -> None:
        self._registry, self._kind_of = left.registry, finder.kind_of
        self._scarce = [_scarce_rows(host.hardware, classes) for host in finder.examples]
        self._weights = np.zeros((len(finder.examples), 0))
        popularity: defaultdict[_GuestOnKind, float] = defaultdict(float)
        for request, share in _typical(left.initial.cloud, classes):
            for kind, fit in enumerate(finder.vacancies(request).by_kind):
                if isinstance(fit, Fit) and (scarce := self.weights()[kind])[list(fit.rows)].any():
                    # Independent choices are far fewer than the ways that they multiply out to.
                    modes = left.initial.compiler.modes(request.demand, finder.examples[kind])
                    modes = modes if all(map(_independent, modes)) else fit.modes
                    popularity[kind, modes, _least_uses(modes, scarce)] += share
        self._tabulate(popularity)

    def weights(self) -> Floats:
        """By kind of host and row: what a unit is worth, which is 0 unless the row is scarce."""
        if self._weights.shape[1] != len(rows := self._registry.rows):
            worth = [[scarce.get(row, 0.0) for row in rows] for scarce in self._scarce]
            self._weights = np.array(worth).reshape(len(worth), len(rows))
        return self._weights

    def of(self, hosts: Ints, free: Ints) -> Floats:
        """The devices that a guest cannot use, on average, if these hosts had this much free."""
        kinds, free = self._kind_of[hosts], np.maximum(free, 0)
        worth = (free * self.weights()[kinds]).T
        times = np.minimum(free.T[self._rows] // self._amounts, PLENTY - 1).astype(np.int32)
        room = np.minimum(_gather(times, self._options, PLENTY - 1).min(axis=0), self._most)
        made = _gather(room, self._choices, 0).sum(axis=0) >= self._picks
        possible = _gather(made, self._modes, True).min(axis=0)
        fits = _gather(possible, self._guest_modes, False).any(axis=0)
        usable = _gather(worth[self._rows] * (times > 0), self._uses, 0).sum(axis=0)
        expected = (usable[self._guest_uses] * fits * self._popularity[kinds].T).sum(axis=0)
        fragments: Floats = worth.sum(axis=0) - expected
        return fragments

    def _tabulate(self, popularity: Mapping[_GuestOnKind, float]) -> None:
        """Number each distinct part once, so that `of` works out each once for a host."""
        guests = _numbered(key[1:] for key in popularity)
        modes = _numbered(mode for own, _ in guests for mode in own)
        choices = _numbered(choice for mode in modes for choice in mode.choices)
        options = _numbered((o.way.usage, o.most) for choice in choices for o in choice.options)
        uses = _numbered(use for _, use in guests)
        needs = _numbered(need for usage, _ in options for need in usage)
        self._rows = np.array([row for row, _ in needs], dtype=np.int64)
        self._amounts = _column(amount for _, amount in needs)
        self._options = _padded([[needs[need] for need in usage] for usage, _ in options])
        self._most = _column(most for _, most in options).astype(np.int32)
        self._choices = _padded(
            [[options[o.way.usage, o.most] for o in c.options] for c in choices]
        )
        self._picks = _column(choice.picks for choice in choices)
        self._modes = _padded([[choices[choice] for choice in mode.choices] for mode in modes])
        self._uses = _padded([[needs[need] for need in use] for use in uses])
        self._guest_modes = _padded([[modes[mode] for mode in own] for own, _ in guests])
        self._guest_uses = np.array([uses[use] for _, use in guests], dtype=np.int64)
        self._popularity = np.zeros((len(self._scarce), len(guests)))
        for (kind, own, use), share in popularity.items():
            self._popularity[kind, guests[own, use]] = share


def _scarce_rows(hardware: Hardware, classes: Collection[str]) -> dict[Row, float]:
    """The rows of these classes, each with the share of a device that one unit of it is."""
    names = {row: row_class(row, hardware) for row in capacities(hardware)}
    return {r: 1 / _UNITS_IN_DEVICE.get(n, 1) for r, n in names.items() if n and n in classes}


def _typical(cloud: Cloud, classes: Collection[str]) -> list[tuple[Request, float]]:
    """The distinct guests of the common kinds, each with its share of them. Servers count too."""
    guests = cloud.evict(cloud.servers).requests
    kinds = [_kind(guest.demand, classes) for guest in guests]
    counts, covered = Counter(kinds), 0
    for _, fewest in counts.most_common():
        if (covered := covered + fewest) >= _TYPICAL_SHARE * len(guests):
            break
    common = [guest for guest, kind in zip(guests, kinds, strict=True) if counts[kind] >= fewest]
    keys = [(guest.demand, guest.zone, cloud.rules.guest_key(guest)) for guest in common]
    example = dict(zip(keys, common, strict=True))
    return [(example[key], count / len(common)) for key, count in Counter(keys).items()]


def _kind(demand: Demand, classes: Collection[str]) -> Hashable:
    """The CPUs, devices and traits that a guest asks for, by which the authors count their pods.

    A common kind would look like several rare ones if its memory, disk or flavor divided it.
    """
    ignored = {"MEMORY_MB", "DISK_GB"}.difference(classes)
    groups = tuple(
        (tuple(r for r in group.resources if r[0] not in ignored), group.required, group.forbidden)
        for group in demand.groups
    )
    return groups, demand.devices


def _independent(mode: Mode) -> bool:
    """Whether a guest fits as soon as each of its choices, taken alone, can be made."""
    rows = [{row for o in choice.options for row, _ in o.way.usage} for choice in mode.choices]
    return mode.countable and sum(map(len, rows)) == len(set().union(*rows))


def _least_uses(modes: Sequence[Mode], scarce: Floats) -> Usage:
    """Each scarce row that the guest can draw on, with the least that it would take of it."""
    uses = {use for m in modes for c in m.choices for o in c.options for use in o.way.usage}
    return tuple(dict(sorted((use for use in uses if scarce[use[0]]), reverse=True)).items())


def _numbered(items: Iterable[_Item]) -> dict[_Item, int]:
    return {item: number for number, item in enumerate(dict.fromkeys(items))}


def _column(numbers: Iterable[int]) -> Ints:
    return np.fromiter(numbers, dtype=np.int64)[:, None]


def _padded(lists: Sequence[Sequence[int]]) -> Ints:
    """A column for each list, filled up with -1."""
    table = np.full((max([1, *map(len, lists)]), len(lists)), -1, dtype=np.int64)
    for column, numbers in enumerate(lists):
        table[: len(numbers), column] = numbers
    return table


def _gather(values: NDArray[_Number], table: Ints, padding: int) -> NDArray[_Number]:
    """The rows of `values` that a padded table names."""
    last = np.full((1, values.shape[1]), padding, dtype=values.dtype)
    return np.concatenate([values, last])[table]
