"""Runs the solvers' tasks on the workers of a study, within one time limit."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import planner
from instances.errors import InputError
from planner.workers import open_pool
from planner.workers.pool import Failure, WorkerPool
from solvers import Budget, Task, TaskRunner, in_turn

_SECONDS_TO_START = 4.0  # Work that is expected to be shorter than this starts no process.
# An answer may come this long after its share of the time, and this long after the time limit.
_LATE_SECONDS, _GRACE_SECONDS = 2.0, 0.5
_FAILED_ON_A_CLUSTER = (
    "a replay failed. The scheduler and workers need the same planner, and a policy of your own "
    "must be installed there as a plug-in. The cause"
)


@contextmanager
def task_runner(budget: Budget, cluster: str | None, seconds: float) -> Iterator[TaskRunner]:
    """A runner for work that one core is expected to do in so many `seconds`."""
    if cluster is None and (
        budget.cores == 1 or min(seconds, budget.remaining) < _SECONDS_TO_START
    ):
        yield in_turn
        return
    with open_pool(budget, cluster) as pool:
        yield _OnWorkers(pool, budget, cluster)


@dataclass(frozen=True)
class TimedTask:
    """A task with a deadline, so that the time it spends in a queue counts."""

    task: Task
    deadline: float
    clock: Callable[[], float]
    seed: int
    version: str

    def run(self) -> Any:
        if self.version != planner.__version__:
            raise InputError(f"the worker has planner {planner.__version__}, not {self.version}")
        budget = Budget(self.deadline - self.clock(), workers=1, seed=self.seed)
        return in_turn([self.task], budget)[0]


def timed(tasks: Sequence[Task], budget: Budget, pool: WorkerPool) -> list[TimedTask]:
    """Jobs for the pool, which all end with the budget."""
    clock = pool.clock
    deadline = clock() + budget.remaining
    return [TimedTask(task, deadline, clock, budget.seed, planner.__version__) for task in tasks]


class _OnWorkers:
    """Once a task fails in a local worker, all run here, since a user's policy may not pickle."""

    def __init__(self, pool: WorkerPool, whole: Budget, cluster: str | None) -> None:
        self._pool, self._whole, self._cluster, self._failed = pool, whole, cluster, False

    def __call__(self, tasks: Sequence[Task], budget: Budget) -> list[Any]:
        answers: dict[int, Any] = {}
        jobs = timed(tasks, budget, self._pool)
        seconds = min(budget.remaining + _LATE_SECONDS, self._whole.remaining + _GRACE_SECONDS)
        for index, answer in () if self._failed else self._pool.run(TimedTask.run, jobs, seconds):
            if not isinstance(answer, Failure):
                answers[index] = answer
            elif self._cluster is None:
                self._failed = True
            else:
                said = f"{_FAILED_ON_A_CLUSTER}: {' '.join(answer.cause.split())}"
                raise InputError(said, f"cluster {self._cluster}")
        if self._failed:
            left = [index for index in range(len(tasks)) if index not in answers]
            answers.update(zip(left, in_turn([tasks[n] for n in left], budget), strict=True))
        return [answers.get(index) for index in range(len(tasks))]
