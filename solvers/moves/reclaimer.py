"""The questions about switching hosts off, for one cloud and one set of promises."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from instances.formats.plan import MoveOutcome, Plan
from instances.model.cloud import Cloud
from instances.model.guests import Request
from solvers.budget import Budget
from solvers.moves.limits import MoveLimits
from solvers.moves.promises import BootRemedy, Promises, Safeguards
from solvers.moves.reclaiming import most_freed, reclaim
from solvers.sizing.standing import Standing


class Reclaimer:
    """Its searches share what they learn of the cloud `today`. `Safeguards` explains the terms."""

    def __init__(
        self,
        cloud: Cloud,
        today: Standing,
        spare: bool,
        reserve: float | None,
        growth: Sequence[Request],
        pool_reserves: Mapping[str, float] | None = None,
    ) -> None:
        self._cloud, self._today = cloud, today
        self._kept = Safeguards(spare, reserve, growth, pool_reserves=pool_reserves or {})

    def blocked(self) -> Iterator[tuple[str, Request]]:
        """Each pool's name, with a guest of each flavor that suits it and cannot boot there."""
        for pool in self._today.pools:
            hosts = frozenset(pool.hosts)
            for guest in map(self._today.cloud.usual_guest, pool.flavors):
                if not self._today.home_for(guest, hosts):
                    yield pool.name, replace(guest, only_hosts=hosts)

    def plan(
        self,
        limits: MoveLimits,
        budget: Budget,
        remedies: Sequence[tuple[Request, Plan]],
        polish: bool = True,
    ) -> MoveOutcome:
        """The `remedies` are guests from `blocked`, each with the moves after which it boots."""
        own = [BootRemedy(guest, guest.only_hosts or frozenset(), plan) for guest, plan in remedies]
        kept = replace(self._kept, by_load=bool(self._cloud.measured and limits.ceilings.cpu))
        return reclaim(Promises(self._cloud, self._today, kept, own), limits, budget, polish)

    def most_freed(self, limits: MoveLimits, budget: Budget) -> float | None:
        """A bound on the cost that a plan frees with no reserve."""
        bare = Promises(self._cloud, self._today, Safeguards(self._kept.spare, None))
        return most_freed(bare, limits, budget)
