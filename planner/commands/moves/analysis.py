"""Asks one question about moving running servers."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Literal

from instances.errors import InputError
from instances.formats import limits as size_limits
from instances.formats.caveats import Caveat, merged
from instances.formats.plan import MoveOutcome
from instances.model.cloud import Cloud
from instances.model.guests import Request
from instances.model.names import some_of
from planner.commands.moves.most_guests import MOST_NEW_GUESTS, RoomPoint, most_guests
from planner.commands.moves.report import MovesReport
from planner.policies.lookup import PolicySpec, policy_for
from planner.questions.effects import effects_of
from planner.questions.growth import Growth
from planner.questions.headroom import measure_headroom
from planner.questions.load import (
    check_load,
    parse_ceilings,
    try_on_earlier_days,
    unmeasured_caveats,
)
from planner.questions.moving import judged, keeping
from planner.questions.reclaim import Terms, ask_reclaim, parse_reserve, reclaim_briefly
from planner.report.words import counted
from planner.run import listed, run, start_budget, whole_number
from planner.sources import InstanceSource, load_running
from solvers import Budget, MoveLimits, Policy, Standing, existing_violations, make_room, plan_waves


def moves(
    instance: InstanceSource,
    *,
    fit: str | None = None,
    count: int | Literal["max"] | None = None,
    empty: str | Sequence[str] = (),
    reclaim: bool = False,
    spare: int | None = None,
    reserve: float | str | None = None,
    ceiling: float | str | None = None,
    memory_ceiling: float | str | None = None,
    allow_downtime: bool = False,
    waves: int | None = None,
    minimize: Literal["moves", "memory"] = "moves",
    max_moves: int | None = None,
    max_fill: float = 1,
    keep: str | Sequence[str] = (),
    live_only: bool = False,
    growth: float | None = None,
    months: int | None = None,
    qdevice: bool = False,
    policy: PolicySpec | None = None,
    release: str | None = None,
    time_limit: float = 60,
    workers: int | None = None,
    seed: int = 0,
) -> MovesReport:
    """The fewest moves after which `count` guests of the flavor `fit` fit, or hosts are `empty`.

    A `count` of "max" asks for the most guests that `max_moves` moves make room for.
    `reclaim` switches off hosts at the least remaining cost. Its `spare` is 1 by default, or 0, and
    its `reserve` is a share or "none". `waves` drains every host, at most that many at a time.
    Where load is measured, no move takes a host past its `ceiling`, which is a share or "none".
    """
    budget = start_budget(time_limit, workers, seed)
    if (fit is not None) + bool(empty) + bool(reclaim) + (waves is not None) != 1:
        raise InputError("ask one question: --fit FLAVOR, --empty NAME, --reclaim or --waves N")
    if not reclaim and (spare is not None or reserve is not None or allow_downtime):
        raise InputError("--spare, --reserve and --allow-downtime go only with --reclaim")
    if live_only and allow_downtime:
        raise InputError("give --live-only or --allow-downtime, not both")
    if count is not None and fit is None:
        raise InputError("--count says how many guests --fit makes room for")
    spared = bool(whole_number("the spare", 1 if spare is None else spare, 0, 1))
    if count != "max":
        count = whole_number("the count", 1 if count is None else count, 1, MOST_NEW_GUESTS)
    elif max_moves is None:
        raise InputError("--count max needs --max-moves, the moves that you are willing to make")
    terms = Terms(spared, parse_reserve(reserve), Growth.asked(growth, months), allow_downtime)
    cloud = load_running(instance, qdevice)
    chosen = policy_for(cloud, policy, release)
    asked = _limits(minimize, max_moves, max_fill, live_only)
    asked = replace(asked, ceilings=parse_ceilings(ceiling, memory_ceiling))
    search, question = None, "switching off hosts"
    if fit is not None:
        search = partial(make_room, new=_guests(cloud, fit, 1 if count == "max" else count))
        many = "the most guests" if count == "max" else counted(count, "guest")
        question = f"room for {many} of {fit}"
    elif waves is not None:
        size = whole_number("the hosts in a wave", waves, 1, size_limits.HOSTS)
        search = partial(plan_waves, size=size)
        question = f"an upgrade of {counted(size, 'host')} at a time"
    elif empty:
        search = partial(make_room, emptied=cloud.hosts_within(listed(empty)))
        question = f"emptying {some_of(listed(empty))}"

    def try_out(cloud: Cloud, today: Standing, limits: MoveLimits, turn: Budget) -> MoveOutcome:
        if fit is not None and count == "max":
            return _most_guests(cloud, chosen, limits, fit, turn)[0]
        if search:
            return search(cloud, chosen, limits, turn)
        return reclaim_briefly(terms, cloud, today, limits, turn)

    def answer() -> MovesReport:
        today, measured = Standing(cloud, chosen, budget.seed), bool(cloud.measured)
        # --reclaim gets nearly all the time: it has no plan until one passes every check.
        times = budget.timetable(
            trial=3 * measured, search=7, load=0.2 * measured, effects=1 if search else 0.1
        )
        limits, found = keeping(asked, cloud, today.pools, listed(keep)), None
        trial = try_on_earlier_days(cloud, today, limits, try_out, times["trial"], ceiling is None)
        limits, searching = trial.limits, times["search"]
        curve: Sequence[RoomPoint] = ()
        if fit is not None and count == "max":
            outcome, curve = _most_guests(cloud, chosen, limits, fit, searching)
        elif search:
            outcome = judged(cloud, chosen, search(cloud, chosen, limits, searching), fit)
        else:
            found = ask_reclaim(cloud, today, replace(terms, limits=limits), searching)
            outcome = found.outcome
        plan, remarks = outcome.plan, [*existing_violations(cloud), *unmeasured_caveats(cloud)]
        load = check_load(today, plan if outcome.has_plan else None, trial, times["load"])
        if cloud.requests and (search or terms.reserve is None):
            remarks.append(Caveat(f"pending requests are left out ({len(cloud.requests):,})"))
        effects = effects_of(today, plan, terms.growth, budget) if outcome.has_plan else ()
        fields = vars(replace(outcome, caveats=merged(outcome.caveats, remarks)))
        return MovesReport(
            **fields,
            cloud=cloud,
            policy=chosen.name,
            question=question,
            pools=effects,
            load=load,
            terms=terms,
            reclaim=found,
            room_curve=tuple(curve),
        )

    return run(budget, answer)


def _guests(cloud: Cloud, flavor: str, count: int) -> list[Request]:
    return [cloud.usual_guest(flavor, name=f"{flavor}-{n + 1}") for n in range(count)]


def _most_guests(
    cloud: Cloud, policy: Policy, limits: MoveLimits, flavor: str, budget: Budget
) -> tuple[MoveOutcome, Sequence[RoomPoint]]:
    def room_for(count: int, turn: Budget) -> MoveOutcome:
        return make_room(cloud, policy, limits, turn, _guests(cloud, flavor, count))

    times = budget.timetable(today=1, more=9)
    [today] = measure_headroom(cloud, [{flavor: 1}], policy, times["today"])
    outcome, curve = most_guests(room_for, today.policy_fits, limits.max_moves or 0, times["more"])
    return judged(cloud, policy, outcome, flavor), curve


def _limits(
    minimize: Literal["moves", "memory"], max_moves: int | None, max_fill: float, live_only: bool
) -> MoveLimits:
    if minimize not in ("moves", "memory"):
        raise InputError(f"a plan minimises 'moves' or 'memory'; got {minimize!r}")
    if max_moves is not None:
        max_moves = whole_number("the most moves", max_moves, 0, size_limits.GUESTS)
    if not isinstance(max_fill, Real) or not 0 < max_fill <= 1:
        raise InputError(f"the fill must be above 0 and at most 1, as in 0.9; got {max_fill!r}")
    return MoveLimits(minimize, max_moves, float(max_fill), live_only=live_only)
