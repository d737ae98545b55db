"""The least imbalance that at most k moves can reach, by depth-first search with pruning."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from solvers.budget import Budget
from solvers.greedy.proxmox.cluster import Cluster, Transfer
from solvers.greedy.proxmox.move_bound import least_imbalance
from solvers.greedy.proxmox.rebalancer import Transfers
from solvers.greedy.proxmox.scoring import Weights

_TOLERANCE = 1e-10  # a smaller gain is rounding
_ROUNDS_TO_PRUNE, _ROUNDS_TO_REPORT = 4, 40  # a quick bound in the search, a tight one for it all
_MOST_REMEMBERED = 200_000  # visited states, which bounds the memory


class MoveSearch:
    """`best` has the best moves found, `least` their imbalance, and no moves can beat `bound`."""

    def __init__(self, cluster: Cluster, weights: Weights, budget: Budget) -> None:
        self._cluster, self._weights, self._budget = cluster, weights, budget
        self._unit_loads = cluster.unit_loads(weights)
        self.best: tuple[Transfer, ...] = ()
        self.least, self.bound = cluster.imbalance(weights), 0.0
        # Units of one kind are interchangeable, so states are told apart by kind alone.
        kinds: dict[object, int] = {}
        keys = ((unit.sizes, unit.allowed, unit.apart) for unit in cluster.units)
        self._kinds = np.array([kinds.setdefault(key, len(kinds)) for key in keys], dtype=np.int64)
        self._moves_left_at: dict[frozenset[tuple[tuple[int, int], int]], int] = {}

    def run(self, most: int, starts: Iterable[Sequence[Transfer]]) -> bool:
        """Search within the rules, from each start. Whether `best` is proven optimal."""
        for start in starts:
            self._extend_greedily(start[:most], most)
        self.bound = self._bound(most, _ROUNDS_TO_REPORT)
        return self._explore([], most)

    def _extend_greedily(self, start: Sequence[Transfer], most: int) -> None:
        path: list[Transfer] = []
        for move in start:
            self._step(path, move)
        while len(path) < most and (top := next(iter(self._next_moves()), None)):
            self._step(path, top)
            if not self._budget.remaining:
                break
        self._cluster.undo(path)

    def _explore(self, path: list[Transfer], left: int) -> bool:
        """Whether everything within `left` more moves was seen or ruled out in time."""
        if self._hopeless(path, left):
            return True
        for move in self._next_moves():
            if left > 1 and not self._budget.remaining:
                return False
            self._step(path, move)
            complete = left == 1 or self._explore(path, left - 1)
            self._cluster.undo([path.pop()])
            if not complete or left == 1 or self.least <= self.bound + _TOLERANCE:
                return complete
        return True

    def _hopeless(self, path: Sequence[Transfer], left: int) -> bool:
        if self.least <= self.bound + _TOLERANCE:
            return True
        changes: Counter[tuple[int, int]] = Counter()
        for unit, source, target in path:
            changes[int(self._kinds[unit]), source] -= 1
            changes[int(self._kinds[unit]), target] += 1
        state = frozenset(change for change in changes.items() if change[1])
        if self._moves_left_at.get(state, 0) >= left:
            return True
        if len(self._moves_left_at) < _MOST_REMEMBERED:
            self._moves_left_at[state] = left
        # Trying every last move is quicker than the bound.
        return left > 1 and self._bound(left, _ROUNDS_TO_PRUNE) >= self.least - _TOLERANCE

    def _bound(self, moves: int, rounds: int) -> float:
        loads = self._cluster.loads(self._weights)
        return least_imbalance(self._cluster, loads, self._unit_loads, moves, rounds)

    def _next_moves(self) -> Iterable[Transfer]:
        """The best first, and for one unit of each kind on each node."""
        cluster, loads = self._cluster, self._cluster.loads(self._weights)
        _, distinct = np.unique(self._kinds * len(loads) + cluster.where, return_index=True)
        rows, targets = cluster.candidates()[distinct].nonzero()
        if not len(rows):
            return
        moves = Transfers(distinct[rows], cluster.where[distinct[rows]], targets)
        if cluster.dynamic:
            nodes = cluster.nodes
            used = nodes.used_cpus / nodes.cpus, nodes.used_mb / nodes.memory_mb
            ends = moves.measured_ends(cluster, *used, self._weights)
        else:
            ends = moves.ends(loads, self._unit_loads)
        imbalances = moves.imbalances(loads, ends)
        first = int(imbalances.argmin())
        yield moves.at(first)  # often the only one wanted, which saves the sort
        yield from (moves.at(row) for row in imbalances.argsort(kind="stable")[1:])

    def _step(self, path: list[Transfer], move: Transfer) -> None:
        path.append(self._cluster.move(move.unit, move.target))
        if (reached := self._cluster.imbalance(self._weights)) < self.least - _TOLERANCE:
            self.best, self.least = tuple(path), reached
