"""The fleet on which a policy serves a pool's demand, found by replays."""

from dataclasses import dataclass

from instances.errors import located
from instances.formats.result import Placement
from solvers.budget import Budget
from solvers.greedy.policy import Policy
from solvers.greedy.simulate import decisions
from solvers.sizing.compaction.pools import HostOrder
from solvers.verify import check

# The first step from the pool's size, or from another order's answer, is one part in so many.
_PARTS_OF_THE_POOL, _PARTS_OF_A_GUESS = 8, 24


@dataclass(frozen=True)
class PolicySize:
    """A fleet that serves the demand, where one host fewer does not."""

    hosts: int | None
    """None if no number of clones serves it."""
    refused: str | None
    """The flavor of the first request that the next smaller fleet fails."""


@dataclass(frozen=True)
class _Replay:
    placements: list[Placement]
    refused: str | None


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
    failing, serving, refused, placements = 0, None, None, list[Placement]()
    while serving is None or serving - failing > 1:
        replay = _replay(order, size, policy, budget, verifying)
        if replay.refused is None:
            serving, placements = size, replay.placements
        else:
            failing, refused = size, replay.refused
        if serving is None:
            used = (placement.host for placement in replay.placements)
            if size >= order.most or order.has_spares(size, used):
                break
            size = min(size + step, order.most)
        else:
            size = max((failing + serving) // 2, 0 if failing else serving - step)
        step *= 2
    return PolicySize(serving, refused), placements


def _replay(
    order: HostOrder, size: int, policy: Policy, budget: Budget, verifying: bool
) -> _Replay:
    """It ends at the first refusal."""
    cloud, placements = order.fleet(size), list[Placement]()
    failed = None
    with located(file=cloud.source):
        for outcome in decisions(cloud, policy.start(cloud, order.seed)):
            if not budget.remaining:
                raise _OutOfTimeError
            if not isinstance(outcome, Placement):
                failed = outcome.request
                break
            placements.append(outcome)
    if verifying and failed is None:
        valid = {placement.request for placement in check(cloud, placements).valid}
        failed = next((p.request for p in placements if p.request not in valid), None)
    return _Replay(placements, failed and order.cloud.request_named[failed].demand.flavor.name)
