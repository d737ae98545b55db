"""The replays of a tuning, on a pool of workers."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from instances.errors import InputError
from instances.formats.caveats import Caveat
from instances.formats.result import Placement
from instances.model.cloud import Cloud
from planner.workers.pool import NOT_RUN, Answer, Failure, Job, WorkerPool
from planner.workers.tasks import TimedTask, timed
from solvers import Budget, Policy, Task, load_figures, simulate

ReplayJob = tuple[Cloud, Policy, int]
"""The arrivals, the policy and the seed."""


@dataclass(frozen=True)
class ReplaySummary:
    """What a worker sends back of one replay."""

    figures: Mapping[str, float]
    """The objectives in rank order, then `violations`, `peak_load` and `imbalance`."""
    valid: tuple[Placement, ...]
    caveats: tuple[Caveat, ...]


class Replayer:
    """Runs batches of replays, and learns how long they take."""

    def __init__(self, pool: WorkerPool) -> None:
        self._pool = pool
        self._seconds_each = 0.0

    def seconds_for(self, replays: int) -> float:
        """An estimate, from the last batch."""
        return replays * self._seconds_each

    def finished(self, jobs: Sequence[ReplayJob]) -> list[ReplaySummary]:
        """The summaries in order, up to the first job that was interrupted."""
        started, summaries = time.monotonic(), []
        for outcome in self._answers(_replay, jobs):
            if outcome is None:
                break
            summaries.append(outcome)
        if summaries:
            self._seconds_each = (time.monotonic() - started) / len(summaries)
        return summaries

    def in_time(self, tasks: Sequence[Task], budget: Budget) -> list[Any]:
        """The tasks' answers in order, with None for each that the budget had no time for."""
        if not budget.remaining:
            return [None] * len(tasks)
        return self._answers(TimedTask.run, timed(tasks, budget, self._pool))

    def _answers(self, work: Callable[[Job], Answer], jobs: Sequence[Job]) -> list[Answer | None]:
        """The answers in order, with None for each job that was interrupted."""
        outcomes = self._pool.map(work, jobs)
        for outcome in outcomes:
            if isinstance(outcome, Failure) and outcome is not NOT_RUN:
                raise InputError(f"a replay failed: {outcome.cause}")
        return [None if isinstance(outcome, Failure) else outcome for outcome in outcomes]


def _replay(job: ReplayJob) -> ReplaySummary:
    outcome = simulate(*job)
    figures = {name: objective.value or 0 for name, objective in outcome.objectives.items()}
    figures |= {"violations": len(outcome.violations), **load_figures(job[0], outcome.placements)}
    return ReplaySummary(figures, outcome.valid_placements, outcome.caveats)
