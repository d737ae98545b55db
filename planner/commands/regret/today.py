"""Grades the real placement of the running servers against the best repacking."""

from collections.abc import Iterator
from dataclasses import replace

from instances import (
    PACKINGS,
    Caveat,
    Cloud,
    Figure,
    InputError,
    Objective,
    Range,
    Request,
    bearing,
    doubt_of,
    located,
    merged,
    plain,
    some_of,
)
from planner.boot_options import local_disk_caveats
from planner.commands.capacity.measure import measure_headroom
from planner.commands.capacity.report import ranges
from planner.commands.regret.report import FlavorHeadroom, Repacked, Today
from solvers import Budget, MoveLimits, Policy, existing_violations, has_time, reclaim

# Each is a share of the time that is left when its step starts. Headroom gets the rest.
_SHARE_WITHOUT, _SHARE_WITH_THE_SPARE = 0.22, 0.85
_PASSES = 8  # A repacking reads the whole cloud about so many times, and cannot be stopped in one.
_NOT_REPACKED = Caveat("no time was left to repack the running servers", PACKINGS)
_NO_HEADROOM = Caveat("no time was left to count the headroom")


def grade_today(cloud: Cloud, policy: Policy, budget: Budget) -> Today:
    """The cloud's requests are left out."""
    cloud = cloud.with_requests(())
    with located(file=cloud.source):
        tight, after, also = _repack(cloud, policy, budget.part(_SHARE_WITHOUT), None)
        spare, spared, told = _repack(cloud, policy, budget.part(_SHARE_WITH_THE_SPARE), policy)
    # A plan that keeps the spare is also one without it, and a bound without it holds with it.
    costs = spare.host_cost, tight.host_cost
    if (costs[0].value or 0) < (costs[1].value or 0):
        tight, after = replace(spare, host_cost=replace(costs[0], bound=costs[1].bound)), spared
    spare = replace(spare, host_cost=replace(costs[0], bound=max(c.bound or 0 for c in costs)))
    headroom, of_headroom = _headroom(cloud, after, policy, budget)
    used = {server.placement.host for server in cloud.servers}
    cost = plain(sum(cloud.host_named[name].cost for name in used))
    caveats = merged(told, also, existing_violations(cloud), of_headroom)
    return Today(policy.name, len(used), cost, cloud.cost_unit, spare, tight, headroom, caveats)


def flavors_on_offer(cloud: Cloud) -> Iterator[Request]:
    """A guest of each flavor that can be booted."""
    for flavor in cloud.flavors:
        try:
            yield cloud.guest(flavor.name)
        except InputError:  # `audit` and `capacity` name the flavors that Nova refuses.
            continue


def _repack(
    cloud: Cloud, policy: Policy, budget: Budget, spare: Policy | None
) -> tuple[Repacked, Cloud, tuple[Caveat, ...]]:
    """The figures, the cloud after the moves with every host still on, and the caveats."""
    if not budget.remaining or not has_time(budget, cloud, _PASSES):
        used = {server.placement.host for server in cloud.servers}
        cost = Objective(plain(sum(cloud.host_named[name].cost for name in used)), 0)
        return Repacked(len(used), cost, 0), cloud, (_NOT_REPACKED,)
    outcome = reclaim(cloud, policy.rules, MoveLimits(), budget, spare)
    asked = cloud.with_requests(server.as_request() for server in cloud.servers)
    caveats = bearing(asked, merged(cloud.caveats, outcome.caveats))
    cost, after = outcome.objectives["host_cost"], cloud.move(outcome.plan.moves)
    if Figure.BOUND in doubt_of(caveats):
        cost = replace(cost, bound=0)
    left_on = len(cloud.hosts) - len(outcome.plan.emptied)
    return Repacked(left_on, cost, len(outcome.plan.moves)), after, caveats


def _headroom(
    now: Cloud, after: Cloud, policy: Policy, budget: Budget
) -> tuple[tuple[FlavorHeadroom, ...], tuple[Caveat, ...]]:
    if not budget.remaining or not has_time(budget, now, _PASSES):
        return (), (_NO_HEADROOM,)
    guests = list(flavors_on_offer(now))
    mixes, on_volumes = [{guest.name: 1} for guest in guests], list(local_disk_caveats(now, guests))
    sides: list[list[Range]] = []
    remarks: list[Caveat] = []
    if usual := [flavor for caveat in on_volumes for flavor in caveat.flavors]:
        said = f"headroom assumes a local root disk, which most servers of {some_of(usual)} lack"
        remarks.append(Caveat(f"{said}; see `planner capacity --boot-from-volume`"))
    for cloud, share in (now, 0.5), (after, 1):
        answers = measure_headroom(cloud, mixes, policy, budget.part(share))
        sides.append([ranges(answer, answer.doubt)[1] for answer in answers])
        # The ranges already hold what a caveat leaves open, and it bears on no other figure.
        own = (c for answer in answers for c in answer.caveats if c not in on_volumes)
        remarks += (Caveat(caveat.text) for caveat in own if not caveat.aside)
    names = (guest.name for guest in guests)
    return tuple(map(FlavorHeadroom, names, *sides)), tuple(remarks)
