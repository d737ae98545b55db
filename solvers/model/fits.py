"""A fit: every mode of one kind of guest on one kind of host, and some of its ways spelt out."""

import random
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np
from numpy.typing import NDArray

from solvers.model.modes import Choice, Mode, OnCell, Option, Way, WayRegistry

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

PLENTY = 2**31  # No host takes this many guests.
_MOST_WAYS = 32  # With more ways than this, a variable for each costs more than the choices do.
_MOST_STEPS = 2_000  # Listing a mode's ways is given up here, since they can number millions.
_SAMPLES = 48  # This is enough for each of a large host's cells or cards to come first once.


@dataclass(frozen=True, eq=False)
class Fit:
    """All that one shape of guest can do on one kind of host."""

    modes: tuple[Mode, ...]
    """They are exact, for CP-SAT. Where the ways are few, there is one choice among them."""
    ways: tuple[Way, ...]
    """They serve the heuristics, fewest misses first. They are a sample unless `complete`."""
    complete: bool
    rows: frozenset[int]

    @property
    def uses(self) -> set[tuple[int, int]]:
        """Each row and amount that some option takes."""
        return _uses(self.modes)

    def most(self, free: Ints) -> Ints:
        """For each host's free rows, a number of these guests that it cannot exceed."""
        total = np.zeros(len(free), dtype=np.int64)
        for mode in self.modes:
            total += _most_in_mode(mode, free)
        if self.complete and len(self.ways) > 1:
            usages = [dict(way.usage) for way in self.ways]
            for row in set.intersection(*map(set, usages)):
                total = np.minimum(total, free[:, row] // min(usage[row] for usage in usages))
        return total


def _uses(modes: Sequence[Mode]) -> set[tuple[int, int]]:
    return {use for m in modes for c in m.choices for o in c.options for use in o.way.usage}


def _most_in_mode(mode: Mode, free: Ints) -> Ints:
    most = np.full(len(free), PLENTY, dtype=np.int64)
    open_cells: dict[Hashable, NDArray[np.bool_]] = {}
    cells_needed = 0
    for picks, options in mode.choices:
        rooms = [room(option.way, free) for option in options]
        most = np.minimum(most, np.sum(rooms, axis=0) // picks)
        if options[0].holds and isinstance(options[0].way.picks[0], OnCell):
            cells_needed += picks
            own: dict[Hashable, NDArray[np.bool_]] = {}
            for option, fitting in zip(options, rooms, strict=True):
                for cells in (own, open_cells):
                    cells[option.holds] = cells.get(option.holds, False) | (fitting > 0)
            most *= np.sum(list(own.values()), axis=0) >= picks
    if cells_needed:
        most *= np.sum(list(open_cells.values()), axis=0) >= cells_needed
    return most


def room(way: Way, free: Ints) -> Ints:
    """How many times each host can take the way."""
    fitting = np.full(len(free), PLENTY, dtype=np.int64)
    for row, amount in way.usage:
        np.minimum(fitting, free[:, row] // amount, out=fitting)
    return fitting


def shared_room(way: Way, shared_free: Sequence[int]) -> int:
    """How many times the cloud-wide rows can take the way."""
    return min((shared_free[row] // amount for row, amount in way.shared_usage), default=PLENTY)


def build_fit(modes: Sequence[Mode], registry: WayRegistry) -> Fit:
    rows = frozenset(row for row, _ in _uses(modes))
    enumerators = [_WayEnumerator(mode) for mode in modes]
    found = list(islice(chain.from_iterable(enumerators), 4 * _MOST_WAYS))
    ways = _distinct(found, registry)
    exhausted = len(found) < 4 * _MOST_WAYS and all(e.steps < _MOST_STEPS for e in enumerators)
    if exhausted and len(ways) <= _MOST_WAYS:
        flat = Mode((Choice(1, tuple(map(Option, ways))),))
        return Fit((flat,) if ways else (), ways, True, rows)
    reordered = (_reordered(modes[turn % len(modes)], turn) for turn in range(_SAMPLES))
    samples = (next(iter(_WayEnumerator(mode, _MOST_STEPS // 4)), None) for mode in reordered)
    return Fit(tuple(modes), _distinct([*found[:1], *filter(None, samples)], registry), False, rows)


def _distinct(found: Sequence[Sequence[Way]], registry: WayRegistry) -> tuple[Way, ...]:
    by_usage: dict[Hashable, Way] = {}
    for way in sorted(map(registry.join, found), key=lambda way: way.misses):
        by_usage.setdefault((way.usage, way.shared_usage), way)
    return tuple(by_usage.values())


def _reordered(mode: Mode, turn: int) -> Mode:
    """The options rotated, so that each comes first once, and after that shuffled."""
    rng, choices = random.Random(turn), []
    for choice in mode.choices:
        options = [*choice.options[turn:], *choice.options[:turn]]
        if turn >= len(options):
            rng.shuffle(options)
        if turn % 4 < 3:
            options.sort(key=lambda option: option.way.misses)
        choices.append(Choice(choice.picks, tuple(options)))
    return mode._replace(choices=tuple(choices))


class _WayEnumerator:
    """A mode's ways, depth first, for a limited number of steps."""

    def __init__(self, mode: Mode, most_steps: int = _MOST_STEPS) -> None:
        self.steps = 0
        self._most_steps = most_steps
        self._choices = mode.choices
        self._limits = dict(mode.site_limits)

    def __iter__(self) -> Iterator[list[Way]]:
        # Each entry: the choice, its next option, the picks it has made, sites held, parts taken.
        stack: list[tuple[int, int, int, Counter[Hashable], list[Way]]] = [(0, 0, 0, Counter(), [])]
        while stack and self.steps < self._most_steps:
            index, start, made, held, parts = stack.pop()
            if index == len(self._choices):
                yield parts
                continue
            picks, options = self._choices[index]
            if made == picks:
                stack.append((index + 1, 0, 0, held, parts))
            elif sum(option.most for option in options[start:]) >= picks - made:
                self.steps += 1
                option = options[start]
                stack.append((index, start + 1, made, held, parts))
                for times in range(1, self._times(option, held, picks - made) + 1):
                    more = held + Counter({site: n * times for site, n in option.holds})
                    stack.append(
                        (index, start + 1, made + times, more, parts + [option.way] * times)
                    )

    def _times(self, option: Option, held: Counter[Hashable], wanted: int) -> int:
        if option.near and option.near.isdisjoint(held):
            return 0
        allowed = ((self._limits.get(site, 1) - held[site]) // n for site, n in option.holds)
        return min(wanted, option.most, *allowed)
