"""Judges cures on the arrivals that no search saw."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

from planner.commands.tune.cures import Cure
from planner.commands.tune.replays import Replayer, ReplayJob, ReplaySummary
from planner.commands.tune.report import SIGNIFICANCE, PairedTest
from planner.commands.tune.split import Split
from planner.questions.regret.optimum import Loss, loss_of
from solvers import Budget

Replays = Sequence[ReplaySummary]

_SHARE_OF_THE_FIRST = 0.8  # Of a level that is not shared evenly, the first cure gets this much.


@dataclass(frozen=True, eq=False)
class Judged:
    """One cure beside the present settings, on the held-out orders that it finished."""

    cure: Cure
    replays: Replays
    test: PairedTest
    change_in_loss: Loss
    """The mean for each objective. It is negative where the cure does better."""

    @property
    def gains(self) -> bool:
        return self.test.passed and self.change_in_loss <= (0,) * len(self.change_in_loss)


class HeldOut:
    """The held-out arrivals, and what the present settings make of them."""

    def __init__(self, present: Cure, split: Split, replayer: Replayer, budget: Budget) -> None:
        self._split, self._replayer = split, replayer
        [self.present] = self._replay([present], len(split.held_out), budget)

    def judge(self, cures: Sequence[Cure], ranks: Sequence[str], budget: Budget) -> list[Judged]:
        """Those for which there is time, the best first. Of equal ones, the simplest leads.

        The weighers replay slowly, so they come last, and get as many orders as time allows.
        """
        levels = _levels(cures, len(self._split.periods) or len(self.present))
        slow, judged = [cure for cure in cures if cure.kind == "weigher"], []
        for group in ([cure for cure in cures if cure not in slow], slow):
            replayed = zip(group, self._replay(group, len(self.present), budget), strict=True)
            judged += [self._judged(c, found, levels[c], ranks) for c, found in replayed if found]
        return sorted(judged, key=lambda one: (one.change_in_loss, one.cure.complexity))

    def simplest(self, ranked: Sequence[Judged], ranks: Sequence[str]) -> Judged | None:
        """The simplest cure that the best one does not beat beyond noise."""
        as_good = (
            one
            for one in ranked
            if not PairedTest.of(list(self._gains(one.replays, ranked[0].replays, ranks))).passed
        )
        return min(as_good, key=lambda one: one.cure.complexity, default=None)

    def _replay(self, cures: Sequence[Cure], orders: int, budget: Budget) -> list[Replays]:
        """Every cure replays an order before any starts the next, so all get equally far."""
        budget.announce("replaying the held-out arrivals")
        seeded = enumerate(self._split.held_out[:orders], budget.seed + len(self._split.training))
        jobs = [ReplayJob(o, c.policy, seed, c.aggregates) for seed, o in seeded for c in cures]
        done = self._replayer.finished(jobs, budget)
        return [done[n :: len(cures)] for n in range(len(cures))]

    def _judged(self, cure: Cure, replays: Replays, level: float, ranks: Sequence[str]) -> Judged:
        pairs = list(zip(self.present, replays, strict=False))
        change = {n: fmean(new.figures[n] - old.figures[n] for old, new in pairs) for n in ranks}
        test = PairedTest.of(list(self._gains(self.present, replays, ranks)), level)
        return Judged(cure, replays, test, loss_of(change, ranks))

    def _gains(self, before: Replays, after: Replays, ranks: Sequence[str]) -> Iterator[float]:
        """By period, or by order in the highest objective that differs."""
        if self._split.periods:
            named = self._split.held_out[0].request_named
            old, new = ({p.request for p in replays[0].valid} for replays in (before, after))
            for period in self._split.periods:
                yield float(sum(named[n].value * ((n in new) - (n in old)) for n in period))
            return
        for pair in zip(before, after, strict=False):
            losses = zip(*(loss_of(replay.figures, ranks) for replay in pair), strict=True)
            yield next((was - now for was, now in losses if was != now), 0)


def _levels(cures: Iterable[Cure], pairs: int) -> dict[Cure, float]:
    """Each cure's part of the level of significance, or chance would favour one of them.

    The kinds share it evenly, unless so few pairs could then pass no test. Within a kind, the best
    in training comes first.
    """
    kinds: dict[str, list[Cure]] = {}
    for cure in cures:
        kinds.setdefault(cure.name, []).append(cure)
    even = [SIGNIFICANCE / len(kinds) for _ in kinds]
    can_pass = all(0.5**pairs <= _SHARE_OF_THE_FIRST * level for level in even)
    shares = even if can_pass else _favouring_the_first(SIGNIFICANCE, len(kinds))
    levels: dict[Cure, float] = {}
    for alike, share in zip(kinds.values(), shares, strict=True):
        levels |= zip(alike, _favouring_the_first(share, len(alike)), strict=True)
    return levels


def _favouring_the_first(level: float, count: int) -> list[float]:
    first = level * _SHARE_OF_THE_FIRST if count > 1 else level
    return [first, *((level - first) / (count - 1) for _ in range(count - 1))]
