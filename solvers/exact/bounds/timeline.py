"""Bounds over a whole timeline, from one surrogate constraint.

The constraint turns the fleet into a single capacity, which the live guests may never exceed. The
most value that keeps to it, in fractions of guests, is a minimum-cost flow along the moments.
"""

from fractions import Fraction
from math import ceil

import numpy as np
from ortools.graph.python import min_cost_flow

from solvers.bisection import largest
from solvers.budget import Budget
from solvers.exact.bounds.volume import unplaceable_value
from solvers.model.fits import Ints
from solvers.model.problem import Problem

_MOST_MOMENTS = 1_000  # The flow cannot be interrupted, so it is kept this small.
_LARGEST_COST = 2**36  # Scaled costs stay below this, so that the flow solver cannot overflow.
_NEED_STEPS = 4_096  # The least need is bisected to one part in this many, which is twelve flows.


def flow_bound(problem: Problem, weight: Ints, capacity: int) -> tuple[int, set[int]]:
    """A proven bound on the value left out, and the items that the flow leaves out whole."""
    arrays, forced = problem.arrays, unplaceable_value(problem)
    weight = weight * problem.placeable[arrays.shape]
    units, load = weight * arrays.guests, arrays.load(weight)
    overloaded = np.flatnonzero(load > capacity)
    if len(overloaded) > _MOST_MOMENTS:  # the peak of each stretch stands for it
        stretches = np.array_split(overloaded, _MOST_MOMENTS)
        overloaded = np.array([stretch[load[stretch].argmax()] for stretch in stretches])
    tails = np.searchsorted(overloaded, arrays.first)
    heads = np.searchsorted(overloaded, arrays.last + 1)
    items = np.flatnonzero((tails < heads) & (units > 0) & (arrays.value > 0))
    if not len(items):
        return forced, set()
    worth = arrays.value[items] / weight[items]
    most_cost = min(_LARGEST_COST, 2**60 / units.sum(dtype=float))
    scale = Fraction(2) ** int(np.log2(most_cost / worth.max()))
    # Rounded up, and a step more for the float: no guest is worth more than the flow says.
    gain = np.ceil(worth * float(scale)).astype(np.int64) + 1
    flow, steps = min_cost_flow.SimpleMinCostFlow(), np.arange(len(overloaded))
    arcs = flow.add_arcs_with_capacity_and_unit_cost(
        tails[items], heads[items], units[items], -gain
    )
    idle = np.full_like(steps, capacity)
    flow.add_arcs_with_capacity_and_unit_cost(steps, steps + 1, idle, np.zeros_like(steps))
    flow.set_nodes_supplies(np.array([0, len(steps)]), np.array([capacity, -capacity]))
    if flow.solve() != flow.OPTIMAL:
        return forced, set()
    at_stake = int(arrays.value[items] @ arrays.guests[items])
    bound = max(0, ceil(at_stake + flow.optimal_cost() / scale))
    return forced + bound, set(items[flow.flows(arcs) == 0].tolist())


def flow_need(
    problem: Problem, weight: Ints, lost: int, low: int, high: int, budget: Budget
) -> int:
    """A bound on the capacity needed to lose no more than `lost`, known to be from low to high."""
    step = max(1, high // _NEED_STEPS)

    def too_little(steps: int, _: Budget) -> bool:
        return flow_bound(problem, weight, low - 1 + steps * step)[0] > lost

    return low + largest(0, (high - low) // step, too_little, budget)[0] * step
