"""Running a search so that Ctrl-C is heard."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TypeVar

from solvers import Budget

_WAKE_SECONDS = 0.1  # a signal that reaches another thread does not end a wait

Answer = TypeVar("Answer")


def in_thread(budget: Budget, work: Callable[[], Answer]) -> Answer:
    """Python handles signals in the main thread only, and not while that is inside CP-SAT."""
    with ThreadPoolExecutor(max_workers=1) as thread:
        working = thread.submit(work)
        try:
            while not wait([working], _WAKE_SECONDS).done:
                if budget.stopped:  # again, for a native solver that was only about to start
                    budget.stop()
        except BaseException:
            budget.stop()
            raise
        return working.result()
