"""The log messages that tell what became of a request, from Newton on.

A message is quoted by filling its wording with the matched names and numbers. Nothing else of a
line is kept, so a token or password on it can reach no output.
"""

import re
from collections.abc import Iterator
from string import Formatter
from typing import NamedTuple

from instances.nova.log_records import LogRecord

_MOST_SEARCHED = 4000  # a filter's message on one host ends within so many characters
_NAME = r"[\w.:@-]{1,255}"
_NUMBER = r"\d{1,18}"
_FIELDS = {
    **dict.fromkeys(("count", "wanted", "amount", "start", "end", "trees"), _NUMBER),
    **dict.fromkeys(("used", "capacity"), rf"{_NUMBER}(?:\.{_NUMBER})?"),
    **dict.fromkeys(("host", "node"), rf"{_NAME}?"),
    **dict.fromkeys(
        ("instance", "provider", "cell"), r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
    ),
    **dict.fromkeys(("resource", "trait"), r"[A-Z][A-Z0-9_]{0,253}[A-Z0-9]"),
    "filter": r"[A-Z]\w{0,99}?",
    "query": r"[\w%=&:,!.+-]{1,8000}+",
    "kind": "required|forbidden",
    "key": r"[\w.:/-]{1,255}?",
    **dict.fromkeys(("asked", "found"), r"[^\[\]{}]{1,255}?"),
    "state": rf"\((?P<host>{_NAME}),{_NAME}\)ram:-?{_NUMBER}MBdisk:-?{_NUMBER}MBio_ops:{_NUMBER}"
    rf"instances:{_NUMBER}(?:,allocation_candidates:{_NUMBER})?",
    "leading": rf"(?:^|(?<=\]))(?P<host>{_NAME}),{_NAME}?",  # a host and node that open a message
    "values": r"(?:\{|set\(\[)u?(?P<found>'[^\[\]{}]{0,1000}')(?:\}|\]\))",
    # What may follow an empty reason: no word, or the next part of a traceback, fault or line.
    "no_reason": r"(?![A-Za-z])|(?=n?Traceback|n?nova\.|NoValidHost|Novalidhostwas|Code|Details"
    r"|File\"|\w{1,80}/[\w/.-]{1,255}\.py:)",
}
_WORDINGS = (
    ("instance", "[instance: {instance}]"),
    ("instance", "Starting to schedule for instances: ['{instance}'"),
    ("instance", "Exceeded max scheduling attempts {count} for instance {instance}"),
    ("instance", "retrying build failures for instance {instance}"),
    ("prefilter", "No hosts available for tenant"),
    ("prefilter", "ServerGroup policy is not supported"),
    ("trait", "request filter added {kind} trait {trait}"),
    ("query", "/allocation_candidates?{query}"),
    ("asked", "getting providers with {amount} {resource}"),
    ("lacking", "found no providers with {amount} {resource}"),
    ("lacking", "found no providers matching aggregates"),
    ("lacking", "found 0 providers after filtering by previous result"),
    ("lacking", "found 0 providers after applying {kind} traits filter"),
    ("lacking", "found 0 providers after applying {kind} aggregates filter"),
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
    ("note", "Dropped {count} device(s) as they are on the wrong NUMA node(s)"),
    ("note", "Dropped {count} device(s) as they are PFs which we have not requested"),
    ("note", "fails NUMA topology requirements"),
    ("selected", "Selected host: ({host}, {node})"),
    ("selected", "Selected host: {host}; Selected node: {node};"),
    ("selected", "Selected host: WeighedHost [host: ({host}, {node})"),
    ("failed-on", "Error from last host: {host} (node {node})"),
    ("unclaimed", "Unable to successfully claim against any host."),
    (
        "over-capacity",
        "Over capacity for {resource} on resource provider {provider}. "
        "Needed: {amount}, Used: {used}, Capacity: {capacity}",
    ),
    ("claim-failure", "Requested instance NUMA topology cannot fit the given host NUMA topology"),
    ("claim-failure", "NUMA topology together with requested PCI devices cannot fit"),
    ("claim-failure", "Claim pci failed"),
    ("claim-failure", "mdev-capable resource is not available"),
    ("claim-failure", "vGPU resource is not available"),
    ("claim-failure", "Anti-affinity instance group policy was violated"),
    ("claim-failure", "Affinity instance group policy was violated"),
    ("too-few", "There are {count} hosts available but {wanted} instances requested to build."),
    ("too-few", "There are not enough hosts available."),
    ("no-valid-host", "No valid host was found."),
    ("empty-reason", "No valid host was found.{no_reason}"),
    ("no-valid-host", "No valid host found for"),
    ("ignoring", "Host filter ignoring hosts:"),
    ("no-destination", "No hosts matched due to not matching"),
    ("no-destination", "No nodes matched due to not matching"),
    ("unmapped", "Host '{host}' is not mapped to any cell"),
    ("unmapped", "No host-to-cell mapping found for selected host {host}. Setup is incomplete."),
    ("hidden", "Timeout getting computes for cell {cell}"),
    ("hidden", "Failed to get computes for cell {cell}"),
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
_SPECS, _NUMA = "AggregateInstanceExtraSpecsFilter", "NUMATopologyFilter"
# Why a filter refused one host: the filter, its message, and what that means for the host.
_REFUSALS = (
    (
        _SPECS,
        "{state} fails flavor extra_specs requirements. Extra_spec {key} is not in aggregate.",
        "none of its aggregates has the key {key}",
    ),
    (
        _SPECS,
        "{state} fails flavor extra_specs requirements. '{values}' do not match '{asked}'",
        "its aggregates have {found}, and the flavor asks for '{asked}'",
    ),
    (
        "ComputeCapabilitiesFilter",
        "{state} fails extra_spec requirements. '{asked}' does not match '{found}'",
        "it has '{found}', and the flavor asks for '{asked}'",
    ),
    (
        "ComputeCapabilitiesFilter",
        "{state} fails. There are no capabilities to retrieve.",
        "it does not report a capability that the flavor names",
    ),
    ("ComputeFilter", "{state} is disabled, reason:", "its service is disabled"),
    ("ComputeFilter", "{state} has not been heard from in a while", "its service is down"),
    (
        "AggregateImagePropertiesIsolation",
        "{state} fails image aggregate properties requirements. Property {asked} does not match",
        "its aggregates do not allow the image's value {asked}",
    ),
    (
        "AggregateMultiTenancyIsolation",
        "{state} fails tenant id on aggregate",
        "its aggregates are for other projects",
    ),
    (
        "ImagePropertiesFilter",
        "{state} does not support requested instance_properties",
        "it lacks the image's architecture, hypervisor or VM mode",
    ),
    (
        "IoOpsFilter",
        "{state} fails I/O ops check",
        "it is busy with as many builds and moves as max_io_ops_per_host allows",
    ),
    (
        "NumInstancesFilter",
        "{state} fails num_instances check",
        "it has as many guests as max_instances_per_host allows",
    ),
    ("MetricsFilter", "{state} does not have the following metrics", "it lacks a metric"),
    (
        "PciPassthroughFilter",
        "{state} doesn't have the required PCI devices",
        "it has too few free devices that match",
    ),
    (
        _NUMA,
        "{state} fails CPU policy requirements",
        "it has no hyperthreading, which the thread policy require needs",
    ),
    (
        _NUMA,
        "{leading} fails NUMA topology requirements. The instance does not fit",
        "its NUMA cells have no room for the guest",
    ),
    (
        _NUMA,
        "{leading} fails NUMA topology requirements. No host NUMA topology",
        "it reports no NUMA cells",
    ),
)
_CPU_ERRORS = ("Unacceptable CPU info", "CPU doesn't have compatibility")
# Why a live migration skipped a host that the scheduler chose: a part of the error, and its sense.
_PRECHECKS = {
    **dict.fromkeys(_CPU_ERRORS, "its CPU is not compatible with the guest's"),
    "requires a newer hypervisor version": "its hypervisor is older than the source's",
    "supplied hypervisor type": "it has another type of hypervisor",
    "Disk of instance is too large": "it has too little free disk",
    "Lack of memory": "it has too little free memory",
    "Source mdev": "it lacks the guest's vGPU type",
    "NUMA topology": "the guest's NUMA cells could not be claimed",
    "shared storage": "the storage does not suit the kind of migration",
    "is unavailable at this time": "its service is down",
    "Timeout while checking": "it did not answer in time",
}
_IGNORED = re.compile(rf"ignoring\s{{1,20}}hosts: ({_NAME}(?:,\s{{1,20}}{_NAME}){{0,9999}})")
_HOST_LISTS = re.compile(
    rf"\(u?'(\w{{1,100}})',(?:\[|None)|\(u?'({_NAME})',u?'[\w.:@-]{{0,255}}'\)"
)


class Message(NamedTuple):
    """A known message in a record, with the names and numbers that it holds."""

    position: int
    kind: str
    fields: dict[str, str]
    wording: str


class Refusal(NamedTuple):
    """Why one host was refused, by a filter or by the checks of a live migration."""

    host: str
    stage: str
    reason: str


def _compiled(wording: str) -> tuple[str, re.Pattern[str]]:
    """A piece of text that is quick to look for, and a pattern in which every repeat is bounded."""
    parts = [(text.replace(" ", ""), name) for text, name, _, _ in Formatter().parse(wording)]
    pattern = "".join(
        re.escape(text).replace(r"\['", r"\[u?'") + (f"(?P<{name}>{_FIELDS[name]})" if name else "")
        for text, name in parts
    )
    return max((text.removesuffix("'") for text, _ in parts), key=len), re.compile(pattern)


_PATTERNS = [(kind, wording, *_compiled(wording)) for kind, wording in _WORDINGS]
_REFUSAL_PATTERNS = [(name, sense, *_compiled(wording)) for name, wording, sense in _REFUSALS]


def messages(squeezed: str) -> list[Message]:
    found = [
        Message(match.start(), kind, match.groupdict(), wording)
        for kind, wording, clue, pattern in _PATTERNS
        if clue in squeezed
        for match in pattern.finditer(squeezed)
    ]
    return sorted(found, key=lambda message: message.position)


def filter_refusals(record: LogRecord) -> Iterator[Refusal]:
    for name, sense, clue, pattern in _REFUSAL_PATTERNS:
        for match in pattern.finditer(record.squeezed) if clue in record.squeezed else ():
            values = {k: match[k] for k in ("key", "asked", "found") if k in pattern.groupindex}
            spaced = {key: _with_spaces(value, record.text) for key, value in values.items()}
            yield Refusal(match["host"], name, sense.format_map(spaced))


def _with_spaces(value: str, text: str) -> str:
    """A value as it was logged. Squeezing took its spaces, and those of a wrap stay out."""
    found = re.search(r"\s{0,8}".join(map(re.escape, value)), text[:_MOST_SEARCHED])
    return re.sub(r"\n\s*", "", found[0]) if found else value


def precheck_failure(error: str) -> tuple[str, bool]:
    """The sense of the squeezed error that a host was skipped for, and whether it is the CPU."""
    known = (part for part in _PRECHECKS if part.replace(" ", "") in error)
    part = next(known, "")
    unknown = "it failed a check; the conductor's line 'Skipping host' says which"
    return _PRECHECKS.get(part, unknown), part in _CPU_ERRORS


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
