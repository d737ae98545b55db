"""A loop that Python runs in a short replay, and that Numba compiles for a long one."""

import time
from collections.abc import Callable, Sequence
from inspect import getfile
from pathlib import Path
from typing import Any, Generic, ParamSpec, TypeVar

import numpy as np

from solvers.code_cache import CompiledCode

_Arguments = ParamSpec("_Arguments")
_Answer = TypeVar("_Answer")

# Loading Numba takes about this long, so it is put off until the loop has cost as much.
_SECONDS_IN_PYTHON = 0.8


class HotLoop(Generic[_Arguments, _Answer]):
    """A function of numbers and arrays. It gives the same answers before and after compiling."""

    def __init__(self, function: Callable[_Arguments, _Answer]) -> None:
        self.function: Callable[..., _Answer] = function
        self.compiled: Callable[..., _Answer] | None = None
        self._seconds_left = _SECONDS_IN_PYTHON

    def __call__(self, *arguments: _Arguments.args, **_: _Arguments.kwargs) -> _Answer:
        if self.compiled:
            return self.compiled(*arguments)
        started = time.perf_counter()
        # Python reads single items more quickly from memory views.
        answer = self.function(*[a.data if type(a) is np.ndarray else a for a in arguments])
        self._seconds_left -= time.perf_counter() - started
        if self._seconds_left <= 0:
            self.compiled = self._compile(arguments)
        return answer

    def _compile(self, arguments: Sequence[object]) -> Any:
        import numba

        code = CompiledCode("replay", [Path(getfile(self.function))])
        types = tuple(map(numba.typeof, arguments))
        try:
            compiled: Any = code.entry_point(self.function)
            code.fill(lambda: compiled.compile(types))
        except OSError:  # With nowhere to keep it, one loop is still quicker to compile than not.
            compiled = code.jit(self.function)
        return compiled
