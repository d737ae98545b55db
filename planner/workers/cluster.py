"""A pool on a Dask cluster. Dask runs a lost worker's jobs again elsewhere."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import partial
from itertools import islice
from queue import Empty, SimpleQueue
from typing import Any

from distributed import Client

from instances import InputError
from planner.workers.pool import WAKE_SECONDS, Answer, Failure, Job, WorkerPool, attempt
from solvers import Budget

_SECONDS_TO_CONNECT = 10
_SECONDS_FOR_A_WORKER = 60
_MOST_SUBMITTED = 512  # Each job holds its inputs in the scheduler's memory.


class ClusterPool(WorkerPool):
    """The workers of the Dask scheduler at an address."""

    def __init__(self, budget: Budget, address: str) -> None:
        if not address.strip():  # Dask would start a cluster of its own.
            raise InputError("give the address of a Dask scheduler, as tcp://HOST:PORT")
        self._budget = budget
        self._client: Future[Any] = Future()
        # Dask cannot be interrupted while it connects, so a stop leaves this thread behind.
        threading.Thread(target=_connect, args=[address, self._client], daemon=True).start()
        while not budget.stopped and not self._client.done():
            wait([self._client], WAKE_SECONDS)
        if not budget.stopped:
            self._client.result()

    def run(
        self, work: Callable[[Job], Answer], jobs: Iterable[Job]
    ) -> Iterator[tuple[int, Answer | Failure]]:
        waiting, indices, finished = enumerate(jobs), dict[str, int](), SimpleQueue[Any]()
        while not self._budget.stopped:
            client = self._client.result()
            room = _MOST_SUBMITTED - len(indices) if client.status == "running" else 0
            for index, job in islice(waiting, room):
                # It is bound beforehand, or Dask would search the job for tasks of its own.
                future = client.submit(partial(attempt, work, job), pure=False)
                indices[future.key] = index
                future.add_done_callback(finished.put)
            if not indices:
                yield from ((index, Failure("the scheduler was lost")) for index, _ in waiting)
                return
            with suppress(Empty):
                future = finished.get(timeout=WAKE_SECONDS)
                yield indices.pop(future.key), attempt(type(future).result, future)

    def close(self) -> None:
        self._client.add_done_callback(lambda made: made.exception() or made.result().close())


def _connect(address: str, outcome: Future[Any]) -> None:
    """The outcome is a client of a scheduler that has a worker."""
    client, place = None, f"cluster {address}"
    try:
        client = Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
        client.wait_for_workers(1, timeout=_SECONDS_FOR_A_WORKER)
        outcome.set_result(client)
    except Exception as error:
        cause = f"cannot reach a Dask scheduler: {error}"
        if client and isinstance(error, TimeoutError):
            client.close()
            cause = f"no worker joined in {_SECONDS_FOR_A_WORKER} s"
        outcome.set_exception(InputError(cause, place))
