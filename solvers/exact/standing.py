"""Where a search stands: the best packing so far, and what is proven about the best possible."""

from solvers.exact.packing import Packing, Rank, Score


class Standing:
    def __init__(self, start: Packing, tolerated_misses: int = 0) -> None:
        self.problem, self.best = start.problem, start
        self._tolerated = tolerated_misses
        self._proven: dict[tuple[int, ...], int] = {}

    def judge(self, packing: Packing) -> Score:
        """The score, in which soft misses that are tolerated make no difference."""
        score = packing.score()
        return score._replace(misses=max(score.misses, self._tolerated))

    @property
    def score(self) -> Score:
        return self.judge(self.best)

    def offer(self, packing: Packing) -> None:
        if self.judge(packing) < self.score:
            self.best = packing

    def context(self, rank: Rank) -> tuple[int, ...]:
        """The best values of the earlier objectives, within which this one is minimised."""
        return self.score[:rank]

    def prove(self, rank: Rank, bound: int) -> None:
        """Note a bound that holds in the present context."""
        self._proven[self.context(rank)] = max(bound, self.bound(rank))

    def bound(self, rank: Rank) -> int:
        """A bound from a wider context holds in a narrower one too."""
        now = self.context(rank)
        valid = (
            bound
            for caps, bound in self._proven.items()
            if len(caps) == rank and all(value <= cap for value, cap in zip(now, caps, strict=True))
        )
        return max([*valid, self._tolerated if rank == Rank.MISSES else 0])
