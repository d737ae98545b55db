"""A lower bound on the imbalance after k moves.

With v the loads' deviation over their mean, v²/(1 + v²) is the least, over all levels m, of the
mean of (1 - load/m)². For a given m, that sum splits by node. The bound lets k moves take the
largest units off any nodes and, independently, put the largest units on any nodes, stopping at m.
Each further move helps a node less than the one before, so the k largest savings are the best.
"""

from math import sqrt

import numpy as np

from solvers.greedy.proxmox.cluster import Cluster
from solvers.model.fits import Floats

_PARTS, _SPLIT_AT_ONCE = 8, 4  # a round splits the 4 likeliest ranges of m into 8 parts each
_ROUNDING = 1e-15  # taken off, so that rounding cannot lift the bound above the truth


def least_imbalance(
    cluster: Cluster, loads: Floats, unit_loads: Floats, moves: int, rounds: int
) -> float:
    """Valid after any number of `rounds`, each of which narrows the likeliest ranges of m."""
    if len(loads) < 2 or not loads.any():
        return 0.0
    here = cluster.where[:, None] == np.arange(len(loads))
    lowest = loads - _largest_sums(unit_loads * here, moves)
    highest = loads + _largest_sums(unit_loads * (cluster.allowed & ~here), moves)
    # The best m is a weighted mean of the final loads, so it lies in this range.
    ranges, floors = np.array([[0.0, highest.max()]]), np.zeros(1)
    for _ in range(rounds):
        split, kept = np.split(floors.argsort(), [_SPLIT_AT_ONCE])
        edges = np.linspace(ranges[split, 0], ranges[split, 1], _PARTS + 1, axis=1)
        parts = np.column_stack([edges[:, :-1].ravel(), edges[:, 1:].ravel()])
        low, high = np.maximum(parts.T, 1e-100)[:, :, None, None]
        above = _least_squares(np.maximum(lowest / high - 1, 0), moves)
        below = _least_squares(np.maximum(1 - highest / low, 0), moves)
        ranges = np.concatenate([ranges[kept], parts])
        floors = np.concatenate([floors[kept], above + below])
    share = max(float(floors.min()) / len(loads) - _ROUNDING, 0)
    return sqrt(share / (1 - share) / (len(loads) - 1))


def _largest_sums(amounts: Floats, most: int) -> Floats:
    """Row j has, for each column, the sum of its j largest amounts."""
    largest = np.sort(amounts, axis=0)[::-1][:most]
    return np.vstack([np.zeros(amounts.shape[1]), largest.cumsum(axis=0)])


def _least_squares(gaps: Floats, moves: int) -> Floats:
    """`gaps` is by range of m, moves spent on the node, and node. The result is by range."""
    squares = gaps**2
    savings = np.sort((squares[:, :-1] - squares[:, 1:]).reshape(len(gaps), -1))
    # Adding the savings forgone, not subtracting those made, avoids cancellation.
    least: Floats = squares[:, -1].sum(axis=1) + savings[:, :-moves].sum(axis=1)
    return least
