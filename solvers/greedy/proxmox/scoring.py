"""Proxmox's arithmetic, with no state: TOPSIS, node load and imbalance.

`cpu` and `memory` are the used fractions of each online node. Neither is capped at 1.
"""

from collections.abc import Sequence
from math import sqrt
from typing import NamedTuple

import numpy as np

from solvers.model.fits import Floats

_PEAK_FACTOR = 2  # the highest use of a resource weighs twice its root mean square


class Weights(NamedTuple):
    """Only the ratio matters, and a weight of 0 removes that resource entirely."""

    cpu: float
    memory: float


TOPSIS_WEIGHTS = Weights(1, 5)
LOAD_WEIGHTS = Weights(1, 1)


class ClusterUse(NamedTuple):
    """One resource over the whole cluster, with an entry for each alternative."""

    root_mean_square: Floats
    highest: Floats


def use_after_adding(before: Floats, after: Floats) -> ClusterUse:
    """Alternative k raises node k from `before[k]` to `after[k]`, and leaves the others."""
    old_squares = before * before
    squares = after * after - old_squares + old_squares.sum()
    return ClusterUse(np.sqrt(squares / len(before)), np.maximum(after, before.max()))


def topsis(costs: Sequence[Floats], weights: Sequence[float]) -> Floats:
    """Each alternative's closeness to the ideal, from 0 to 1. `costs` has an array a criterion."""
    to_best, to_worst, gap = (np.zeros(len(costs[0])) for _ in range(3))
    for cost, weight in zip(costs, weights, strict=True):
        least, most = cost.min(), cost.max()
        if weight and least != most:
            scale = weight / sum(weights) / sqrt(np.square(cost, out=gap).sum())
            np.subtract(cost, least, out=gap)
            gap *= scale
            to_best += np.square(gap)
            gap -= (most - least) * scale
            to_worst += np.square(gap, out=gap)
    to_best, to_worst = np.sqrt(to_best, out=to_best), np.sqrt(to_worst, out=to_worst)
    whole = to_best + to_worst
    return to_worst / whole if whole.all() else np.zeros(len(whole))


def cluster_scores(cpu: ClusterUse, memory: ClusterUse, weights: Weights) -> Floats:
    """Scores alternative states of the cluster, be they placements or migrations."""
    # Without the 1, small gaps on an idle cluster would look large once normalised.
    costs = [1 + criterion for criterion in (*cpu, *memory)]
    return topsis(costs, [weight * factor for weight in weights for factor in (1, _PEAK_FACTOR)])


def node_loads(cpu: Floats, memory: Floats, weights: Weights = LOAD_WEIGHTS) -> Floats:
    loads = np.zeros(len(cpu))
    for used, weight in zip((cpu, memory), weights, strict=True):
        if weight:
            loads += weight * used
    return loads / (sum(weights) or 1)


def imbalance(loads: Floats) -> float:
    """0 when the loads are equal, and 1 when one node carries everything."""
    if len(loads) < 2 or not loads.any():
        return 0.0
    return float(loads.std() / loads.mean()) / sqrt(len(loads) - 1)
