"""Compiles the overload search into its cache. Run this module to do so ahead of time.

That takes tens of seconds, so a solve runs it in the background and uses its other steps.
"""

from importlib import import_module

import numpy as np

from solvers.exact.local_search.jit import SEARCH
from solvers.exact.local_search.state import State, empty_state
from solvers.model.fits import Ints

_EXAMPLES = {int: 0, float: 0.0, bool: True, Ints: np.zeros(0, np.int64), State: empty_state()}


def compile_now() -> None:
    """Fill the cache, or wait for the process that is filling it."""

    def compile_all() -> None:
        import_module("solvers.exact.local_search.rounds")
        SEARCH.compile(_EXAMPLES)

    SEARCH.fill(compile_all)


def load_now() -> None:
    """Compile the search if need be, and load it, so that no solve has to."""
    compile_now()
    from solvers.exact.local_search import rounds

    SEARCH.compile(_EXAMPLES, only=[rounds.load, rounds.share_out, rounds.search])


if __name__ == "__main__":
    compile_now()
