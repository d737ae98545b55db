"""How large the whole model would be, which decides the order of the solver's steps."""

from collections import Counter

import numpy as np

from solvers.model.problem import Problem

# These are values of `model_size`.
TINY = 400  # Up to here, the whole model comes first.
LIKELY_TO_FINISH = 3_000  # Up to here, no other step may keep it waiting for long.
SMALL = 30_000  # Up to here, it takes turns with the other methods.


def model_size(problem: Problem) -> int:
    """Roughly how many variables and terms the whole model would have."""
    table = problem.table
    items = np.bincount(problem.arrays.shape, minlength=len(problem.shapes))
    ways_of_fit = np.append(np.maximum(np.diff(table.first_way), 1), 0)
    ways = sum(
        len(kind.hosts) * int(items @ ways_of_fit[fits])
        for kind, fits in zip(problem.kinds, table.fit_of.T, strict=True)
    )
    moments = int(problem.arrays.last.max(initial=0))
    ordered = Counter(item.group for item in problem.items if not item.movable)
    pairs = sum(members**2 for members in ordered.values()) if problem.timed else 0
    return ways * (1 + moments // 20) + pairs * len(problem.cost) // 4
