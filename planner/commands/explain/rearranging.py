"""Fixes that take a search: moving running servers, and laying idle MIG cards out anew.

The solvers only propose. As with every other fix, a replay decides.
"""

from dataclasses import replace

import solvers  # Its searches are loaded on first use, since OR-Tools is slow to load.
from instances.formats.caveats import doubt_of
from instances.formats.doubt import Figure
from instances.formats.plan import Move
from instances.mig_layouts import idle_cards, layout_words, relaid
from instances.model.cloud import Cloud
from instances.model.hardware import is_gpu_class
from instances.model.names import some_of
from instances.model.relevance import judge_caveats
from planner.commands.explain.changes import Change
from planner.commands.explain.fixes import FixSearch, lands_alone
from planner.commands.explain.question import landed
from planner.commands.explain.report import Fix
from planner.report.words import counted
from solvers import Budget

_MOST_NAMED = 3  # A summary names no more moves or cards.


def fewest_moves(search: FixSearch) -> tuple[Fix | None, bool]:
    """The fix, and whether time ran out with neither a plan nor a proof that there is none."""
    cloud, origin = search.replay.cloud, search.subject.origin
    if not cloud.servers or not search.budget.remaining or not lands_alone(search, cloud.hosts):
        return None, False
    if not _has_time(search):
        return None, True
    busy = _with_other_guests(search)
    kept = {server.name for server in busy.servers[len(cloud.servers) :]}
    kept |= {search.replay.move.server.name} if search.replay.move else set()
    # No server is sent to a host that only looks free.
    closed = {
        *search.repairs.shortfalls,
        *([origin.host] if origin and not origin.may_stay else []),
    }
    group = search.subject.group
    if group and group.must_be_together:  # `make_room` takes no new member of such a group.
        group = None
    new = [replace(r, group=group, origin=None, arrive=0, depart=None) for r in search.wanted]
    outcome = solvers.make_room(
        busy.disable_hosts(closed),
        search.policy,
        solvers.MoveLimits(keep=frozenset(kept)),
        _time_to_search(search),
        new,
    )
    if not (moves := outcome.plan.moves):
        return None, outcome.status == "unknown"
    # A proof holds only if the search was asked the very question.
    same = len(busy.servers) == len(cloud.servers) and not closed and not cloud.is_timed
    doubt = doubt_of(judge_caveats(cloud, (*cloud.caveats, *outcome.caveats)))
    proven = same and outcome.status == "optimal" and Figure.BOUND not in doubt
    notes = ["no fewer will do" if proven else "fewer may do"]
    if stopped := sum(move.downtime for move in moves):
        notes.append(f"{stopped:,} with downtime")
    listed = some_of(map(_in_words, moves), _MOST_NAMED)
    summary = f"Move {listed} ({counted(len(moves), 'move')}; {'; '.join(notes)})"
    fix = search.fix(Change("moves", summary, rebuild=lambda today: today.move(moves)))
    return fix and replace(fix, moves=moves), False


def new_layouts(search: FixSearch) -> Fix | None:
    demand = search.subject.demand
    if not (demand.devices or any(map(is_gpu_class, demand.resources))):
        return None
    if not idle_cards(search.replay.cloud) or not _has_time(search):
        return None
    cloud = _with_other_guests(search).with_requests(search.wanted).under(search.policy.rules)
    changes = solvers.best_layouts(cloud, _time_to_search(search)).changes
    cards = [
        f"{host}/{card} as {layout_words(layout)}"
        for host, layouts in changes.items()
        for card, layout in layouts.items()
    ]
    if not cards:
        return None
    what = f"{counted(len(cards), 'idle card')} anew (see `planner layouts`)"
    summary = f"Lay out {what}, {some_of(cards, _MOST_NAMED)}"
    return search.fix(Change("layouts", summary, rebuild=lambda today: relaid(today, changes)))


def _time_to_search(search: FixSearch) -> Budget:
    return search.budget.timetable(search=1, replay_and_other_fixes=1)["search"]


def _has_time(search: FixSearch) -> bool:
    budget = search.budget
    return bool(budget.remaining) and solvers.has_time(budget, search.replay.cloud, passes=5)


def _with_other_guests(search: FixSearch) -> Cloud:
    """The cloud in which the other guests that land, and never depart, are the last servers."""
    wanted = set(search.wanted)
    others = {
        request: outcome
        for request, outcome in (search.earlier | search.outcomes).items()
        if request not in wanted and request.depart is None
    }
    return search.replay.cloud.with_requests(others).commit(landed(others)).with_requests(())


def _in_words(move: Move) -> str:
    return f"{move.server} from {move.source} to {move.target}"
