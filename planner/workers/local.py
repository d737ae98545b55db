"""A pool of processes on this machine."""

import gc
import os
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import contextmanager
from math import inf
from typing import Any

from loky import ProcessPoolExecutor

from planner.workers.pool import WAKE_SECONDS, Answer, Failure, Job, WorkerPool, attempt
from solvers import Budget


class LocalPool(WorkerPool):
    """Each process has its own executor, as a crash fails all the jobs that an executor holds."""

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._idle: list[Any] = []
        self._busy: dict[Future[Any], tuple[Any, int]] = {}

    def run(
        self, work: Callable[[Job], Answer], jobs: Iterable[Job], seconds: float = inf
    ) -> Iterator[tuple[int, Answer | Failure]]:
        listed = list(jobs)
        waiting, crashed = deque(range(len(listed))), set[int]()
        self._abandon()
        patience = self._budget.part(least=seconds, most=seconds)
        while (waiting or self._busy) and patience.remaining:
            while waiting and len(self._busy) < self._budget.cores:
                self._start(work, listed[waiting[0]], waiting.popleft())
            for future in wait(self._busy, WAKE_SECONDS, FIRST_COMPLETED).done:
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
    return ProcessPoolExecutor(1, initializer=_serve, initargs=(os.getpid(), gc.get_threshold()))


def _serve(parent: int, gc_thresholds: tuple[int, int, int]) -> None:
    """Leave Ctrl-C and standard output to the parent, and do not outlive it."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(WAKE_SECONDS)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.dup2(2, 1)
    gc.set_threshold(*gc_thresholds)  # The command line raises them, which speeds up replays.
    threading.Thread(target=watch, daemon=True).start()
