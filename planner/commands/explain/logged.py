"""What a log says of a request, compared with the replay where there is a snapshot."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from instances import Cloud, FilePath, quantity, some_of
from instances.nova import logs
from planner.commands.explain.log_advice import next_commands, what_it_checks
from planner.commands.explain.log_question import logged_question
from planner.commands.explain.question import Question
from planner.commands.explain.report import Explanation, FunnelStage, LogEntry
from planner.report.words import counted

# A replay cannot confirm or contradict these, since their causes are not in a snapshot.
_NO_VERDICT = (
    logs.UNKNOWN,
    logs.PLACEMENT_ERROR,
    logs.NO_HOSTS,
    logs.UNMAPPED,
    logs.PRECHECK,
    logs.DESTINATION,
)
_NOUNS = {None: "request", "rebuild": "rebuild or evacuation"}
# The meaning of any other failure names its stage itself.
_NAMED_STAGES = (
    logs.PLACEMENT_ERROR,
    logs.PREFILTER,
    logs.PLACEMENT,
    logs.RETRIES,
    logs.FILTERS_OR_CLAIM,
)


def explain_logs(
    paths: Sequence[FilePath],
    request_id: str | None,
    cloud: Cloud | None,
    question: Question,
    answer: Callable[[Cloud, Question], Explanation],
) -> Explanation:
    """Of several requests, the last that failed is the one explained."""
    found = logs.read_log(paths, request_id)
    logged = next((request for request in reversed(found) if request.failed), found[-1])
    others, entry = tuple(_entry(other) for other in found if other is not logged), _entry(logged)
    notes = [f"the log has {len(found):,} requests; --request-id picks another"] if others else []
    if cloud is not None:
        question, assumed = logged_question(logged, cloud, question)
        notes += assumed
    steps = next_commands(logged)
    if cloud is None or question.is_batch:
        report = Explanation(
            entry.summary, None, "", stage=logged.stage, commands=steps, operation=logged.operation
        )
    elif not (report := answer(cloud, question)).undecided:
        differences = tuple(_disagreements(logged, report, cloud))
        compared = bool(differences) or logged.stage not in _NO_VERDICT
        entry = replace(entry, disagreements=differences, compared=compared)
        lead = "The log and the snapshot disagree. In the snapshot: " if differences else ""
        if logged.stage in (logs.RETRIES, *_NO_VERDICT) and logged.stage != logs.UNKNOWN:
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
    hosts = {logs.UNMAPPED: logged.unmapped_hosts, logs.SOURCE_HOST: logged.ignored_hosts}
    named = f" ({some_of(hosts[logged.stage])})" if hosts.get(logged.stage) else ""
    summary = f"{opening}: {logged.meaning}{named}."
    return LogEntry(
        logged.request_id,
        logged.stage,
        summary,
        funnel,
        tuple(_details(logged, funnel)),
        operation=logged.operation,
    )


def _details(logged: logs.LoggedRequest, funnel: Sequence[FunnelStage]) -> Iterator[str]:
    if checks := what_it_checks(logged.stage):
        yield checks
    yield from _refusals(logged)
    if logged.stage == logs.SOURCE_HOST:
        yield "Below DEBUG level, claims that all fail on other hosts would leave the same lines"
    elif logged.ignored_hosts:
        yield f"Left out, as the source or as tried already: {some_of(logged.ignored_hosts)}"
    yield from logged.cell_failures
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
    yield from logged.claim_failures


def _refusals(logged: logs.LoggedRequest) -> Iterator[str]:
    """Hosts with one reason share a line. The stage that left no host comes first."""
    hosts = defaultdict(list)
    for host, stage, reason in sorted(logged.refusals, key=lambda r: r.stage != logged.stage):
        hosts[stage, reason].append(host)
    for (stage, reason), names in hosts.items():
        who = "The live migration skipped" if stage == logs.PRECHECK else f"{stage} refused"
        yield f"{who} {some_of(names)}: {reason}"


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
        *(r.host for r in logged.refusals),
        *(host for s in logged.funnel for host in s.hosts or ()),
    )
    if strangers := [host for host in dict.fromkeys(named) if host not in known]:
        yield f"the snapshot has no host {some_of(strangers)}"


def _ends_otherwise(logged: str, replayed: str | None) -> bool:
    if logged in _NO_VERDICT:
        return False
    if logged == logs.FILTERS_OR_CLAIM:
        return replayed in (None, logs.PREFILTER, logs.PLACEMENT)
    if logged == logs.RETRIES:  # the replay's claim is the one on the compute node
        return replayed != logs.CLAIM
    return replayed is not None if logged == logs.SELECTED else replayed != logged
