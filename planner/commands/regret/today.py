"""Grades the real placement of the running servers against the best repacking."""

from dataclasses import replace

from instances.errors import located
from instances.formats.caveats import PACKINGS, Caveat, merged
from instances.formats.doubt import Range
from instances.formats.plan import Ceilings
from instances.formats.result import Objective
from instances.model.cloud import Cloud
from planner.commands.regret.report import FlavorHeadroom, Repacked, Today
from planner.questions.headroom import measure_headroom, ranges
from planner.questions.reclaim import Terms, ask_reclaim, cost_today
from solvers import Budget, MoveLimits, Policy, Standing, existing_violations, has_time

# A repacking reads the whole cloud about this many times, and cannot be stopped in one.
_PASSES = 8
_NOT_REPACKED = Caveat("no time was left to repack the running servers", PACKINGS)
_NO_HEADROOM = Caveat("no time was left to count the headroom")


def grade_today(cloud: Cloud, policy: Policy, budget: Budget) -> Today:
    """The best plans are those of `planner moves --reclaim`. The cloud's requests are left out."""
    cloud = cloud.with_requests(())
    bare = Terms(spare=False, reserve=None, limits=MoveLimits(ceilings=Ceilings(None)))
    times = budget.timetable(tight=22, safe=66, headroom=12)
    with located(file=cloud.source):
        standing = Standing(cloud, policy, budget.seed)
        tight, after, of_tight = _repack(cloud, standing, bare, times["tight"])
        safe, spared, of_safe = _repack(cloud, standing, Terms(), times["safe"])
    # A safe plan is also one by allocations alone, and a bound by allocations holds for it.
    costs = safe.host_cost, tight.host_cost
    if (costs[0].value or 0) < (costs[1].value or 0):
        tight, after = replace(safe, host_cost=replace(costs[0], bound=costs[1].bound)), spared
    safe = replace(safe, host_cost=replace(costs[0], bound=max(c.bound or 0 for c in costs)))
    headroom, of_headroom = _headroom(cloud, after, policy, times["headroom"])
    caveats = merged(of_safe, of_tight, existing_violations(cloud), of_headroom)
    return Today(policy.name, *cost_today(cloud), cloud.cost_unit, safe, tight, headroom, caveats)


def _repack(
    cloud: Cloud, standing: Standing, terms: Terms, budget: Budget
) -> tuple[Repacked, Cloud, tuple[Caveat, ...]]:
    """The figures, the cloud after the moves with every host still on, and the caveats."""
    hosts, today = cost_today(cloud)
    in_time = cloud.hosts and budget.remaining and has_time(budget, cloud, _PASSES)
    outcome = ask_reclaim(cloud, standing, terms, budget, beyond=False).outcome if in_time else None
    if not (outcome and outcome.has_plan):
        return Repacked(hosts, Objective(today, 0), 0), cloud, (_NOT_REPACKED,)
    cost, plan = outcome.objectives["host_cost"], outcome.plan
    repacked = Repacked(
        hosts - len(plan.emptied), Objective(cost.value, cost.bound or 0), len(plan.moves)
    )
    return repacked, cloud.move(plan.moves), outcome.caveats


def _headroom(
    now: Cloud, after: Cloud, policy: Policy, budget: Budget
) -> tuple[tuple[FlavorHeadroom, ...], tuple[Caveat, ...]]:
    if not budget.remaining or not has_time(budget, now, _PASSES):
        return (), (_NO_HEADROOM,)
    names = [guest.name for guest in now.usual_guests()]
    mixes, sides, remarks = [{name: 1} for name in names], list[list[Range]](), list[Caveat]()
    for cloud, turn in budget.each([now, after]):
        answers = measure_headroom(cloud, mixes, policy, turn)
        sides.append([ranges(answer, answer.doubt)[1] for answer in answers])
        # The ranges already hold what a caveat leaves open, and it bears on no other figure.
        own = (caveat for answer in answers for caveat in answer.caveats)
        remarks += (Caveat(caveat.text) for caveat in own if not caveat.aside)
    return tuple(map(FlavorHeadroom, names, *sides)), tuple(remarks)
