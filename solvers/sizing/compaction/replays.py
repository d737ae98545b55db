"""The fleet on which a policy serves a pool's demand, found by replays."""

from dataclasses import dataclass
from functools import cache
from math import inf

from instances.errors import located
from instances.formats.result import Placement
from instances.model.cloud import Cloud
from solvers.bisection import largest
from solvers.budget import Budget
from solvers.greedy.policy import Policy
from solvers.greedy.simulate import Simulation
from solvers.sizing.compaction.pools import HostOrder
from solvers.verify import check

# The first step from the pool's size, or from another order's answer, is one part in this many.
_PARTS_OF_THE_POOL, _PARTS_OF_A_GUESS = 8, 24


@dataclass(frozen=True)
class PolicySize:
    """A fleet that serves the demand, where one host fewer does not."""

    hosts: int | None
    """None if no number of clones serves it."""
    refused: str | None
    """The flavor of the first request that the next smaller fleet fails."""


class _OutOfTimeError(Exception):
    pass


def policy_size(
    order: HostOrder, policy: Policy, budget: Budget, guess: int | None = None
) -> PolicySize | None:
    """None if time runs out.

    The verifier costs as much as a replay, so it judges only the answer. If it finds a placement
    that breaks a rule, the search is repeated with every replay verified.
    """
    try:
        found, placements = _search(order, policy, budget, guess, verifying=False)
        if found.hosts and check(order.fleet(found.hosts), placements).violations:
            found, _ = _search(order, policy, budget, found.hosts, verifying=True)
    except _OutOfTimeError:
        return None
    return found


def _search(
    order: HostOrder, policy: Policy, budget: Budget, guess: int | None, verifying: bool
) -> tuple[PolicySize, list[Placement]]:
    """Steps that double until one fleet serves and another fails, and then bisection."""
    size = guess or order.owned
    step = max(1, size // (_PARTS_OF_A_GUESS if guess else _PARTS_OF_THE_POOL))
    replay = cache(lambda n: _replay(order.fleet(n), policy, order.seed, budget, verifying))

    def refused(hosts: int) -> str | None:
        name = replay(hosts)[1]
        return name and order.cloud.request_named[name].demand.flavor.name

    failing = 0
    while refused(size):
        if size >= order.most or order.has_spares(size, replay(size)[0]):
            return PolicySize(None, refused(size)), []
        failing, size, step = size, min(size + step, order.most), step * 2
    while not failing and size > 1:
        fewer, step = max(size // 2, size - step), step * 2
        failing, size = (fewer, size) if refused(fewer) else (0, fewer)
    # A replay watches the time itself, and raises if it runs out.
    failing, _ = largest(failing, size - 1, lambda n, _: bool(refused(n)), Budget(inf))
    return PolicySize(failing + 1, refused(failing) if failing else None), replay(failing + 1)[0]


def _replay(
    cloud: Cloud, policy: Policy, seed: int, budget: Budget, verifying: bool
) -> tuple[list[Placement], str | None]:
    """The placements up to the first request that fails, and its name if there is one."""
    placements: list[Placement] = []
    with located(file=cloud.source):
        for outcome in Simulation(policy.start(cloud, seed), cloud.timeline()):
            if not budget.remaining:
                raise _OutOfTimeError
            if not isinstance(outcome, Placement):
                return placements, outcome.request
            placements.append(outcome)
    valid = {p.request for p in (check(cloud, placements).valid if verifying else placements)}
    return placements, next((p.request for p in placements if p.request not in valid), None)
