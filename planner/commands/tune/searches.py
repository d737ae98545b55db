"""Shares the time for searching among the multipliers, the aggregate and the weigher."""

from dataclasses import dataclass, field
from typing import NamedTuple

from instances.formats.caveats import Caveat
from instances.model.cloud import Cloud
from instances.resolve import as_it_runs
from planner.commands.tune.cures import Cure
from planner.commands.tune.few_changes import shortlist
from planner.commands.tune.fitting import fit_weighers
from planner.commands.tune.replays import Replayer
from planner.commands.tune.reserving import Reserver
from planner.commands.tune.search import Tuner
from planner.commands.tune.space import Space
from planner.commands.tune.split import Split
from solvers import Budget, NovaPolicy, WeigherFitter

_WEIGHERS_IN_REPLAYS = 8  # Two weighers take about as long as this many replays without one.
_ORDERS_TO_PASS = 7  # With fewer, no sign test reaches a quarter of the level.


class Effort(NamedTuple):
    """What the user asks of the searches."""

    trials: int
    max_changes: int | None
    always_fit: bool


@dataclass
class CureSearches:
    """The searches for each kind of cure. None of them sees the held-out arrivals."""

    whole: Cloud
    space: Space
    split: Split
    effort: Effort
    loses_guests: bool
    """Whether the present settings may admit less than the optimum."""
    affordable_replays: float
    """The time allowed for judging, counted in replays of the present settings."""
    caveats: list[Caveat] = field(default_factory=list)

    @property
    def reserves(self) -> bool:
        return isinstance(self.space.policy, NovaPolicy) and self.loses_guests

    @property
    def fits(self) -> bool:
        """Unasked, a weigher is fitted only if there is time for it to pass the test."""
        orders = min(len(self.split.held_out), _ORDERS_TO_PASS)
        in_time = orders * _WEIGHERS_IN_REPLAYS <= self.affordable_replays
        return self.effort.always_fit or (self._may_advise_weigher and in_time)

    @property
    def _may_advise_weigher(self) -> bool:
        """It changes more options than `max_changes` is meant to allow."""
        return self.reserves and not self.effort.max_changes

    @property
    def replays_to_judge(self) -> int:
        """The time that the cures take on each order, in replays of the present settings."""
        multipliers = 3 if self.effort.max_changes else 1
        return multipliers + self.reserves + _WEIGHERS_IN_REPLAYS * self.fits

    def run(self, tuner: Tuner, replayer: Replayer, budget: Budget) -> list[Cure]:
        """The simplest kind first, and within a kind the best in training."""
        if self.fits and budget.remaining:
            WeigherFitter.prepare()
        times = budget.timetable(multipliers=4, aggregate=self.reserves, weigher=4 * self.fits)
        cures, present = self._multipliers(tuner, times["multipliers"]), self.space.policy
        if not isinstance(present, NovaPolicy):
            return cures
        if self.reserves:
            cures += self._aggregate(present, replayer, times["aggregate"])
        if self.fits:
            weighers, caveats = fit_weighers(self.split.training[0], present, times["weigher"])
            cures += weighers
            self.caveats += caveats
        elif self._may_advise_weigher:
            text = "there is no time to judge a fitted weigher; --weigher DIR allows more"
            self.caveats.append(Caveat(text))
        return cures

    def _multipliers(self, tuner: Tuner, budget: Budget) -> list[Cure]:
        space, (trials, max_changes, _) = self.space, self.effort
        if max_changes:
            listed = shortlist(tuner, space, max_changes, trials, budget)
        else:
            listed = list(filter(space.changes, [tuner.best(trials, budget)]))
        if tuner.cut_short:
            text = f"the time limit cut the search short, after {tuner.trials:,} trials"
            self.caveats.append(Caveat(text))
        return list(map(space.cure, listed))

    def _aggregate(self, present: NovaPolicy, replayer: Replayer, budget: Budget) -> list[Cure]:
        if not budget.remaining:
            self.caveats.append(Caveat("no time was left to choose hosts to reserve"))
            return []
        reserver = Reserver(present, self.split, as_it_runs(self.whole), replayer)
        cure = reserver.best(budget)
        if reserver.cut_short:
            self.caveats.append(Caveat("the time limit cut the choice of hosts to reserve short"))
        return [cure] if cure else []
