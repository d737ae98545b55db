"""The spare: a host whose loss is survived today can still be lost after a plan."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from instances import Caveat, Cloud, Plan, some_of
from instances.model.ha import is_cluster
from solvers.budget import Budget
from solvers.greedy.policy import Policy
from solvers.moves.assignment import Assignment, Mask
from solvers.moves.emptying import Target
from solvers.moves.problem import MoveProblem
from solvers.moves.volumes import Volumes
from solvers.sizing.evacuation import Evacuator
from solvers.sizing.ha_recovery import HaEvacuator


class FatalLoss(NamedTuple):
    """A host whose loss is not survived, and the names of the guests left without a home."""

    host: int
    homeless: list[str]


class Spare:
    """A loss is survived if the policy's replay finds a valid home for each guest of the host.

    It goes host by host, so one guest too large to restart does not cost its pool the spare.
    """

    def __init__(
        self, problem: MoveProblem, volumes: Volumes, policy: Policy, budget: Budget
    ) -> None:
        self._problem, self._volumes, self._policy = problem, volumes, policy
        self._cloud, self._seed = problem.cloud.with_requests(()), budget.seed
        self._failures: Counter[str] = Counter()
        self._guest_named = {server.name: index for index, server in enumerate(problem.servers)}
        self.proven: Mask = np.zeros(len(self._cloud.hosts), dtype=bool)
        """The hosts whose loss is seen to be survived today. A bound counts only these."""
        self._protected = ~self.proven  # Plans also answer for the hosts that were not tried.
        evacuator, done = self._evacuator(self._cloud), 0
        for run in evacuator.interchangeable_hosts() if budget.remaining else ():
            budget.count("hosts", done, len(self.proven), "losing each as the cloud is today")
            if not budget.remaining:
                break
            hosts, done = [self._cloud.host_index[name] for name in run], done + len(run)
            self.proven[hosts] = self._protected[hosts] = not evacuator.replay(run[:1]).homeless

    def fatal_loss(self, plan: Plan, budget: Budget) -> FatalLoss | None:
        """Raises TimeoutError if there is no time to try every loss."""
        off, after = set(plan.emptied), self._cloud.move(plan.moves)
        evacuator, index = self._evacuator(after.switch_off_hosts(off)), after.host_index
        losses = [
            run[0]
            for run in evacuator.interchangeable_hosts()
            if any(name not in off and self._protected[index[name]] for name in run)
        ]
        for done, name in enumerate(sorted(losses, key=lambda name: -self._failures[name])):
            budget.count("hosts", done, len(losses), "losing each after the plan")
            if not budget.remaining:
                raise TimeoutError
            if homeless := evacuator.replay([name]).homeless:
                self._failures[name] += 1
                return FatalLoss(index[name], list(homeless))
        return None

    def repairs(
        self, loss: FatalLoss, end: Assignment, target: Target, covered: set[int], pinned: Mask
    ) -> Iterator[tuple[Target, bool]]:
        """Targets that may survive the loss, each with whether guests must be placed anew for it.

        An empty host that could take all of the lost host's guests is a sure spare, whatever the
        scheduler does. `covered` has the hosts for which that has been tried.
        """
        volumes, cost, hosts = self._volumes, self._problem.packing.cost, np.arange(len(pinned))
        guests = end.on(loss.host)
        known = [self._guest_named[name] for name in loss.homeless if name in self._guest_named]
        homes = volumes.eligible[volumes.sort_of[known]].any(axis=0) if known else hosts >= 0
        size = (volumes.full_room / np.maximum(volumes.full_room[loss.host], 1))[
            :, volumes.guest_use[guests].any(axis=0)
        ].min(axis=1, initial=np.inf)
        # With a standby host of that size in reach, only some guests, such as a zone's, lack one.
        near = target.standby & volumes.eligible[volumes.sort_of[guests]].any(axis=0)
        partly = bool(known) and (near & (size >= 1)).any()
        needy = known if partly else guests
        suited = volumes.eligible[volumes.sort_of[needy]].all(axis=0) & ~pinned
        suited &= (volumes.full_room >= volumes.guest_use[needy].sum(axis=0)).all(axis=1)
        weights = volumes.today @ volumes.weight

        def reopened(among: Mask) -> tuple[Target, bool]:
            again = hosts == np.lexsort((weights, cost, ~suited, ~among))[0]
            return target._replace(off=target.off & ~again, standby=target.standby | again), False

        if partly and (suited & target.off).any():
            yield reopened(target.off)
        if guests and loss.host not in covered and (free := suited & target.receiving).any():
            covered.add(loss.host)
            chosen = np.lexsort((weights, size if partly else -size, ~free))[0]
            yield target._replace(standby=target.standby | (hosts == chosen)), True
        if (homes & target.off).any():
            yield reopened(homes & target.off)
        frozen = target.frozen | homes | (hosts == loss.host)
        if (frozen != target.frozen).any():
            yield Target(target.off & ~frozen, target.standby & ~frozen, frozen), True

    def caveats(self) -> Iterator[Caveat]:
        if fatal := [self._cloud.hosts[host].name for host in np.flatnonzero(~self._protected)]:
            yield Caveat(f"no spare is kept for losses not survived today: {some_of(fatal)}")
        if untried := np.count_nonzero(self._protected & ~self.proven):
            yield Caveat(
                f"there was no time to try every loss as the cloud is today, so some hosts are "
                f"held to a spare that they may not have ({untried:,})"
            )

    def _evacuator(self, cloud: Cloud) -> Evacuator:
        if is_cluster(cloud):
            return HaEvacuator(cloud, self._policy, self._seed, drain=False, qdevice=False)
        return Evacuator(cloud, self._policy, self._seed)
