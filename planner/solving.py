"""Running the exact solver so that Ctrl-C is heard."""

from concurrent.futures import ThreadPoolExecutor, wait

from instances.cloud import Cloud
from instances.result import LoadWeights, Result
from solvers.exact import solve
from solvers.search import Search

_WAKE_SECONDS = 0.1  # a signal that reaches another thread does not end a wait


def solve_in_thread(cloud: Cloud, search: Search, weights: LoadWeights | None) -> Result:
    """Python handles signals in the main thread only, and not while that is inside CP-SAT."""
    with ThreadPoolExecutor(max_workers=1) as thread:
        solving = thread.submit(solve, cloud, search, weights)
        try:
            while not wait([solving], _WAKE_SECONDS).done:
                if search.stopped:  # again, for a native solver that was only about to start
                    search.stop()
        except BaseException:
            search.stop()
            raise
        return solving.result()
