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
from instances.nova import stages
from instances.nova.log_messages import Message, hosts_after_filters, ignored_hosts, messages
from instances.nova.log_reasons import UNKNOWN_CHECK
from instances.nova.log_records import LogRecord, records
from instances.nova.log_refusals import FoundReason, Refusal, Refusals, reasons_in
from instances.nova.log_unknown import unknown_refusal
from instances.nova.log_wording import listed_hosts

MIGRATION_OR_RESIZE = "migration or resize"
# Of several that a request's lines show, the first is the most exact.
_OPERATIONS = (
    "resize",
    "migration",
    "evacuation",
    "unshelve",
    "rebuild",
    MIGRATION_OR_RESIZE,
    "move",
    "boot",
)
_CONTEXT_KINDS = {"candidate", "guest-cell", "host-cell", "thread-policy", "zone", "project"}
_NOT_SCHEDULING = {"instance", "leak", "migration", "evacuation", *_CONTEXT_KINDS}
_PLACEMENT_KINDS = {"query", "asked", "lacking", "candidates", "provider-note", "named-provider"}
# A line with only these may go on to give a reason that is not known.
_OPEN_ENDED = {"instance", "no-valid-host", "boot", "rebuild", MIGRATION_OR_RESIZE, "skipped"}
_AMOUNT = re.compile(r"([A-Z0-9_]{1,255}):([0-9]{1,18})")
_UUID = re.compile(r"[0-9a-f-]{36}")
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
    """Nova's id, then any global id and Placement's own. Pasted lines may have none."""
    instance_ids: list[str] = field(default_factory=list)
    stage: str = stages.UNKNOWN
    """The filter that left no host, or one of the constants in `stages.py`."""
    funnel: list[HostsLeft] = field(default_factory=list)
    """The stages of the last guest, if several were booted at once."""
    resources: dict[str, int] = field(default_factory=dict)
    """The amounts in the first query to Placement, over all its groups."""
    required_traits: list[str] = field(default_factory=list)
    forbidden_traits: list[str] = field(default_factory=list)
    selected_hosts: list[str] = field(default_factory=list)
    """The hosts in the order in which they were tried."""
    operation: str | None = None
    """`boot`, `migration`, `resize`, `evacuation`, `unshelve` or `rebuild`, if the lines say.

    They may say only `migration or resize`, or `move`, which may be an evacuation too.
    """
    no_valid_host: bool = False
    """Whether the lines report this failure, even if not its stage."""
    refusals: list[Refusal] = field(default_factory=list)
    ignored_hosts: list[str] = field(default_factory=list)
    """The source of a move, and the hosts that a live migration has tried."""
    named_hosts: list[str] = field(default_factory=list)
    """The hosts that were forced or asked for. Placement's log gives only a provider's UUID."""
    unknown_lines: list[str] = field(default_factory=list)
    """Messages that look like refusals and are not known, without their secrets."""

    @property
    def request_id(self) -> str | None:
        return self.request_ids[0] if self.request_ids else None

    @property
    def failed(self) -> bool:
        return self.no_valid_host or self.stage not in (stages.SELECTED, stages.UNKNOWN)

    @property
    def meaning(self) -> str:
        if self.stage == stages.UNKNOWN and self.failed:
            return "no valid host was found, and the stage is unknown; the scheduler's log has it"
        return stages.MEANINGS.get(self.stage, f"{self.stage} removed the last hosts")


def read_log(
    paths: FilePath | Iterable[FilePath], request_id: str | None = None
) -> list[LoggedRequest]:
    """The requests in order of first mention, or those with this request's or instance's id."""
    files = [paths] if isinstance(paths, str | PathLike) else list(paths)
    wanted = (request_id or "").strip("[] ").lower()
    requests = defaultdict[object, _RequestMessages](_RequestMessages)
    for path in files:
        _read_file(path, requests)
    _join_placement(requests)
    found = [r.finished() for r in requests.values() if r.seen.keys() - _NOT_SCHEDULING]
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
    """A line with no id, as in a traceback, goes with the last line that had one.

    Nova's lines go by their own id, since many requests may share a global one. Placement's go by
    their global id, which is that of the caller.
    """
    own: object = None
    caller: object = None

    def request_of(from_placement: bool) -> _RequestMessages:
        request = requests[caller if from_placement else own]
        request.ids.update(dict.fromkeys(ids if from_placement else reversed(ids)))
        return request

    for record in records(path):
        ids = record.request_ids
        caller, own = (ids[0], ids[-1]) if ids else (caller, own)
        found, reasons = messages(record), reasons_in(record)
        for message in found:
            if not ids and message.kind == "summary" and own in requests:
                known = requests[own].instances
                if known and message.fields["instance"] not in known:
                    caller = own = message.fields["instance"]
            request_of(message.kind in _PLACEMENT_KINDS).take(message, record)
        for item in reasons:
            from_placement = item.reason.stage == stages.PLACEMENT or "provider" in item.fields
            request_of(from_placement).refuse(item, from_placement)
        explained = any(item.reason.meaning != UNKNOWN_CHECK for item in reasons)
        is_known = explained or any(message.kind not in _OPEN_ENDED for message in found)
        if not is_known and (line := unknown_refusal(record)):
            request_of(from_placement=False).quote(line)


def _join_placement(requests: dict[object, "_RequestMessages"]) -> None:
    """Placement's lines under a global id go to the request with that id, if only one has it."""
    only_placement = {key for key, r in requests.items() if r.seen.keys() <= _PLACEMENT_KINDS}
    callers = defaultdict(list)
    for key, request in requests.items():
        if key not in only_placement and request.seen.keys() - _NOT_SCHEDULING:
            for shared in only_placement.intersection(request.ids):
                callers[shared].append(request)
    for shared, found in callers.items():
        if len(found) == 1:
            found[0].add_placement(requests.pop(shared))


class _RequestMessages:
    """One request's messages. Its stage does not depend on the order of the files."""

    def __init__(self) -> None:
        self.instances: dict[str, None] = {}
        self.seen: Counter[str] = Counter()
        self.ids: dict[str, None] = {}
        self._counts: dict[str, int] = {}
        self._hosts: dict[str, tuple[str, ...]] = {}
        self._queried: dict[str, int] = {}
        self._asked: dict[str, int] = {}
        self._traits: dict[tuple[bool, str], None] = {}
        self._selected: dict[str, None] = {}
        self._candidates = 0
        self._refusals = Refusals()
        self._refused_at: defaultdict[str, set[str]] = defaultdict(set)
        self._ignored: dict[str, None] = {}
        self._rounds: set[tuple[str, ...]] = set()
        self._named: dict[str, None] = {}
        self._named_providers: dict[str, None] = {}
        self._unknown: dict[str, None] = {}

    def refuse(self, found: FoundReason, from_placement: bool) -> None:
        self.seen["provider-note" if from_placement else "refusal"] += 1
        self._refusals.take(found)
        if found.reason.role in ("refusal", "error"):
            self._refused_at[found.reason.stage].update(found.hosts)
        if found.reason.stage == stages.PLACEMENT:
            self.seen["lacking"] += 1
        elif found.reason.stage == stages.DESTINATION:
            self._named.update(dict.fromkeys(found.hosts))

    def quote(self, line: str) -> None:
        self.seen["refusal"] += 1
        self._unknown[line] = None

    def add_placement(self, other: "_RequestMessages") -> None:
        self.seen += other.seen
        self.ids |= other.ids
        self._queried, self._asked = self._queried or other._queried, self._asked or other._asked
        self._traits |= other._traits
        self._refusals.add_placement(other._refusals)
        self._named_providers |= other._named_providers
        self._candidates += other._candidates

    def take(self, message: Message, record: LogRecord) -> None:
        kind, fields = message.kind, message.fields
        self.seen[kind] += 1
        self._refusals.note(message)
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
        elif kind == "ignoring":  # it opens each of a live migration's tries
            self._rounds.add(hosts := ignored_hosts(record))
            self._ignored.update(dict.fromkeys(hosts))
            self._counts, self._hosts = {}, {}
        elif kind == "named":
            names = [fields["host"]] if "host" in fields else listed_hosts(fields["hosts"], record)
            self._named.update(dict.fromkeys(names))
        elif kind == "named-provider":
            self._named_providers[fields["provider"]] = None
        elif kind == "start":
            self._counts = {stages.PLACEMENT: int(fields["count"])}
        elif kind == "filter":
            self._counts[fields["filter"]] = int(fields["count"])
        elif kind == "step":
            self._counts.setdefault(stages.PLACEMENT, int(fields["start"]))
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
            elif key == "in_tree" and _UUID.fullmatch(value):
                self._named_providers[value] = None
            elif key.startswith(("required", "root_required")) and not value.startswith("in:"):
                self._traits.update({(bool(no), name): None for no, name in _TRAIT.findall(value)})
        self._queried = self._queried or dict(amounts)

    def finished(self) -> LoggedRequest:
        stage = self._stage()
        funnel = list(self._funnel(stage))
        left = {step.stage: step.hosts for step in funnel}
        return LoggedRequest(
            request_ids=list(self.ids),
            instance_ids=list(self.instances),
            stage=stage,
            funnel=funnel,
            resources=self._queried or self._asked,
            required_traits=[name for forbidden, name in self._traits if not forbidden],
            forbidden_traits=[name for forbidden, name in self._traits if forbidden],
            selected_hosts=list(self._selected),
            operation=self._operation(),
            no_valid_host=bool(self.seen["no-valid-host"]),
            refusals=self._refusals.finished(stage, bool(self._selected), left),
            ignored_hosts=list(self._ignored),
            named_hosts=list(self._named or self._named_providers),
            unknown_lines=list(self._unknown),
        )

    def _operation(self) -> str | None:
        shown = set(self.seen)
        if self.seen["ignoring"]:  # a rebuild that leaves its host is an evacuation
            shown.add("evacuation" if self.seen["rebuild"] else "move")
        if self._skipped_hosts():
            shown.add("migration")
        return next((name for name in _OPERATIONS if name in shown), None)

    def _skipped_hosts(self) -> bool:
        """Only a live migration ignores more than its source, or asks the scheduler again."""
        return bool(self.seen["skipped"]) or len(self._ignored) > 1 or len(self._rounds) > 1

    def _funnel(self, end: str) -> Iterator[HostsLeft]:
        if end == stages.PLACEMENT:
            yield HostsLeft(stages.PLACEMENT, 0, ())
        if end in (stages.PLACEMENT, stages.NO_HOSTS, stages.DESTINATION):
            return
        for stage in sorted(
            self._counts, key=lambda s: (s != stages.PLACEMENT, not self._counts[s])
        ):
            left, hosts = self._counts[stage], self._hosts.get(stage)
            if (
                stage == stages.PLACEMENT and self._ignored
            ):  # Nova counts after it has left those out
                yield HostsLeft(stages.PLACEMENT, left + len(self._ignored))
                stage = "source and skipped hosts" if self._skipped_hosts() else stages.SOURCE_HOST
            complete = len(hosts or ()) == left
            yield HostsLeft(stage, left, (hosts if complete else None) if left else ())

    def _stage(self) -> str:
        seen, refused = self.seen, self._refused_at
        emptied = [
            name for name, left in self._counts.items() if not left and name != stages.PLACEMENT
        ]
        went_on = self._candidates or self._counts or self._selected
        ran_out = seen["too-few"] or seen["retries"]
        skipped = self._skipped_hosts()
        chosen = [host for host in self._selected if host not in refused.get(stages.PRECHECK, ())]
        verdicts = (
            (stages.UNMAPPED in refused, stages.UNMAPPED),
            (seen["retries"] and not skipped, stages.RETRIES),
            (stages.DESTINATION in refused, stages.DESTINATION),
            (self._counts.get(stages.PLACEMENT) == 0, stages.NO_HOSTS),
            (emptied, emptied[-1] if emptied else ""),
            (seen["unclaimed"], stages.CLAIM),
            (skipped and (seen["retries"] or (ran_out and not self._counts)), stages.PRECHECK),
            (seen["placement-error"], stages.PLACEMENT_ERROR),
            (stages.PREFILTER in refused, stages.PREFILTER),
            (seen["no-candidates"], stages.PLACEMENT),
            (
                ran_out
                and self._ignored
                and not (self._counts or any(refused.values()) or seen["summary"]),
                stages.SOURCE_HOST,
            ),
            (seen["too-few"] or seen["summary"], stages.FILTERS_OR_CLAIM),
            (seen["empty-reason"], stages.FILTERS_OR_CLAIM if self._counts else stages.PLACEMENT),
            (chosen and not seen["no-valid-host"], stages.SELECTED),
            ((seen["lacking"] or seen["candidates"]) and not went_on, stages.PLACEMENT),
        )
        return next((stage for holds, stage in verdicts if holds), stages.UNKNOWN)
