"""Each question of `planner moves` as one search, which answers both its trial and its plan."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

from instances.formats.plan import MoveOutcome
from instances.model.cloud import Cloud
from planner.commands.moves.most_guests import RoomPoint, most_guests
from planner.questions.headroom import measure_headroom
from planner.questions.moving import judged
from planner.questions.reclaim import Reclaim, Terms, ask_reclaim, reclaim_briefly
from solvers import Budget, MoveLimits, Standing, make_room, plan_waves, relieve_hosts


class Asked(NamedTuple):
    """What every search is given. In a trial, the cloud has only the earlier days of its load."""

    cloud: Cloud
    today: Standing
    limits: MoveLimits
    budget: Budget
    is_trial: bool = False


class Found(NamedTuple):
    """The outcome of a search, with the extra answers that only some questions give."""

    outcome: MoveOutcome
    reclaim: Reclaim | None = None
    room_curve: Sequence[RoomPoint] = ()


Search = Callable[[Asked], Found]


def fitting(flavor: str, count: int, asked: Asked) -> Found:
    return _judged(asked, _room_for(flavor, count, asked), flavor)


def fitting_most(flavor: str, asked: Asked) -> Found:
    def room_for(count: int, turn: Budget) -> MoveOutcome:
        return _room_for(flavor, count, asked._replace(budget=turn))

    times, most = asked.budget.timetable(today=1, more=9), asked.limits.max_moves or 0
    [now] = measure_headroom(asked.cloud, [{flavor: 1}], asked.today.policy, times["today"])
    outcome, curve = most_guests(room_for, now.policy_fits, most, times["more"])
    return _judged(asked, outcome, flavor)._replace(room_curve=curve)


def emptying(hosts: Collection[str], asked: Asked) -> Found:
    cloud, today, limits, budget, _ = asked
    return _judged(asked, make_room(cloud, today.policy, limits, budget, emptied=hosts))


def upgrading(size: int, asked: Asked) -> Found:
    cloud, today, limits, budget, _ = asked
    return _judged(asked, plan_waves(cloud, today.policy, limits, budget, size=size))


def relieving(asked: Asked) -> Found:
    cloud, today, limits, budget, _ = asked
    return _judged(asked, relieve_hosts(cloud, today.policy, limits, budget))


def reclaiming(terms: Terms, asked: Asked) -> Found:
    """A trial leaves out the bolder plans, which only the page shows."""
    cloud, today, limits, budget, is_trial = asked
    if is_trial:
        return Found(reclaim_briefly(terms, cloud, today, limits, budget))
    found = ask_reclaim(cloud, today, replace(terms, limits=limits), budget)
    return Found(found.outcome, found)


def _room_for(flavor: str, count: int, asked: Asked) -> MoveOutcome:
    cloud, today, limits, budget, _ = asked
    new = [cloud.usual_guest(flavor, name=f"{flavor}-{n + 1}") for n in range(count)]
    return make_room(cloud, today.policy, limits, budget, new)


def _judged(asked: Asked, outcome: MoveOutcome, flavor: str | None = None) -> Found:
    """Only the moves of a trial are used, so it needs no caveats."""
    if asked.is_trial:
        return Found(outcome)
    return Found(judged(asked.cloud, asked.today.policy, outcome, flavor))
