"""The decorators that compile the overload search."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from solvers.code_cache import CompiledCode

_Function = TypeVar("_Function", bound=Callable[..., Any])
_SOURCES = "state.py", "penalties.py", "moves.py", "rounds.py", "jit.py"

SEARCH = CompiledCode("search", [Path(__file__).with_name(name) for name in _SOURCES])
entry_point = SEARCH.entry_point


def compiled(function: _Function) -> _Function:
    """For a function that only compiled code calls."""
    return SEARCH.jit(function, no_cpython_wrapper=True)


def inlined(function: _Function) -> _Function:
    """For a function in an inner loop, where passing the state would cost more than the work."""
    return SEARCH.jit(function, no_cpython_wrapper=True, forceinline=True)
