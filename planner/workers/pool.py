"""Runs many jobs, on local processes or a Dask cluster. One that fails costs no other."""

import os
import signal
import sys
import threading
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self, TypeVar

from loky import ProcessPoolExecutor

from instances.errors import InputError
from planner.settings import MOST_WORKERS
from solvers import Budget

Job = TypeVar("Job")
Answer = TypeVar("Answer")

_WAKE_SECONDS = 0.2


@dataclass(frozen=True)
class Failure:
    cause: str

    @classmethod
    def of(cls, error: BaseException) -> "Failure":
        kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
        return cls(f"{kind}{error}")


class Pool(ABC):
    """Use it in a `with` block. Its workers last from one `run` to the next."""

    @abstractmethod
    def run(
        self, work: Callable[[Job], Answer], jobs: Iterable[Job]
    ) -> Iterator[tuple[int, Answer | Failure]]:
        """Each job's index and outcome, as they finish. All three kinds of value must pickle."""

    @abstractmethod
    def close(self) -> None:
        """Abandon whatever still runs."""

    def map(self, work: Callable[[Job], Answer], jobs: Iterable[Job]) -> list[Answer | Failure]:
        """The outcomes in the order of the jobs."""
        outcomes = dict(self.run(work, jobs))
        return [outcomes[index] for index in range(len(outcomes))]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def open_pool(workers: int | None = None, cluster: str | None = None) -> Pool:
    """So many local processes, by default one a core, or the Dask scheduler at `cluster`."""
    if cluster is None:
        if workers is not None and not (isinstance(workers, int) and 0 < workers <= MOST_WORKERS):
            expected = f"a whole number from 1 to {MOST_WORKERS:,}"
            raise InputError(f"the number of workers must be {expected}; got {workers!r}")
        return LocalPool(Budget(workers=workers).cores)
    if workers is not None:
        raise InputError("a cluster has its own workers; give either a cluster or their number")
    try:
        from planner.workers.cluster import ClusterPool
    except ModuleNotFoundError as error:
        cause = f"a cluster needs Dask ({error.name} is missing); install planner's extra `dask`"
        raise InputError(cause) from None
    return ClusterPool(cluster)


def attempt(work: Callable[[Job], Answer], job: Job) -> Answer | Failure:
    try:
        return work(job)
    except (Exception, SystemExit) as error:
        return Failure.of(error)


class LocalPool(Pool):
    """Each process has its own executor, as a crash fails all the jobs that an executor holds."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._idle: list[Any] = []
        self._busy: dict[Future[Any], tuple[Any, int]] = {}

    def run(
        self, work: Callable[[Job], Answer], jobs: Iterable[Job]
    ) -> Iterator[tuple[int, Answer | Failure]]:
        listed = list(jobs)
        waiting, crashed = deque(range(len(listed))), set[int]()
        self._abandon()
        while waiting or self._busy:
            while waiting and len(self._busy) < self._size:
                self._start(work, listed[waiting[0]], waiting.popleft())
            for future in wait(self._busy, _WAKE_SECONDS, FIRST_COMPLETED).done:
                process, index = self._busy.pop(future)
                if not isinstance(error := future.exception(), BrokenExecutor):
                    self._idle.append(process)
                    yield index, Failure.of(error) if error else future.result()
                elif index in crashed:
                    yield index, Failure("its process died twice; it may have run out of memory")
                else:  # the first death may have had nothing to do with the job
                    crashed.add(index)
                    waiting.append(index)

    def close(self) -> None:
        self._abandon()
        for process in self._idle:
            process.shutdown(wait=False)
        self._idle.clear()

    def _start(self, work: Callable[[Job], Answer], job: Job, index: int) -> None:
        process = self._idle.pop() if self._idle else _new_process()
        try:
            with _interrupts_held():
                self._busy[process.submit(attempt, work, job)] = process, index
        except BrokenExecutor:  # it died while idle
            self._start(work, job, index)

    def _abandon(self) -> None:
        while self._busy:
            _, (process, _) = self._busy.popitem()
            process.shutdown(kill_workers=True)


@contextmanager
def _interrupts_held() -> Iterator[None]:
    """A process inherits this, and so prints no traceback on a Ctrl-C while it starts."""
    if sys.platform == "win32":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _new_process() -> Any:
    # Unlike multiprocessing, loky does not run the caller's script again in each worker.
    return ProcessPoolExecutor(1, initializer=_serve, initargs=(os.getpid(),))


def _serve(parent: int) -> None:
    """Leave Ctrl-C and standard output to the parent, and do not outlive it."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(_WAKE_SECONDS)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.dup2(2, 1)
    threading.Thread(target=watch, daemon=True).start()
