"""The steps of a search that prove bounds from surrogate constraints."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from solvers.budget import Budget
from solvers.exact.bounds import volume
from solvers.exact.bounds.groups import GroupNeeds
from solvers.exact.bounds.volume import Surrogate
from solvers.exact.incumbent import Incumbent
from solvers.exact.packing import Rank, Score

if TYPE_CHECKING:
    from solvers.exact.bounds.fleet import Fleets

_FLOWS = 2  # Only this many of the tightest constraints are followed along the timeline.


class SurrogateBounds:
    """Keeps the volume constraints, and those that column generation learns from its prices."""

    def __init__(self, incumbent: Incumbent) -> None:
        self._incumbent, self._problem = incumbent, incumbent.problem
        self._learnt: list[Surrogate] = []
        self._flow_needs: dict[int, tuple[int, int]] = {}
        """By the position of a constraint: a value lost, and the capacity needed within it."""
        self._flows_done: set[tuple[int, ...]] = set()
        self._tightest: tuple[int, Surrogate] | None = None

    @cached_property
    def _volumes(self) -> list[Surrogate]:
        return volume.volume_constraints(self._problem)

    @cached_property
    def _groups(self) -> GroupNeeds:
        return GroupNeeds(self._problem)

    def learn(self, constraint: Surrogate) -> None:
        self._learnt.append(constraint)

    def _needs(self, lost: int) -> list[tuple[Surrogate, int]]:
        needs = []
        for index, constraint in enumerate(self._volumes + self._learnt):
            within, by_flow = self._flow_needs.get(index, (lost, 0))
            need = volume.least_need(self._problem, constraint, lost)
            needs.append((constraint, max(need, by_flow if lost <= within else 0)))
        return needs

    def volume(self, rank: Rank, budget: Budget) -> None:
        """This takes no notice of the time limit, so that no answer has a weaker bound."""
        problem, caps = self._problem, self._incumbent.score
        if rank == Rank.LOST:
            bounds = [volume.least_lost(problem, constraint) for constraint in self._volumes]
            bounds.append(self._groups.least_lost())
        elif rank == Rank.MISSES:
            bounds = [self._groups.least_misses(caps.lost)]
        else:
            bounds = [volume.least_cost(problem, *need) for need in self._needs(caps.lost)]
        self._incumbent.prove(rank, caps, max(bounds, default=0))

    def fleets(self, caps: Score) -> "Fleets":
        from solvers.exact.bounds.fleet import Fleets

        return Fleets(self._problem, self._needs(caps.lost), self._groups, caps)

    def fleet(self, rank: Rank, budget: Budget) -> None:
        caps = self._incumbent.score
        known = self._incumbent.bound(rank, caps)
        self._incumbent.prove(rank, caps, self.fleets(caps).least_cost(known, budget))

    def timeline(self, rank: Rank, budget: Budget) -> None:
        from solvers.exact.bounds.timeline import flow_bound, flow_need

        problem, caps = self._problem, self._incumbent.score
        needs = self._needs(0)
        tightness = [need / max(1, constraint.capacity.sum()) for constraint, need in needs]
        for index in np.argsort(tightness)[::-1][:_FLOWS].tolist():
            constraint, key = needs[index][0], (index, *caps[:rank][:1])
            capacity = int(constraint.capacity.sum())
            if key in self._flows_done or not budget.remaining:
                continue
            if rank == Rank.LOST:
                bound, _ = flow_bound(problem, constraint.weight, capacity)
                self._incumbent.prove(rank, caps, bound)
                if not self._tightest or bound > self._tightest[0]:
                    self._tightest = bound, constraint
            else:
                low, high = self._needs(caps.lost)[index][1], min(needs[index][1], capacity)
                need = flow_need(problem, constraint.weight, caps.lost, low, high, budget)
                self._flow_needs[index] = caps.lost, need
                self.volume(rank, budget)
            if budget.remaining:
                self._flows_done.add(key)

    def refused(self, share: float) -> set[int]:
        """The items that the best flow leaves out, if the cloud had this share of its capacity."""
        from solvers.exact.bounds.timeline import flow_bound

        if not self._tightest:
            return set()
        weight, capacity = self._tightest[1]
        return flow_bound(self._problem, weight, int(capacity.sum() * share))[1]
