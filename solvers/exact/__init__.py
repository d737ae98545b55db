"""The exact solver: the best packing, with a proven bound on each objective."""

from solvers.exact.campaign import Methods
from solvers.exact.driver import solve

__all__ = ["Methods", "solve"]
