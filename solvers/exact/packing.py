"""A packing under construction, and its score."""

from collections import Counter
from collections.abc import Iterator, Mapping
from copy import copy
from enum import IntEnum
from heapq import heappop, heappush
from itertools import islice
from typing import NamedTuple, TypeVar

from instances.formats.result import Placement
from instances.model.groups import Group
from instances.model.guests import Request
from solvers.model.fits import Ints
from solvers.model.modes import Way
from solvers.model.placements import PlacementCache
from solvers.model.problem import Problem

_Key = TypeVar("_Key")

Load = dict[tuple[int, Way], int]
"""The guests on one host: how many there are of each item in each way."""


class Rank(IntEnum):
    """The objectives, as positions in a Score."""

    LOST = 0
    MISSES = 1
    COST = 2


class Score(NamedTuple):
    """The three objectives in rank order. Less is better, and none is ever negative."""

    lost: int
    """The value of the requests that are left out."""
    misses: int
    cost: int

    def with_(self, rank: Rank, value: int) -> "Score":
        return self._replace(**{self._fields[rank]: value})

    def aiming(self, rank: Rank, value: int) -> "Score":
        """Caps that keep the earlier objectives, set this one, and leave the later ones free."""
        return Score(*(*self[:rank], value, ANY, ANY)[:3])


ANY = 2**62
"""A cap that no objective reaches."""


class Packing:
    """Guests on hosts, with the score kept up to date. It does not check that they fit."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.loads: dict[int, Load] = {}
        self.left = [len(item.requests) for item in problem.items]
        self.members: dict[Group, dict[tuple[int, int], int]] = {}
        """For each group, how many of each item are on each host."""
        self.shared_use: Counter[tuple[int, int]] = Counter()
        """How much each item uses of each shared row."""
        self._lost = problem.total_value
        self._device_misses = self._cost = 0
        self._group_misses: dict[Group, int] = {}
        self._changed: set[Group] = set()

    def add(self, host: int, item: int, way: Way, count: int) -> None:
        """Place guests, or with a negative count take them away."""
        if host not in self.loads:
            self.loads[host] = {}
            self._cost += int(self.problem.cost[host])
        _bump(self.loads[host], (item, way), count)
        if not self.loads[host]:
            del self.loads[host]
            self._cost -= int(self.problem.cost[host])
        spec = self.problem.items[item]
        self.left[item] -= count
        self._lost -= spec.value * count
        self._device_misses += way.misses * count
        for row, amount in way.shared_usage:
            self.shared_use[item, row] += amount * count
        if spec.group:
            _bump(self.members.setdefault(spec.group, {}), (item, host), count)
            if spec.group.is_soft:
                self._changed.add(spec.group)

    def put(self, loads: Mapping[int, Load], sign: int = 1) -> None:
        for host, load in loads.items():
            for (item, way), count in load.items():
                self.add(host, item, way, sign * count)

    def take(self, hosts: list[int]) -> dict[int, Load]:
        """Empty the hosts, and return what they held."""
        taken = {host: dict(self.loads[host]) for host in hosts if host in self.loads}
        self.put(taken, -1)
        return taken

    def copy(self, problem: Problem | None = None) -> "Packing":
        """The same guests on the same hosts. Another `problem` may differ only in its room."""
        other = copy(self)
        other.problem = problem or self.problem
        other.loads = {host: dict(load) for host, load in self.loads.items()}
        other.members = {group: dict(members) for group, members in self.members.items()}
        other.left, other.shared_use = list(self.left), self.shared_use.copy()
        other._group_misses, other._changed = dict(self._group_misses), set(self._changed)
        return other

    def __iter__(self) -> Iterator[tuple[int, int, Way, int]]:
        """Each host, item, way and count."""
        for host, load in self.loads.items():
            for (item, way), count in load.items():
                yield host, item, way, count

    def placements(self) -> list[Placement]:
        """Its guests by name, in file order. Of like requests, the earliest are admitted."""
        cloud, cache = self.problem.cloud, PlacementCache()
        waiting = [iter(item.requests) for item in self.problem.items]
        found: dict[Request, Placement] = {}
        for host in sorted(self.loads):
            for (item, way), count in self.loads[host].items():
                for request in islice(waiting[item], count):
                    found[request] = cache.placement_of(request, cloud.hosts[host], way)
        return [found[request] for request in cloud.requests if request in found]

    def free(self) -> Ints:
        """By host and row, what is left if all of the guests are alive together."""
        free = self.problem.free.copy()
        for host, load in self.loads.items():
            used = [0] * free.shape[1]
            for (_, way), count in load.items():
                for row, amount in way.usage:
                    used[row] += amount * count
            free[host] -= used
        return free

    def hosts_of(self, group: Group) -> Counter[int]:
        """How many members each host has, the running ones included."""
        hosts = Counter(self.problem.running[group])
        for (_, host), count in self.members.get(group, {}).items():
            hosts[host] += count
        return hosts

    def shared_free(self) -> list[int]:
        free = list(self.problem.shared_free)
        for (_, row), amount in self.shared_use.items():
            free[row] -= amount
        return free

    def score(self) -> Score:
        misses = self._device_misses + sum(self.group_misses().values())
        return Score(self._lost, misses, self._cost)

    def group_misses(self) -> dict[Group, int]:
        """The soft groups that have misses."""
        while self._changed:
            group = self._changed.pop()
            self._group_misses.pop(group, None)
            if misses := self._count_misses(group):
                self._group_misses[group] = misses
        return self._group_misses

    def _count_misses(self, group: Group) -> int:
        items, alive = self.problem.items, Counter(self.problem.running[group])
        leaving: list[tuple[int, int, int]] = []
        misses = 0
        for (item, host), count in sorted(self.members[group].items()):
            while leaving and leaving[0][0] < items[item].first:
                _, home, gone = heappop(leaving)
                _bump(alive, home, -gone)
            # Those after the first join a member, which is a miss only if they prefer to be apart.
            misses += group.is_miss(alive, host) + (count - 1) * group.prefers_apart
            alive[host] += count
            heappush(leaving, (items[item].last, host, count))
        return misses


def _bump(counts: dict[_Key, int], key: _Key, change: int) -> None:
    counts[key] = counts.get(key, 0) + change
    if not counts[key]:
        del counts[key]
