"""Replays the policies side by side, in the order of the file and then in shuffled orders."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from instances import Caveat, Cloud, Objective, Placement, Request, Result, with_peak_hosts
from solvers import Budget, Policy, Simulation

GRACE_SECONDS = 1  # Replays get this long whatever the limit, which is enough for a small cloud.
_SMALL = 2_000  # With up to so many hosts and guests, every step that cannot be stopped is brief.
_ARRIVALS_PER_TURN = 8  # Longer turns would save little, and a slow policy would delay a stop.
_ONE_ORDER = Caveat(
    "no two requests arrive together, so the shuffles vary only random choices, not the order"
)


@dataclass
class PolicyRun:
    """What one policy did."""

    policy: Policy
    outcome: Result
    shuffled: list[Mapping[str, Objective]]
    """Its objectives in each of the other orders."""

    @cached_property
    def valid(self) -> tuple[Placement, ...]:
        return self.outcome.valid_placements


def arrivals(cloud: Cloud) -> list[Request]:
    return [request for arrives, request in cloud.timeline() if arrives]


def is_small(cloud: Cloud) -> bool:
    return len(cloud.hosts) + len(cloud.servers) + len(cloud.requests) <= _SMALL


def replay_policies(
    cloud: Cloud, policies: Sequence[Policy], shuffles: int, budget: Budget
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
    for turn in range(1, shuffles + 1):
        if not budget.remaining:
            break
        budget.count("shuffles", turn, shuffles)
        order, quiet = shuffled(cloud, budget.seed, turn), replace(budget, on_progress=None)
        simulations = _side_by_side(order, policies, budget.seed + turn, quiet)
        if len(simulations) == len(runs) and len(simulations[0].decided) == len(cloud.requests):
            for run, simulation in zip(runs, simulations, strict=True):
                run.shuffled.append(simulation.result().objectives)
    return cloud, runs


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
