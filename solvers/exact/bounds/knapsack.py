"""The unbounded knapsack problem, by dynamic programming."""

from collections import Counter
from collections.abc import Sequence

import numpy as np


def best_filling(sizes: Sequence[int], prices: Sequence[float], capacity: int) -> Counter[int]:
    """How often to take each size, by position, for the highest price within the capacity."""
    best, last = np.zeros(capacity + 1), np.full(capacity + 1, -1)
    for index, (size, price) in enumerate(zip(sizes, prices, strict=True)):
        copies = 1
        while price > 0 and copies * size <= capacity:
            step = copies * size
            with_more = best[:-step] + copies * price
            better = np.flatnonzero(with_more > best[step:])
            best[better + step], last[better + step] = with_more[better], index
            copies *= 2
    taken: Counter[int] = Counter()
    while (index := int(last[capacity])) >= 0:
        taken[index] += 1
        capacity -= sizes[index]
    return taken
