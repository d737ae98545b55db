"""What scheduler, conductor and Placement logs say of each request."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from os import PathLike
from typing import NamedTuple
from urllib.parse import parse_qsl

from instances.errors import InputError
from instances.formats.files import FilePath
from instances.model.names import some_of
from instances.nova.log_messages import Message, hosts_after_filters, messages
from instances.nova.log_records import LogRecord, records

PREFILTER, PLACEMENT, CLAIM, RETRIES = "prefilter", "placement", "claim", "retries"
PLACEMENT_ERROR, FILTERS_OR_CLAIM = "placement-error", "filters-or-claim"
SELECTED, UNKNOWN = "selected", "unknown"

_MEANINGS = {
    PREFILTER: "Nova refused the request before it asked Placement",
    PLACEMENT: "Placement returned no candidates, so no filter ran",
    PLACEMENT_ERROR: "the call to Placement failed, which is no lack of room",
    CLAIM: "hosts passed the filters, and Placement refused the claim on each",
    RETRIES: "a host was chosen and every build failed; the compute logs say why",
    FILTERS_OR_CLAIM: "the filters or the claims failed; the scheduler's log says which",
    SELECTED: "the scheduler chose a host",
    UNKNOWN: "these lines do not say how the request ended",
}
_AMOUNT = re.compile(r"([A-Z0-9_]{1,255}):([0-9]{1,18})")
_TRAIT = re.compile(r"(!?)([A-Z][A-Z0-9_]{0,254})")


class HostsLeft(NamedTuple):
    """How many hosts were left after one stage."""

    stage: str
    """`placement` or a filter."""
    left: int
    hosts: tuple[str, ...] | None = None
    """Only a DEBUG log of a failed request names them."""


@dataclass
class LoggedRequest:
    """All that the logs say of one request."""

    request_ids: list[str] = field(default_factory=list)
    """Nova's id, then Placement's own. Pasted lines may have neither."""
    instance_ids: list[str] = field(default_factory=list)
    stage: str = UNKNOWN
    """The filter that left no host, or one of this module's constants."""
    funnel: list[HostsLeft] = field(default_factory=list)
    """The stages of the last guest, if several were booted at once."""
    resources: dict[str, int] = field(default_factory=dict)
    """The amounts in the first query to Placement, over all its groups."""
    required_traits: list[str] = field(default_factory=list)
    forbidden_traits: list[str] = field(default_factory=list)
    selected_hosts: list[str] = field(default_factory=list)
    """The hosts in the order in which they were tried."""
    claim_failures: list[str] = field(default_factory=list)

    @property
    def request_id(self) -> str | None:
        return self.request_ids[0] if self.request_ids else None

    @property
    def failed(self) -> bool:
        return self.stage not in (SELECTED, UNKNOWN)

    @property
    def meaning(self) -> str:
        return _MEANINGS.get(self.stage, f"{self.stage} removed the last hosts")


def read_log(
    paths: FilePath | Iterable[FilePath], request_id: str | None = None
) -> list[LoggedRequest]:
    """The requests in order of first mention, or those with this request's or instance's id."""
    files = [paths] if isinstance(paths, str | PathLike) else list(paths)
    wanted = (request_id or "").strip("[] ").lower()
    requests = defaultdict[object, _RequestMessages](_RequestMessages)
    for path in files:
        _read_file(path, requests)
    found = [r.finished() for r in requests.values() if r.seen.keys() - {"instance", "leak"}]
    where = ", ".join(map(str, files))
    if not found:
        cause = "no line is about scheduling; give scheduler, conductor or Placement logs"
        raise InputError(cause, file=where)
    if not wanted:
        return found
    names = {wanted, f"req-{wanted}"}
    if chosen := [r for r in found if names & {*map(str.lower, r.request_ids), *r.instance_ids}]:
        return chosen
    others = some_of(request.request_id for request in found if request.request_id)
    hint = f"there are {others}" if others else "these lines have no request ids"
    raise InputError(f"no scheduling line has the id {request_id!r}; {hint}", file=where)


def _read_file(path: FilePath, requests: defaultdict[object, "_RequestMessages"]) -> None:
    """A line with no id, as in a traceback, goes with the last line that had one."""
    key: object = None
    for record in records(path):
        key = record.request_ids[0] if record.request_ids else key
        for message in messages(record.squeezed):
            if not record.request_ids and message.kind == "summary" and key in requests:
                known = requests[key].instances
                if known and message.fields["instance"] not in known:
                    key = message.fields["instance"]
            requests[key].take(message, record)


class _RequestMessages:
    """One request's messages. Its stage does not depend on the order of the files."""

    def __init__(self) -> None:
        self.instances: dict[str, None] = {}
        self.seen: Counter[str] = Counter()
        self._ids: dict[str, None] = {}
        self._counts: dict[str, int] = {}
        self._hosts: dict[str, tuple[str, ...]] = {}
        self._queried: dict[str, int] = {}
        self._asked: dict[str, int] = {}
        self._traits: dict[tuple[bool, str], None] = {}
        self._selected: dict[str, None] = {}
        self._failures: dict[str, None] = {}
        self._candidates = 0

    def take(self, message: Message, record: LogRecord) -> None:
        kind, fields = message.kind, message.fields
        self._ids.update(dict.fromkeys(record.request_ids))
        self.seen[kind] += 1
        if kind in ("instance", "summary"):
            self.instances[fields["instance"]] = None
        if kind == "query":
            self._query(fields["query"])
        elif kind == "asked":
            self._asked.setdefault(fields["resource"], int(fields["amount"]))
        elif kind == "trait":
            self._traits[fields["kind"] == "forbidden", fields["trait"]] = None
        elif kind == "candidates":
            self._candidates += int(fields["count"])
        elif kind in ("selected", "failed-on"):
            self._selected[fields["host"]] = None
        elif kind == "claim-failure":
            self._failures[message.wording.format_map(fields)] = None
        elif kind == "start":
            self._counts = {PLACEMENT: int(fields["count"])}
        elif kind == "filter":
            self._counts[fields["filter"]] = int(fields["count"])
        elif kind == "step":
            self._counts.setdefault(PLACEMENT, int(fields["start"]))
            self._count(fields["filter"], int(fields["end"]))
        elif kind == "summary":
            ends = record.squeezed.find("Filteringremoved", message.position + 1)
            listing = record.squeezed[message.position : ends if ends > 0 else None]
            for name, hosts in hosts_after_filters(listing):
                self._hosts[name] = hosts
                self._count(name, len(hosts))

    def _count(self, name: str, left: int) -> None:
        """The summary has the true order, and follows the line that names the last filter."""
        self._counts.pop(name, None)
        self._counts[name] = left

    def _query(self, query: str) -> None:
        amounts: Counter[str] = Counter()
        for key, value in parse_qsl(query.removesuffix("HTTP")):
            if key.startswith("resources"):
                for name, amount in _AMOUNT.findall(value):
                    amounts[name] += int(amount)
            elif key.startswith(("required", "root_required")) and not value.startswith("in:"):
                self._traits.update({(bool(no), name): None for no, name in _TRAIT.findall(value)})
        self._queried = self._queried or dict(amounts)

    def finished(self) -> LoggedRequest:
        stage = self._stage()
        return LoggedRequest(
            request_ids=list(self._ids),
            instance_ids=list(self.instances),
            stage=stage,
            funnel=[HostsLeft(PLACEMENT, 0, ())] if stage == PLACEMENT else list(self._funnel()),
            resources=self._queried or self._asked,
            required_traits=[name for forbidden, name in self._traits if not forbidden],
            forbidden_traits=[name for forbidden, name in self._traits if forbidden],
            selected_hosts=list(self._selected),
            claim_failures=list(self._failures),
        )

    def _funnel(self) -> Iterator[HostsLeft]:
        for stage in sorted(self._counts, key=lambda s: (s != PLACEMENT, not self._counts[s])):
            left, hosts = self._counts[stage], self._hosts.get(stage)
            complete = len(hosts or ()) == left
            yield HostsLeft(stage, left, (hosts if complete else None) if left else ())

    def _stage(self) -> str:
        seen = self.seen
        emptied = [name for name, left in self._counts.items() if not left and name != PLACEMENT]
        went_on = self._candidates or self._counts or self._selected
        verdicts = (
            (seen["retries"], RETRIES),
            (emptied, emptied[-1] if emptied else ""),
            (seen["unclaimed"], CLAIM),
            (seen["placement-error"], PLACEMENT_ERROR),
            (seen["prefilter"], PREFILTER),
            (seen["no-candidates"], PLACEMENT),
            (seen["too-few"] or seen["summary"], FILTERS_OR_CLAIM),
            (seen["no-valid-host"], FILTERS_OR_CLAIM if self._counts else PLACEMENT),
            (self._selected, SELECTED),
            ((seen["lacking"] or seen["candidates"]) and not went_on, PLACEMENT),
        )
        return next((stage for holds, stage in verdicts if holds), UNKNOWN)
