"""What a log says of a request, compared with the replay where there is a snapshot."""

import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from instances import Cloud, Demand, FilePath, InputError, quantity, some_of
from instances.nova import commands, logs
from instances.nova.commands import Command
from planner.commands.explain.question import Question
from planner.commands.explain.report import Explanation, FunnelStage, LogEntry
from planner.report.words import counted

_SIZES = ("VCPU", "PCPU", "MEMORY_MB")
_NO_VERDICT = (logs.UNKNOWN, logs.PLACEMENT_ERROR)
# The meaning of any other failure names its stage itself.
_NAMED_STAGES = (*_NO_VERDICT, logs.PREFILTER, logs.PLACEMENT, logs.RETRIES, logs.FILTERS_OR_CLAIM)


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
    if cloud is not None and question.is_batch:
        flavors = [demand.flavor.name for demand in _demands(cloud) if _is_like(logged, demand)]
        question = Question(flavors[0]) if len(flavors) == 1 else question
        notes.append(_flavor_note(logged, flavors))
    steps = (_next_command(logged),)
    if cloud is None or question.is_batch:
        report = Explanation(entry.summary, None, "", stage=logged.stage, commands=steps)
    elif not (report := answer(cloud, question)).undecided:
        differences = tuple(_disagreements(logged, report, cloud))
        compared = bool(differences) or logged.stage not in _NO_VERDICT
        entry = replace(entry, disagreements=differences, compared=compared)
        lead = "The log and the snapshot disagree. In the snapshot: " if differences else ""
        if logged.stage in (logs.RETRIES, logs.PLACEMENT_ERROR):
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
    opening = f"The boot failed{at}" if logged.failed else "No failure is logged"
    summary = f"{opening}: {logged.meaning}."
    return LogEntry(
        logged.request_id, logged.stage, summary, funnel, tuple(_details(logged, funnel))
    )


def _details(logged: logs.LoggedRequest, funnel: Sequence[FunnelStage]) -> Iterator[str]:
    if logged.resources:
        asked = [quantity(*entry) for entry in logged.resources.items()]
        asked += [*logged.required_traits, *(f"not {t}" for t in logged.forbidden_traits)]
        yield f"Placement was asked for {', '.join(asked)}"
    worst = max(funnel, key=lambda step: step.before - step.left, default=None)
    if worst and worst.before > worst.left > 0 == funnel[-1].left:
        lost = f"{worst.before - worst.left:,} of {counted(worst.before, 'host')}"
        yield f"{worst.stage} removed {lost}, so it may be the main cause"
    if logged.selected_hosts:
        yield f"The scheduler chose {some_of(logged.selected_hosts)}"
    yield from logged.claim_failures


def _demands(cloud: Cloud) -> Iterator[Demand]:
    for flavor in cloud.flavors:
        with suppress(InputError):  # Nova would not have scheduled it
            yield cloud.guest(flavor.name).demand


def _is_like(logged: logs.LoggedRequest, demand: Demand) -> bool:
    """Nova adds devices and traits of its own, and a volume takes no disk."""
    asked, own = logged.resources, demand.resources
    traits = {trait for group in demand.groups for trait in group.required}
    return (
        all(asked.get(name) == own.get(name) for name in {*_SIZES, *own} - {"DISK_GB"})
        and asked.get("DISK_GB", 0)
        in (own.get("DISK_GB", 0), own.get("DISK_GB", 0) - demand.flavor.disk)
        and traits <= set(logged.required_traits)
    )


def _flavor_note(logged: logs.LoggedRequest, flavors: Sequence[str]) -> str:
    if len(flavors) == 1:
        return f"the flavor is taken to be {flavors[0]}, which alone has the logged sizes"
    if not logged.resources:
        why = "the log does not say what was asked for"
    else:
        why = f"the logged sizes are those of {some_of(flavors) or 'none of its flavors'}"
    return f"the snapshot is not compared: {why}; name the flavor with --flavor"


def _disagreements(logged: logs.LoggedRequest, report: Explanation, cloud: Cloud) -> Iterator[str]:
    demand = next(d for d in _demands(cloud) if d.flavor.name == report.flavor)
    memory = logged.resources.get("MEMORY_MB")
    if memory and memory != demand.resources.get("MEMORY_MB"):
        asked = quantity("MEMORY_MB", memory, demand.resources.get("MEMORY_MB", 0))
        yield f"the log asks for {asked}, which is not the size of {report.flavor}"
    if _ends_otherwise(logged.stage, report.stage):
        then = f"fails at {logged.stage}" if logged.failed else "finds a host"
        now = f"fails at {report.stage}" if report.stage else "finds a host"
        yield (
            f"it {then} in the log, and {now} in the snapshot. The cloud has changed, or the "
            "boot had another nova.conf (--policy), group, zone, image or port"
        )
    replayed = {step.stage: step.left for step in report.funnel}
    differing = (s for s in logged.funnel if replayed.get(s.stage, s.left) != s.left)
    if step := next(differing, None):
        left = counted(step.left, "host")
        yield f"{step.stage} leaves {left} in the log, and {replayed[step.stage]:,} in the snapshot"
    known = {name for host in cloud.hosts for name in (host.name, host.hypervisor_hostname)}
    named = (*logged.selected_hosts, *(host for s in logged.funnel for host in s.hosts or ()))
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


def _next_command(logged: logs.LoggedRequest) -> Command:
    """With no snapshot, the host is one that the log names: the last to be in the running."""
    named = [
        *(host for step in logged.funnel for host in (step.hosts or ())[:1]),
        *logged.selected_hosts,
    ]
    if logged.stage == logs.RETRIES:
        where = f"on {named[-1]}" if named else "on the hosts that were tried"
        mark = shlex.quote(logged.request_id or next(iter(logged.instance_ids), "ERROR"))
        text = f"grep -F -e {mark} /var/log/nova/nova-compute.log"
        return Command(text, f"{where}: why the build failed")
    if logged.stage == logs.PLACEMENT_ERROR:
        return Command("openstack resource class list", "whether Placement answers")
    if named:
        text = f"openstack server list --all-projects --host={shlex.quote(named[-1])}"
        return Command(text, f"the servers on {named[-1]}")
    if logged.resources:
        return commands.list_candidates(logged.resources.items())
    return Command("openstack compute service list --long", "which hosts are up and enabled")
