"""The best packing so far, and what is proven about the best possible. Threads share it."""

from collections.abc import Callable
from threading import RLock

from solvers.exact.packing import Packing, Rank, Score


class Incumbent:
    """A packing that has been offered is never changed again, so any thread may read it."""

    def __init__(
        self,
        start: Packing,
        tolerated_misses: int = 0,
        on_change: Callable[[], None] = lambda: None,
    ) -> None:
        self.problem = start.problem
        self.goal: Score | None = None
        """If set, only whether each objective can be this good is of interest."""
        self._tolerated, self._on_change = tolerated_misses, on_change
        self._held = start, self.judge(start)
        self._proven: dict[tuple[int, ...], int] = {}
        self._lock = RLock()

    @property
    def best(self) -> Packing:
        return self._held[0]

    @property
    def score(self) -> Score:
        return self._held[1]

    def judge(self, packing: Packing) -> Score:
        """The score, in which soft misses that are tolerated make no difference."""
        score = packing.score()
        return score._replace(misses=max(score.misses, self._tolerated))

    def offer(self, packing: Packing) -> None:
        score = self.judge(packing)
        with self._lock:
            if score < self.score:
                self._held = packing, score
                self._on_change()

    def prove(self, rank: Rank, caps: Score, bound: int) -> None:
        """Note a bound that holds where the earlier objectives are within `caps`."""
        with self._lock:
            if bound > self._proven.get(caps[:rank], 0):
                self._proven[caps[:rank]] = bound
                self._on_change()

    def bound(self, rank: Rank, caps: Score | None = None) -> int:
        """The best bound within `caps`, which are the present score unless they are given."""
        with self._lock:
            now = (caps or self.score)[:rank]
            valid = [
                bound
                for within, bound in self._proven.items()
                if len(within) == rank and all(map(int.__le__, now, within))
            ]
        return max([*valid, self._tolerated if rank == Rank.MISSES else 0])

    def settled(self, rank: Rank) -> bool:
        """Whether nothing more is to be learnt about this objective."""
        with self._lock:
            value, bound = self.score[rank], self.bound(rank)
        if self.goal and (value <= self.goal[rank] or bound > self.goal[rank]):
            return True
        return value <= bound
