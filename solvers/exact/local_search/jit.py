"""The decorators that compile the local search with Numba, for the types in its annotations."""

from collections.abc import Callable
from inspect import signature
from typing import Any, TypeVar, cast

import numba
import numpy as np

from solvers.code_cache import cached_in
from solvers.exact.local_search.compilation import cache_folder
from solvers.exact.local_search.state import State, empty_state
from solvers.model.fits import Ints

_Function = TypeVar("_Function", bound=Callable[..., Any])

# The search allocates nothing, so it needs no reference counts, which would slow its inner loops.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}

_dispatchers: list[Any] = []
"""In the order of definition, so each comes after those that it calls."""


def _registered(dispatcher: Any) -> Any:
    _dispatchers.append(dispatcher)
    return dispatcher


def entry_point(function: _Function) -> _Function:
    """For a function that Python calls. Its machine code, with all that it calls, is cached."""
    return cast(_Function, _registered(cached_in(cache_folder(), function, **_OPTIONS)))


def _jit(function: _Function, **options: bool) -> _Function:
    return cast(_Function, _registered(numba.njit(**_OPTIONS, **options)(function)))


def compiled(function: _Function) -> _Function:
    """For a function that only compiled code calls."""
    return _jit(function, no_cpython_wrapper=True)


def inlined(function: _Function) -> _Function:
    """For a function in an inner loop, where passing the state would cost more than the work."""
    return _jit(function, no_cpython_wrapper=True, forceinline=True)


def compile_all() -> None:
    """Left to itself, Numba would compile a function again for each constant that it is given."""
    load(*_dispatchers)


def load(*dispatchers: Any) -> None:
    """Compile each function for its annotated types, or fetch that from the cache."""
    examples = {int: 0, float: 0.0, bool: True, Ints: np.zeros(0, np.int64), State: empty_state()}
    for dispatcher in dispatchers:
        parameters = signature(dispatcher.py_func).parameters.values()
        types = tuple(numba.typeof(examples[parameter.annotation]) for parameter in parameters)
        if types not in dispatcher.signatures:
            dispatcher.compile(types)
            dispatcher.disable_compile()
