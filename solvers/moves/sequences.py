"""Searches every sequence of moves, cheapest first. It settles tiny clouds where order matters."""

from collections.abc import Callable, Hashable, Iterator
from heapq import heappop, heappush
from itertools import count

from solvers.budget import Budget
from solvers.moves.assignment import Arrival, Assignment
from solvers.moves.problem import MoveProblem

_MOST_SERVERS = 14  # With more, the assignments are too many to visit.
_MOST_VISITED = 300_000  # This keeps the search within about a gigabyte.

Sequences = Iterator[tuple[Assignment, list[Arrival], int]]


def is_searchable(problem: MoveProblem) -> bool:
    """Where ways are only a sample, a search that finds nothing proves nothing."""
    complete = all(fit.complete for fit in problem.packing.table.fits)
    return complete and len(problem.servers) <= _MOST_SERVERS


class SequenceSearch:
    """A* over assignments. `to_go` is a bound on the weight still needed from one."""

    def __init__(self, today: Assignment, to_go: Callable[[Assignment], int]) -> None:
        self._today, self._to_go = today, to_go
        self.exhausted = False
        """Whether every assignment within the limits has been visited."""

    def visit(self, below: int, budget: Budget) -> Sequences:
        """Each assignment in reach, its moves, and the least weight of any plan not yet seen."""
        problem, tie = self._today.problem, count()
        most_moves = problem.limits.max_moves
        queue = [(self._to_go(self._today), 0, next(tie), self._today, list[Arrival]())]
        cheapest: dict[Hashable, int] = {}
        while queue and budget.remaining and len(cheapest) < _MOST_VISITED:
            estimate, gain, _, state, steps = heappop(queue)
            yield state, steps, estimate
            for unit in (unit for n, unit in enumerate(problem.units) if unit[0] == n):
                weight = -gain + int(problem.weight[unit].sum())
                moves = len(steps) + len(unit)
                if unit[0] in problem.new or (most_moves is not None and moves > most_moves):
                    continue
                for after, made in successors(state, unit):
                    key = after.host.tobytes(), *after.way, moves * (most_moves is not None)
                    total = weight + self._to_go(after)
                    if total < below and weight < cheapest.get(key, below):
                        cheapest[key] = weight
                        heappush(queue, (total, -weight, next(tie), after, steps + made))
        self.exhausted = not queue


def successors(state: Assignment, unit: list[int]) -> Iterator[tuple[Assignment, list[Arrival]]]:
    """Each assignment that a move of this unit leads to, with that move."""
    after = state.copy()
    for host in range(len(state.free)):
        if host != state.host[unit[0]] and (made := after.move_together(unit, host)):
            yield after, made
            after = state.copy()
