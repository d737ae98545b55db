"""What a policy does with a cloud's requests within a budget, as the verifier judges it."""

import random
from collections.abc import Iterable, Sequence
from math import inf

from instances.errors import located
from instances.formats.caveats import REPLAY, Caveat, merged
from instances.formats.fields import plain
from instances.formats.result import Objective, Placement, Rejection, Result
from instances.model.cloud import Cloud
from instances.model.guests import Request
from instances.model.relevance import judge_caveats
from solvers import Budget, Policy, Scheduler, Simulation, check, existing_violations

OBJECTIVES = "admitted", "soft_misses", "host_cost"
GRACE_SECONDS = 1  # Replays get this long whatever the limit, which is enough for a small cloud.
_SMALL = 2_000  # With up to this many hosts and guests, every step that cannot be stopped is brief.
_SHORT_TURN = 8  # Policies take turns of this many arrivals, and longer ones as a replay goes on.


def simulate(cloud: Cloud, policy: Policy, seed: int = 0, budget: Budget | None = None) -> Result:
    """Replay the cloud's requests. A placement that breaks a rule stays, but is not counted.

    When the budget is spent the replay stops, and `Result.undecided` says how many requests it
    did not reach. These are neither placed nor rejected.
    """
    cloud = cloud.under(policy.rules)
    with located(file=cloud.source):
        simulation = Simulation(policy.start(cloud, seed), cloud.timeline())
        simulation.run(budget or Budget(inf), policy.name, least=1)
    return _judged(cloud, policy, simulation, len(cloud.requests))


def simulate_in_step(cloud: Cloud, policies: Sequence[Policy], budget: Budget) -> list[Result]:
    """A result for each policy that there was time to start. All are about the same arrivals."""
    started: list[tuple[Cloud, Policy, Simulation]] = []
    with located(file=cloud.source):
        for policy in policies:
            if not started or budget.remaining or is_small(cloud):
                ruled = cloud.under(policy.rules)
                scheduler = policy.start(ruled, budget.seed)
                started.append((ruled, policy, Simulation(scheduler, ruled.timeline())))
        done = 0
        for pace in Simulation.turns():
            # One turn goes past the last arrival, for the departures that follow it.
            if done > len(cloud.requests) or (done and not budget.remaining):
                break
            budget.count("requests", done, len(cloud.requests), "replaying")
            count = min(pace, max(_SHORT_TURN, done // 4))
            for *_, simulation in started:
                simulation.advance(count)
            done += count
    return [_judged(*replay, len(replay[2].outcomes)) for replay in started]


def play(
    scheduler: Scheduler, events: Iterable[tuple[bool, Request]], budget: Budget, step: str
) -> dict[Request, Placement | Rejection]:
    """The unverified outcome of each arrival, for as long as the budget lasts."""
    simulation = Simulation(scheduler, events)
    simulation.run(budget, step)
    return simulation.outcomes


def figures_of(result: Result) -> dict[str, float]:
    return {name: objective.value or 0 for name, objective in result.objectives.items()}


def arrivals(cloud: Cloud) -> list[Request]:
    return [request for arrives, request in cloud.timeline() if arrives]


def shuffled(cloud: Cloud, seed: int, turn: int) -> Cloud:
    """Requests keep their times, so that the optimum's admitted value stays what it was."""
    rng = random.Random(f"{seed}/{turn}")
    return cloud.with_requests(rng.sample(cloud.requests, len(cloud.requests)))


def is_small(cloud: Cloud) -> bool:
    return len(cloud.hosts) + len(cloud.servers) + len(cloud.requests) <= _SMALL


def _judged(cloud: Cloud, policy: Policy, simulation: Simulation, total: int) -> Result:
    """The result of a replay that was meant to decide `total` requests."""
    scheduler, placements = simulation.scheduler, simulation.placements
    found, counts = check(cloud, placements), dict(scheduler.counts())
    sources = cloud.caveats, scheduler.caveats(), cloud.rules.unapplied(cloud)
    caveats = judge_caveats(cloud, merged(*sources, existing_violations(cloud)), placements)
    if (done := len(simulation.outcomes)) < total:
        counts["undecided"] = total - done
        text = f"the replay of {policy.name} stopped after {done:,} of {total:,} requests"
        caveats = Caveat(f"{text}; the rest are neither placed nor rejected", REPLAY), *caveats
    return Result(
        "heuristic",
        {name: Objective(plain(getattr(found, name))) for name in OBJECTIVES},
        placements,
        tuple(found for found in simulation.outcomes.values() if isinstance(found, Rejection)),
        found.violations,
        policy=policy.name,
        counts=counts,
        caveats=caveats,
    )
