"""The fewest moves after which new guests fit, or some hosts are empty.

Where hosts and servers are of few kinds, a flow over classes of hosts gives the plan and the bound.
Otherwise ejection chains give a first plan, and the bound is from an end-state model of some hosts,
in which the others have unlimited room at the least price that any of them asks. That model grows
by the hosts that its solutions lean on, until it meets the plan or holds every host.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import takewhile

import numpy as np

from instances.formats.plan import MoveOutcome
from instances.formats.result import Placement
from instances.model.cloud import Cloud
from instances.model.guests import Request
from instances.model.names import some_of
from solvers.budget import Budget, SearchStep
from solvers.exact.cpsat.engine import CpSatRun
from solvers.greedy.policy import Policy
from solvers.model.fits import Ints
from solvers.model.placements import placement_of
from solvers.moves.assignment import Arrival, Assignment
from solvers.moves.class_graph import ClassGraph, TooLarge
from solvers.moves.class_plan import FlowFollower, policy_arcs
from solvers.moves.ejection import EjectionSearch, place_by_best_fit
from solvers.moves.end_state import EndStateModel
from solvers.moves.eviction_bound import NEVER, EvictionBound
from solvers.moves.limits import MoveLimits
from solvers.moves.ordering import order_moves
from solvers.moves.outcome import (
    as_plan,
    homes_for_stopped,
    move_caveats,
    move_objectives,
    qualified,
    verified,
)
from solvers.moves.problem import NOWHERE, MoveProblem
from solvers.moves.sequences import SequenceSearch, is_searchable
from solvers.overheads import keeping_back
from solvers.verify import check

_FIRST_GROWTH = 8  # The model first grows by this many hosts, and then doubles.
_MOST_VARIABLES = 150_000  # A larger model takes longer to build than it could give back.
_RESTARTS = 3  # This many ejection searches run between two models.
_PATIENCE = 200  # The search ends after this many more that find no better plan.
_FEW_GUESTS = 10  # For no more than these, one ejection search is quicker than the flow.
_SHARE_FOR_THE_FLOW, _SHARE_FOR_A_MODEL = 0.8, 0.4
_PASSES_TO_VERIFY = 1.5


def make_room(
    cloud: Cloud,
    policy: Policy,
    limits: MoveLimits,
    budget: Budget,
    new: Sequence[Request] = (),
    emptied: Collection[str] = (),
) -> MoveOutcome:
    """The `new` guests are alike, and in no hard affinity group. The policy must boot them all."""
    found = _make_room(MoveProblem(cloud, policy, limits, new, emptied), emptied, budget)
    moves = found.plan.moves
    if any(move.downtime for move in moves) and budget.remaining:
        # Downtime is worth it only if it shortens the plan.
        most = len(moves) if limits.minimize == "moves" else limits.max_moves
        gentle = replace(limits, live_only=True, max_moves=most)
        live = _make_room(
            MoveProblem(cloud, policy, gentle, new, emptied), emptied, budget.part(0.3)
        )
        name, best = next(iter(found.objectives.items()))
        if live.plan.moves and (value := live.objectives[name].value or 0) <= (best.value or 0):
            objectives = {**live.objectives, name: replace(best, value=value)}
            return replace(found, plan=live.plan, objectives=objectives)
    return found


def _make_room(problem: MoveProblem, emptied: Collection[str], budget: Budget) -> MoveOutcome:
    cloud, none = problem.cloud, move_objectives(problem, None, None)
    outcome = MoveOutcome("impossible", none, caveats=tuple(move_caveats(problem)))
    if stuck := _stuck_on(problem, emptied):
        return qualified(problem, replace(outcome, reason=_in_words(stuck), staying=stuck))
    closed = [cloud.host_index[name] for name in emptied]
    search = RoomSearch(Assignment(problem), closed, budget.seed)
    search.run(keeping_back(budget, cloud, _PASSES_TO_VERIFY))
    proven, bound = search.bound >= search.weight, search.bound if search.bound < NEVER else None
    outcome = replace(outcome, objectives=move_objectives(problem, search.best, bound))
    if search.best is None:
        reason = search.reason() if proven else "no plan was found, and none was ruled out"
        reason += ", with each host under its ceiling on measured load" * bool(problem.load)
        return qualified(
            problem, replace(outcome, status="impossible" if proven else "unknown", reason=reason)
        )
    plan = replace(as_plan(problem, search.best, closed), placements=search.booted)
    if problem.new:
        demand = problem.guests[-1].demand
        plan = replace(plan, flavor=demand.flavor.name, boot_from_volume=demand.boot_from_volume)
    outcome = replace(
        outcome, status="optimal" if proven else "feasible", plan=verified(problem, plan)
    )
    return qualified(problem, outcome)


def _stuck_on(problem: MoveProblem, hosts: Collection[str]) -> dict[str, str]:
    """The guests of these hosts that cannot leave them, each with the reason."""
    stuck = {s.name: why for s, why in problem.staying.items() if s.placement.host in hosts}
    for server in (server for server in problem.servers if server.placement.host in hosts):
        if (targets := problem.leeway.targets(server)) is not None and targets.issubset(hosts):
            stuck[server.name] = problem.leeway.why(server)
    for guest in (guest for guest in problem.cloud.stopped_guests if guest.host in hosts):
        if not homes_for_stopped(problem, guest, hosts):
            reasons = (entry.reason for entry in guest.restrictions if "cold" in entry.forbids)
            stuck[guest.name] = next(reasons, "no other host is in service")
    return stuck


def _in_words(stuck: Mapping[str, str]) -> str:
    by_reason = defaultdict[str, list[str]](list)
    for name, reason in stuck.items():
        by_reason[reason].append(name)
    return "; ".join(
        f"{some_of(names)} cannot leave ({'for each, ' if len(names) > 1 else ''}{why})"
        for why, names in by_reason.items()
    )


class RoomSearch:
    """The best plan so far and its bound, in the objective's units. NEVER stands for no plan."""

    def __init__(self, today: Assignment, closed: Collection[int], seed: int) -> None:
        self._today, self._problem, self._closed = today, today.problem, set(closed)
        self._allowed = ~np.isin(np.arange(len(today.free)), list(closed))
        self._evictions, self._rng = EvictionBound(today), np.random.default_rng(seed)
        self._seed, self._modelled = seed, set(closed)
        self._homeless = today.on_any([*closed, NOWHERE])
        self.best: list[Arrival] | None = None
        self.booted: tuple[Placement, ...] = ()
        """Where the policy puts the new guests after the best plan."""
        self.weight, self.bound = NEVER, self._to_go(today)

    def run(self, budget: Budget) -> None:
        if self._never_fits():
            self.bound = NEVER
        if len(self._homeless) <= _FEW_GUESTS:
            self._eject(budget)
        budget.run(takewhile(lambda _: self._is_open(budget), self._steps()))

    def _steps(self) -> Iterator[SearchStep]:
        """The search ends as soon as the plan meets the bound."""
        yield SearchStep(self._solve_flow, _SHARE_FOR_THE_FLOW)
        yield SearchStep(self._eject)
        size = -1
        while size < len(self._modelled):
            size = len(self._modelled)
            yield SearchStep(
                self._solve_model, 1 if size == len(self._allowed) else _SHARE_FOR_A_MODEL
            )
            yield from [SearchStep(self._eject)] * _RESTARTS
        if is_searchable(self._problem):
            yield SearchStep(self._search_sequences)
        idle = 0
        while idle < _PATIENCE:
            before = self.weight
            yield SearchStep(self._eject)
            idle = 0 if self.weight < before else idle + 1

    def reason(self) -> str:
        """Why no plan exists, once that is proven."""
        if not self._problem.cloud.hosts:
            return "there are no hosts"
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

    def _offer(self, steps: list[Arrival] | None) -> None:
        problem, most = self._problem, self._problem.limits.max_moves
        if steps is None or (most is not None and len(steps) > most):
            return
        weight = int(problem.weight[[step.guest for step in steps]].sum())
        if weight < self.weight and (booted := self._boot(steps)) is not None:
            self.best, self.weight, self.booted = steps, weight, booted

    def _boot(self, steps: list[Arrival]) -> tuple[Placement, ...] | None:
        """Where the policy puts the new guests after these moves, unless it fails with one."""
        problem, policy = self._problem, self._problem.policy
        if not (new := [problem.guests[guest] for guest in problem.new]):
            return ()
        cloud = problem.cloud.after(as_plan(problem, steps, self._closed)).with_requests(new)
        scheduler = policy.start(cloud := cloud.under(policy.rules), self._seed)
        placed = [
            outcome for outcome in map(scheduler.place, new) if isinstance(outcome, Placement)
        ]
        if len(check(cloud, placed).valid) < len(new):
            return None
        if problem.limits.max_fill < 1:
            return self._within_fill(steps)
        return tuple(placed)

    def _with_new_guests(self, state: Assignment) -> list[Arrival] | None:
        """Like guests fill each host alike, in whichever order the policy takes the hosts."""
        state, arrivals = state.copy(), list[Arrival]()
        for guest in self._problem.new:
            if not (made := place_by_best_fit(state, guest, self._allowed)):
                return None
            arrivals += made
        return arrivals

    def _within_fill(self, steps: list[Arrival]) -> tuple[Placement, ...] | None:
        """The policy knows no limit on fill, so these guests must be sent to their hosts."""
        state, problem = self._today.copy(), self._problem
        for step in steps:
            state.put(*step)
        if (arrivals := self._with_new_guests(state)) is None:
            return None
        hosts = problem.cloud.hosts
        return tuple(placement_of(problem.guests[g], hosts[host], way) for g, host, way in arrivals)

    def _eject(self, budget: Budget) -> None:
        if self.bound < self.weight:
            state = self._today.copy()
            for guest in self._homeless:
                state.put(guest, NOWHERE, None)
            self._complete(state, budget)

    def _complete(self, state: Assignment, budget: Budget) -> None:
        search = EjectionSearch(state, self._allowed, self._evictions, self._rng)
        if search.place(state.on(NOWHERE), budget):
            self._offer(order_moves(self._today, state, budget))

    def _solve_flow(self, budget: Budget) -> None:
        """Every way of landing counts for the bound, but only the policy's own for the plan."""
        try:
            graph = ClassGraph(self._today, self._closed)
        except TooLarge:
            return
        from solvers.moves.class_flow import ClassFlow  # SciPy is slow to load.

        budget.announce("flow over classes of hosts")
        relaxed = ClassFlow(graph, graph.arcs, budget)
        self._raise_bound(relaxed.bound)
        if self._is_open(budget):
            arcs = policy_arcs(graph, budget)
            if flow := ClassFlow(graph, arcs, budget).lightest(self._most_weight, budget):
                follower = FlowFollower(graph, arcs, flow)
                if follower.follow():
                    self._offer(follower.steps)
                else:
                    self._complete(follower.state, budget)
        if self._is_open(budget):
            relaxed.lightest(self._most_weight, budget)
            self._raise_bound(relaxed.bound)

    @property
    def _most_weight(self) -> int:
        """The most that a better plan can weigh."""
        limits = self._problem.limits
        limited = limits.minimize == "moves" and limits.max_moves is not None
        return min(self.weight - 1, (limits.max_moves or 0) if limited else NEVER)

    def _raise_bound(self, bound: int) -> None:
        self.bound = max(self.bound, self.weight if bound > self._most_weight else bound)

    def _solve_model(self, budget: Budget) -> None:
        """Raise the bound, try the model's solution, and add the hosts that it leans on."""
        problem, hosts = self._problem, self._modelled
        name = "memory_mb" if problem.limits.minimize == "memory" else "moves"
        best = self.weight if self.weight < NEVER else np.inf
        budget.count(name, best, self.bound, "end-state model")
        outside = np.flatnonzero(~np.isin(np.arange(len(self._allowed)), list(hosts)))
        inside = self._today.on_any([*hosts, NOWHERE])
        guests = {problem.item[guest]: guest for guest in inside}
        if len(guests) * len(hosts - self._closed) > _MOST_VARIABLES:
            return
        units = self._evictions.weight, self._evictions.moves
        prices = {
            item: [int(of(guest)[outside].min(initial=NEVER)) for of in units]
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
        proven = self.weight if run.infeasible else run.bound
        self.bound = max(self.bound, min(proven, self.weight))
        if not run.found:
            return
        state = end.solution(run.solver)
        left = state.on(NOWHERE)
        self._complete(state, budget)
        self._modelled |= self._growth(left, outside, max(_FIRST_GROWTH, len(hosts - self._closed)))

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
        """It proves nothing where the load of some server is unknown."""
        search = SequenceSearch(self._today, lambda node: (node.weight + self._to_go(node.state),))
        proves = not self._today.load or self._today.load.is_known
        for node, (least,) in search.visit((self.weight,), budget):
            self.bound = max(self.bound, least * proves)
            if not self._to_go(node.state) and self._with_new_guests(node.state) is not None:
                self._offer(node.steps)
                if self.best is node.steps:
                    return
        if search.exhausted and proves:
            self.bound = self.weight
