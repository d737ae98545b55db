"""What a log says of a request, compared with the replay where there is a snapshot."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from instances.formats.files import FilePath
from instances.model.cloud import Cloud
from instances.model.names import some_of
from instances.model.units import quantity
from instances.nova import logs, stages
from instances.nova.log_refusals import Refusal
from planner.commands.explain.causes import causes_of, nearest_first
from planner.commands.explain.log_advice import next_commands, what_it_checks
from planner.commands.explain.log_question import logged_question
from planner.commands.explain.question import Inquiry
from planner.commands.explain.report import Cause, Explanation, FunnelStage, LikeHosts, LogEntry
from planner.report.words import counted
from solvers import Blocker

# A replay cannot confirm or contradict these, since their causes are not in a snapshot.
_NO_VERDICT = (
    stages.UNKNOWN,
    stages.PLACEMENT_ERROR,
    stages.NO_HOSTS,
    stages.UNMAPPED,
    stages.PRECHECK,
    stages.DESTINATION,
)
_NOUNS = {None: "request", "rebuild": "rebuild or evacuation"}
_REFUSERS = {
    stages.PRECHECK: "The live migration skipped",
    stages.CLAIM: "The claim failed on",
    **dict.fromkeys((stages.DESTINATION, stages.UNMAPPED, stages.NO_HOSTS), "Nova could not use"),
}
# The meaning of any other failure names its stage itself.
_NAMED_STAGES = (
    stages.PLACEMENT_ERROR,
    stages.PREFILTER,
    stages.PLACEMENT,
    stages.RETRIES,
    stages.FILTERS_OR_CLAIM,
)


def explain_logs(
    paths: Sequence[FilePath],
    request_id: str | None,
    cloud: Cloud | None,
    question: Inquiry,
    answer: Callable[[Cloud, Inquiry], Explanation],
) -> Explanation:
    """Of several requests, the last that failed is the one explained."""
    found = logs.read_log(paths, request_id)
    logged = next((request for request in reversed(found) if request.failed), found[-1])
    if cloud is not None:
        names = {host.id: host.name for host in cloud.hosts}
        logged.named_hosts = [names.get(host, host) for host in logged.named_hosts]
    others, entry = tuple(_entry(other) for other in found if other is not logged), _entry(logged)
    notes = [f"the log has {len(found):,} requests; --request-id picks another"] if others else []
    if cloud is not None:
        question, assumed = logged_question(logged, cloud, question)
        notes += assumed
    steps = next_commands(logged)
    if cloud is None or question.is_batch:
        report = Explanation(
            entry.summary,
            None,
            "",
            stage=logged.stage,
            main_cause=_main_cause(logged),
            commands=steps,
            operation=logged.operation,
        )
    elif logged.named_hosts:
        report = answer(cloud, question)
        lead = (
            f"The log is about {some_of(logged.named_hosts)} alone. Of all hosts in the snapshot: "
        )
        report = replace(report, summary=lead + report.summary)
    elif not (report := answer(cloud, question)).undecided:
        differences = tuple(_disagreements(logged, report, cloud))
        compared = bool(differences) or logged.stage not in _NO_VERDICT
        entry = replace(entry, disagreements=differences, compared=compared)
        lead = "The log and the snapshot disagree. In the snapshot: " if differences else ""
        if logged.stage in (stages.RETRIES, *_NO_VERDICT) and logged.stage != stages.UNKNOWN:
            report = replace(report, commands=steps)
            lead = lead or f"The log ends at the stage {logged.stage}. In the snapshot: "
        report = replace(report, summary=lead + report.summary)
    return replace(report, log=(*others, entry)).noting(*notes)


def _entry(logged: logs.LoggedRequest) -> LogEntry:
    counts = [step.left for step in logged.funnel]
    funnel = tuple(
        map(FunnelStage, (step.stage for step in logged.funnel), counts[:1] + counts, counts)
    )
    at = f" at the stage {logged.stage}" if logged.stage in _NAMED_STAGES else ""
    opening = (
        f"The {_NOUNS.get(logged.operation, logged.operation)} failed{at}"
        if logged.failed
        else "No failure is logged"
    )
    hosts = {
        stages.UNMAPPED: list(dict.fromkeys(r.host for r in _at_end(logged))),
        stages.SOURCE_HOST: logged.ignored_hosts,
        stages.DESTINATION: logged.named_hosts,
    }
    named = f" ({some_of(hosts[logged.stage])})" if hosts.get(logged.stage) else ""
    summary = f"{opening}: {logged.meaning}{named}."
    return LogEntry(
        logged.request_id,
        logged.stage,
        summary,
        funnel,
        tuple(_details(logged, funnel)),
        operation=logged.operation,
        causes=_causes(logged),
        unknown_lines=tuple(logged.unknown_lines),
    )


def _details(logged: logs.LoggedRequest, funnel: Sequence[FunnelStage]) -> Iterator[str]:
    if checks := what_it_checks(logged.stage):
        yield checks
    if logged.named_hosts and logged.stage != stages.DESTINATION:
        yield f"The request named its host, so only {some_of(logged.named_hosts)} was considered"
    last = _at_end(logged)
    for stage, hosts, reasons in _alike(
        [*last, *(r for r in logged.refusals if not _is_at_end(r, logged))]
    ):
        who = _REFUSERS.get(stage, f"{stage} refused")
        yield f"{who} {some_of(hosts)}: {reasons}" if hosts else f"At {stage}: {reasons}"
    if logged.stage == stages.SOURCE_HOST:
        yield "Below DEBUG level, claims that all fail on other hosts would leave the same lines"
    elif logged.ignored_hosts:
        yield f"Left out, as the source or as tried already: {some_of(logged.ignored_hosts)}"
    if logged.resources:
        asked = [quantity(*entry) for entry in logged.resources.items()]
        asked += [*logged.required_traits, *(f"not {t}" for t in logged.forbidden_traits)]
        yield f"Placement was asked for {', '.join(asked)}"
    worst = max(funnel, key=lambda step: step.before - step.left, default=None)
    if worst and worst.before > worst.left > 0 == funnel[-1].left:
        lost = f"{worst.before - worst.left:,} of {counted(worst.before, 'host')}"
        yield f"{worst.stage} removed {lost}, so it may be the main cause"
        yield from filter(None, [what_it_checks(worst.stage)])
    if logged.selected_hosts:
        yield f"The scheduler chose {some_of(logged.selected_hosts)}"


def _is_at_end(refusal: Refusal, logged: logs.LoggedRequest) -> bool:
    return refusal.stage == (stages.CLAIM if logged.stage == stages.RETRIES else logged.stage)


def _at_end(logged: logs.LoggedRequest) -> list[Refusal]:
    """The reasons of the stage that left no host."""
    return [refusal for refusal in logged.refusals if _is_at_end(refusal, logged)]


def _main_cause(logged: logs.LoggedRequest) -> str | None:
    """What the last stage says of the most hosts."""
    if not (groups := list(_alike(_at_end(logged)))):
        return None
    _, hosts, reasons = max(groups, key=lambda group: len(group[1]))
    return f"{some_of(hosts)}: {reasons}" if hosts else reasons


def _alike(refusals: Sequence[Refusal]) -> Iterator[tuple[str, list[str], str]]:
    """Each stage with hosts that it refused for the same reasons, and those in words."""
    by_host = defaultdict(list)
    for refusal in refusals:
        by_host[refusal.stage, refusal.host].append(refusal)
    hosts = defaultdict(list)
    for (stage, host), found in by_host.items():
        hosts[stage, bool(host), "; ".join(_by_cell(found))].append(host)
    for (stage, named, reasons), names in hosts.items():
        yield stage, names if named else [], reasons


def _by_cell(refusals: Sequence[Refusal]) -> Iterator[str]:
    cells = defaultdict[str, set[int]](set)
    for refusal in sorted(refusals, key=lambda refusal: refusal.cell or 0):
        cells[refusal.reason].update({refusal.cell} if refusal.cell is not None else ())
    for reason, numbers in cells.items():
        place = f"in cell{'s' * (len(numbers) > 1)} {', '.join(map(str, sorted(numbers)))} "
        yield place * bool(numbers) + reason


def _causes(logged: logs.LoggedRequest) -> tuple[Cause, ...]:
    """As a replay gives them, and those of the last stage first. Some are about no one host."""
    blocked = defaultdict[str, tuple[Blocker, ...]](tuple)
    for r in logged.refusals:
        blocker = Blocker(r.stage, r.kind, r.reason, r.subject, r.needed, r.free, cell=r.cell)
        blocked[r.host] += (blocker,)
    general = [LikeHosts((), blocked.pop(""))] if "" in blocked else []
    last = {refusal.stage for refusal in _at_end(logged)}
    found = causes_of([*nearest_first(blocked), *general])
    return tuple(sorted(found, key=lambda cause: cause.stage not in last))


def _disagreements(logged: logs.LoggedRequest, report: Explanation, cloud: Cloud) -> Iterator[str]:
    memory, own = logged.resources.get("MEMORY_MB"), report.resources.get("MEMORY_MB", 0)
    if memory and memory != own:
        asked = quantity("MEMORY_MB", memory, own)
        yield f"the log asks for {asked}, which is not the size of {report.flavor}"
    if _ends_otherwise(logged.stage, report.stage):
        then = f"fails at {logged.stage}" if logged.failed else "finds a host"
        now = f"fails at {report.stage}" if report.stage else "finds a host"
        yield (
            f"it {then} in the log, and {now} in the snapshot. The cloud has changed, or the "
            "request had another nova.conf (--policy), group, zone, image or port"
        )
    replayed = {step.stage: step.left for step in report.funnel}
    differing = (s for s in logged.funnel if replayed.get(s.stage, s.left) != s.left)
    if step := next(differing, None):
        left = counted(step.left, "host")
        yield f"{step.stage} leaves {left} in the log, and {replayed[step.stage]:,} in the snapshot"
    known = {name for host in cloud.hosts for name in (host.name, host.hypervisor_hostname)}
    named = (
        *logged.selected_hosts,
        *(r.host for r in logged.refusals if r.host),
        *(host for s in logged.funnel for host in s.hosts or ()),
    )
    if strangers := [host for host in dict.fromkeys(named) if host not in known]:
        yield f"the snapshot has no host {some_of(strangers)}"


def _ends_otherwise(logged: str, replayed: str | None) -> bool:
    if logged in _NO_VERDICT:
        return False
    if logged == stages.FILTERS_OR_CLAIM:
        return replayed in (None, stages.PREFILTER, stages.PLACEMENT)
    if logged == stages.RETRIES:  # the replay's claim is the one on the compute node
        return replayed != stages.CLAIM
    return replayed is not None if logged == stages.SELECTED else replayed != logged
