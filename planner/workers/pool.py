"""The interface of every pool of workers."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from instances.errors import InputError
from solvers import Budget

Task = Callable[[Budget], Any]
"""It keeps to the budget that it is given, and returns None if that was too little."""

WAKE_SECONDS = 0.2  # How often a waiting pool looks for a stop.
# An answer may come this long after its share of the time, and this long after the time limit.
_LATE_SECONDS, _GRACE_SECONDS = 2.0, 0.5


@dataclass(frozen=True)
class TaskFailure:
    """Why a task has no answer."""

    cause: str


class WorkerPool:
    """Runs tasks. This class runs them in turn in this process, and its subclasses on workers."""

    failure_advice = ""

    def run(self, tasks: Sequence[Task], budget: Budget) -> Iterator[tuple[int, Any]]:
        """Each task's index and its answer or a worker's `TaskFailure`, as they finish.

        Tasks that the time limit or a stop cuts off may be left out.
        """
        return ((index, task(budget)) for index, task in enumerate(tasks) if budget.remaining)

    def answers(self, tasks: Sequence[Task], budget: Budget) -> Iterator[tuple[int, Any]]:
        """As `run`, but the first failure is an error."""
        for index, outcome in self.run(tasks, budget) if budget.remaining else ():
            if isinstance(outcome, TaskFailure):
                cause = " ".join(outcome.cause.split())
                raise InputError(f"a replay failed: {cause}{self.failure_advice}")
            yield index, outcome

    def map(self, tasks: Sequence[Task], budget: Budget) -> list[Any]:
        """The answers in the order of the tasks, with None for each that was cut off."""
        answers = dict(self.answers(tasks, budget))
        return [answers.get(index) for index in range(len(tasks))]

    def close(self) -> None:
        """Abandon whatever still runs."""


def as_jobs(
    tasks: Sequence[Task], budget: Budget, clock: Callable[[], float]
) -> tuple[list[Callable[[], Any]], Budget]:
    """The tasks as calls to send to workers, and how long to wait for their answers.

    They share a deadline, so that time in a queue counts. The clock must read the same everywhere.
    """
    deadline = clock() + budget.remaining
    late = min(budget.remaining + _LATE_SECONDS, budget.remaining_overall + _GRACE_SECONDS)
    jobs: list[Callable[[], Any]] = [
        partial(_until, deadline, clock, budget.seed, t) for t in tasks
    ]
    return jobs, budget.part(least=late)


def attempt(job: Callable[[], Any]) -> Any:
    """The job's answer, or its `TaskFailure`."""
    try:
        return job()
    except (Exception, SystemExit) as error:
        kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
        return TaskFailure(f"{kind}{error}")


def _until(deadline: float, clock: Callable[[], float], seed: int, task: Task) -> Any:
    budget = Budget(deadline - clock(), workers=1, seed=seed)
    return task(budget) if budget.remaining else None
