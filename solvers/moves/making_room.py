"""The fewest moves after which new guests fit, or some hosts are empty.

Ejection chains give a first plan. The bound is from an end-state model of some hosts, in which
the other hosts have unlimited room at the least price that any of them asks. That model grows by
the hosts that its solutions lean on, until it meets the plan or holds every host.
"""

from collections.abc import Callable, Collection, Sequence

import numpy as np

from instances import Cloud, Request, Rules, some_of
from solvers.budget import Budget
from solvers.exact.cpsat.engine import CpSatRun
from solvers.model.fits import Ints
from solvers.moves.assignment import Arrival, Assignment
from solvers.moves.ejection import EjectionSearch
from solvers.moves.end_state import EndStateModel
from solvers.moves.eviction_bound import NEVER, EvictionBound
from solvers.moves.ordering import order_moves
from solvers.moves.outcome import MoveOutcome, move_caveats, move_objectives, verified_plan
from solvers.moves.problem import NOWHERE, MoveLimits, MoveProblem
from solvers.moves.sequences import SequenceSearch, arrivals, is_searchable

_FIRST_GROWTH = 8  # The model first grows by so many hosts, and then doubles.
_MOST_VARIABLES = 150_000  # A larger model takes longer to build than it could give back.
_RESTARTS = 3  # So many ejection searches run between two models.
_SHARE_FOR_A_MODEL = 0.4
_SECONDS_TO_VERIFY = 4e-5  # This is kept back for each server.


def make_room(
    cloud: Cloud,
    rules: Rules,
    limits: MoveLimits,
    budget: Budget,
    new: Sequence[Request] = (),
    emptied: Collection[str] = (),
) -> MoveOutcome:
    """The `new` guests are alike, and in no hard affinity group."""
    problem = MoveProblem(cloud, rules, limits, new)
    caveats, closed = tuple(move_caveats(problem)), [cloud.host_index[name] for name in emptied]
    for server, why in problem.staying.items():
        if server.placement.host in emptied:
            reason = f"{server.name} stays on {server.placement.host}: {why}"
            objectives = move_objectives(problem, None, None)
            return MoveOutcome("impossible", objectives, reason=reason, caveats=caveats)
    search = RoomSearch(Assignment(problem), closed, budget.seed)
    search.run(budget.part(most=budget.remaining - _SECONDS_TO_VERIFY * len(cloud.servers)))
    proven = search.bound >= search.weight
    objectives = move_objectives(
        problem, search.best, search.bound if search.bound < NEVER else None
    )
    if search.best is None:
        reason = search.reason() if proven else "no plan was found, and none was ruled out"
        return MoveOutcome(
            "impossible" if proven else "unknown", objectives, reason=reason, caveats=caveats
        )
    plan = verified_plan(problem, search.best, closed)
    return MoveOutcome("optimal" if proven else "feasible", objectives, plan, caveats=caveats)


class RoomSearch:
    """The best plan so far and its bound, in the objective's units. NEVER stands for no plan."""

    def __init__(self, today: Assignment, closed: Collection[int], seed: int) -> None:
        self._today, self._problem, self._closed = today, today.problem, set(closed)
        self._allowed = ~np.isin(np.arange(len(today.free)), list(closed))
        self._evictions, self._rng = EvictionBound(today), np.random.default_rng(seed)
        self._homeless = np.flatnonzero(np.isin(today.host, [*closed, NOWHERE])).tolist()
        self.best: list[Arrival] | None = None
        self.weight, self.bound = NEVER, self._to_go(today)

    def run(self, budget: Budget) -> None:
        modelled, whole = set(self._closed), False
        if self._never_fits():
            self.bound = NEVER
        self._eject(budget)
        while self._is_open(budget) and not whole:
            self._report(budget, "end-state model")
            whole = len(modelled) == len(self._allowed)
            if not (
                grown := self._solve_model(
                    modelled, budget.part(1 if whole else _SHARE_FOR_A_MODEL)
                )
            ):
                break
            modelled |= grown
            for _ in range(_RESTARTS):
                self._eject(budget)
        if self._is_open(budget) and is_searchable(self._problem):
            self._search_sequences(budget)
        while self._is_open(budget):
            self._eject(budget)

    def reason(self) -> str:
        """Why no plan exists, once that is proven."""
        if names := self._never_fits():
            return (
                f"no other host could take {some_of(names)}, even if every server left it that may"
            )
        most = self._problem.limits.max_moves
        within = "" if most is None else f" of at most {most:,} moves"
        return f"no plan{within} leaves room for every guest"

    def _never_fits(self) -> list[str]:
        least = ((guest, self._evictions.moves(guest)[self._allowed]) for guest in self._homeless)
        return [self._problem.guests[g].name for g, n in least if n.min(initial=NEVER) == NEVER]

    def _is_open(self, budget: Budget) -> bool:
        return self.bound < self.weight and bool(budget.remaining)

    def _to_go(self, state: Assignment) -> int:
        return int(self._problem.weight[np.isin(state.host, list(self._closed))].sum())

    def _report(self, budget: Budget, step: str) -> None:
        name = "memory_mb" if self._problem.limits.minimize == "memory" else "moves"
        budget.count(name, self.weight if self.weight < NEVER else np.inf, self.bound, step)

    def _offer(self, steps: list[Arrival] | None) -> None:
        if steps is not None:
            moved = [step.guest for step in steps if step.guest not in self._problem.new]
            weight, most = int(self._problem.weight[moved].sum()), self._problem.limits.max_moves
            if weight < self.weight and (most is None or len(moved) <= most):
                self.best, self.weight = steps, weight

    def _eject(self, budget: Budget) -> None:
        if self.bound < self.weight:
            state = self._today.copy()
            for guest in self._homeless:
                state.put(guest, NOWHERE, None)
            self._complete(state, budget)

    def _complete(self, state: Assignment, budget: Budget) -> None:
        search = EjectionSearch(state, self._allowed, self._evictions, self._rng)
        if search.place(np.flatnonzero(state.host == NOWHERE).tolist(), budget):
            self._offer(order_moves(self._today, state, budget))

    def _solve_model(self, hosts: set[int], budget: Budget) -> set[int]:
        """Raise the bound, and try the model's solution. Returns the hosts to add to the model."""
        problem = self._problem
        outside = np.flatnonzero(~np.isin(np.arange(len(self._allowed)), list(hosts)))
        inside = np.flatnonzero(np.isin(self._today.host, [*hosts, NOWHERE])).tolist()
        guests = {problem.item[guest]: guest for guest in inside}
        if len(guests) * len(hosts - self._closed) > _MOST_VARIABLES:
            return set()
        prices = {
            item: [int(of(guest)[outside].min(initial=NEVER)) for of in self._units()]
            for item, guest in guests.items()
        }
        may_leave = [item for item in guests if prices[item][0] < NEVER]
        end = EndStateModel(
            self._today, sorted(hosts), self._closed, may_leave if len(outside) else None
        )
        model = end.model
        # One eviction outside may make room for several guests, so only the dearest price counts.
        extra_weight, extra_moves = (model.new_int_var(0, NEVER, "") for _ in range(2))
        for item, leaving in end.leaving.items():
            if any(prices[item]):
                none = model.new_bool_var("")
                model.add(leaving <= len(end.by_item[item]) * (1 - none))
                model.add(extra_weight >= prices[item][0] * (1 - none))
                model.add(extra_moves >= prices[item][1] * (1 - none))
        if (most := problem.limits.max_moves) is not None:
            model.add(end.moves + extra_moves <= most)
        model.add_linear_constraint(end.weight + extra_weight, self.bound, self.weight - 1)
        model.minimize(end.weight + extra_weight)
        run = CpSatRun(model, budget)
        proven = self.weight if run.infeasible else round(run.solver.best_objective_bound - 0.25)
        self.bound = max(self.bound, min(proven, self.weight))
        if not run.found:
            return set()
        state = end.solution(run.solver)
        left = np.flatnonzero(state.host == NOWHERE).tolist()
        self._complete(state, budget)
        return self._growth(left, outside, max(_FIRST_GROWTH, len(hosts - self._closed)))

    def _units(self) -> tuple[Callable[[int], Ints], ...]:
        return self._evictions.weight, self._evictions.moves

    def _growth(self, left: list[int], outside: Ints, size: int) -> set[int]:
        """The outside hosts that are cheapest for the guests that left, the scarcest ones first."""
        choices = []
        for guest in {self._problem.shape(guest): guest for guest in left}.values():
            least = self._evictions.weight(guest)[outside]
            ranked = outside[np.argsort(least, kind="stable")][: np.count_nonzero(least < NEVER)]
            choices.append((not least.min(), np.count_nonzero(least == least.min()), ranked))
        grown: dict[int, None] = {}
        for _, cheapest, ranked in sorted(choices, key=lambda entry: entry[:2]):
            grown |= dict.fromkeys(ranked[: max(cheapest, size // len(choices))].tolist())
        return set(list(grown or outside.tolist())[: 4 * size])

    def _search_sequences(self, budget: Budget) -> None:
        search, new = SequenceSearch(self._today, self._to_go), list(self._problem.new)
        for state, steps, least in search.visit(self.weight, budget):
            self.bound = max(self.bound, least)
            if not self._to_go(state) and (fit := next(arrivals(state, new, self._allowed), None)):
                self._offer(steps + fit[1])
                return
        if search.exhausted:
            self.bound = self.weight
