"""The end-state model with measured load, whose rows are added as its solutions break them."""

from collections.abc import Collection, Iterator, Mapping

import numpy as np
from ortools.sat.python import cp_model

from solvers.budget import Budget
from solvers.exact.cpsat.engine import CpSatRun
from solvers.moves.assignment import Assignment
from solvers.moves.end_state import EndStateModel
from solvers.moves.excess import Covering, Excess
from solvers.moves.problem import NOWHERE
from solvers.moves.sequences import Cost

_sum, _weighted_sum = cp_model.LinearExpr.sum, cp_model.LinearExpr.weighted_sum


class ReliefModel:
    """Reassigns the guests that are on some `hosts` in `base`, to cost less than `below`.

    A cost is the number of hosts left hot, and then the weight moved. `coverings` has the hot hosts
    that may be relieved.
    """

    def __init__(
        self,
        excess: Excess,
        coverings: Mapping[int, Covering],
        base: Assignment,
        hosts: Collection[int],
        below: Cost,
    ) -> None:
        self._excess, self._hosts, problem = excess, hosts, base.problem
        self._end = end = EndStateModel(base, hosts, interchangeable=False)
        self._model, self._guests = end.model, list(end.by_item)
        self._stays = {key: staying for key, [(_, staying)] in end.stays.items()}
        self._relieved = {h: end.model.new_bool_var("") for h in hosts if h in coverings}
        self._uses = {guest: excess.load.use(guest) for guest in self._guests}
        self._known = {g: excess.use(g) for g in self._guests if not excess.is_complete}
        self._rows: set[tuple[int, int]] = set()
        moved = (end.rest.host != problem.home) & (end.rest.host != NOWHERE)
        for host, relieved in self._relieved.items():
            own = [guest for guest in self._guests if problem.home[guest] == host]
            left = _sum([int(problem.weight[g]) * (1 - self._stays[g, host]) for g in own])
            gone = int(problem.weight[moved & (problem.home == host)].sum())
            self._model.add(left + gone >= coverings[host].bound * relieved)
            for row in coverings[host].rows:
                self._add_row(host, row)
        for host in hosts:
            self._add_row(host, int(excess.load.tightest[host]))
        if (most := problem.limits.max_moves) is not None:
            self._model.add(end.moves + int(moved.sum()) <= most)
        # No server moves more than twice in the model, so a hot host outweighs all moves.
        self._scale = scale = 2 * int(problem.weight.sum()) + 1
        hot = len({*excess.hot_among(base, excess.hot), *self._relieved})
        cost = scale * (hot - _sum(list(self._relieved.values())))
        cost += end.weight + int(problem.weight[moved].sum())
        self._model.add(cost < scale * below[0] + min(below[1], scale))
        self._model.minimize(cost)
        self._below = below
        self.bound: Cost = (0, 0)
        """It holds for every plan if the model has all hosts, and every server is measured."""

    def solve(self, budget: Budget) -> Assignment | None:
        """The best assignment found that breaks no row of measured load."""
        while budget.remaining:
            run = CpSatRun(self._model, budget, cp_model_probing_level=0, symmetry_level=0)
            proven = self._below if run.infeasible else divmod(max(run.bound, 0), self._scale)
            self.bound = max(self.bound, min(proven, self._below))
            if not run.found:
                break
            state = self._end.solution(run.solver)
            relieved = {h for h, chosen in self._relieved.items() if run.solver.value(chosen)}
            if not (broken := list(self._broken(state, relieved))):
                return state
            # A guest that is turned away from one host would bring its peak to the next.
            for row in broken:
                for host in self._hosts:
                    self._add_row(host, row)
        return None

    def _broken(self, state: Assignment, relieved: Collection[int]) -> Iterator[int]:
        """For each host, the rows that it breaks most: by an arrival, and by staying hot."""
        assert state.load
        for host in (host for host in self._hosts if state.load.least[host] < 0):
            arrived = sum((self._uses[g] for g in state.on(host) if state.way[g]), np.int64(0))
            lacking = [np.where(arrived > 0, -state.load.free[host], 0)]
            lacking += [self._excess.of(state, host)] if host in relieved else []
            yield from (int(rows.argmax()) for rows in lacking if rows.max() > 0)

    def _add_row(self, host: int, row: int) -> None:
        """A row that is over today may stay so, unless load arrives or the host is relieved."""
        if (host, row) in self._rows:
            return
        self._rows.add((host, row))
        model, end, excess = self._model, self._end, self._excess
        assert end.rest.load
        staying = [(g, self._stays[g, host]) for g in self._guests if (g, host) in self._stays]
        arriving = [
            (guest, end.arrivals[guest, host].count)
            for guest in self._guests
            if (guest, host) in end.arrivals and self._uses[guest][row]
        ]
        guests = [guest for guest, _ in (*staying, *arriving)]
        counts = [count for _, count in (*staying, *arriving)]
        load = _weighted_sum(counts, [int(self._uses[guest][row]) for guest in guests])
        within = model.add(load <= int(end.rest.load.free[host][row]))
        if excess.load.free[host][row] >= 0:
            return
        within.only_enforce_if(used := model.new_bool_var(""))
        model.add(_sum([count for _, count in arriving]) == 0).only_enforce_if(~used)
        if host in self._relieved:
            uses = self._known or self._uses
            known = _weighted_sum(counts, [int(uses[guest][row]) for guest in guests])
            room = -int(excess.of(end.rest, host)[row])
            model.add(known <= room).only_enforce_if(self._relieved[host])
