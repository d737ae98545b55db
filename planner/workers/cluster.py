"""A pool on a Dask cluster. Dask runs a lost worker's jobs again elsewhere."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice

from distributed import Client, as_completed

from instances.errors import InputError
from planner.workers.pool import Answer, Failure, Job, Pool, attempt

_SECONDS_TO_CONNECT = 10
_SECONDS_FOR_A_WORKER = 60
_MOST_SUBMITTED = 512  # each holds its inputs in the scheduler's memory


class ClusterPool(Pool):
    def __init__(self, address: str) -> None:
        place = f"cluster {address}"
        if not address.strip():  # Dask would start a cluster of its own
            raise InputError("give the address of a Dask scheduler, as tcp://HOST:PORT")
        try:
            self._client = Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise InputError(f"cannot reach a Dask scheduler: {error}", place) from None
        try:
            self._client.wait_for_workers(1, timeout=_SECONDS_FOR_A_WORKER)
        except TimeoutError:
            self.close()
            raise InputError(f"no worker joined in {_SECONDS_FOR_A_WORKER} s", place) from None

    def run(
        self, work: Callable[[Job], Answer], jobs: Iterable[Job]
    ) -> Iterator[tuple[int, Answer | Failure]]:
        waiting, indices = enumerate(jobs), {}
        finishing = as_completed(loop=self._client.loop)

        def submit(count: int) -> None:
            for index, job in islice(waiting, count):
                # Bound beforehand, or Dask would search the job for tasks of its own.
                future = self._client.submit(partial(attempt, work, job), pure=False)
                indices[future.key] = index
                finishing.add(future)

        submit(_MOST_SUBMITTED)
        for future in finishing:
            try:
                outcome = future.result()
            except Exception as error:
                outcome = Failure.of(error)
            yield indices.pop(future.key), outcome
            if self._client.status == "running":
                submit(1)
        yield from ((index, Failure("the scheduler was lost")) for index, _ in waiting)

    def close(self) -> None:
        self._client.close()
