"""The cheapest schedule that passes a check, with a bound.

The model's cheapest schedule is given more room wherever it fails, until it passes. Cheaper ones
are then tried in order of cost, and each that is ruled out raises the bound.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from fractions import Fraction

from solvers.budget import Budget
from solvers.sizing.schedule.checks import Failure, ScheduleCheck
from solvers.sizing.schedule.model import Candidate, ScheduleModel
from solvers.sizing.schedule.needs import FleetNeed
from solvers.sizing.schedule.problem import Schedule, ScheduleProblem

_MOST_REPAIRS = 12  # A period is given more room this often.
_SECONDS_FOR_A_BOUND, _SECONDS_FOR_A_MODEL = 3, 0.5
_MOST_UNPROVEN = 3
# The cheaper schedules that are tried, times the pool's servers, may come to this many.
_SERVERS_TRIED, _LEAST_TRIED, _MOST_TRIED = 20_000, 6, 2000


class ScheduleSearch:
    """`best` is the cheapest schedule that has passed. A `bound` of None proves that none can."""

    def __init__(
        self, problem: ScheduleProblem, needs: Sequence[FleetNeed], check: ScheduleCheck
    ) -> None:
        self._problem, self._needs, self.check = problem, needs, check
        self._model = ScheduleModel(problem, needs)
        self.best: Schedule | None = None
        self.bound: Fraction | None = Fraction(0)
        self.failure: Failure | None = None
        """The last one that `find` met."""

    def start(self, budget: Budget) -> Candidate:
        """The model's own answer, which holds for any check."""
        return self._model.cheapest(budget.part(0.2, _SECONDS_FOR_A_BOUND, _SECONDS_FOR_A_MODEL))

    def find(self, start: Candidate, budget: Budget) -> None:
        self.bound = start.bound
        if start.schedule:
            self.best = self._repaired(start.schedule, budget)

    def improve(self, budget: Budget) -> None:
        self._postpone(budget.part(0.7))
        before = self.best
        self._try_cheaper(budget.part(0.8))
        if self.best != before:
            self._postpone(budget)

    def _repaired(self, schedule: Schedule | None, budget: Budget) -> Schedule | None:
        model, repairs = ScheduleModel(self._problem, self._needs), Counter[int]()
        while schedule and (failure := self.check.failure(schedule, budget)):
            self.failure = failure
            repairs[failure.period] += 1
            if not failure.homeless or repairs[failure.period] > _MOST_REPAIRS:
                return None
            for need in self._more_room(schedule, failure, 2 ** (repairs[failure.period] // 3)):
                model.require(need)
            # The periods that have passed stay as they are, unless that leaves no schedule.
            kept, turn = schedule[: failure.period], budget.part(most=_SECONDS_FOR_A_MODEL)
            schedule = model.cheapest(turn, kept).schedule
            schedule = schedule or model.cheapest(budget.part(most=_SECONDS_FOR_A_MODEL)).schedule
        return schedule

    def _more_room(self, schedule: Schedule, failure: Failure, times: int) -> Iterator[FleetNeed]:
        problem, fleet = self._problem, schedule[failure.period]
        kinds = {problem.kind_of(guest): guest for guest in failure.homeless}
        for kind, count in Counter(map(problem.kind_of, failure.homeless)).items():
            room = problem.fitting(kinds[kind])
            yield FleetNeed(failure.period, int(room @ fleet) + times * count, room)

    def _postpone(self, budget: Budget) -> None:
        """Let one host after another come later, or never, for as long as the schedule passes."""
        problem = self._problem
        places = sorted(range(len(problem.prices)), key=lambda place: -problem.prices[place])
        changed = True
        while changed:
            changed = False
            for period in reversed(range(len(problem.periods))):
                for place in places:
                    while self.best and budget.remaining:
                        later = self._one_later(self.best, period, place)
                        if not later or self.check.failure(later, budget):
                            break
                        self.best, changed = later, True

    def _one_later(self, schedule: Schedule, period: int, place: int) -> Schedule | None:
        """With one less here until the next purchase, if the model allows that."""
        problem, count, end = self._problem, schedule[period][place], period + 1
        if place < len(problem.offers):
            is_possible = count > (schedule[period - 1][place] if period else 0)
            while end < len(schedule) and not problem.can_buy(end):
                end += 1
        else:
            following = schedule[end][place] if end < len(schedule) else 0
            is_possible = count > max(problem.bounds(period)[place][0], following)
        fewer = ((*fleet[:place], count - 1, *fleet[place + 1 :]) for fleet in schedule[period:end])
        later = *schedule[:period], *fewer, *schedule[end:]
        return later if is_possible and self._model.allows(later) else None

    def _try_cheaper(self, budget: Budget) -> None:
        """A schedule that fails without a proof is passed over, but then the bound stays."""
        problem, unproven = self._problem, 0
        tries = _SERVERS_TRIED // (1 + len(problem.owned.servers))
        for _ in range(max(_LEAST_TRIED, min(tries, _MOST_TRIED))):
            cost = problem.cost(self.best) if self.best else None
            if self.bound in (None, cost) or not budget.remaining or unproven > _MOST_UNPROVEN:
                return
            schedule, bound = self._model.cheapest(budget.part(most=_SECONDS_FOR_A_MODEL), (), cost)
            if not unproven:
                self.bound = cost if bound is None else max(bound, self.bound or bound)
            if not schedule:
                return
            if failure := self.check.failure(schedule, budget):
                unproven += not failure.proven
                self.check.rule_out(self._model, schedule, failure.period)
            else:
                self.best = schedule
