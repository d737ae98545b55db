"""Runs the solvers' tasks on the workers of a study, within one time limit."""

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from threading import Timer
from typing import Any

from instances import InputError
from planner.workers import open_pool
from planner.workers.pool import NOT_RUN, Failure, WorkerPool
from solvers import Budget, Task, TaskRunner, in_turn

_SECONDS_TO_START = 2.0  # Work that is expected to be shorter than this starts no process.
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
        yield lambda tasks, part: _spread(pool, tasks, part, local=cluster is None)


def _spread(pool: WorkerPool, tasks: Sequence[Task], budget: Budget, local: bool) -> list[Any]:
    """A task that fails in a local worker runs here, since a user's policy may not pickle."""
    # Processes of one machine share a clock, so a task that has waited knows how long it has left.
    started = time.monotonic() if local else None
    answers = pool.map(_work, [(task, budget.remaining, budget.seed, started) for task in tasks])
    for index, answer in enumerate(answers):
        if answer is NOT_RUN:
            answers[index] = None
        elif isinstance(answer, Failure):
            if not local:
                raise InputError(f"a replay failed on the cluster: {answer.cause}")
            [answers[index]] = in_turn([tasks[index]], budget)
    return answers


def _work(job: tuple[Task, float, int, float | None]) -> Any:
    task, seconds, seed, started = job
    budget = Budget(seconds, workers=1, seed=seed)
    return in_turn([task], budget if started is None else replace(budget, started=started))[0]
