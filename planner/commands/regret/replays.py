"""Replays the policies side by side, in the order of the file and then in shuffled orders."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

from instances.formats.caveats import Caveat
from instances.formats.result import Placement, Result
from instances.model.cloud import Cloud
from instances.model.guests import Request
from instances.model.over_time import with_peak_hosts
from instances.model.values import refused_by_flavor
from planner.commands.regret.report import ShuffleRun
from solvers import Budget, Policy, Simulation, TaskRunner, in_turn, simulate

GRACE_SECONDS = 1  # Replays get this long whatever the limit, which is enough for a small cloud.
_SMALL = 2_000  # With up to so many hosts and guests, every step that cannot be stopped is brief.
_ARRIVALS_PER_TURN = 8  # Longer turns would save little, and a slow policy would delay a stop.
_MOST_IN_A_BATCH = 64  # Workers get up to so many shuffles between two reports of progress.
_ONE_ORDER = Caveat(
    "no two requests arrive together, so the shuffles vary only random choices, not the order"
)


@dataclass
class PolicyRun:
    """What one policy did."""

    policy: Policy
    outcome: Result
    shuffled: list[ShuffleRun]

    @cached_property
    def valid(self) -> tuple[Placement, ...]:
        return self.outcome.valid_placements


def arrivals(cloud: Cloud) -> list[Request]:
    return [request for arrives, request in cloud.timeline() if arrives]


def is_small(cloud: Cloud) -> bool:
    return len(cloud.hosts) + len(cloud.servers) + len(cloud.requests) <= _SMALL


def replay_policies(
    cloud: Cloud,
    policies: Sequence[Policy],
    shuffles: int,
    budget: Budget,
    runner: TaskRunner = in_turn,
) -> tuple[Cloud, list[PolicyRun]]:
    """The cloud with only the requests that were replayed, and a run for each policy that started.

    When time runs out, all the runs have reached the same arrival and have as many shuffles.
    """
    simulations = _side_by_side(cloud, policies, budget.seed, budget)
    if len(decided := simulations[0].decided) < len(cloud.requests):
        reached = {outcome.request for outcome in decided}
        cloud, shuffles = cloud.with_requests(r for r in cloud.requests if r.name in reached), 0
    in_one_order = shuffles and len({r.arrive for r in cloud.requests}) == len(cloud.requests)
    runs = []
    for policy, simulation in zip(policies, simulations, strict=False):
        outcome = with_peak_hosts(cloud, simulation.result())
        if in_one_order:
            outcome = replace(outcome, caveats=(*outcome.caveats, _ONE_ORDER))
        runs.append(PolicyRun(policy, outcome, []))
    if shuffles:
        _shuffle(cloud, runs, shuffles, budget, runner)
    return cloud, runs


def _shuffle(
    cloud: Cloud, runs: Sequence[PolicyRun], shuffles: int, budget: Budget, runner: TaskRunner
) -> None:
    """Add to the runs each shuffle that all of them finish, up to the first that one does not."""
    done = 0
    while done < shuffles and budget.remaining:
        budget.count("shuffles", done + 1, shuffles)
        batch = 1 if runner is in_turn else min(max(done, budget.cores), _MOST_IN_A_BATCH)
        turns = range(done + 1, min(done + batch, shuffles) + 1)
        tasks = [partial(_in_order, cloud, run.policy, turn) for turn in turns for run in runs]
        answers = iter(runner(tasks, replace(budget, on_progress=None)))
        for _ in turns:
            if not all(found := [next(answers) for _ in runs]):
                return
            for run, shuffle in zip(runs, found, strict=True):
                run.shuffled.append(shuffle)
        done += len(turns)


def _in_order(cloud: Cloud, policy: Policy, turn: int, budget: Budget) -> ShuffleRun | None:
    result = simulate(shuffled(cloud, budget.seed, turn), policy, budget.seed + turn, budget)
    if result.undecided:
        return None
    objectives = {name: found.value or 0 for name, found in result.objectives.items()}
    return ShuffleRun(turn, objectives, dict(refused_by_flavor(cloud, result.valid_placements)))


def shuffled(cloud: Cloud, seed: int, turn: int) -> Cloud:
    """Requests keep their times, so that the optimum's admitted value stays what it was."""
    rng = random.Random(f"{seed}/{turn}")
    return cloud.with_requests(rng.sample(cloud.requests, len(cloud.requests)))


def _side_by_side(
    cloud: Cloud, policies: Sequence[Policy], seed: int, budget: Budget
) -> list[Simulation]:
    simulations: list[Simulation] = []
    for policy in policies:
        if not simulations or budget.remaining or is_small(cloud):
            simulations.append(Simulation(cloud, policy, seed))
    for done in range(0, len(cloud.requests), _ARRIVALS_PER_TURN):
        if done and not budget.remaining:
            break
        budget.count("requests", done, len(cloud.requests), "replaying")
        for simulation in simulations:
            simulation.advance(_ARRIVALS_PER_TURN)
    return simulations
