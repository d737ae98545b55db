"""A pool of processes on this machine."""

import gc
import os
import signal
import sys
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import contextmanager
from typing import Any

from loky import ProcessPoolExecutor

from planner.run import STOP_SIGNALS
from planner.workers.pool import WAKE_SECONDS, Task, TaskFailure, WorkerPool, as_jobs, attempt
from solvers import Budget


class LocalPool(WorkerPool):
    """Each process has its own executor, as a crash fails all the jobs that an executor holds."""

    def __init__(self, processes: int) -> None:
        self._processes = processes
        self._idle: list[Any] = []
        self._busy: dict[Future[Any], tuple[Any, int]] = {}

    def run(self, tasks: Sequence[Task], budget: Budget) -> Iterator[tuple[int, Any]]:
        self._abandon()
        jobs, patience = as_jobs(tasks, budget, time.monotonic)
        waiting, crashed = deque(range(len(jobs))), set[int]()
        while (waiting or self._busy) and patience.remaining:
            while waiting and len(self._busy) < self._processes:
                self._start(jobs[waiting[0]], waiting.popleft())
            for future in wait(self._busy, WAKE_SECONDS, FIRST_COMPLETED).done:
                process, index = self._busy.pop(future)
                if not isinstance(future.exception(), BrokenExecutor):
                    self._idle.append(process)
                    yield index, attempt(future.result)
                elif index in crashed:
                    cause = "its process died twice; it may have run out of memory"
                    yield index, TaskFailure(cause)
                else:  # The first death may have had nothing to do with the job.
                    crashed.add(index)
                    waiting.append(index)

    def close(self) -> None:
        self._abandon()
        for process in self._idle:
            process.shutdown(wait=False)
        self._idle.clear()

    def _start(self, job: Callable[[], Any], index: int) -> None:
        process = self._idle.pop() if self._idle else _new_process()
        try:
            with _interrupts_held():
                self._busy[process.submit(attempt, job)] = process, index
        except BrokenExecutor:  # It died while idle.
            self._start(job, index)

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
    before = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _new_process() -> Any:
    # A worker that has loaded a large cloud looks like a leak to loky. Its restart loses no job.
    warnings.filterwarnings("ignore", "A worker was restarted", UserWarning)
    # Unlike multiprocessing, loky does not run the caller's script again in each worker.
    return ProcessPoolExecutor(1, initializer=_serve, initargs=(os.getpid(), gc.get_threshold()))


def _serve(parent: int, gc_thresholds: tuple[int, int, int]) -> None:
    """Leave Ctrl-C, SIGTERM and standard output to the parent, and do not outlive it."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(WAKE_SECONDS)
        os._exit(1)

    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    os.dup2(2, 1)
    gc.set_threshold(*gc_thresholds)  # The command line raises them, which speeds up replays.
    threading.Thread(target=watch, daemon=True).start()
