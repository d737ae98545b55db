"""The fleet on which a policy gives a pool its service, found by replays."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import inf

from instances.errors import located
from instances.formats.result import Placement
from instances.model.cloud import Cloud
from solvers.bisection import largest
from solvers.budget import Budget
from solvers.greedy.policy import Policy
from solvers.greedy.simulate import Simulation
from solvers.sizing.compaction.pools import HostOrder, Worth
from solvers.sizing.compaction.service import ServiceTarget
from solvers.verify import check

# The first step from the pool's size, or from another order's answer, is one part in this many.
_PARTS_OF_THE_POOL, _PARTS_OF_A_GUESS = 8, 24


@dataclass(frozen=True)
class PolicySize:
    """A fleet that gives the service, where one host fewer does not."""

    hosts: int | None
    """None if no number of clones gives it."""
    first_refused: str | None
    """The flavor of the first request that the next smaller fleet fails."""
    refusals: Mapping[str, int] = field(default_factory=dict)
    """How many requests of each flavor this fleet refuses. The greatest loss comes first."""
    curve: Mapping[int, Worth] = field(default_factory=dict)
    """The worth refused, by the size of each fleet that was replayed to the end."""


@dataclass(frozen=True)
class _Replay:
    """A replay on one fleet, which may have stopped as soon as it missed its target."""

    cloud: Cloud
    placements: list[Placement]
    refused: list[str]
    """The names of the guests that it refused, in order of arrival."""
    placed_before_missing: int | None
    """How many placements it had made when it missed its target. None if it met it."""

    @property
    def serves(self) -> bool:
        return self.placed_before_missing is None


class _OutOfTimeError(Exception):
    pass


def refused_today(order: HostOrder, policy: Policy, budget: Budget) -> list[str] | None:
    """The requests that the policy refuses on the pool as it is. None if time runs out."""
    search = _Search(order, policy, ServiceTarget(), budget, verifying=True, to_the_end=True)
    try:
        return search.replay(order.as_it_runs(order.owned)).refused
    except _OutOfTimeError:
        return None


def policy_size(
    order: HostOrder,
    policy: Policy,
    target: ServiceTarget,
    budget: Budget,
    guess: int | None = None,
    step: int | None = None,
    with_curve: bool = False,
) -> PolicySize | None:
    """None if time runs out. Only `with_curve` does a replay go on once it has missed the target.

    The search starts at `guess`, and first moves by `step`, if these are given.

    The verifier costs as much as a replay, so it judges only the answer. If it finds a placement
    that breaks a rule, the search is repeated with every replay verified.
    """
    if target.needs_no_host(order.pool):
        return PolicySize(0, None, order.pool.by_flavor(order.pool.worth))
    try:
        search = _Search(order, policy, target, budget, verifying=False, to_the_end=with_curve)
        if (found := search.run(guess, step)).hosts:
            answer = search.on(found.hosts)
            if check(answer.cloud, answer.placements).violations:
                search = _Search(order, policy, target, budget, True, with_curve)
                found = search.run(found.hosts, step)
    except _OutOfTimeError:
        return None
    return found


@dataclass(frozen=True)
class _Search:
    """One policy's replays in one order of hosts."""

    order: HostOrder
    policy: Policy
    target: ServiceTarget
    budget: Budget
    verifying: bool
    to_the_end: bool
    replays: dict[int, _Replay] = field(default_factory=dict)

    def run(self, guess: int | None, step: int | None) -> PolicySize:
        """Steps that double until one fleet serves and another fails, and then bisection."""
        order, failing = self.order, 0
        size = guess or order.owned
        step = step or max(1, size // (_PARTS_OF_A_GUESS if guess else _PARTS_OF_THE_POOL))
        while not (replay := self.on(size)).serves:
            placed = replay.placements[: replay.placed_before_missing]
            if size >= order.most or order.has_spares(size, placed):
                return PolicySize(None, self._first_refused(size), curve=self._curve())
            # More hosts can do worse, so no step passes over today's fleet, which may serve.
            most = (
                order.owned if self.target.servers_may_stay and size < order.owned else order.most
            )
            failing, size, step = size, min(size + step, most), step * 2
        while not failing and size > 1:
            fewer, step = max(size // 2, size - step), step * 2
            failing, size = (0, fewer) if self.on(fewer).serves else (fewer, size)
        # A replay watches the time itself, and raises if it runs out.
        failing, _ = largest(failing, size - 1, lambda n, _: not self.on(n).serves, Budget(inf))
        refusals = order.pool.by_flavor(self.on(failing + 1).refused)
        first = self._first_refused(failing) if failing else None
        return PolicySize(failing + 1, first, refusals, self._curve())

    def on(self, size: int) -> _Replay:
        """The servers are placed anew, unless the target is met only if they stay."""
        if size not in self.replays:
            order = self.order
            found = self.replay(order.fleet(size))
            may_stay = self.target.servers_may_stay and size >= order.owned and order.pool.is_in_use
            if may_stay and not found.serves:
                staying = self.replay(order.as_it_runs(size))
                found = staying if staying.serves else found
            self.replays[size] = found
        return self.replays[size]

    def replay(self, cloud: Cloud) -> _Replay:
        """When verifying, a placement that breaks a rule counts as a refusal."""
        worth, placements, refused = self.order.pool.worth, list[Placement](), list[str]()
        lost: Worth = 0
        missed_at: int | None = None
        with located(file=cloud.source):
            for outcome in Simulation(self.policy.start(cloud, self.order.seed), cloud.timeline()):
                if not self.budget.remaining:
                    raise _OutOfTimeError
                if isinstance(outcome, Placement):
                    placements.append(outcome)
                    continue
                refused.append(outcome.request)
                is_server = outcome.request not in worth
                lost += worth.get(outcome.request, 0)
                if missed_at is None and (is_server or not self.target.allows(lost)):
                    missed_at = len(placements)
                if is_server or (missed_at is not None and not self.to_the_end):
                    break
        if self.verifying and (broken := check(cloud, placements).violations):
            names = {*refused, *(violation.request for violation in broken)}
            refused = [r.name for arrives, r in cloud.timeline() if arrives and r.name in names]
            if missed_at is None and not self.target.allows(self.order.pool.worth_of(refused)):
                missed_at = len(placements)
        return _Replay(cloud, placements, refused, missed_at)

    def _first_refused(self, size: int) -> str:
        return self.order.pool.flavor_of(self.on(size).refused[0])

    def _curve(self) -> dict[int, Worth]:
        """A fleet that has no room for a running server is no choice, and has no point."""
        whole = {n: r for n, r in self.replays.items() if self.to_the_end or r.serves}
        lost = {n: self.order.pool.worth_of(whole[n].refused) for n in sorted(whole)}
        return {size: worth for size, worth in lost.items() if worth is not None}
