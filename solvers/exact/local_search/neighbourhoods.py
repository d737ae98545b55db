"""Large-neighbourhood search: empty a few hosts and let CP-SAT pack them again."""

from collections import Counter
from collections.abc import Callable, Mapping

import numpy as np
from ortools.sat.python import cp_model

from instances.model.groups import Group
from solvers.budget import Budget
from solvers.exact.cpsat.count_model import CountModel
from solvers.exact.cpsat.engine import QUICK, CpSatRun, total
from solvers.exact.packing import Load, Packing, Rank, Score
from solvers.model.fits import Floats

_SECONDS_EACH = 0.25  # Many quick neighbourhoods gain more than a few thorough ones.
_MOST_NEWCOMERS = 8  # This many items that are left out are offered at once, to keep models small.
_GUESTS_A_HOST = 8  # For the same reason, a window of time holds this many guests for each host.
_TIE_STEPS = 200  # Sizes are rounded to this many steps where they break ties.


class Neighbourhoods:
    """The search. Its neighbourhoods grow while CP-SAT finishes them, and shrink otherwise."""

    def __init__(self, rng: np.random.Generator, judge: Callable[[Packing], Score]) -> None:
        self._rng, self._judge = rng, judge
        self._size = 5.0

    def improve(
        self, packing: Packing, rank: Rank, budget: Budget, enough: Callable[[], bool]
    ) -> None:
        """Work on one objective, in place, and never make the score worse."""
        self._packing, self._problem = packing, packing.problem
        self._capacity = self._problem.free @ self._problem.row_prices + 1e-12
        self._fill = np.zeros(len(self._capacity))
        self._measure(packing.loads)
        while budget.remaining and not enough():
            newcomers = self._newcomers() if rank == Rank.LOST else {}
            self._repack(self._hosts(rank, newcomers), newcomers, rank, budget)

    def _measure(self, loads: Mapping[int, Load]) -> None:
        sizes, items = self._problem.sizes.tolist(), self._problem.items
        for host, load in loads.items():
            held = sum(sizes[items[item].shape] * count for (item, _), count in load.items())
            self._fill[host] = held / self._capacity[host]

    def _newcomers(self) -> dict[int, int]:
        items, left = self._problem.items, self._packing.left
        waiting = [item for item in np.flatnonzero(left).tolist() if items[item].value]
        waiting = [
            item for item in waiting if self._problem.placeable[items[item].shape]
        ] or waiting
        bargain = [items[i].value / self._problem.sizes[items[i].shape] for i in waiting]
        chosen = [waiting[n] for n in self._sample(np.sqrt(bargain), _MOST_NEWCOMERS)]
        group = items[chosen[0]].group
        if group and group.must_be_together:
            chosen += [item for item in waiting if items[item].group is group]
        return {item: left[item] for item in chosen}

    def _hosts(self, rank: Rank, newcomers: Mapping[int, int]) -> list[int]:
        problem, loads, size = self._problem, self._packing.loads, round(self._size)
        used = problem.cost == 0
        used[list(loads)] = True
        fullest = self._fill.max(initial=0) * 1.02 + 1e-9
        slack = (1 - self._fill / fullest) ** self._rng.choice([0, 2, 6])
        if rank == Rank.COST:
            paid = used & (problem.cost > 0)
            hosts = self._sample(paid * (1 - self._fill / fullest) ** 12, 1 + (size > 6))
            hosts += self._sample(~used * self._capacity / (problem.cost + 1e-9), size % 3)
            items = [item for host in hosts for item, _ in loads.get(host, ())]
            slack *= used
        elif rank == Rank.MISSES:
            hosts = self._hosts_with_misses(size // 2 + 1)
            items = [item for host in hosts for item, _ in loads[host]]
        else:
            items = list(newcomers)[:1]
            hosts = self._hosts_of(problem.items[items[0]].group, size // 2)
        suits = np.full(len(problem.kinds), 0.05)
        for item in items:
            for kinds in problem.fits_of_shape[problem.items[item].shape].values():
                suits[kinds] = 1
        slack[hosts] = 0
        return hosts + self._sample(slack * suits[problem.kind_of], max(1, size - len(hosts)))

    def _hosts_with_misses(self, most: int) -> list[int]:
        groups = list(self._packing.group_misses())
        hosts = list({host: 0 for host, _, way, _ in self._packing if way.misses})
        index = int(self._rng.integers(len(groups) + len(hosts)))
        if index >= len(groups):
            return [hosts[index - len(groups)]]
        return [h for h in self._hosts_of(groups[index], most, True) if h in self._packing.loads]

    def _hosts_of(self, group: Group | None, most: int, always: bool = False) -> list[int]:
        """Hosts of a group's members, where moving those may help."""
        if not group or not (always or group.wants_together):
            return []
        present = self._packing.hosts_of(group)
        hosts = list(present)
        return [hosts[n] for n in self._sample(np.array(list(present.values())) ** 2.0, most)]

    def _sample(self, weights: Floats, count: int) -> list[int]:
        """Positions, without repeats, in proportion to the weights and never of weight 0."""
        keys = weights / self._rng.exponential(size=len(weights))
        count = min(count, int(np.count_nonzero(keys)))
        top = np.argpartition(-keys, count - 1)[:count] if count else np.zeros(0, int)
        chosen: list[int] = top[np.argsort(-keys[top])].tolist()
        return chosen

    def _repack(
        self, hosts: list[int], newcomers: Mapping[int, int], rank: Rank, budget: Budget
    ) -> None:
        packing = self._packing
        before = self._judge(packing)
        old = self._loosened(hosts, newcomers)
        packing.put(old, -1)
        counts = Counter(newcomers)
        for load in old.values():
            for (item, _), count in load.items():
                counts[item] += count
        local = CountModel(packing, hosts, counts)
        if rank > Rank.LOST:
            local.model.add(local.objectives[Rank.LOST] <= 0)
        if rank > Rank.MISSES:
            local.model.add(local.objectives[Rank.MISSES] <= before.misses - local.misses_elsewhere)
        local.model.minimize(self._objective(local, rank, counts))
        local.hint(old)
        seed = int(self._rng.integers(2**31))
        outcome = CpSatRun(local.model, budget.part(most=_SECONDS_EACH), random_seed=seed, **QUICK)
        growth = 1.05 if outcome.finished else 0.9
        self._size = min(max(self._size * growth, 2), len(self._fill) + 2, 60)

        new = local.loads(outcome.solver) if outcome.found else {}
        packing.put(new)
        if outcome.found and self._judge(packing) <= before:
            self._measure({host: packing.loads.get(host, {}) for host in hosts})
        else:
            packing.put(new, -1)
            packing.put(old)

    def _loosened(self, hosts: list[int], newcomers: Mapping[int, int]) -> dict[int, Load]:
        """The guests to place again: all, or over a long time only those of one window."""
        loads, items = self._packing.loads, self._problem.items
        guests = [(host, entry) for host in hosts for entry in loads.get(host, {})]
        most = round(self._size * _GUESTS_A_HOST)
        if self._problem.timed and len(guests) > most:
            anchor = items[next(iter(newcomers), guests[self._rng.integers(len(guests))][1][0])]
            spans = np.array([items[item].span for _, (item, _) in guests])
            distance = np.maximum(
                np.maximum(spans[:, 0] - anchor.first, anchor.first - spans[:, 1]), 0
            )
            nearest = np.argsort((distance + 1) * self._rng.uniform(1, 3, len(guests)))
            guests = [guests[index] for index in nearest[:most]]
        loosened: dict[int, Load] = {}
        for host, entry in guests:
            loosened.setdefault(host, {})[entry] = loads[host][entry]
        return loosened

    def _objective(
        self, local: CountModel, rank: Rank, counts: Mapping[int, int]
    ) -> cp_model.LinearExpr:
        """The objective, with ties going to packings that gather the free room on few hosts."""
        problem = self._problem
        sizes = {item: problem.sizes[problem.items[item].shape] for item in counts}
        unit = max(sizes.values(), default=1) / _TIE_STEPS
        steps = {item: 1 + int(size / unit) for item, size in sizes.items()}
        emptiest = sorted(local.guests, key=lambda h: self._fill[h] or (problem.cost[h] > 0) * -1)
        if rank == Rank.COST:
            emptiest = [host for host in emptiest if self._fill[host] and problem.cost[host]]
        ties = [(g.count, steps[i]) for host in emptiest[:1] for i, g in local.guests[host].items()]
        most = sum(steps[item] * count for item, count in counts.items()) + 1
        worth = sum(problem.items[item].value * count for item, count in counts.items())
        if most * max(worth, int(problem.cost[list(local.guests)].sum())) > 2**53:
            return local.objectives[rank]
        return local.objectives[rank] * most + total(ties)
