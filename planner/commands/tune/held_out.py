"""Judges settings on the arrivals that the search did not see."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

from planner.commands.tune.replays import Replayer, ReplaySummary
from planner.commands.tune.report import SIGNIFICANCE, PairedTest
from planner.commands.tune.space import Settings, Space
from planner.commands.tune.split import Split
from planner.questions.regret.optimum import Loss, loss_of
from solvers import Budget

Replays = Sequence[ReplaySummary]

# Several candidates share the level of significance, or chance would favour one of them. The
# runners-up in training split this much of it, and the search's choice keeps the rest.
_LEVEL_FOR_THE_OTHERS = 0.01


@dataclass(frozen=True)
class Judged:
    """One candidate beside the present settings, on the held-out orders that it finished."""

    settings: Settings
    replays: Replays
    test: PairedTest
    change_in_loss: Loss
    """The mean for each objective. It is negative where the candidate does better."""
    carries_load: bool = True
    """It is false if the settings overload hosts, or if there was no time to find out."""

    @property
    def improves(self) -> bool:
        no_loss = self.change_in_loss <= (0,) * len(self.change_in_loss)
        return self.test.passed and no_loss and self.carries_load


class HeldOut:
    """The held-out arrivals, and what the present settings make of them."""

    def __init__(self, space: Space, split: Split, replayer: Replayer, budget: Budget) -> None:
        self._space, self._split, self._replayer, self._budget = space, split, replayer, budget
        [self.present] = self._replay([space.present])

    def judge(self, candidates: Sequence[Settings], ranks: Sequence[str]) -> list[Judged]:
        """Those for which there is time. The first is the search's choice, and is always tried."""
        if not candidates or not self.present:
            return []
        chosen, *others = candidates
        levels = [SIGNIFICANCE - _LEVEL_FOR_THE_OTHERS * bool(others)]
        levels += [_LEVEL_FOR_THE_OTHERS / len(others) for _ in others]
        each = self._replayer.seconds_for(len(self.present))
        while others and each * (1 + len(others)) > self._budget.remaining:
            others.pop()
        replayed = zip(candidates, self._replay([chosen, *others]), levels, strict=False)
        return [self._judged(*found, ranks) for found in replayed if found[1]]

    def no_change(self, ranks: Sequence[str]) -> Judged:
        """The present settings against themselves, for a report that has no candidate."""
        return self._judged(self._space.present, self.present, SIGNIFICANCE, ranks)

    def _replay(self, candidates: Sequence[Settings]) -> list[Replays]:
        self._budget.announce("replaying the held-out arrivals")
        orders = self._split.held_out
        seeded = list(enumerate(orders, self._budget.seed + len(self._split.training)))
        policies = map(self._space.policy_with, candidates)
        done = self._replayer.finished([(c, p, seed) for p in policies for seed, c in seeded])
        return [done[n * len(orders) : (n + 1) * len(orders)] for n in range(len(candidates))]

    def _judged(
        self, settings: Settings, replays: Replays, level: float, ranks: Sequence[str]
    ) -> Judged:
        pairs = list(zip(self.present, replays, strict=False))
        change = {
            name: fmean([new.figures[name] - old.figures[name] for old, new in pairs] or [0])
            for name in ranks
        }
        test = PairedTest.of(list(self._gains(pairs, ranks)), level)
        return Judged(settings, replays[: len(pairs)], test, loss_of(change, ranks))

    def _gains(self, pairs: Sequence[Replays], ranks: Sequence[str]) -> Iterator[float]:
        """By period, or by order in the highest objective that differs."""
        if self._split.periods and pairs:
            named = self._split.held_out[0].request_named
            old, new = ({p.request for p in replay.valid} for replay in pairs[0])
            for period in self._split.periods:
                yield float(sum(named[n].value * ((n in new) - (n in old)) for n in period))
            return
        for pair in pairs:
            losses = zip(*(loss_of(replay.figures, ranks) for replay in pair), strict=True)
            yield next((was - now for was, now in losses if was != now), 0)


def best_first(judged: Sequence[Judged]) -> list[Judged]:
    """Those that improve lead, by their gain. Of equal ones, the earlier stays in front."""
    return sorted(judged, key=lambda one: (not one.improves, one.change_in_loss))
