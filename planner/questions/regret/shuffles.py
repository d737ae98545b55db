"""Replays the policies in shuffled arrival orders, and sums up the runs."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from statistics import median

from instances.formats.result import Interval
from instances.model.cloud import Cloud
from instances.model.values import refused_by_flavor
from planner.estimates import Estimate
from planner.questions.regret.answer import ShuffleRun, Shuffles, Spread
from planner.questions.replay import figures_of, shuffled, simulate
from planner.workers.pool import WorkerPool
from solvers import Budget, Policy

MOST_SHUFFLES = 1000


def replay_shuffles(
    cloud: Cloud, policies: Sequence[Policy], count: int, budget: Budget, pool: WorkerPool
) -> list[list[ShuffleRun]]:
    """Each policy's runs, up to the first shuffle that some policy did not finish."""
    turns, width = range(1, count + 1), len(policies)
    tasks = [partial(_replay, cloud, policy, turn) for turn in turns for policy in policies]
    runs: dict[int, ShuffleRun] = {}
    for index, run in pool.answers(tasks, replace(budget, on_progress=None)):
        if run is None:
            break
        runs[index] = run
        budget.count("shuffles", min(len(runs) // width + 1, count), count)
    finished = next(index for index in range(len(tasks) + 1) if index not in runs) // width
    return [[runs[turn * width + n] for turn in range(finished)] for n in range(width)]


def summary(runs: Sequence[ShuffleRun], regrets: Sequence[Interval]) -> Shuffles:
    values = {name: [run.objectives[name] for run in runs] for name in runs[0].objectives}
    objectives = {name: _spread(each) for name, each in values.items()}
    means = {name: Estimate.of(each) for name, each in values.items()}
    ends = {"low": _spread([r.low for r in regrets]), "high": _spread([r.high for r in regrets])}
    return Shuffles(len(runs), objectives, ends, means, runs)


def _replay(cloud: Cloud, policy: Policy, turn: int, budget: Budget) -> ShuffleRun | None:
    result = simulate(shuffled(cloud, budget.seed, turn), policy, budget.seed + turn, budget)
    refused = dict(refused_by_flavor(cloud, result.valid_placements))
    return None if result.undecided else ShuffleRun(turn, figures_of(result), refused)


def _spread(values: Sequence[float]) -> Spread:
    return Spread(min(values), median(values), max(values))
