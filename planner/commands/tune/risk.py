"""What a cure costs beyond the tuned objective: refusals by flavor, load and fatal host losses."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from instances.formats.result import Placement
from instances.model.cloud import Cloud
from instances.model.over_time import alive_at_peak
from instances.model.values import refused_by_flavor
from instances.parcel import Parcel
from planner.commands.tune.cures import Cure
from planner.commands.tune.report import FatalLosses, Risk
from planner.workers.pool import WorkerPool
from solvers import Budget, Standing, host_loads


@dataclass(frozen=True, eq=False)
class ComparedSide:
    """The settings that evacuate hosts, and the valid placements of each held-out order."""

    cure: Cure
    packings: Sequence[Sequence[Placement]]


class RiskFinder:
    """Loses each host in turn, at the moment of the first order when most memory is asked for."""

    def __init__(self, cloud: Cloud, pool: WorkerPool, budget: Budget) -> None:
        self._cloud, self._parcel, self._pool, self._budget = cloud, Parcel(cloud), pool, budget
        self._alive = {r.name for r in alive_at_peak(cloud, lambda r: r.demand.flavor.ram)}

    def risks(self, sides: Sequence[ComparedSide]) -> list[Risk]:
        found = []
        for side, fatal in zip(sides, self._fatal(sides), strict=True):
            refused = sum(
                (refused_by_flavor(self._cloud, p) for p in side.packings), Counter[str]()
            )
            means = {name: count / len(side.packings) for name, count in refused.most_common()}
            loads = host_loads(self._cloud, side.packings[0])
            found.append(Risk(means, loads.hottest_host, loads.peak, fatal))
        return found

    def with_same_guests(self, present: ComparedSide, side: ComparedSide) -> FatalLosses | None:
        """A scheduler that refuses guests has more room to spare, which is no merit of it."""
        old, new = ({p.request for p in one.packings[0]} for one in (present, side))
        both = old & new
        before, after = self._fatal(
            [
                replace(one, packings=[[p for p in one.packings[0] if p.request in both]])
                for one in (present, side)
            ]
        )
        return None if before is None or after is None else FatalLosses(len(before), len(after))

    def _fatal(self, sides: Sequence[ComparedSide]) -> list[tuple[str, ...] | None]:
        self._budget.announce("losing each host")
        alive = ([p for p in side.packings[0] if p.request in self._alive] for side in sides)
        pairs = zip(sides, alive, strict=True)
        tasks = [partial(_fatal_losses, self._parcel, side.cure, own) for side, own in pairs]
        return self._pool.map(tasks, self._budget)


def _fatal_losses(
    parcel: Parcel[Cloud], cure: Cure, placements: Sequence[Placement], budget: Budget
) -> tuple[str, ...] | None:
    """The hosts whose loss leaves a guest that the scheduler cannot move."""
    running = parcel.value.add_aggregates(cure.aggregates).commit(placements)
    evacuator = Standing(running, cure.policy, budget.seed).evacuator()
    fatal = []
    for host in running.hosts:
        if not budget.remaining:
            return None
        if running.servers_on(host.name) and evacuator.replay([host.name]).homeless:
            fatal.append(host.name)
    return tuple(fatal)
