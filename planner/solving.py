"""Running a search so that Ctrl-C is heard."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TypeVar

from solvers.search import Search

_WAKE_SECONDS = 0.1  # a signal that reaches another thread does not end a wait

Answer = TypeVar("Answer")


def in_thread(search: Search, work: Callable[[], Answer]) -> Answer:
    """Python handles signals in the main thread only, and not while that is inside CP-SAT."""
    with ThreadPoolExecutor(max_workers=1) as thread:
        working = thread.submit(work)
        try:
            while not wait([working], _WAKE_SECONDS).done:
                if search.stopped:  # again, for a native solver that was only about to start
                    search.stop()
        except BaseException:
            search.stop()
            raise
        return working.result()
