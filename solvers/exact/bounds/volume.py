"""Surrogate constraints, which sum the hosts' rows into one capacity, and the bounds they give.

These need no solver, and are quick enough to run whatever the time limit.
"""

from collections.abc import Iterator
from fractions import Fraction
from itertools import combinations
from math import ceil
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from solvers.model.fits import Floats, Ints, Mask
from solvers.model.problem import Problem

# Past this many sets of kinds that some shape is confined to, only the most asked for are used.
_MOST_SETS = 40
_ROUNDING = Fraction(1, 10**15)  # This is above the error of sorting by a ratio of floats.

_Scalar = TypeVar("_Scalar", bound=np.generic)


class Surrogate(NamedTuple):
    """At no moment do the guests on a host weigh more than its capacity."""

    weight: Ints
    """By item, for one guest."""
    capacity: Ints
    """By host."""


def volume_constraints(problem: Problem) -> list[Surrogate]:
    """For each resource and set of kinds: the guests that fit nowhere else must fit there."""
    table, items = problem.table, problem.arrays
    by_host = np.zeros((len(problem.cost), table.resources), dtype=np.int64)
    np.add.at(by_host.T, table.resource_of_row, problem.fillable.T)
    guests = np.bincount(items.shape, items.guests, len(problem.shapes))
    use = table.least_use * problem.placeable[:, None]
    found = []
    for kinds, confined in confinements(table.eligible, guests):
        for resource in range(table.resources):
            weight = (use[:, resource] * confined)[items.shape]
            capacity = by_host[:, resource] * kinds[problem.kind_of]
            if weight.any() and max(capacity.sum(dtype=float), items.load(weight).max()) < 2**62:
                found.append(Surrogate(weight, capacity))
    return found


def confinements(
    eligible: Mask, guests: Floats | Ints, most_joined: int = 0
) -> Iterator[tuple[Mask, Mask]]:
    """Sets of the columns of `eligible`, each with the lines whose guests fit nowhere else.

    The sets that most guests are confined to come first, and this many are also joined in pairs.
    """
    sets, set_of = distinct_lines(eligible)
    chosen = sets[np.argsort(-np.bincount(set_of, guests, len(sets)))[:_MOST_SETS]]
    joined = (a | b for a, b in combinations(chosen[:most_joined], 2) if (a & b).any())
    for columns in distinct_lines(np.array([sets.any(axis=0), *chosen, *joined]))[0]:
        yield columns, ~(sets & ~columns).any(axis=1)[set_of]


def unplaceable_value(problem: Problem) -> int:
    items = problem.arrays
    return int((items.value * items.guests)[~problem.placeable[items.shape]].sum())


def least_lost(problem: Problem, constraint: Surrogate) -> int:
    """A bound on the value left out, from the moment at which the guests weigh most."""
    value, weight = _at_peak(problem, constraint)
    return unplaceable_value(problem) + _least_left(value, weight, int(constraint.capacity.sum()))


def least_need(problem: Problem, constraint: Surrogate, lost: int) -> int:
    """A bound on the capacity in use, where no more than `lost` is left out."""
    value, weight = _at_peak(problem, constraint)
    return _least_left(weight, value, lost - unplaceable_value(problem))


def least_cost(problem: Problem, constraint: Surrogate, need: int) -> int:
    """A bound on the cost of hosts that have this much capacity between them."""
    return _least_left(problem.cost, constraint.capacity, int(constraint.capacity.sum()) - need)


def _at_peak(problem: Problem, constraint: Surrogate) -> tuple[Ints, Ints]:
    items = problem.arrays
    counted = items.alive_at_peak(constraint.weight) & problem.placeable[items.shape]
    return (items.value * items.guests)[counted], (constraint.weight * items.guests)[counted]


def _least_left(gains: Ints, prices: Ints, budget: int) -> int:
    """The total gain that a fractional knapsack with this budget must leave behind."""
    gains, prices = gains[prices > 0], prices[prices > 0]
    if budget <= 0:
        return int(gains.sum())
    order = np.argsort(-gains / prices)
    spent = prices[order].cumsum()
    whole = int(np.searchsorted(spent, budget, "right"))
    if whole == len(order):
        return 0
    split = order[whole]
    rest = budget - int(spent[whole] - prices[split])
    left = int(gains[order[whole:]].sum()) - Fraction(rest * int(gains[split]), int(prices[split]))
    return max(0, ceil(left - _ROUNDING * int(gains.sum())))


def distinct_lines(matrix: NDArray[_Scalar]) -> tuple[NDArray[_Scalar], Ints]:
    """The distinct lines of a matrix, and for each line its number among them."""
    numbers: dict[bytes, int] = {}
    lines = [numbers.setdefault(line.tobytes(), len(numbers)) for line in matrix]
    number_of = np.array(lines, dtype=np.int64)
    return matrix[np.unique(number_of, return_index=True)[1]], number_of
