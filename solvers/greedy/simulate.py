"""Replays a cloud's arrivals and departures under a policy, and has the verifier judge it."""

from collections.abc import Iterator

from instances.errors import located
from instances.formats.caveats import texts
from instances.formats.fields import plain
from instances.formats.result import Objective, Placement, Rejection, Result
from instances.model.cloud import Cloud, Request
from solvers.greedy.policy import Policy, Scheduler
from solvers.verify import check, existing_violations

_OBJECTIVES = "admitted", "soft_misses", "host_cost"


def simulate(cloud: Cloud, policy: Policy, seed: int = 0) -> Result:
    """A placement that breaks a rule stays in the result, as a violation that is not counted."""
    cloud = cloud.under(policy.rules)
    with located(file=cloud.source):
        scheduler = policy.start(cloud, seed)
        outcomes = list(decisions(cloud, scheduler))
    placements = tuple(outcome for outcome in outcomes if isinstance(outcome, Placement))
    verdict = check(cloud, placements)
    unapplied = {c.not_modelled: c.text for c in cloud.rules.unapplied(cloud)}
    warnings = (
        *cloud.warnings,
        *scheduler.warnings(),
        *unapplied.values(),
        *texts(existing_violations(cloud)),
    )
    not_modelled = *cloud.not_modelled, *scheduler.not_modelled(), *unapplied
    return Result(
        "heuristic",
        {name: Objective(plain(getattr(verdict, name))) for name in _OBJECTIVES},
        placements,
        tuple(outcome for outcome in outcomes if isinstance(outcome, Rejection)),
        verdict.violations,
        tuple(dict.fromkeys(warnings)),
        tuple(dict.fromkeys(not_modelled)),
        policy=policy.name,
        counts=dict(scheduler.counts()),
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
