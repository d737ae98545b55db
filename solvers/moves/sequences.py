"""Searches every sequence of moves, best first. It settles tiny clouds where order matters."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from heapq import heappop, heappush
from itertools import count
from typing import NamedTuple

from solvers.budget import Budget
from solvers.moves.assignment import Arrival, Assignment
from solvers.moves.draining import WaveSteps
from solvers.moves.problem import MoveProblem

_MOST_SERVERS = 14  # With more, the assignments are too many to visit.
_MOST_VISITED = 300_000  # This keeps the search within about a gigabyte.
_WORK_OF_A_MOVE = 2e-5

Cost = tuple[int, ...]
"""Objectives in rank order."""


class SearchNode(NamedTuple):
    """An assignment, and the way to it: in an upgrade some waves, and then some more `steps`."""

    state: Assignment
    steps: list[Arrival]
    waves: list[WaveSteps]
    drained: frozenset[int] = frozenset()
    moves: int = 0
    weight: int = 0


def is_searchable(problem: MoveProblem) -> bool:
    """Where ways are only a sample, a search that finds nothing proves nothing."""
    complete = all(fit.complete for fit in problem.packing.table.fits)
    return complete and len(problem.servers) <= _MOST_SERVERS


class SequenceSearch:
    """A* over assignments. `least` is a bound on the cost of any plan that goes through a node.

    `next_waves` gives the nodes that follow one without a move.
    """

    def __init__(
        self,
        today: Assignment,
        least: Callable[[SearchNode], Cost],
        next_waves: Callable[[SearchNode], Iterable[SearchNode]] = lambda node: (),
    ) -> None:
        self._start, self._least, self._next_waves = SearchNode(today, [], []), least, next_waves
        self._problem, self._most_moves = today.problem, today.problem.limits.max_moves
        self.exhausted = False
        """Whether every node within the limits has been visited."""

    def visit(self, below: Cost, budget: Budget) -> Iterator[tuple[SearchNode, Cost]]:
        """Each node in reach, and the least cost of any plan that is not yet seen."""
        queue, tie = [(self._least(self._start), 0, 0, self._start)], count(1)
        cheapest: dict[Hashable, Cost] = {}
        while queue and budget.remaining and len(cheapest) < _MOST_VISITED:
            least, _, _, node = heappop(queue)
            yield node, least
            budget.spend(_WORK_OF_A_MOVE * len(node.state.free) * len(node.state.host))
            for after in (*self._next_waves(node), *self._next_moves(node)):
                moves = 0 if self._most_moves is None else after.moves
                key = after.state.host.tobytes(), *after.state.way, after.drained, moves
                if (least := self._least(after)) < cheapest.get(key, below):
                    cheapest[key] = least
                    heappush(queue, (least, -after.weight, -next(tie), after))
        self.exhausted = not queue

    def _next_moves(self, node: SearchNode) -> Iterator[SearchNode]:
        problem, most, state = self._problem, self._most_moves, node.state.copy()
        for unit in problem.units_of(range(len(problem.servers))):
            moves, weight = node.moves + len(unit), node.weight + int(problem.weight[unit].sum())
            for host in range(len(state.free)) if most is None or moves <= most else ():
                if host != state.host[unit[0]] and (made := state.move_together(unit, host)):
                    steps = node.steps + made
                    yield node._replace(state=state, steps=steps, moves=moves, weight=weight)
                    state = node.state.copy()
