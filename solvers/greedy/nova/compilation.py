"""Runs `decisions.py` in Python for a short replay, and compiled for a long one.

Run this module to compile it ahead of time.
"""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

import numpy as np

from solvers.code_cache import CompiledCode
from solvers.greedy.nova import arrays, decisions
from solvers.greedy.nova.arrays import Hosts, Ints, Mask, Searches, Tables, Weighers

_Arguments = ParamSpec("_Arguments")
_Answer = TypeVar("_Answer")

# Loading Numba takes about this long, so it is put off until Python has cost as much.
_SECONDS_IN_PYTHON = 0.5
_SECONDS_TO_COMPILE = 15.0  # Likewise for compiling here, which is left if no cache gets filled.
_SOURCES = [Path(arrays.__file__), Path(decisions.__file__), Path(__file__)]
_ENTRY_POINTS = (
    *("count_listed", "mark_candidates", "mark_passing"),
    *("scale", "add_weights", "rank", "play"),
)


class Runner:
    """Calls the functions of `decisions.py`. Their answers are the same once they are compiled."""

    def __init__(self) -> None:
        self.compiled: dict[Callable[..., Any], Any] = {}
        self._spent, self._next_try = 0.0, _SECONDS_IN_PYTHON

    def __call__(
        self,
        function: Callable[_Arguments, _Answer],
        *arguments: _Arguments.args,
        **_: _Arguments.kwargs,
    ) -> _Answer:
        if self.compiled:
            answer: _Answer = self.compiled[function](*arguments)
            return answer
        started = time.perf_counter()
        in_python: Callable[..., _Answer] = function
        answer = in_python(*map(viewed, arguments))
        self._spent += time.perf_counter() - started
        if self._spent >= self._next_try:
            self._next_try = self._spent + _SECONDS_IN_PYTHON
            code = CompiledCode("replay", _SOURCES)
            if code.ready_or_start_compiling(__name__):
                self.compiled = _compile(code)
            elif self._spent > _SECONDS_TO_COMPILE:
                self.compiled = _compile(code, cached=False)
        return answer


run = Runner()


def viewed(argument: Any) -> Any:
    """With memory views for arrays, since Python reads single items from those more quickly."""
    if isinstance(argument, tuple):
        return tuple.__new__(type(argument), [array.data for array in argument])
    return argument.data if isinstance(argument, np.ndarray) else argument


def compile_now() -> None:
    """Fill the cache, or wait for the process that is filling it."""
    code = CompiledCode("replay", _SOURCES)
    code.fill(partial(_compile, code))


def load_now() -> None:
    """Compile the decisions if need be, and load them, so that no replay has to."""
    compile_now()
    run.compiled = run.compiled or _compile(CompiledCode("replay", _SOURCES))


def _compile(code: CompiledCode, cached: bool = True) -> dict[Callable[..., Any], Any]:
    entry_points = code.modules([decisions], _ENTRY_POINTS, cached, unsigned=np.uint64)
    code.compile(_examples(), only=list(entry_points.values()))
    return {getattr(decisions, name): twin for name, twin in entry_points.items()}


def _examples() -> dict[Any, object]:
    """A value of each type that the functions take."""
    ints, floats, mask = np.zeros(0, np.int64), np.zeros(0), np.zeros(0, np.bool_)
    int_rows, float_rows, masks = ints.reshape(0, 0), floats.reshape(0, 0), mask.reshape(0, 0)
    return {
        int: 0,
        Ints: ints,
        Mask: mask,
        Hosts: Hosts(ints, ints, ints, mask, ints, ints, float_rows, float_rows, float_rows, mask),
        Tables: Tables(int_rows, int_rows, int_rows, masks, masks, floats, int_rows, floats),
        Searches: Searches(ints, mask),
        Weighers: Weighers(
            ints, mask, float_rows, float_rows, floats, floats, floats, floats, ints
        ),
    }


if __name__ == "__main__":
    compile_now()
