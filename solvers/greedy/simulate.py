"""Replays a cloud's arrivals and departures under a policy, and has the verifier judge it."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from instances.errors import located
from instances.formats.caveats import REPLAY, Caveat, merged
from instances.formats.fields import plain
from instances.formats.result import Objective, Placement, Rejection, Result
from instances.model.cloud import Cloud
from instances.model.guests import Request
from instances.model.relevance import judge_caveats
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
    simulation, total = Simulation(cloud, policy, seed), len(cloud.requests)
    for done in range(0, total, _REQUESTS_PER_REPORT):
        if budget:
            budget.count("requests", done, total, policy.name)
        simulation.advance(_REQUESTS_PER_REPORT, budget)
        if budget and not budget.remaining:
            break
    result, done = simulation.result(), len(simulation.decided)
    if done == total:
        return result
    text = (
        f"the replay of {policy.name} stopped after {done:,} of {total:,} requests; "
        "the rest are neither placed nor rejected"
    )
    counts = {**result.counts, "undecided": total - done}
    return replace(result, counts=counts, caveats=(Caveat(text, REPLAY), *result.caveats))


class Simulation:
    """A replay that goes on a few arrivals at a time, so that several can keep in step."""

    def __init__(self, cloud: Cloud, policy: Policy, seed: int = 0) -> None:
        self._cloud, self._policy = cloud.under(policy.rules), policy
        with located(file=cloud.source):
            self._scheduler = policy.start(self._cloud, seed)
        self._decisions = decisions(self._cloud, self._scheduler)
        self.decided: list[Placement | Rejection] = []

    def advance(self, arrivals: int, budget: Budget | None = None) -> None:
        """Decide so many more, or fewer if the budget is spent."""
        with located(file=self._cloud.source):
            for outcome in islice(self._decisions, arrivals):
                self.decided.append(outcome)
                if budget and not budget.remaining:
                    return
            if len(self.decided) == len(self._cloud.requests):
                next(self._decisions, None)  # The last departures follow the last arrival.

    def result(self) -> Result:
        """The decisions so far, as the verifier judges them."""
        cloud, scheduler = self._cloud, self._scheduler
        placements = tuple(outcome for outcome in self.decided if isinstance(outcome, Placement))
        found = check(cloud, placements)
        caveats = cloud.caveats, scheduler.caveats(), cloud.rules.unapplied(cloud)
        return Result(
            "heuristic",
            {name: Objective(plain(getattr(found, name))) for name in _OBJECTIVES},
            placements,
            tuple(outcome for outcome in self.decided if isinstance(outcome, Rejection)),
            found.violations,
            policy=self._policy.name,
            counts=dict(scheduler.counts()),
            caveats=judge_caveats(cloud, merged(*caveats, existing_violations(cloud)), placements),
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
