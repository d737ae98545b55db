"""The questions about switching hosts off, for one cloud and one set of promises."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from instances.formats.plan import MoveOutcome, Plan
from instances.model.cloud import Cloud
from instances.model.guests import Request
from solvers.budget import Budget
from solvers.greedy.policy import Policy
from solvers.moves.limits import MoveLimits
from solvers.moves.promises import Promises, Safeguards
from solvers.moves.reclaiming import most_freed, reclaim
from solvers.sizing.host_pools import HostPool


class Reclaimer:
    """Its searches share what they learn of the cloud today. `Safeguards` explains the terms."""

    def __init__(
        self,
        cloud: Cloud,
        policy: Policy,
        pools: Sequence[HostPool],
        spare: bool,
        reserve: float | None,
        growth: Sequence[Request],
        seed: int,
    ) -> None:
        self._promises = Promises(cloud, policy, pools, Safeguards(spare, reserve, growth), seed)
        self._bare = Promises(cloud, policy, pools, Safeguards(spare, None), seed)

    def blocked(self) -> Iterator[tuple[str, Request]]:
        """Each pool's name, with a guest of each flavor that suits it and cannot boot there."""
        today = self._promises.today
        for pool in self._promises.pools:
            hosts = frozenset(pool.hosts)
            for guest in map(today.cloud.usual_guest, pool.flavors):
                if not today.home_for(guest, hosts):
                    yield pool.name, replace(guest, only_hosts=hosts)

    def plan(self, limits: MoveLimits, budget: Budget, remedies: Sequence[Plan]) -> MoveOutcome:
        return reclaim(self._promises, limits, budget, remedies)

    def most_freed(self, limits: MoveLimits, budget: Budget) -> float | None:
        """A bound on the cost that a plan frees with no reserve."""
        return most_freed(self._bare, limits, budget)
