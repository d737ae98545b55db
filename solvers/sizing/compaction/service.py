"""The service that a fleet must give: how much of each pool's requests it may refuse."""

from collections.abc import Collection
from dataclasses import dataclass
from fractions import Fraction

from solvers.sizing.compaction.pools import DemandPool, Worth


@dataclass(frozen=True)
class ServiceTarget:
    """What a fleet must do for one pool. It may never refuse a running server."""

    allowance: Worth | None = None
    """The worth of the requests that it may refuse. None allows none, even one that is worth 0."""
    servers_may_stay: bool = False
    """Whether a fleet with all of the pool's own hosts may leave the servers where they run."""

    def allows(self, refused: Worth | None) -> bool:
        """Whether it may refuse some guests of this worth. None stands for a running server."""
        return self.allowance is not None and refused is not None and refused <= self.allowance

    def needs_no_host(self, pool: DemandPool) -> bool:
        return len(pool.worth) == len(pool.cloud.requests) and self.allows(pool.total_worth)


def share_target(pool: DemandPool, service: float) -> ServiceTarget:
    """The target of serving this share of the pool's requests, by their worth."""
    if service == 1:
        return ServiceTarget()
    return ServiceTarget((1 - Fraction(str(service))) * pool.total_worth, servers_may_stay=True)


def equal_target(pool: DemandPool, refused: Collection[str]) -> ServiceTarget:
    """The target of serving the pool as well as a replay that refused these requests."""
    own = [pool.worth[name] for name in refused if name in pool.worth]
    return ServiceTarget(sum(own) if own else None, servers_may_stay=True)
