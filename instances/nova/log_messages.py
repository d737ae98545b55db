"""The log messages that tell what became of a request, from Newton on.

A message is quoted by filling its wording with the matched names and numbers. Nothing else of a
line is kept, so a token or password on it can reach no output.
"""

import re
from collections.abc import Iterator
from string import Formatter
from typing import NamedTuple

_NAME = r"[\w.:@-]{1,255}"
_NUMBER = r"\d{1,18}"
_FIELDS = {
    **dict.fromkeys(("count", "wanted", "amount", "start", "end", "trees"), _NUMBER),
    **dict.fromkeys(("used", "capacity"), rf"{_NUMBER}(?:\.{_NUMBER})?"),
    **dict.fromkeys(("host", "node"), rf"{_NAME}?"),
    **dict.fromkeys(("instance", "provider"), r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"),
    **dict.fromkeys(("resource", "trait"), r"[A-Z][A-Z0-9_]{0,253}[A-Z0-9]"),
    "filter": r"[A-Z]\w{0,99}?",
    "query": r"[\w%=&:,!.+-]{1,8000}+",
    "kind": "required|forbidden",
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
    ("note", "found {count} providers with available {amount} {resource}"),
    ("candidates", "Merging candidates yields {count} allocation requests"),
    ("note", "Limiting results yields {count} allocation requests"),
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
        "claim-failure",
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
    ("retries", "Exceeded maximum number of retries."),
    ("retries", "Exceeded max scheduling attempts {count}"),
    ("retries", "Exhausted all hosts available for retrying build failures"),
    ("leak", "Instance {instance} has allocations against this compute host but is not found"),
)
_HOST_LISTS = re.compile(
    rf"\(u?'(\w{{1,100}})',(?:\[|None)|\(u?'({_NAME})',u?'[\w.:@-]{{0,255}}'\)"
)


class Message(NamedTuple):
    """A known message in a record, with the names and numbers that it holds."""

    position: int
    kind: str
    fields: dict[str, str]
    wording: str


def _compiled(wording: str) -> tuple[str, re.Pattern[str]]:
    """A piece of text that is quick to look for, and a pattern in which every repeat is bounded."""
    parts = [(text.replace(" ", ""), name) for text, name, _, _ in Formatter().parse(wording)]
    pattern = "".join(
        re.escape(text).replace(r"\['", r"\[u?'") + (f"(?P<{name}>{_FIELDS[name]})" if name else "")
        for text, name in parts
    )
    return max((text.removesuffix("'") for text, _ in parts), key=len), re.compile(pattern)


_PATTERNS = [(kind, wording, *_compiled(wording)) for kind, wording in _WORDINGS]


def messages(squeezed: str) -> list[Message]:
    found = [
        Message(match.start(), kind, match.groupdict(), wording)
        for kind, wording, clue, pattern in _PATTERNS
        if clue in squeezed
        for match in pattern.finditer(squeezed)
    ]
    return sorted(found, key=lambda message: message.position)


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
