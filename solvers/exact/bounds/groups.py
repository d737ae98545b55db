"""What anti-affinity forces: a group needs a host for each member, or pays for it."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from instances.model.groups import Group
from solvers.exact.bounds.volume import unplaceable_value
from solvers.model.problem import Problem, peak


class GroupSpread(NamedTuple):
    """The most members of one group that are alive together, and the kinds that they fit."""

    group: Group
    members: int
    least_value: int
    kinds: NDArray[np.bool_]
    taken: int
    """The places on those kinds that running members hold."""

    @property
    def per_host(self) -> int:
        """The members that a host takes with no miss."""
        return 1 if self.group.is_soft else self.group.max_per_host


class GroupNeeds:
    """The spread of each anti-affinity group, hard or soft, and the bounds that follow."""

    def __init__(self, problem: Problem) -> None:
        self._problem, self._unplaceable = problem, unplaceable_value(problem)
        self._hosts = np.array([len(kind.hosts) for kind in problem.kinds], dtype=np.int64)
        by_group: defaultdict[Group, list[int]] = defaultdict(list)
        for index, item in enumerate(problem.items):
            if item.group and item.value and not item.together and problem.placeable[item.shape]:
                by_group[item.group].append(index)
        self.spreads = [self._spread(group, members) for group, members in by_group.items()]

    def _spread(self, group: Group, members: list[int]) -> GroupSpread:
        problem = self._problem
        items = [problem.items[index] for index in members]
        alive = peak((item, len(item.requests)) for item in items)
        kinds = np.logical_or.reduce(problem.table.eligible[[item.shape for item in items]])
        spread = GroupSpread(group, alive, min(item.value for item in items), kinds, 0)
        running = (n for host, n in problem.running[group].items() if kinds[problem.kind_of[host]])
        return spread._replace(taken=sum(min(n, spread.per_host) for n in running))

    def _excess(self, spread: GroupSpread) -> int:
        """The members for whom no host is left, even with all of their hosts open."""
        places = int(self._hosts @ spread.kinds) * spread.per_host - spread.taken
        return max(0, spread.members - places)

    def least_lost(self) -> int:
        """A bound on the value left out, since a hard group's excess cannot be placed."""
        hard = (self._excess(s) * s.least_value for s in self.spreads if not s.group.is_soft)
        return self._unplaceable + sum(hard)

    def least_misses(self, lost: int) -> int:
        """A bound on the misses. Leaving a member out saves at most one."""
        forced = sum(self._excess(spread) for spread in self.spreads if spread.group.is_soft)
        return max(0, forced - self.soft_members_lost(lost))

    def members_lost(self, lost: int, least_value: int) -> int:
        """The most members of such a value that can be left out within `lost`."""
        return max(0, lost - self._unplaceable) // least_value

    def soft_members_lost(self, lost: int) -> int:
        values = [spread.least_value for spread in self.spreads if spread.group.is_soft]
        return self.members_lost(lost, min(values)) if values else 0
