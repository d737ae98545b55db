"""Whether a schedule serves every period: under the scheduler, and at best. All is verified."""

from abc import ABC, abstractmethod
from collections.abc import Hashable
from typing import NamedTuple

from instances.formats.result import Placement
from instances.model.cloud import Cloud, Request
from solvers.budget import Budget
from solvers.exact.subproblems import place_all
from solvers.sizing.admission import admit_by_policy, left_out
from solvers.sizing.purchases import PurchaseCheck
from solvers.sizing.redundancy import RedundancyChecker
from solvers.sizing.schedule.model import ScheduleModel
from solvers.sizing.schedule.problem import Schedule, ScheduleProblem

_MOST_CLOUDS_KEPT = 64


class Failure(NamedTuple):
    """The first period that a schedule is not seen to serve."""

    period: int
    homeless: tuple[Request, ...]
    after_a_loss: bool
    proven: bool


class ScheduleCheck(ABC):
    """It remembers what it has found of each period."""

    def __init__(self, problem: ScheduleProblem) -> None:
        self._problem, self._redundancy = problem, RedundancyChecker(problem.policy)
        self._known: dict[Hashable, tuple[PurchaseCheck, bool]] = {}

    def failure(self, schedule: Schedule, budget: Budget) -> Failure | None:
        for period in range(len(schedule)):
            beginning = schedule[: period + 1]
            if (key := self._key(beginning)) not in self._known:
                if not budget.remaining:
                    return Failure(period, (), False, False)
                self._known[key] = self._serves(beginning, budget)
            found, after_a_loss = self._known[key]
            if not found.passed:
                return Failure(period, found.homeless, after_a_loss, found.passed is False)
        return None

    @abstractmethod
    def placements(self, schedule: Schedule) -> tuple[Placement, ...]:
        """Where the new guests and those of retired hosts are at the end of one that passed."""

    @abstractmethod
    def rule_out(self, model: ScheduleModel, schedule: Schedule, period: int) -> None:
        """Take from the model all that is sure to fail as this schedule does in this period."""

    @abstractmethod
    def _key(self, beginning: Schedule) -> Hashable:
        """All on which the last of these periods depends."""

    @abstractmethod
    def _serves(self, beginning: Schedule, budget: Budget) -> tuple[PurchaseCheck, bool]:
        """Whether the last of these periods is served, and if not whether only a loss fails."""


class BestCheck(ScheduleCheck):
    """Each period packs the guests that came since today anew. More hosts never do worse."""

    def placements(self, schedule: Schedule) -> tuple[Placement, ...]:
        return self._known[self._key(schedule)][0].placements

    def rule_out(self, model: ScheduleModel, schedule: Schedule, period: int) -> None:
        model.rule_out_up_to(period, schedule[period])

    def _key(self, beginning: Schedule) -> Hashable:
        return len(beginning), beginning[-1]

    def _serves(self, beginning: Schedule, budget: Budget) -> tuple[PurchaseCheck, bool]:
        problem, period = self._problem, len(beginning) - 1
        guests = problem.arrivals(range(problem.periods[period].stop))
        cloud, turn = problem.with_fleet(problem.owned, beginning[-1], guests), budget.part(0.25)
        packed = place_all(cloud, cloud.requests, turn.part(0.5))
        if packed.all_fit and problem.must_survive(period):
            return self._redundancy.can_survive(cloud, packed.placements, turn), True
        homeless = left_out(cloud.requests, packed.placements)
        return PurchaseCheck(packed.all_fit, packed.placements, homeless), False


class SchedulerCheck(ScheduleCheck):
    """Each period goes on from where the scheduler left the one before. More hosts may do worse."""

    def __init__(self, problem: ScheduleProblem) -> None:
        super().__init__(problem)
        self._clouds: dict[Schedule, Cloud] = {}

    def placements(self, schedule: Schedule) -> tuple[Placement, ...]:
        periods = (self._known[schedule[: n + 1]][0] for n in range(len(schedule)))
        return tuple({p.request: p for period in periods for p in period.placements}.values())

    def rule_out(self, model: ScheduleModel, schedule: Schedule, period: int) -> None:
        model.rule_out(schedule[: period + 1])

    def _key(self, beginning: Schedule) -> Hashable:
        return beginning

    def _serves(self, beginning: Schedule, budget: Budget) -> tuple[PurchaseCheck, bool]:
        problem, cloud = self._problem, self._start_of(beginning)
        replay = admit_by_policy(cloud, problem.policy, budget)
        if replay.left_out:
            return PurchaseCheck(False if replay.complete else None, (), replay.left_out), False
        if problem.must_survive(len(beginning) - 1):
            return self._redundancy.survives(cloud, replay.valid, budget), True
        return PurchaseCheck(True, replay.valid), False

    def _start_of(self, beginning: Schedule) -> Cloud:
        """The cloud as the last of these periods begins, with that period's requests."""
        if beginning not in self._clouds:
            problem, before, cloud = self._problem, beginning[:-1], self._problem.owned
            if before:
                cloud = self._start_of(before).commit(self._known[before][0].placements)
            if len(self._clouds) == _MOST_CLOUDS_KEPT:
                self._clouds.clear()
            guests = problem.arrivals(problem.periods[len(before)])
            self._clouds[beginning] = problem.with_fleet(cloud, beginning[-1], guests)
        return self._clouds[beginning]
