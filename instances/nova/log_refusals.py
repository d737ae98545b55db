"""Gives each reason in a request's lines to the host and the NUMA cell that it is about."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from instances.model.pages import page_size_name
from instances.model.units import quantity
from instances.nova.catalogue import NUMA_FILTER, PCI_FILTER
from instances.nova.log_messages import Message
from instances.nova.log_reasons import REASONS, Reason
from instances.nova.log_records import LogRecord
from instances.nova.log_wording import Wording, listed_hosts, quoted_names, with_spaces
from instances.nova.stages import CLAIM, PLACEMENT, PRECHECK

_WORDINGS = [(reason, Wording(reason.wording)) for reason in REASONS if reason.wording]
_SILENT = {reason.stage: reason for reason in REASONS if reason.role == "silent"}
_PAGE_WORDS = {"-1": "small", "-2": "large", "-3": "usable"}
_WISH = re.compile(r"\b(hw_architecture|hw_vm_mode|img_hv_\w{1,20})=u?'([\w.,<>=!-]{1,80})'")
_VAGUE = {reason.meaning for reason in REASONS if reason.vague}


class Refusal(NamedTuple):
    """One reason for which a stage turned down a host."""

    host: str
    """Empty if the reason is about the whole request, or if no line names its host."""
    stage: str
    reason: str
    kind: str
    subject: str = ""
    cell: int | None = None
    needed: float | None = None
    free: float | None = None
    unused: bool = False
    """Whether the line shows that no guest uses the cell's memory."""


class FoundReason(NamedTuple):
    """A reason in a record, with the names and numbers that it holds."""

    reason: Reason
    hosts: list[str]
    fields: dict[str, str]


def reasons_in(record: LogRecord) -> list[FoundReason]:
    matches: dict[int, tuple[Reason, re.Match[str]]] = {}
    for reason, wording in _WORDINGS:
        for match in wording.matches(record):
            matches.setdefault(match.start(), (reason, match))
    found = [_found(*matches[position], record) for position in sorted(matches)]
    errors = [item for item in found if item.reason.role == "error"]
    found = [item for item in found if item.reason.role != "error"]
    if errors and found and found[0].reason.stage == PRECHECK:  # the rest is the error's text
        exact = [item for item in found[1:] if item.reason.stage == PRECHECK]
        return exact or [errors[0]._replace(hosts=found[0].hosts)]
    return found


def _found(reason: Reason, match: re.Match[str], record: LogRecord) -> FoundReason:
    fields = match.groupdict()
    hosts = [fields["host"]] if "host" in fields else []
    for name in fields.keys() & {"key", "asked", "found"}:
        fields[name] = with_spaces(fields[name], record)
    for name in fields.keys() & {"names", "others"}:
        fields[name] = ", ".join(sorted(quoted_names(fields[name]))) or "(none)"
    if "hosts" in fields:
        listed = listed_hosts(fields["hosts"], record)
        hosts, fields["hosts"] = hosts or listed, ", ".join(listed)
    if "image" in fields:
        wishes = ", ".join(map("=".join, _WISH.findall(fields["image"])))
        fields["image"] = wishes or "the default architecture"
        fields["platforms"] = ", ".join(sorted(set(quoted_names(fields["platforms"]))))
    if "extra" in fields:  # an isolated emulator thread
        fields["needed"] = f"{float(fields['needed']) + float(fields['extra']):.0f}"
    if "resource" in fields:
        fields["quantity"] = quantity(fields["resource"], int(float(fields["needed"])))
    if count := fields.get("count"):
        fields["devices"] = f"{count} free device{'s' * (count != '1')}"
    if pages := fields.get("pages"):
        fields["size"] = _PAGE_WORDS.get(pages) or page_size_name(int(pages))
    return FoundReason(reason, hosts, fields)


class Refusals:
    """One request's reasons, taken in the order of its lines.

    The code that fits cells and devices names no host. Its lines belong to the host that the filter
    refuses next, unless they came from a host that passed. Since 2023.1 the filters log each
    allocation candidate, which shows where a host's lines begin. Before that, only a cell that fits
    shows that a host may have passed.
    """

    def __init__(self) -> None:
        self._found: list[Refusal] = []
        self._filter_start = 0  # where the refusals of the running filter begin
        self._checked: list[Refusal] = []
        self._details: list[Refusal] = []
        self._dropped: list[Refusal] = []
        self._prefaces: dict[str, Refusal] = {}
        self._provider: str | None = None
        self._cell: dict[str, str] = {}
        self._cell_failed = False
        self._guest_memory = 0
        self._policy = "prefer"
        self._built_on = ""
        self._aggregates: dict[str, str] = {}

    def note(self, message: Message) -> None:
        """Follow the lines that say which host and cell are being tried."""
        kind, fields = message.kind, message.fields
        if kind == "candidate":
            if fields["provider"] != self._provider:
                self._details = []
            self._provider, self._cell, self._dropped = fields["provider"], {}, []
        elif kind == "guest-cell":
            self._guest_memory = int(fields["memory"])
        elif kind == "host-cell":
            self._end_cell()
            self._cell = fields
        elif kind == "thread-policy":
            self._policy = fields["policy"]
        elif kind == "failed-on":
            self._built_on = fields["host"]
        elif kind in ("zone", "project"):
            self._aggregates[kind] = f"the {kind} {fields['asked']}"
        elif kind == "filter":
            self._end_filter(fields["filter"], int(fields["count"]))

    def take(self, found: FoundReason) -> None:
        reason, refusal = found.reason, self._refusal(found)
        if reason.role == "dropped":
            if "mismatched" in reason.wording:  # it is the first step for each alias
                self._dropped = []
            self._dropped.append(refusal)
        elif reason.role == "detail":
            self._take_detail(refusal, found.fields)
        elif reason.role == "preface":
            self._prefaces[reason.stage] = refusal
        elif reason.role == "check":
            self._checked += [refusal._replace(host=host) for host in found.hosts]
        elif reason.stage in (NUMA_FILTER, PCI_FILTER):
            self._end_cell()
            explained = reason.kind in ("combination", "devices") and self._details
            for item in explained or [refusal]:
                self._found.append(item._replace(host=found.hosts[0], stage=reason.stage))
            self._details = []
        else:
            hosts = found.hosts or [self._built_on if reason.kind == "build" else ""]
            refusal = self._prefaces.pop(reason.stage, refusal)
            self._found += [refusal._replace(host=host) for host in hosts]

    def add_placement(self, other: "Refusals") -> None:
        self._found += other._found

    def _refusal(self, found: FoundReason) -> Refusal:
        reason = found.reason
        fields = {"policy": self._policy, "aggregates": "{}", "pages_needed": "{}"} | found.fields
        needed, free = (float(fields[n]) if n in fields else None for n in ("needed", "free"))
        meaning, subject = reason.meaning.format_map(fields), reason.subject.format_map(fields)
        return Refusal("", reason.stage, meaning, reason.kind, subject, None, needed, free)

    def _take_detail(self, detail: Refusal, fields: Mapping[str, str]) -> None:
        if detail.stage == PCI_FILTER and self._dropped:
            had = " and ".join(item.reason for item in self._dropped)
            reason = f"it has {had}, and too few others"
            detail = detail._replace(reason=reason, kind=self._dropped[-1].kind)
        elif detail.kind == "pages" and detail.needed is None:
            detail = self._with_pages(detail, int(fields["pages"]))
        if detail.kind == "cells":
            self._end_cell()
        # A device's or a network's reason is about all of the guest's cells together.
        if self._cell and detail.stage == NUMA_FILTER and detail.kind != "network":
            detail = detail._replace(cell=int(self._cell["number"]))
        if not (self._cell_failed and detail.kind == "thread_policy"):  # it sums up the line before
            self._details.append(detail)
        self._cell_failed, self._dropped = bool(self._cell), []

    def _with_pages(self, detail: Refusal, size_kb: int) -> Refusal:
        """Nova has one message for pages that are missing, in use, or do not divide the memory."""
        memory, unused = self._guest_memory, self._cell.get("usage") == "0"
        pages, rest = divmod(memory * 1024, size_kb) if size_kb > 0 else (0, 0)
        if rest:
            reason = f"the guest's {memory} MiB are not a whole number of {detail.subject} pages"
            return detail._replace(kind="page_multiple", reason=reason)
        reason = detail.reason.format(f"the {pages} needed" if pages else "needed")
        if unused:
            reason = reason.replace("fewer free", "fewer") + ", though no guest uses the cell"
        return detail._replace(reason=reason, needed=pages or None, unused=unused)

    def _end_cell(self) -> None:
        if self._cell and not self._cell_failed and self._provider is None:
            self._details = []
        self._cell, self._cell_failed, self._dropped = {}, False, []

    def _end_filter(self, name: str, left: int) -> None:
        for index, refusal in enumerate(self._found[self._filter_start :], self._filter_start):
            if name == f"Aggregate{refusal.stage}":  # it logs as the plain filter does
                self._found[index] = refusal._replace(stage=name)
            elif refusal.stage == name == PCI_FILTER and left and self._provider is None:
                # A host that passed may have logged the devices that were dropped.
                self._found[index] = refusal._replace(reason="it has too few devices that match")
        self._end_cell()
        self._filter_start, self._details, self._provider = len(self._found), [], None

    def finished(
        self, stage: str, built: bool, left: Mapping[str, tuple[str, ...] | None]
    ) -> list[Refusal]:
        """`left` has the hosts after each filter, in order, or None where they are not known."""
        self._end_cell()
        unowned = [item._replace(stage=CLAIM) if built else item for item in self._details]
        found = [*unowned, *self._found, *self._removed(left)]
        # A first query may find nothing, and the query for a pinned guest's fallback succeed.
        found = [self._in_aggregates(r) for r in found if r.stage != PLACEMENT or stage == r.stage]
        exact = {(r.host, r.stage) for r in found if r.reason not in _VAGUE}
        kept = (r for r in found if r.reason not in _VAGUE or (r.host, r.stage) not in exact)
        return list(dict.fromkeys(kept))

    def _removed(self, left: Mapping[str, tuple[str, ...] | None]) -> Iterator[Refusal]:
        """The refusals that show only in which hosts a filter left."""
        for check in self._checked:
            if (hosts := left.get(check.stage)) is not None and check.host not in hosts:
                yield check
        before: tuple[str, ...] | None = None
        for name, after in left.items():
            if name in _SILENT and after is not None:
                gone = [host for host in before or () if host not in after]
                for host in gone or [""] * (not after):
                    yield Refusal(host, name, _SILENT[name].meaning, _SILENT[name].kind)
            before = after

    def _in_aggregates(self, refusal: Refusal) -> Refusal:
        """Placement knows aggregates by UUID. The scheduler's lines say what they stand for."""
        if refusal.kind != "aggregates":
            return refusal
        whose = " and ".join(self._aggregates.values()) or "the zone, project or network"
        kind = "zone" if list(self._aggregates) == ["zone"] else "aggregates"
        return refusal._replace(kind=kind, reason=refusal.reason.format(whose))
