"""Asks one question about moving running servers."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Literal, NamedTuple

from instances.errors import InputError
from instances.formats import limits as size_limits
from instances.formats.caveats import Caveat, merged
from instances.formats.plan import MoveOutcome
from instances.model.cloud import Cloud
from instances.model.names import some_of
from planner.commands.moves import searches
from planner.commands.moves.most_guests import MOST_NEW_GUESTS
from planner.commands.moves.report import MovesReport
from planner.commands.moves.searches import Asked, Search
from planner.policies.lookup import PolicySpec, policy_for
from planner.questions.effects import effects_of
from planner.questions.growth import Growth
from planner.questions.load import (
    ceilings_for,
    check_load,
    require_load,
    try_on_earlier_days,
    unmeasured_caveats,
)
from planner.questions.moving import keeping
from planner.questions.reclaim import Terms, parse_reserve
from planner.report.words import counted
from planner.run import listed, run, start_budget, whole_number
from planner.sources import InstanceSource, load, load_running
from solvers import Budget, MoveLimits, Policy, Standing, existing_violations


class _Question(NamedTuple):
    words: str
    search: Search
    keeps_ceiling: bool = False
    """Whether the ceiling stays as it is, whatever the trial shows."""
    reclaims: bool = False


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
    relieve: bool = False,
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
    `relieve` brings every host under that ceiling, or else as many as it can.
    """
    budget = start_budget(time_limit, workers, seed)
    if (fit is not None) + bool(empty) + bool(reclaim) + (waves is not None) + bool(relieve) != 1:
        raise InputError(
            "ask one question: --fit FLAVOR, --empty NAME, --reclaim, --waves N or --relieve"
        )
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
    cloud = load_running(start := load(instance), qdevice)
    chosen = policy_for(cloud, policy, release)
    terms = Terms(spared, parse_reserve(reserve), None, allow_downtime)
    if growth is not None or months is not None:
        terms = replace(terms, growth=Growth.asked(growth, months, start, Standing(cloud, chosen)))
    asked = _limits(minimize, max_moves, max_fill, live_only)
    asked = replace(asked, ceilings=ceilings_for(cloud, ceiling, memory_ceiling))
    if relieve:
        require_load(cloud, "--relieve")
        if not (asked.ceilings.cpu or asked.ceilings.memory):
            raise InputError("--relieve needs a ceiling; give --ceiling a share such as 80%")
        question = _Question("relieving hot hosts", searches.relieving, keeps_ceiling=True)
    elif fit is not None:
        question = _room_question(cloud, fit, count)
    elif waves is not None:
        size = whole_number("the hosts in a wave", waves, 1, size_limits.HOSTS)
        words = f"an upgrade of {counted(size, 'host')} at a time"
        question = _Question(words, partial(searches.upgrading, size))
    elif empty:
        search = partial(searches.emptying, cloud.hosts_within(listed(empty)))
        question = _Question(f"emptying {some_of(listed(empty))}", search)
    else:
        search = partial(searches.reclaiming, terms)
        question = _Question("switching off hosts", search, reclaims=True)
    if ceiling is not None:
        question = question._replace(keeps_ceiling=True)
    return run(budget, lambda: _answer(question, cloud, chosen, asked, listed(keep), terms, budget))


def _answer(
    question: _Question,
    cloud: Cloud,
    policy: Policy,
    asked: MoveLimits,
    keep: Sequence[str],
    terms: Terms,
    budget: Budget,
) -> MovesReport:
    def try_out(earlier: Cloud, then: Standing, limits: MoveLimits, turn: Budget) -> MoveOutcome:
        return question.search(Asked(earlier, then, limits, turn, is_trial=True)).outcome

    today, measured = Standing(cloud, policy, budget.seed), bool(cloud.measured)
    # --reclaim gets nearly all the time: it has no plan until one passes every check.
    times = budget.timetable(
        trial=3 * measured, search=7, load=0.2 * measured, effects=0.1 if question.reclaims else 1
    )
    limits, adapt = keeping(asked, cloud, today.pools, keep), not question.keeps_ceiling
    trial = try_on_earlier_days(cloud, today, limits, try_out, times["trial"], adapt)
    outcome, reclaim, curve = question.search(Asked(cloud, today, trial.limits, times["search"]))
    plan, remarks = outcome.plan, [*existing_violations(cloud), *unmeasured_caveats(cloud)]
    remarks += terms.growth.caveats if terms.growth else ()
    if cloud.measured and limits.ceilings.memory:
        remarks += unmeasured_caveats(cloud, "memory")
    load = check_load(today, plan if outcome.has_plan else None, trial, times["load"])
    if cloud.requests and not (question.reclaims and terms.reserve is not None):
        remarks.append(Caveat(f"pending requests are left out ({len(cloud.requests):,})"))
    return MovesReport(
        **vars(replace(outcome, caveats=merged(outcome.caveats, remarks))),
        cloud=cloud,
        policy=policy.name,
        question=question.words,
        pools=effects_of(today, plan, terms.growth, budget) if outcome.has_plan else (),
        load=load,
        terms=terms,
        reclaim=reclaim,
        room_curve=tuple(curve),
    )


def _room_question(cloud: Cloud, flavor: str, count: int | Literal["max"]) -> _Question:
    cloud.usual_guest(flavor)  # An unknown flavor is refused before any search.
    if count == "max":
        words = f"room for the most guests of {flavor}"
        return _Question(words, partial(searches.fitting_most, flavor))
    words = f"room for {counted(count, 'guest')} of {flavor}"
    return _Question(words, partial(searches.fitting, flavor, count))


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
