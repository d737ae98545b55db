"""Replays a cloud's arrivals and departures under a policy, and has the verifier judge it."""

from collections.abc import Iterator

from instances.errors import located
from instances.formats.caveats import REPLAY, Caveat, merged
from instances.formats.fields import plain
from instances.formats.result import Objective, Placement, Rejection, Result
from instances.model.cloud import Cloud, Request
from solvers.budget import Budget
from solvers.greedy.policy import Policy, Scheduler
from solvers.verify import check, existing_violations

_OBJECTIVES = "admitted", "soft_misses", "host_cost"
_REQUESTS_PER_REPORT = 200  # progress after every request would slow a replay down


def simulate(cloud: Cloud, policy: Policy, seed: int = 0, budget: Budget | None = None) -> Result:
    """Replay the cloud's requests. A placement that breaks a rule stays, but is not counted.

    When the budget is spent the replay stops, and `Result.undecided` says how many requests it
    did not reach. These are neither placed nor rejected.
    """
    cloud, total = cloud.under(policy.rules), len(cloud.requests)
    outcomes: list[Placement | Rejection] = []
    with located(file=cloud.source):
        scheduler = policy.start(cloud, seed)
        for outcome in decisions(cloud, scheduler):
            if budget and len(outcomes) % _REQUESTS_PER_REPORT == 0:
                budget.count("requests", len(outcomes), total, policy.name)
            outcomes.append(outcome)
            if budget and not budget.remaining:
                break
    placements = tuple(outcome for outcome in outcomes if isinstance(outcome, Placement))
    verdict, counts = check(cloud, placements), dict(scheduler.counts())
    caveats = [*cloud.caveats, *scheduler.caveats(), *cloud.rules.unapplied(cloud)]
    if len(outcomes) < total:
        counts["undecided"] = total - len(outcomes)
        text = (
            f"the replay of {policy.name} stopped after {len(outcomes):,} of {total:,} requests; "
            "the rest are neither placed nor rejected"
        )
        caveats.insert(0, Caveat(text, REPLAY))
    return Result(
        "heuristic",
        {name: Objective(plain(getattr(verdict, name))) for name in _OBJECTIVES},
        placements,
        tuple(outcome for outcome in outcomes if isinstance(outcome, Rejection)),
        verdict.violations,
        policy=policy.name,
        counts=counts,
        caveats=merged(caveats, existing_violations(cloud)),
    )


def decisions(cloud: Cloud, scheduler: Scheduler) -> Iterator[Placement | Rejection]:
    """What becomes of each request, in order of scheduling."""
    alive: set[Request] = set()
    for arrives, request in cloud.timeline():
        if arrives:
            outcome = scheduler.place(request)
            if isinstance(outcome, Placement):
                alive.add(request)
            yield outcome
        elif request in alive:
            alive.remove(request)
            scheduler.release(request)
