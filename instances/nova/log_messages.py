"""The log messages that tell how far a request came, from Newton on.

Those that give a reason for a refusal are in `log_reasons.py`.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from instances.nova.log_records import LogRecord
from instances.nova.log_wording import NAME, Wording

_WORDINGS = (
    ("instance", "[instance: {instance}]"),
    ("instance", "Starting to schedule for instances: ['{instance}'"),
    ("instance", "Exceeded max scheduling attempts {count} for instance {instance}"),
    ("instance", "retrying build failures for instance {instance}"),
    ("trait", "request filter added {kind} trait {trait}"),
    ("query", "/allocation_candidates?{query}"),
    ("asked", "getting providers with {amount} {resource}"),
    ("lacking", "found 0 providers under 0 trees"),
    ("provider-note", "found {count} providers with available {amount} {resource}"),
    ("candidates", "Merging candidates yields {count} allocation requests"),
    ("provider-note", "Limiting results yields {count} allocation requests"),
    ("no-candidates", "Got no allocation candidates from the Placement API."),
    ("placement-error", "Failed to retrieve allocation candidates from placement API"),
    ("start", "Starting with {count} host(s)"),
    ("filter", "Filter {filter} returned {count} host"),
    ("summary", "Filtering removed all hosts for the request with instance ID '{instance}'"),
    ("step", "'{filter}: (start: {start}, end: {end})'"),
    ("candidate", "'{provider}': {{'resources': {{{before_memory}'MEMORY_MB'"),
    ("guest-cell", ",memory={memory},pagesize="),
    (
        "host-cell",
        "on host_cell NUMACell(cpu_usage={used},cpuset={cpus},id={number},memory={total},"
        "memory_usage={usage}",
    ),
    ("thread-policy", "Requested '{policy}' thread policy"),
    ("zone", "for az '{asked}'"),
    ("project", "for tenant '{asked}'"),
    ("named", "Host filter forcing available hosts to {hosts}"),
    ("named", "Host filter forcing available nodes to {hosts}"),
    ("named", "Host filter only checking host {host} and node"),
    ("named", "Re-scheduling is disabled due to forcing a host (['{host}'"),
    ("named-provider", "in the same tree with the root provider {provider}"),
    ("selected", "Selected host: ({host}, {node})"),
    ("selected", "Selected host: {host}; Selected node: {node};"),
    ("selected", "Selected host: WeighedHost [host: ({host}, {node})"),
    ("failed-on", "Error from last host: {host} (node {node})"),
    ("unclaimed", "Unable to successfully claim against any host."),
    ("too-few", "There are {count} hosts available but {wanted} instances requested to build."),
    ("too-few", "There are not enough hosts available."),
    ("no-valid-host", "No valid host was found."),
    ("empty-reason", "No valid host was found.{no_reason}"),
    ("no-valid-host", "No valid host found for"),
    ("ignoring", "Host filter ignoring hosts:"),
    ("skipped", "Skipping host: {host} because:"),
    ("boot", "Failed to compute_task_build_instances"),
    ("boot", "Failed to schedule instances"),
    ("migration or resize", "Failed to compute_task_migrate_server"),
    ("migration", "No valid host found for cold migrate"),
    ("migration", "flavor_id is None. Assuming migration."),
    ("migration", "Going to try to live migrate instance"),
    ("migration", "while live migrating"),
    ("migration", "during live migration"),
    ("resize", "No valid host found for resize"),
    ("rebuild", "Failed to compute_task_rebuild_server"),
    ("evacuation", "vm evacuation scheduled"),
    ("unshelve", "No valid host found for unshelve instance"),
    ("retries", "Exceeded maximum number of retries."),
    ("retries", "Exceeded max scheduling attempts {count}"),
    ("retries", "Exhausted all hosts available for retrying build failures"),
    ("leak", "Instance {instance} has allocations against this compute host but is not found"),
)
_IGNORED = re.compile(rf"ignoring\s{{1,20}}hosts: ({NAME}(?:,\s{{1,20}}{NAME}){{0,9999}})")
_HOST_LISTS = re.compile(rf"\(u?'(\w{{1,100}})',(?:\[|None)|\(u?'({NAME})',u?'[\w.:@-]{{0,255}}'\)")


class Message(NamedTuple):
    """A known message in a record, with the names and numbers that it holds."""

    position: int
    kind: str
    fields: dict[str, str]


_COMPILED = [(kind, Wording(text)) for kind, text in _WORDINGS]


def messages(record: LogRecord) -> list[Message]:
    found = [
        Message(match.start(), kind, match.groupdict())
        for kind, wording in _COMPILED
        for match in wording.matches(record)
    ]
    return sorted(found, key=lambda message: message.position)


def ignored_hosts(record: LogRecord) -> tuple[str, ...]:
    """The hosts of an `ignoring` message. Only white space shows where their list ends."""
    found = _IGNORED.search(record.text)
    return tuple(name.strip() for name in found[1].split(",")) if found else ()


def hosts_after_filters(squeezed: str) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Each filter with the hosts that it left, from a DEBUG summary. Cut lists are skipped."""
    name, hosts = "", list[str]()
    for match in _HOST_LISTS.finditer(squeezed):
        if match[1]:
            name, hosts = match[1], []
        else:
            hosts.append(match[2])
        if name and (match[0].endswith("None") or squeezed.startswith("]", match.end())):
            yield name, tuple(hosts)
            name = ""
