"""The replays of a tuning, on a pool of workers."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import takewhile

from instances.formats.caveats import Caveat
from instances.formats.result import Placement
from instances.model.cloud import Cloud
from planner.questions.replay import GRACE_SECONDS, figures_of, simulate
from planner.workers.pool import WorkerPool
from solvers import Budget, Policy, host_loads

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

    def __init__(self, pool: WorkerPool, budget: Budget) -> None:
        self._pool, self._seconds_each = pool, 0.0
        self._budget = replace(budget, time_limit=budget.time_limit + GRACE_SECONDS)

    def seconds_for(self, replays: int) -> float:
        """An estimate, from the last batch."""
        return replays * self._seconds_each

    def finished(self, jobs: Sequence[ReplayJob]) -> list[ReplaySummary]:
        """The summaries in order, up to the first job that was interrupted."""
        started, tasks = time.monotonic(), [partial(_replay, *job) for job in jobs]
        summaries = list(takewhile(bool, self._pool.map(tasks, self._budget)))
        if summaries:
            self._seconds_each = (time.monotonic() - started) / len(summaries)
        return summaries


def _replay(cloud: Cloud, policy: Policy, seed: int, budget: Budget) -> ReplaySummary | None:
    outcome = simulate(cloud, policy, seed, budget)
    if outcome.undecided:
        return None
    loads, figures = host_loads(cloud, outcome.placements), figures_of(outcome)
    figures.update(
        violations=len(outcome.violations), peak_load=loads.peak, imbalance=loads.imbalance
    )
    return ReplaySummary(figures, outcome.valid_placements, outcome.caveats)
