"""A pool on a Dask cluster. Dask runs a lost worker's jobs again elsewhere."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import partial
from itertools import islice
from queue import Empty, SimpleQueue
from typing import Any

from distributed import Client, get_worker

from instances.errors import InputError
from planner.version import code_version
from planner.workers.pool import WAKE_SECONDS, Task, TaskFailure, WorkerPool, as_jobs, attempt
from solvers import Budget

_SECONDS_TO_CONNECT = 10
_SECONDS_FOR_A_WORKER = 60
_LEAST_WAIT_SECONDS = 3  # A cluster has this long to answer, however short the time limit.
_MOST_SUBMITTED = 512  # Each job holds its inputs in the scheduler's memory.


class ClusterPool(WorkerPool):
    """The workers of the Dask scheduler at an address."""

    def __init__(self, budget: Budget, address: str) -> None:
        if not address.strip():  # Dask would start a cluster of its own.
            raise InputError("give the address of a Dask scheduler, as tcp://HOST:PORT")
        self.failure_advice = (
            f". The scheduler and workers at {address} need the same planner, and a policy of your "
            "own must be installed there as a plug-in"
        )
        self._client: Future[Any] = Future()
        self._scheduler_ahead = 0.0
        # Dask cannot be interrupted while it connects, so a stop leaves this thread behind.
        threading.Thread(target=self._connect, args=[address], daemon=True).start()
        patience = budget.part(least=_LEAST_WAIT_SECONDS)
        while patience.remaining and not self._client.done():
            wait([self._client], WAKE_SECONDS)
        if budget.stopped:
            return
        if not self._client.done():
            self.close()
            cause = "no Dask scheduler with a worker answered within the time limit"
            raise InputError(cause, f"cluster {address}")
        self._client.result()

    def run(self, tasks: Sequence[Task], budget: Budget) -> Iterator[tuple[int, Any]]:
        jobs, patience = as_jobs(tasks, budget, partial(_scheduler_time, self._scheduler_ahead))
        waiting, indices, finished = enumerate(jobs), dict[str, int](), SimpleQueue[Any]()
        while patience.remaining:
            client = self._client.result()
            room = _MOST_SUBMITTED - len(indices) if client.status == "running" else 0
            for index, job in islice(waiting, room):
                # It is bound beforehand, or Dask would search the job for tasks of its own.
                future = client.submit(partial(_in_version, code_version(), job), pure=False)
                indices[future.key] = index
                future.add_done_callback(finished.put)
                if not finished.empty() or not patience.remaining:  # Large jobs are slow to send.
                    break
            if not indices:
                yield from ((index, TaskFailure("the scheduler was lost")) for index, _ in waiting)
                return
            with suppress(Empty):
                future = finished.get(timeout=WAKE_SECONDS)
                yield indices.pop(future.key), attempt(future.result)

    def close(self) -> None:
        self._client.add_done_callback(lambda made: made.exception() or made.result().close())

    def _connect(self, address: str) -> None:
        """The outcome is a client of a scheduler that has a worker."""
        client = None
        try:
            client = Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
            client.wait_for_workers(1, timeout=_SECONDS_FOR_A_WORKER)
            self._scheduler_ahead = client.run_on_scheduler(time.time) - time.time()
            self._client.set_result(client)
        except Exception as error:
            cause = f"cannot reach a Dask scheduler: {error}"
            if client and isinstance(error, TimeoutError):
                client.close()
                cause = f"no worker joined in {_SECONDS_FOR_A_WORKER} s"
            self._client.set_exception(InputError(cause, f"cluster {address}"))


def _in_version(version: str, job: Callable[[], Any]) -> Any:
    if version != code_version():
        return TaskFailure(f"the worker has planner {code_version()}, not {version}")
    return attempt(job)


def _scheduler_time(ahead_of_the_client: float) -> float:
    """The machines' clocks may differ. A worker knows how far the scheduler's is ahead of it."""
    try:
        return time.time() + float(get_worker().scheduler_delay)
    except ValueError:  # This is the client.
        return time.time() + ahead_of_the_client
