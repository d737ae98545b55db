"""Replays a question, and lays open the one decision that matters."""

from collections.abc import Sequence
from dataclasses import replace

from instances.formats.result import Placement, Rejection
from instances.model.cloud import Cloud, Request
from instances.model.names import some_of
from instances.model.pages import page_size_name
from instances.nova import commands
from instances.nova.releases import Release
from planner.commands.audit.lacking import lacking_hardware
from planner.commands.explain.candidate_fixes import CandidateFixes
from planner.commands.explain.causes import causes_of, main_cause, nearest_first
from planner.commands.explain.choice import choice_of
from planner.commands.explain.fixes import FixSearch, cannot_help, more_hosts, working_fixes
from planner.commands.explain.next_steps import commands_for
from planner.commands.explain.question import Outcomes, Replay, landed, play
from planner.commands.explain.report import Explanation, FunnelStage
from planner.report.words import counted
from solvers import Budget, NovaPolicy, Policy, Scheduler, check
from solvers.greedy.decision import Decision


def explain_replay(replay: Replay, policy: Policy, release: Release, budget: Budget) -> Explanation:
    seed = budget.seed
    if not isinstance(policy, NovaPolicy):
        other = policy.start(replay.cloud, seed)
        outcomes = play(other, (*replay.before, *replay.events))
        asked = {request: outcomes[request] for arrives, request in replay.events if arrives}
        note = f"{policy.name} is not a Nova policy, so there is no funnel, weighing or fix to show"
        return _outline(replay, asked, other, policy, release, note)

    policy = replace(policy, config=release.configure(policy.config))
    start = policy.start(replay.cloud, seed)
    play(start, replay.before)
    whole = start.fork(replay.cloud)
    outcomes = play(whole, replay.events)
    report, subject = _outline(replay, outcomes, whole, policy, release), _subject(outcomes)
    then = start.fork(replay.cloud)
    play(then, replay.events[: replay.events.index((True, subject))])
    decision = then.decide(subject)
    funnel = _funnel(decision, len(replay.cloud.hosts))
    report = replace(report, funnel=funnel, attempts=decision.attempts)
    if isinstance(decision.outcome, Rejection):
        return _refusal(
            report, decision, FixSearch(replay, start, outcomes, subject, budget), policy
        )
    host = replay.cloud.hosts[replay.cloud.host_index[decision.outcome.host]]
    choice = choice_of(decision, host.name)
    return replace(report, choice=choice, commands=(commands.show_inventory(host),))


def _refusal(
    report: Explanation, decision: Decision, search: FixSearch, policy: NovaPolicy
) -> Explanation:
    cloud, request = search.replay.cloud, search.subject
    groups = nearest_first({host.name: decision.blockers(host.name) for host in cloud.hosts})
    if not groups:
        return report
    causes, nearest = causes_of(groups), cloud.hosts[cloud.host_index[groups[0].hosts[0]]]
    candidates = CandidateFixes(cloud, request, groups, causes, len(search.wanted) - search.placed)
    fixes = working_fixes(search, candidates.alternatives())
    fixes += filter(None, [more_hosts(search, policy, groups)])
    fixes.sort(key=lambda fix: -fix.placed)
    steps = commands_for(request, nearest, groups[0].blockers)
    early = report.stage == "prefilter" or not causes
    lacking = lacking_hardware(cloud, request.demand)
    doubt = f" But the instance has no {lacking} at all: if the cloud has, import with --database."
    return replace(
        report,
        summary=report.summary + doubt * bool(lacking),
        main_cause=report.reason if early else main_cause(causes, groups),
        closest=None if early else groups[0],
        causes=causes,
        fixes=tuple(fixes),
        fixes_cut_short=bool(search.untried),
        cannot_help=() if lacking else tuple(cannot_help(search, policy, nearest)),
        commands=commands.in_safe_order([*steps, *(c for fix in fixes for c in fix.commands)]),
    )


def _subject(outcomes: Outcomes) -> Request:
    refused = (request for request, outcome in outcomes.items() if isinstance(outcome, Rejection))
    return next(refused, next(iter(outcomes)))


def _funnel(decision: Decision, hosts: int) -> tuple[FunnelStage, ...]:
    counts = [hosts, *map(len, decision.funnel.values())]
    return tuple(map(FunnelStage, decision.funnel, counts, counts[1:]))


def _outline(
    replay: Replay,
    outcomes: Outcomes,
    scheduler: Scheduler,
    policy: Policy,
    release: Release,
    *notes: str,
) -> Explanation:
    """What can be said of any policy."""
    cloud, subject, placements = replay.cloud, _subject(outcomes), tuple(landed(outcomes))
    rejected = tuple(o for o in outcomes.values() if isinstance(o, Rejection))
    own = dict.fromkeys(what for request in outcomes for what in request.demand.not_modelled)
    left_out = tuple(dict.fromkeys((*own, *scheduler.not_modelled())))
    unapplied = {c.not_modelled: c.text for c in policy.rules.on(cloud).unapplied(cloud)}
    broken = _broken_rules(cloud, placements)
    warnings = (
        *notes,
        *broken,
        *scheduler.warnings(),
        *(f"{what} is not modelled" for what in own if what not in cloud.not_modelled),
        *unapplied.values(),
        *cloud.warnings,
    )
    return Explanation(
        _summary(outcomes, subject, left_out, bool(broken)),
        not rejected,
        release.replay_note if isinstance(policy, NovaPolicy) else "",
        policy.name,
        len(outcomes),
        len(placements),
        subject.name,
        subject.demand.flavor.name,
        _needs(subject),
        rejected[0].stage if rejected else None,
        rejected[0].reason if rejected else None,
        placements=placements,
        rejected=rejected,
        warnings=tuple(dict.fromkeys(warnings)),
        not_modelled=tuple(dict.fromkeys((*left_out, *unapplied))),
    )


def _broken_rules(cloud: Cloud, placements: Sequence[Placement]) -> list[str]:
    """By the verifier, on the hosts that took a guest."""
    hosts = {placement.host for placement in placements}
    servers = tuple(server for server in cloud.servers if server.placement.host in hosts)
    violations = check(replace(cloud, servers=servers), placements).violations if hosts else ()
    return [f"{v.request} breaks the rule {v.rule}: {v.reason}" for v in violations]


def _summary(outcomes: Outcomes, subject: Request, left_out: Sequence[str], broken: bool) -> str:
    outcome, asked, placed = outcomes[subject], len(outcomes), len(list(landed(outcomes)))
    if isinstance(outcome, Rejection):
        if asked == 1:
            return f"No valid host for {subject.name}: it fails at {outcome.stage}."
        first = f"The first to fail is {subject.name}, at {outcome.stage}."
        return f"{placed:,} of {asked:,} guests find a host. {first}"
    text = f"{subject.name} lands on {outcome.host}" if asked == 1 else f"All {asked:,} guests land"
    if broken:
        text += ", but against a rule (see the warnings)"
    if left_out:
        text += f", unless what is not modelled says otherwise: {some_of(left_out)}"
    return f"{text}."


def _needs(request: Request) -> str:
    demand, topology = request.demand, request.demand.topology
    parts = [f"{amount:,} {name}" for name, amount in demand.resources.items()]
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
