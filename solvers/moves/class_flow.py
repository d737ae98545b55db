"""The least that must move in a class graph, by column generation and then in whole numbers."""

from math import ceil
from typing import NamedTuple

import numpy as np
from ortools.sat.python import cp_model
from scipy.optimize import linprog
from scipy.sparse import coo_array, csr_array, eye_array, hstack

from solvers.budget import Budget
from solvers.exact.cpsat.engine import CpSatRun
from solvers.model.fits import Floats, Ints
from solvers.moves.class_graph import Arcs, ClassGraph, FlowCounts
from solvers.moves.eviction_bound import NEVER

_ROUNDS = 40  # Column generation takes two or three on real clouds.
_EXITS = 3_000, 12_000  # The integer model has this many of the cheapest exits, and then more.
_EFFORT = 6  # CP-SAT gets this many units of deterministic time for each model.
_ROUNDING = 1e-9  # This is well above the relative error of the sums in a bound.


class _Prices(NamedTuple):
    """A Lagrangian bound. A flow weighs at least that, plus the excess of all that it uses."""

    bound: float
    exit_excess: Floats
    arc_excess: Floats


class ClassFlow:
    """Every leaver arrives somewhere by one of these arcs, and every new guest has room."""

    def __init__(self, graph: ClassGraph, arcs: Arcs, budget: Budget) -> None:
        self._graph, self._arcs, self._types = graph, arcs, len(graph.samples)
        evicted = np.bincount(graph.type_of[graph.evicted], minlength=self._types)
        self._wanted = np.append(evicted, len(graph.today.problem.new))
        self._forced = int(evicted @ graph.weight)
        self._hosts = np.array([len(entry.hosts) for entry in graph.classes])
        self._all_moved = int(graph.weight[graph.type_of].sum())
        self._prices = self._price(budget)
        self.bound = self._proven(_whole(self._prices.bound)) if self._prices else self._forced
        """No flow weighs less. It is NEVER if there is no flow."""

    def lightest(self, most: int, budget: Budget) -> FlowCounts | None:
        """The lightest flow found that weighs at most this much. The search may raise the bound."""
        if not (prices := self._prices):
            return None
        cheapest, flow = np.argsort(prices.exit_excess, kind="stable"), None
        most = min(most, self._all_moved)
        # A flow often meets the bound, and the model for that is by far the smallest.
        for goal, size in (self.bound, _EXITS[0]), *((most, size) for size in _EXITS):
            if self.bound > (goal := min(goal, most)) or not budget.remaining:
                continue
            left_out = prices.exit_excess[cheapest[size:]].min(initial=np.inf)
            slack = min(left_out, goal - prices.bound + _ROUNDING)
            exits = cheapest[:size][prices.exit_excess[cheapest[:size]] <= slack]
            arcs = np.flatnonzero(prices.arc_excess <= slack)
            least, found = self._in_whole_numbers(exits, arcs, goal, budget)
            with_others = _whole(min(prices.bound + left_out, goal + 1))
            self.bound = self._proven(max(self.bound, min(least, with_others)))
            if found:
                most, flow = found[0] - 1, found[1]
        return flow

    def _proven(self, bound: int) -> int:
        return NEVER if bound > self._all_moved else bound

    def _price(self, budget: Budget) -> _Prices | None:
        """The linear program lacks most exits, but the bound that its prices give counts all."""
        graph, arcs, types, best = self._graph, self._arcs, self._types, None
        exits = np.flatnonzero(graph.exit_leavers.sum(axis=1) <= 1)
        for _ in range(_ROUNDS):
            matrix, limits, costs = self._model(exits, np.arange(len(arcs.tail)))
            # A guest may go without room, at more than any flow costs, so that there is a solution.
            program = linprog(
                np.append(costs, np.full(types + 1, self._all_moved + 1)),
                hstack([matrix, -eye_array(len(limits), types + 1)]),
                limits,
                method="highs-ds",
                options={"time_limit": budget.seconds_left},
            )
            if not program.success:
                break
            price = np.maximum(-program.ineqlin.marginals[: types + 1], 0)
            worth = arcs.best_paths(price[-1] * graph.boots, price)
            gain = worth[graph.exit_state] - graph.exit_leavers @ (graph.weight + price[:-1])
            most_gain = np.maximum.reduceat(gain, graph.first_exit)
            asked, gained = self._forced + price @ self._wanted, self._hosts @ most_gain
            found = _Prices(
                asked - gained - _ROUNDING * (asked + gained),
                most_gain[graph.exit_class] - gain,
                worth[arcs.tail] - worth[arcs.head] - price[arcs.type],
            )
            best = found if best is None or found.bound > best.bound else best
            cheapest = np.flatnonzero(found.exit_excess <= 0)
            entering = cheapest[np.unique(graph.exit_class[cheapest], return_index=True)[1]]
            if np.isin(entering, exits).all() or best.bound + 1e-3 > self._forced + program.fun:
                break
            exits = np.union1d(exits, entering)
        return best

    def _model(self, exits: Ints, chosen: Ints) -> tuple[csr_array, Ints, Floats]:
        """A matrix with the upper limits of its rows, and the costs of its columns.

        The rows are the types, the new guests, the states and the classes. The columns are the
        exits, the arcs, and the states in which a host ends with room for new guests.
        """
        graph, arcs, ends = self._graph, self._arcs.only(chosen), np.flatnonzero(self._graph.boots)
        columns = np.arange(len(exits) + len(chosen) + len(ends))
        by_exit, by_arc, by_end = np.split(columns, np.cumsum([len(exits), len(chosen)]))
        leavers, states = graph.exit_leavers[exits], self._types + 1
        leaving_exit, leaving_type = np.nonzero(leavers)
        entries = (
            (leaving_type, leaving_exit, leavers[leaving_exit, leaving_type]),
            (states + graph.exit_state[exits], by_exit, -1),
            (states + graph.states + graph.exit_class[exits], by_exit, 1),
            (arcs.type, by_arc, -1),
            (states + arcs.tail, by_arc, 1),
            (states + arcs.head, by_arc, -1),
            (self._types, by_end, -graph.boots[ends]),
            (states + ends, by_end, 1),
        )
        row, column, value = np.hstack([np.broadcast_arrays(*e) for e in entries]).astype(np.int64)
        limits = np.concatenate([-self._wanted, np.zeros(graph.states, np.int64), self._hosts])
        matrix = coo_array((value, (row, column)), (len(limits), len(columns))).tocsr()
        return matrix, limits, np.append(leavers @ graph.weight, np.zeros(len(chosen) + len(ends)))

    def _in_whole_numbers(
        self, exits: Ints, arcs: Ints, most: int, budget: Budget
    ) -> tuple[int, tuple[int, FlowCounts] | None]:
        """A bound for flows that use only these, and the lightest found with its weight."""
        matrix, limits, costs = self._model(exits, arcs)
        model, weighted = cp_model.CpModel(), cp_model.LinearExpr.weighted_sum
        counts = [model.new_int_var(0, int(self._hosts.sum()), "") for _ in costs]
        for row, limit in enumerate(limits.tolist()):
            own = slice(*matrix.indptr[row : row + 2])
            total = weighted([counts[n] for n in matrix.indices[own]], matrix.data[own].tolist())
            model.add(total == limit if row < self._types else total <= limit)
        weight = weighted(counts, costs.astype(np.int64).tolist()) + self._forced
        model.add_linear_constraint(weight, self.bound, most)
        model.minimize(weight)
        run = CpSatRun(
            model, budget, num_workers=1, linearization_level=2, max_deterministic_time=_EFFORT
        )
        if not run.found:
            return most + 1 if run.infeasible else self.bound, None
        values = iter(map(run.solver.value, counts))
        flow = FlowCounts(
            *({n: k for n in part.tolist() if (k := next(values))} for part in (exits, arcs))
        )
        return run.bound, (run.solver.value(weight), flow)


def _whole(bound: float) -> int:
    return ceil(bound - 1e-6)
