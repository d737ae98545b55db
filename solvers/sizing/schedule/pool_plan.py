"""One pool's schedules, for the scheduler and at best, or what keeps it from having one."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import chain
from math import ceil
from typing import Literal, NamedTuple

from instances.formats.result import Placement
from instances.host_types import HostType
from instances.model.cloud import Cloud
from instances.purchases import PlanTerms, Shortfall
from solvers.budget import Budget
from solvers.greedy.policy import Policy
from solvers.sizing.schedule.checks import BestCheck, Failure, ScheduleCheck, SchedulerCheck
from solvers.sizing.schedule.needs import Needs
from solvers.sizing.schedule.problem import Schedule, ScheduleProblem
from solvers.sizing.schedule.search import ScheduleSearch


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
    name: str,
    cloud: Cloud,
    offers: Sequence[HostType],
    terms: PlanTerms,
    policy: Policy,
    budget: Budget,
) -> tuple[PoolPlan, PoolPlan]:
    """For the scheduler, and at best."""
    problem = ScheduleProblem(cloud, offers, terms, policy)
    needs = Needs(problem)
    own = ScheduleSearch(problem, needs.all, SchedulerCheck(problem))
    best = ScheduleSearch(problem, needs.all, BestCheck(problem))
    if stuck := tuple(_stuck(name, problem)):
        plan = PoolPlan(name, problem, needs, None, None, (), stuck)
        return plan, plan
    start = best.start(budget)
    own.find(start, budget.part(0.7))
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
        if not search.best:
            lacks = _shortfalls(name, problem, needs, type(search.check), turn)
            return PoolPlan(name, problem, needs, None, search.bound, (), tuple(lacks))
        placements = search.check.placements(search.best)
        lacks = chain(_reserve_lacks(name, needs), _early_losses(name, problem, search, turn))
        return PoolPlan(name, problem, needs, search.best, search.bound, placements, tuple(lacks))

    return planned(own, budget.part(0.5)), planned(best, budget)


def _stuck(pool: str, problem: ScheduleProblem) -> Iterator[Shortfall]:
    """The servers that can reach no host that stays, whatever is bought."""
    terms, mobility, cloud = problem.terms, problem.mobility, problem.owned
    for retirement in sorted(terms.retirements, key=lambda entry: entry.month):
        gone = {
            h for other in terms.retirements if other.month <= retirement.month for h in other.hosts
        }
        reach = (
            (s, mobility.targets(s, "move")) for s in cloud.only_hosts(retirement.hosts).servers
        )
        if tied := [s for s, hosts in reach if hosts is not None and hosts <= gone]:
            names = tuple(server.name for server in tied)
            yield Shortfall(pool, retirement.month, "move", tied[0].demand.flavor.name, names)
    if terms.survive_failure:
        reach = ((s, mobility.targets(s, "restart", doubtful=True)) for s in cloud.servers)
        if tied := [s for s, hosts in reach if hosts is not None and hosts <= {s.placement.host}]:
            names = tuple(server.name for server in tied)
            yield Shortfall(pool, 0, "failure", tied[0].demand.flavor.name, names)


def _reserve_lacks(pool: str, needs: Needs) -> Iterator[Shortfall]:
    if needs.short:
        yield Shortfall(pool, needs.short[0], "reserve", zone=needs.short[1])


def _early_losses(
    pool: str, problem: ScheduleProblem, search: ScheduleSearch, budget: Budget
) -> Iterator[Shortfall]:
    """A loss that is not survived in the months before any new host can have arrived."""
    periods = enumerate(zip(problem.periods, search.best or (), strict=True))
    early = [fleet for n, (months, fleet) in periods if not problem.must_survive(n) for _ in months]
    if problem.terms.survive_failure and early:
        monthly = problem.by_month()
        failure = type(search.check)(monthly).failure(tuple(early), budget)
        if failure and failure.homeless:
            yield _shortfall(pool, monthly, failure)


def _shortfalls(
    pool: str, problem: ScheduleProblem, needs: Needs, check: type[ScheduleCheck], budget: Budget
) -> Iterator[Shortfall]:
    """What fails first, month by month, if far more is bought than the needs ask for."""
    monthly = problem.by_month()
    ample = [
        2 + max((2 * ceil(n.amount / n.room[place]) for n in needs.all if n.room[place]), default=0)
        for place in range(len(problem.prices))
    ]
    left = {offer.name: offer.limit for offer in problem.offers if offer.limit is not None}
    for place, offer in enumerate(problem.offers):
        ample[place] = max(0, min(ample[place], left.get(offer.name, ample[place])))
        left |= {offer.name: left[offer.name] - ample[place]} if offer.name in left else {}
    ample[len(problem.offers) :] = [1] * len(problem.retiring)
    schedule = tuple(
        tuple(min(most, n) for (_, most), n in zip(monthly.bounds(month), ample, strict=True))
        for month in range(len(monthly.periods))
    )
    failure = check(monthly).failure(schedule, budget)
    if failure and failure.homeless and failure.proven:
        yield _shortfall(pool, monthly, failure)
    else:
        yield from _reserve_lacks(pool, needs)


def _shortfall(pool: str, monthly: ScheduleProblem, failure: Failure) -> Shortfall:
    running = tuple(guest.name for guest in failure.homeless if guest.name in monthly.server_named)
    cause: Literal["boot", "move", "failure"] = "move" if running else "boot"
    guest = next(g for g in failure.homeless if not running or g.name == running[0])
    found = Shortfall(pool, failure.period, cause, guest.demand.flavor.name, running, guest.zone)
    return replace(found, cause="failure") if failure.after_a_loss else found
