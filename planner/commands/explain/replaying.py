"""Replays a question, and lays open the one decision that matters."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import takewhile

from instances.formats.caveats import PACKINGS, Caveat, merged, omissions
from instances.formats.result import Placement, Rejection
from instances.model.cloud import Cloud
from instances.model.guests import Request
from instances.model.names import some_of
from instances.model.pages import page_size_name
from instances.model.relevance import judge_caveats
from instances.model.units import quantity
from instances.nova import commands
from planner.commands.explain.candidate_fixes import CandidateFixes
from planner.commands.explain.causes import causes_of, commands_for, main_cause, nearest_first
from planner.commands.explain.choice import choice_of
from planner.commands.explain.fixes import FixSearch, cannot_help, more_hosts, working_fixes
from planner.commands.explain.held_room import HeldRoom
from planner.commands.explain.moves import ServerMove
from planner.commands.explain.question import Outcomes, Replay, landed
from planner.commands.explain.rearranging import fewest_moves, new_layouts
from planner.commands.explain.report import Explanation, FunnelStage
from planner.commands.explain.settings import settings_behind
from planner.policies.lookup import in_release
from planner.questions.holds import Holdings
from planner.questions.probing import lacking_hardware
from planner.questions.replay import play
from planner.report.words import counted
from solvers import Blocker, Budget, Decision, NovaScheduler, Policy, Scheduler, check

_FIRST_RESORTS = ("leak", "confirm", "wait")  # These fixes free room that no guest uses.
_LAST_RESORTS = ("ratio", "several", "hosts")  # These fixes may overcommit or buy.
_LEAST_SECONDS = 1.0  # for the replay itself, even when reading the cloud took all of the time


def explain_replay(replay: Replay, policy: Policy, budget: Budget, is_batch: bool) -> Explanation:
    cloud = replay.cloud
    start = policy.start_forkable(cloud, budget.seed)
    in_time = budget.part(least=_LEAST_SECONDS)
    earlier = play(start, replay.before, in_time, "replaying earlier requests")
    if not isinstance(start, NovaScheduler):
        note = f"{policy.name} is not a Nova policy, so there is no funnel, weighing or fix to show"
        outcomes = play(start, replay.events, in_time, "replaying")
        return _outline(replay, outcomes, start, policy).noting(note)
    whole, then = start.fork(cloud), start.fork()
    outcomes = play(whole, replay.events, in_time, "replaying")
    report = _outline(replay, outcomes, whole, policy)
    subject = _subject(cloud, outcomes)
    play(then, replay.events[: replay.events.index((True, subject))], in_time, "explaining")
    if not in_time.remaining:
        return _unexplained(report)
    decision = then.explain(subject)
    counts = [len(cloud.hosts), *map(len, decision.funnel.values())]
    funnel = tuple(map(FunnelStage, decision.funnel, counts, counts[1:]))
    report = replace(report, funnel=funnel, attempts=decision.attempts)
    if isinstance(decision.outcome, Rejection):
        for_fixes = budget.timetable(fixes=1, conflict=is_batch)["fixes"]
        search = FixSearch(replay, policy, start, outcomes, subject, for_fixes, earlier)
        return _refusal(report, decision, search, in_time)
    host = cloud.host_named[decision.outcome.host]
    choice = choice_of(decision, host.name)
    return replace(report, choice=choice, commands=(commands.show_inventory(host),))


def _unexplained(report: Explanation) -> Explanation:
    note = "time ran out before the causes and fixes were worked out; raise --time-limit"
    return replace(report, fixes_cut_short=True).noting(note)


def _refusal(
    report: Explanation, decision: Decision, search: FixSearch, in_time: Budget
) -> Explanation:
    cloud, request = search.replay.cloud, search.subject
    hosts = takewhile(lambda _: in_time.remaining, cloud.host_named)
    blocked = {host: decision.blockers(host) for host in hosts}
    if len(blocked) < len(cloud.hosts):
        return _unexplained(report)
    if move := search.replay.move:
        blocked = move.with_obstacles(blocked, cloud, search.policy.nova_config)
    groups = nearest_first(blocked)
    if not groups:
        return report
    causes, nearest = causes_of(groups), cloud.host_named[groups[0].hosts[0]]
    if any(cause.kind == "reach" for cause in causes):  # That it must leave its host says less.
        causes = tuple(sorted(causes, key=lambda cause: cause.kind == "source"))
    missing, held = len(search.wanted) - search.placed, HeldRoom(search, groups)
    candidates = CandidateFixes(cloud, request, groups, causes, missing, move, held)
    fixes = working_fixes(search, candidates.alternatives())
    fixes += (fix for fix in [more_hosts(search, groups)] if fix and fix not in fixes)
    by_layouts, (by_moves, undecided) = new_layouts(search), fewest_moves(search)
    fixes += filter(None, (by_layouts, by_moves))
    fixes.sort(
        key=lambda fix: (fix.kind not in _FIRST_RESORTS, -fix.placed, fix.kind in _LAST_RESORTS)
    )
    steps = [*commands_for(request, nearest, groups[0].blockers), *held.checks()]
    early = report.stage == "prefilter" or not causes
    lacking = lacking_hardware(cloud, request.demand)
    doubt = f" But the instance has no {lacking} at all: if the cloud has, import with --database."
    return replace(
        report,
        summary=report.summary
        + held.sentence()
        + doubt * bool(lacking)
        + _move_note(search, blocked),
        settings=() if early else settings_behind(cloud, request, groups),
        main_cause=report.reason if early else main_cause(causes, groups),
        closest=None if early else groups[0],
        causes=causes,
        fixes=tuple(fixes),
        fixes_cut_short=undecided or not search.budget.remaining,
        cannot_help=() if lacking or in_time.stopped else tuple(cannot_help(search, nearest)),
        commands=commands.in_safe_order([*steps, *(c for fix in fixes for c in fix.commands)]),
    )


def _move_note(search: FixSearch, blocked: Mapping[str, Sequence[Blocker]]) -> str:
    """A sentence on a refusal that a boot of the same guest would not meet."""
    move, cloud = search.replay.move, search.replay.cloud
    if move and any(b.kind == "affinity" for found in blocked.values() for b in found):
        return " Nova keeps a member of a hard affinity group on its host, even the only member."
    barred = {h: b[0].reason for h, b in blocked.items() if [x.kind for x in b] == ["reach"]}
    if move and barred:
        return f" It cannot go to {some_of(barred)}: {some_of(dict.fromkeys(barred.values()), 2)}."
    if move is None or move.flavor is None:
        return ""
    source = move.server.placement.host
    if all(blocker.kind == "source" for blocker in blocked[source]):
        return ""
    alone = search.policy.start(cloud.only_hosts([source]).evict([move.server]))
    if isinstance(alone.place(replace(search.subject, origin=None)), Rejection):
        return ""
    return (
        f" The new flavor fits {source} by itself, but a resize holds the old and the new flavor "
        "at once."
    )


def _uncounted(cloud: Cloud, placements: Sequence[Placement]) -> Iterator[Caveat]:
    """Nova may choose a host that only looks free."""
    short = Holdings(cloud).missing if placements else {}
    for host in dict.fromkeys(p.host for p in placements if p.host in short):
        names = some_of(server.name for server in short[host])
        yield Caveat(f"{host} may be overfilled: Placement lacks all or part of {names}; see audit")


def _subject(cloud: Cloud, outcomes: Outcomes) -> Request:
    """The first guest to be refused, or else the first."""
    refused = (request for request, outcome in outcomes.items() if isinstance(outcome, Rejection))
    return next(refused, next(iter(outcomes), cloud.requests[0]))


def _outline(
    replay: Replay, outcomes: Outcomes, scheduler: Scheduler, policy: Policy
) -> Explanation:
    """What can be said of any policy."""
    cloud, placements = replay.cloud, landed(outcomes)
    subject, undecided = _subject(cloud, outcomes), len(cloud.requests) - len(outcomes)
    rejected = tuple(o for o in outcomes.values() if isinstance(o, Rejection))
    own = dict.fromkeys(what for request in outcomes for what in request.demand.not_modelled)
    left_out = tuple(dict.fromkeys((*own, *omissions(scheduler.caveats()))))
    broken = _broken_rules(replay, placements, policy)
    flavors = {request.demand.flavor.name for request in outcomes}
    caveats = merged(
        broken,
        _uncounted(cloud, placements),
        replay.move.remarks(cloud, policy.nova_config, placements[0].host if placements else None)
        if replay.move
        else (),
        scheduler.caveats(),
        (Caveat(f"{x} is not modelled", PACKINGS, x) for x in own if x not in cloud.not_modelled),
        policy.rules.on(cloud).unapplied(cloud),
        (c for c in cloud.caveats if c.not_modelled in own or flavors & set(c.flavors or flavors)),
    )
    caveats = judge_caveats(cloud, caveats, placements)
    if undecided:
        summary = (
            f"Time ran out with {counted(undecided, 'guest')} undecided. "
            f"Of the others, {len(placements):,} land and {len(rejected):,} find no host."
        )
    else:
        summary = _summary(outcomes, subject, replay.move, left_out, bool(broken))
    return Explanation(
        summary,
        None if undecided and not rejected else not rejected,
        policy.nova_config.release.replay_note if policy.nova_config else "",
        policy.name,
        len(cloud.requests),
        len(placements),
        subject.name,
        subject.demand.flavor.name,
        _needs(subject),
        rejected[0].stage if rejected else None,
        rejected[0].reason if rejected else None,
        placements=placements,
        rejected=rejected,
        undecided=undecided,
        resources=dict(subject.demand.resources),
        operation=replay.move.kind if replay.move else "boot",
        source=replay.move.server.placement.host if replay.move else None,
        caveats=caveats,
    )


def _broken_rules(replay: Replay, placements: Sequence[Placement], policy: Policy) -> list[Caveat]:
    """What the verifier finds on the hosts that took a guest."""
    cloud, hosts = replay.cloud, {placement.host for placement in placements}
    moving = replay.move.server if replay.move else None  # it is one member of its group, not two
    there = (server for server in cloud.servers if server.placement.host in hosts)
    servers = tuple(replace(s, group=None) if s is moving else s for s in there)
    config = policy.nova_config
    cloud = in_release(cloud, config.release) if config else cloud
    violations = check(replace(cloud, servers=servers), placements).violations if hosts else ()
    return [Caveat(f"{v.request} breaks the rule {v.rule}: {v.reason}") for v in violations]


def _summary(
    outcomes: Outcomes,
    subject: Request,
    move: ServerMove | None,
    left_out: Sequence[str],
    broken: bool,
) -> str:
    outcome, asked, placed = outcomes[subject], len(outcomes), len(landed(outcomes))
    if isinstance(outcome, Rejection):
        if asked == 1:
            what = f"the {move}" if move else subject.name
            return f"No valid host for {what}: it fails at {outcome.stage}."
        first = f"The first to fail is {subject.name}, at {outcome.stage}."
        return f"{placed:,} of {asked:,} guests find a host. {first}"
    what = f"The {move}" if move else subject.name
    text = f"{what} lands on {outcome.host}" if asked == 1 else f"All {asked:,} guests land"
    if broken:
        text += ", but against a rule (see the warnings)"
    if left_out:
        text += f", unless what is not modelled says otherwise: {some_of(left_out)}"
    return f"{text}."


def _needs(request: Request) -> str:
    demand, topology = request.demand, request.demand.topology
    parts = [quantity(*entry) for entry in demand.resources.items()]
    if topology:
        parts.append(counted(len(topology.cells), "NUMA cell"))
        if size := topology.page_size:
            parts.append(f"{size if isinstance(size, str) else page_size_name(size)} pages")
    parts += [f"{d.count} of {d} ({d.numa_policy})" for d in demand.devices]
    if request.group:
        parts.append(f"{request.group.policy} in {request.group.name}")
    if request.zone:
        parts.append(f"zone {request.zone}")
    return ", ".join(parts)
