"""How far hosts are known to be over their ceilings, and the least that must leave each of them.

A host is *hot* if its measured servers alone take it over a ceiling. The others count at their full
size wherever a server arrives, but they make no host hot, and so cause no move.
"""

from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np
from ortools.sat.python import cp_model

from instances.formats.series import FULL_SIZE
from instances.model.guests import Server
from instances.model.measurements import allocated
from solvers.budget import Budget
from solvers.exact.cpsat.engine import QUICK, CpSatRun, weighted
from solvers.model.fits import Ints, Mask
from solvers.moves.assignment import Assignment
from solvers.moves.ejection import cheap_cover
from solvers.moves.eviction_bound import NEVER, EvictionBound

Unit = list[int]

# To a greedy cover, downtime is this many times costlier than a live move. If that makes the cover
# longer, the cheapest one takes its place.
_COST_OF_DOWNTIME = 1000


class Excess:
    """The load of the measured servers alone, in the rows of `LoadRows`."""

    def __init__(self, today: Assignment) -> None:
        problem, measured = today.problem, today.problem.cloud.measured
        assert today.load and measured
        self.today, self.load, self._measured = today, today.load, measured
        self.evictions = EvictionBound(today)
        self._of_guest = self._unmeasured(problem.servers)
        self._of_host = np.zeros_like(self.load.ceilings)
        homes = [problem.cloud.host_index[server.placement.host] for server in problem.staying]
        np.add.at(self._of_host, np.array(homes, np.int64), self._unmeasured(problem.staying))
        self.is_complete = not (self._of_guest.any() or self._of_host.any())
        """Whether every server is measured. If not, a lack of room proves nothing."""
        self.hot = self.hot_among(today, range(len(today.free)))
        """The hosts that are hot today. No move makes another one hot."""

    def _unmeasured(self, servers: Iterable[Server]) -> Ints:
        """By server and resource, the load that is assumed for it because it lacks samples."""
        known, resources = self._measured.is_measured, self.load.resources
        sizes = [0 if known(s, r) else allocated(s, r) for s in servers for r in resources]
        return FULL_SIZE * np.array(sizes, np.int64).reshape(-1, len(resources))

    def use(self, guest: int) -> Ints:
        """By row, what the guest is known to take."""
        unmeasured: Ints = self._of_guest[guest].repeat(self.load.intervals)
        return self.load.use(guest) - unmeasured

    def of(self, state: Assignment, host: int) -> Ints:
        """By row, how far the host is known to be over its ceiling. It is negative under it."""
        assert state.load
        unmeasured: Ints = self._of_host[host] + self._of_guest[state.on(host)].sum(axis=0)
        return -state.load.free[host] - unmeasured.repeat(self.load.intervals)

    def hot_among(self, state: Assignment, hosts: Iterable[int]) -> list[int]:
        assert state.load
        over = (host for host in hosts if state.load.least[host] < 0)
        return [host for host in over if self.is_complete or self.of(state, host).max() > 0]

    def hosts_for(self, unit: Unit) -> Mask:
        """The other hosts that could take the unit if every server left them that may."""
        peaks = sum(map(self.use, unit), np.int64(0)).reshape(len(self.load.resources), -1)
        hosts: Mask = (peaks.max(axis=1) <= self.load.ceilings).all(axis=1)
        for guest in unit:
            hosts &= self.evictions.moves(guest) < NEVER
        hosts[self.today.problem.home[unit[0]]] = False
        return hosts


def fewest_to_cover(uses: Ints, lacking: Ints) -> int:
    """A bound on how many lines of `uses` it takes to add up to what is lacking in each column."""
    largest_first = -np.sort(-uses, axis=0)
    return 1 + int((largest_first.cumsum(axis=0) < lacking).sum(axis=0).max())


class Cover(NamedTuple):
    """Units whose leaving relieves a host, and a bound on the weight of any such set."""

    units: list[Unit]
    bound: int


class Covering:
    """Which servers must leave one hot host, wherever they then go."""

    def __init__(self, excess: Excess, host: int) -> None:
        self._excess, self._problem, self.host = excess, excess.today.problem, host
        units = self._problem.units_of(excess.today.on(host))
        self.units = [unit for unit in units if excess.hosts_for(unit).any()]
        """Those that are not proven to stay."""
        uses, lacking = self._table(self.units)
        self.is_stuck = bool((uses.sum(axis=0) < lacking).any())
        """Whether the host is hot even without all of them."""
        self.least_moves = fewest_to_cover(uses, lacking)
        lightest = np.sort(self._weights(self.units))
        self.bound = int(lightest[: self.least_moves].sum())
        """No plan relieves the host by moving less weight off it."""
        self.rows = [int(excess.of(excess.today, host).argmax())]
        """The rows that were found to bind."""
        self._cheapest: dict[frozenset[int], Cover] = {}

    def tighten(self, budget: Budget) -> None:
        """Raise the bound to the weight of the cheapest cover."""
        if cover := self.cheapest((), budget):
            self.bound = max(self.bound, cover.bound)
            if self._problem.limits.minimize == "moves":
                self.least_moves = self.bound

    def greedy(self, staying: Collection[int], rng: np.random.Generator) -> Cover | None:
        """None if the host stays hot as long as these guests stay."""
        units = [unit for unit in self.units if unit[0] not in staying]
        uses, lacking = self._table(units)
        if (uses.sum(axis=0) < lacking).any():
            return None
        noise = rng.uniform(1, 1.1, len(units))
        costs = self._weights(units) * (noise + _COST_OF_DOWNTIME * self._need_downtime(units))
        chosen = cheap_cover(uses.astype(float), lacking.astype(float), costs.astype(float))
        return Cover([units[n] for n in chosen], 0)

    def cheapest(self, staying: Collection[int], budget: Budget) -> Cover | None:
        """As `greedy`, but optimal. It is also None if time runs out."""
        if (key := frozenset(staying)) in self._cheapest:
            return self._cheapest[key]
        units = [unit for unit in self.units if unit[0] not in staying]
        lacking = self._excess.of(self._excess.today, self.host)
        uses, model, ties = self._uses(units), cp_model.CpModel(), self._ties(units)
        leaves, scale = [model.new_bool_var("") for _ in units], int(ties.sum()) + 1
        model.minimize(weighted(leaves, self._weights(units) * scale + ties))
        rows = self.rows
        while units and budget.remaining:
            for row in rows:
                model.add(weighted(leaves, np.minimum(uses[:, row], lacking[row])) >= lacking[row])
            if not (run := CpSatRun(model, budget, **QUICK)).found:
                break
            chosen = [n for n, leaving in enumerate(leaves) if run.solver.value(leaving)]
            if (left := lacking - uses[chosen].sum(axis=0)).max() <= 0:
                cover = Cover([units[n] for n in chosen], run.bound // scale)
                return self._cheapest.setdefault(key, cover) if run.finished else cover
            rows = [int(left.argmax())]
            self.rows = self.rows + rows
        return None

    def _weights(self, units: list[Unit]) -> Ints:
        return np.array([self._problem.weight[unit].sum() for unit in units], np.int64)

    def _ties(self, units: list[Unit]) -> Ints:
        """Of covers that weigh the same, one with no downtime comes first, and then less memory."""
        problem = self._problem
        memory = np.argsort(np.argsort([problem.memory[unit].sum() for unit in units]))
        return memory + self._need_downtime(units) * len(units) ** 2

    def _need_downtime(self, units: list[Unit]) -> Mask:
        live = [self._problem.onward(unit[0], self.host, live=True) for unit in units]
        return np.array([hosts.sum() <= hosts[self.host] for hosts in live], bool)

    def _uses(self, units: list[Unit]) -> Ints:
        uses = np.zeros((len(units), len(self._excess.load.free[self.host])), np.int64)
        for line, unit in zip(uses, units, strict=True):
            for guest in unit:
                line += self._excess.use(guest)
        return uses

    def _table(self, units: list[Unit]) -> tuple[Ints, Ints]:
        """In the rows in which the host is hot: what each unit takes, and what must go."""
        lacking = self._excess.of(self._excess.today, self.host)
        return self._uses(units)[:, lacking > 0], lacking[lacking > 0]
