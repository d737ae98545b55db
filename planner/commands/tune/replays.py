"""The replays of a tuning, on a pool of workers."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import takewhile
from typing import NamedTuple

from instances.formats.caveats import Caveat
from instances.formats.result import Placement
from instances.formats.schema import AggregateSpec
from instances.model.cloud import Cloud
from instances.parcel import Parcel
from planner.questions.replay import GRACE_SECONDS, figures_of, simulate
from planner.workers.pool import WorkerPool
from solvers import Budget, Policy, host_loads

_SECONDS_TO_START = 2.0


class ReplayJob(NamedTuple):
    arrivals: Cloud
    policy: Policy
    seed: int
    aggregates: Sequence[AggregateSpec] = ()
    """The worker adds them, so that it is sent each order of the arrivals only once."""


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
        self._parcels: dict[int, Parcel[Cloud]] = {}
        self._batches = 0
        self._budget = replace(budget, time_limit=budget.time_limit + GRACE_SECONDS)

    def seconds_for(self, replays: int) -> float:
        """An estimate, from the last batch."""
        return replays * self._seconds_each

    def finished(
        self, jobs: Sequence[ReplayJob], budget: Budget, in_full: bool = True
    ) -> list[ReplaySummary]:
        """The summaries in order, up to the first job that was interrupted.

        Unless they are `in_full`, they have only the objectives.
        """
        started, tasks = time.monotonic(), []
        for cloud, policy, seed, aggregates in jobs:
            parcel = self._parcels.setdefault(id(cloud), Parcel(cloud))
            tasks.append(partial(_replay, parcel, policy, seed, aggregates, in_full))
        with_grace = self._budget.part(most=budget.remaining + GRACE_SECONDS)
        summaries = list(takewhile(bool, self._pool.map(tasks, with_grace)))
        if summaries:
            took = time.monotonic() - started
            # The first batch also waits for the workers to start and to load the replay.
            starting = 0 if self._batches else min(_SECONDS_TO_START, 0.9 * took)
            self._seconds_each = (took - starting) / len(summaries)
            self._batches += 1
        return summaries


def _replay(
    parcel: Parcel[Cloud],
    policy: Policy,
    seed: int,
    aggregates: Sequence[AggregateSpec],
    in_full: bool,
    budget: Budget,
) -> ReplaySummary | None:
    cloud = parcel.value.add_aggregates(aggregates)
    outcome = simulate(cloud, policy, seed, budget)
    if outcome.undecided:
        return None
    if not in_full:
        return ReplaySummary(figures_of(outcome), (), ())
    loads, figures = host_loads(cloud, outcome.placements), figures_of(outcome)
    figures.update(
        violations=len(outcome.violations), peak_load=loads.peak, imbalance=loads.imbalance
    )
    return ReplaySummary(figures, outcome.valid_placements, outcome.caveats)
