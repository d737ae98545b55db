"""Which of a cloud's requests are admitted within a budget: by a policy, and at best."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from instances.errors import located
from instances.formats.caveats import REPLAY, Caveat
from instances.formats.result import Placement
from instances.model.cloud import Cloud
from instances.model.guests import Request
from instances.resolve import unmodelled_specs
from solvers.budget import Budget
from solvers.exact.driver import verified
from solvers.exact.packing import Packing, Rank
from solvers.exact.search import LexicographicSearch
from solvers.exact.subproblems import requiring
from solvers.exact.warm_start import first_packing
from solvers.greedy.policy import Policy
from solvers.greedy.simulate import Simulation
from solvers.model.caveats import caveats as model_caveats
from solvers.overheads import has_time, keeping_back
from solvers.verify import check

_FEWEST_REQUESTS = 100  # A replay decides this many requests, however late it is.


@dataclass(frozen=True)
class PolicyAdmission:
    """What a policy does with a cloud's requests."""

    valid: tuple[Placement, ...]
    left_out: tuple[Request, ...]
    """Those refused, placed against a rule, or not reached in time."""
    complete: bool
    caveats: tuple[Caveat, ...]


def admit_by_policy(cloud: Cloud, policy: Policy, budget: Budget) -> PolicyAdmission:
    """Replay the requests until they or the time run out, and verify the placements."""
    placed: Sequence[Placement] = ()
    done, total, caveats = 0, len(cloud.requests), list[Caveat]()
    if has_time(budget, cloud, passes=2):
        budget = keeping_back(budget, cloud)
        with located(file=cloud.source):
            replay = Simulation(policy.start(cloud, budget.seed), cloud.timeline())
            replay.run(budget, f"replaying {policy.name}", _FEWEST_REQUESTS)
        placed, done = replay.placements, len(replay.outcomes)
        caveats += replay.scheduler.caveats()
    if done < total:
        text = f"the replay of {policy.name} was cut short after {done:,} of {total:,} requests"
        caveats.append(Caveat(text, REPLAY))
    valid = check(cloud, placed).valid if placed else ()
    return PolicyAdmission(valid, left_out(cloud.requests, valid), done == total, tuple(caveats))


def most_placed(
    cloud: Cloud, valid: Sequence[Placement], budget: Budget
) -> tuple[tuple[Placement, ...], int]:
    """A verified packing of no fewer requests than `valid`, and a bound on their number."""
    cloud = requiring(cloud, cloud.requests)
    if not has_time(budget, cloud, passes=3):
        return tuple(valid), len(cloud.requests)
    budget = keeping_back(budget, cloud)
    best, lost = least_lost(first_packing(cloud, budget, [valid] if valid else []), budget)
    improved = len(cloud.requests) - best.score().lost > len(valid)
    return verified(best)[0] if improved else tuple(valid), len(cloud.requests) - lost


def least_lost(start: Packing, budget: Budget) -> tuple[Packing, int]:
    """The packing that leaves out the least value, whatever it costs, and a bound on that value."""
    solver = LexicographicSearch(start, budget.seed)
    solver.run([Rank.LOST], budget)
    return solver.best, solver.bound(Rank.LOST)


def left_out(requests: Iterable[Request], placed: Iterable[Placement]) -> tuple[Request, ...]:
    names = {placement.request for placement in placed}
    return tuple(request for request in requests if request.name not in names)


def new_guest_caveats(cloud: Cloud) -> Iterator[Caveat]:
    """The model's caveats, and what it ignores of the guests that are now the cloud's requests."""
    yield from model_caveats(cloud)
    yield from unmodelled_specs(cloud.requests)
