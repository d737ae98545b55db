"""Runs the solvers' tasks on the workers of a study, within one time limit."""

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from threading import Timer
from typing import Any

from instances import InputError
from planner.workers import open_pool
from planner.workers.pool import Failure, WorkerPool
from solvers import Budget, Task, TaskRunner, in_turn

_SECONDS_TO_START = 4.0  # Work that is expected to be shorter than this starts no process.
_GRACE_SECONDS = 0.5  # A task that ends on time has this long to send its answer.


@contextmanager
def task_runner(budget: Budget, cluster: str | None, seconds: float) -> Iterator[TaskRunner]:
    """A runner for work that one core is expected to do in so many `seconds`."""
    if cluster is None and (
        budget.cores == 1 or min(seconds, budget.remaining) < _SECONDS_TO_START
    ):
        yield in_turn
        return
    with ExitStack() as stack:
        limited = stack.enter_context(budget.child())
        pool = stack.enter_context(open_pool(limited, cluster))
        deadline = Timer(budget.remaining + _GRACE_SECONDS, limited.stop)
        deadline.start()
        stack.callback(deadline.cancel)
        yield _OnWorkers(pool, local=cluster is None)


class _OnWorkers:
    """Once a task fails in a local worker, all run here, since a user's policy may not pickle."""

    def __init__(self, pool: WorkerPool, local: bool) -> None:
        self._pool, self._local, self._failed = pool, local, False

    def __call__(self, tasks: Sequence[Task], budget: Budget) -> list[Any]:
        answers: dict[int, Any] = {}
        # Processes of one machine share a clock, so a task that has waited knows its time left.
        started = time.monotonic() if self._local else None
        jobs = [(task, budget.remaining, budget.seed, started) for task in tasks]
        for index, answer in () if self._failed else self._pool.run(_work, jobs):
            if not isinstance(answer, Failure):
                answers[index] = answer
            elif self._local:
                self._failed = True
            else:
                raise InputError(f"a replay failed on the cluster: {answer.cause}")
        if self._failed:
            left = [index for index in range(len(tasks)) if index not in answers]
            answers.update(zip(left, in_turn([tasks[n] for n in left], budget), strict=True))
        return [answers.get(index) for index in range(len(tasks))]


def _work(job: tuple[Task, float, int, float | None]) -> Any:
    task, seconds, seed, started = job
    budget = Budget(seconds, workers=1, seed=seed)
    return in_turn([task], budget if started is None else replace(budget, started=started))[0]
