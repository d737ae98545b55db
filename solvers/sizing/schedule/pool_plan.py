"""One pool's schedules, for the scheduler and at best, or what keeps it from having one."""

from fractions import Fraction
from typing import NamedTuple

from instances.formats.result import Placement
from instances.model.cloud import Cloud
from instances.purchases import Shortfall
from solvers.budget import Budget
from solvers.greedy.policy import Policy
from solvers.sizing.schedule.checks import BestCheck, SchedulerCheck
from solvers.sizing.schedule.model import ScheduleModel
from solvers.sizing.schedule.needs import FleetNeed, Needs
from solvers.sizing.schedule.pools import PoolDemand
from solvers.sizing.schedule.problem import Schedule, ScheduleProblem
from solvers.sizing.schedule.search import ScheduleSearch
from solvers.sizing.schedule.shortfalls import Shortfalls, ample_failure


class PoolPlan(NamedTuple):
    """Without a schedule, a bound of None proves that there is none."""

    name: str
    problem: ScheduleProblem
    needs: Needs
    schedule: Schedule | None
    bound: Fraction | None
    placements: tuple[Placement, ...]
    shortfalls: tuple[Shortfall, ...]


def plan_pool(
    cloud: Cloud, pool: PoolDemand, policy: Policy, budget: Budget
) -> tuple[PoolPlan, PoolPlan]:
    """For the scheduler, and at best. Both do without the new guests that no purchase helps."""
    problem = ScheduleProblem(cloud.only_hosts(pool.hosts), pool.offers, pool.terms, policy)
    shortfalls = Shortfalls(cloud, pool, problem)
    if stuck := tuple(shortfalls.stuck()):
        plan = PoolPlan(pool.name, problem, Needs(problem), None, None, (), stuck)
        return plan, plan
    while True:
        needs = Needs(problem)
        attainable = _attainable(problem, needs, budget.part(0.1))
        own = ScheduleSearch(problem, attainable, SchedulerCheck(problem))
        start = own.start(budget)
        own.find(start, budget.part(0.7))
        if own.best or not (fewer := _with_fewer_guests(problem, needs, own, shortfalls, budget)):
            break
        problem = fewer
    best = ScheduleSearch(problem, attainable, BestCheck(problem))
    times = budget.timetable(packing=3, cheaper_packing=2, scheduler=4, explaining=1)
    if own.best and problem.cost(own.best) == start.bound and own.best == start.schedule:
        best = own
    else:
        best.find(start, times["packing"])
        best.improve(times["cheaper_packing"])
        own.bound = best.bound
        own.improve(times["scheduler"])
    if own.best and (not best.best or problem.cost(own.best) < problem.cost(best.best)):
        best.best, best.check = own.best, own.check

    def planned(search: ScheduleSearch, turn: Budget) -> PoolPlan:
        placements = search.check.placements(search.best) if search.best else ()
        lacks = shortfalls.of(problem, needs, search, turn)
        return PoolPlan(pool.name, problem, needs, search.best, search.bound, placements, lacks)

    return planned(own, budget.part(0.5)), planned(best, budget)


def _attainable(problem: ScheduleProblem, needs: Needs, budget: Budget) -> list[FleetNeed]:
    """The needs, with each margin cut to what can be had in time and within the limits."""
    periods = range(len(problem.periods))
    most = tuple(tuple(most for _, most in problem.bounds(period)) for period in periods)
    if all(offer.limit is None for offer in problem.offers):
        return needs.all(most)
    # The zones share a type's limit, so what each could have alone may be too much for all.
    wanted = (margin.within(most[margin.period]) for margin in needs.margins)
    return needs.all(ScheduleModel(problem, needs.essential).nearest(wanted, budget) or most)


def _with_fewer_guests(
    problem: ScheduleProblem,
    needs: Needs,
    search: ScheduleSearch,
    shortfalls: Shortfalls,
    budget: Budget,
) -> ScheduleProblem | None:
    """The problem that is left if the search found no schedule for want of a host on sale."""
    if not (problem.offers and budget.remaining):
        return None
    failure = search.failure or ample_failure(problem, needs, search.check, budget.part(0.3))
    if not (failure and failure.proven and shortfalls.beyond_help(problem, failure)):
        return None
    search.improve(budget.part(0.1))  # Other hosts may draw guests away from the room that is left.
    return None if search.best else shortfalls.give_up(problem, failure)
