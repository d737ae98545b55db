"""The changes worth trying against the blockers that were found. Only a replay can confirm one."""

import math
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import partial
from typing import get_args

from instances.formats.schema import AggregateSpec, GroupPolicy, NumaPolicy
from instances.model.cloud import Cloud
from instances.model.guests import Request
from instances.model.host import Host
from instances.model.names import HYPERTHREADING, some_of
from instances.model.units import resource_noun
from instances.nova.host_filters import aggregate_specs
from planner.commands.explain.changes import Change, HostEdit, ratio_edit, root_edit
from planner.commands.explain.fixes import OVERCOMMITTED
from planner.commands.explain.held_room import HeldRoom
from planner.commands.explain.moves import ServerMove
from planner.commands.explain.report import Cause, LikeHosts
from planner.commands.explain.settings import near_matches
from solvers import Blocker

Alternatives = list[Change]
"""Changes of one kind, smallest first."""

_MOST_CELLS_TRIED = 4  # Nova's fit slows down steeply with more guest cells
_MOST_RATIO_GROWTH = 2  # to more than double an allocation ratio is no small change
_LEAST_LIKENESS = 0.75  # of two spellings, by difflib's ratio, for one to be a slip for the other
_CELL_KINDS = ("cells", "pages", "cell_size", "dedicated_cpus", "shared_cpus", "memory")
_NUMBERS = re.compile(r"\d+")
_SPECS_FILTER = "AggregateInstanceExtraSpecsFilter"


@dataclass(frozen=True)
class CandidateFixes:
    """Proposes changes for one refused guest, from the blockers on each host."""

    cloud: Cloud
    request: Request
    groups: Sequence[LikeHosts]
    causes: Sequence[Cause]
    missing: int
    """How many such guests found no host."""
    move: ServerMove | None
    held: HeldRoom

    def alternatives(self) -> list[Alternatives]:
        """Repairs come first, and then what gives something up."""
        alternatives = (
            *self.held.alternatives(),
            *self._services(),
            *self._same_host(),
            *self._aggregate_keys(),
            *self._traits(),
            *self._aliases(),
            *self._pci_policy(),
            *self._cells(),
            *self._pages_and_threads(),
            *self._group(),
            *self._zone(),
            *self._ratios(),
        )
        possible = (list(filter(self._is_possible, changes)) for changes in alternatives)
        return [changes for changes in possible if changes]

    def _is_possible(self, change: Change) -> bool:
        """A running server keeps its group and zone, and its own copy of its flavor."""
        if self.move is None:
            return True
        edits_flavor = change.specs or change.aliases
        return not (change.group or change.any_zone or (edits_flavor and not self.move.flavor))

    def _same_host(self) -> Iterator[Alternatives]:
        if self.move and self.move.kind == "resize" and self._blocked("source"):
            summary = "Set allow_resize_to_same_host = true in nova-api's nova.conf"
            yield [Change("same_host", summary, same_host=True)]

    def _blocked(self, *kinds: str) -> list[tuple[Host, tuple[Blocker, ...]]]:
        """Each host that has such blockers, with them, nearest first."""
        return [
            (self.cloud.host_named[name], found)
            for group in self.groups
            if (found := tuple(b for b in group.blockers if b.kind in kinds))
            for name in group.hosts
        ]

    def _set(self, kind: str, key: str, value: str, note: str = "") -> Change:
        summary = f"Set {key}={value} on the flavor" + f" ({note})" * bool(note)
        return Change(kind, summary, {key: value})

    def _services(self) -> Iterator[Alternatives]:
        nearest = (self.cloud.host_named[name] for group in self.groups for name in group.hosts)
        source = self.move.server.placement.host if self.move else None
        idle = [host for host in nearest if not host.in_service and host.name != source]
        revive = partial(replace, enabled=True, up=True)
        yield self._on_nearest(idle, revive, "service", "Bring", " back into service")

    def _on_nearest(
        self, hosts: Sequence[Host], edit: HostEdit, kind: str, verb: str, rest: str
    ) -> Alternatives:
        """The edit on the nearest host, and then on one host for each guest that is left over."""
        sizes = sorted({min(size, len(hosts)) for size in (1, self.missing)} - {0})
        return [
            Change(kind, f"{verb} {some_of(names)}{rest}", edits=(({*names}, edit),))
            for names in ([host.name for host in hosts[:size]] for size in sizes)
        ]

    def _aggregate_keys(self) -> Iterator[Alternatives]:
        refused = self._blocked("filter")
        hosts = [host for host, found in refused if any(b.stage == _SPECS_FILTER for b in found)]
        if not hosts:
            return
        specs = self.request.demand.flavor.extra_specs
        entries = [entry for a in self.cloud.aggregates for entry in a.metadata.items()]
        for spec, key in aggregate_specs(specs):
            if right := _respelt(key, {name for name, _ in entries}):
                meant = spec.removesuffix(key) + right
                summary = f"Rename the flavor's {spec} to {meant}, as the aggregates spell it"
                yield [Change("aggregate_key", summary, {spec: None, meant: specs[spec]})]
            values = {v.strip() for name, text in entries if name == key for v in text.split(",")}
            if right := _respelt(specs[spec], values):
                yield [self._set("aggregate_value", spec, right, "as the aggregates spell it")]
        metadata = {key: specs[spec] for spec, key in aggregate_specs(specs)}
        added = AggregateSpec(name="new aggregate", metadata=metadata)
        pairs = ", ".join(f"{key}={value}" for key, value in metadata.items())

        def join(host: Host) -> Host:
            return replace(host, aggregates=(*host.aggregates, added))

        where = f" in an aggregate with {pairs}, if that is true there"
        yield self._on_nearest(hosts, join, "aggregate_key", "Put", where)

    def _traits(self) -> Iterator[Alternatives]:
        specs = self.request.demand.flavor.extra_specs
        for cause in self.causes:
            trait = cause.subject
            if cause.kind == "required_trait" and trait.startswith("CUSTOM_"):
                yield self._adding(trait)  # Nova itself reports the standard traits
            if cause.kind in ("required_trait", "forbidden_trait"):
                keys = [k for k in specs if k.startswith("trait") and k.endswith(f":{trait}")]
                summary = f"Drop {some_of(keys)} from the flavor"
                yield [Change("trait", summary, dict.fromkeys(keys))] if keys else []

    def _adding(self, trait: str) -> Alternatives:
        lacking = self._blocked("required_trait")
        hosts = [host for host, found in lacking if any(b.subject == trait for b in found)]
        edit = root_edit(lambda root: replace(root, traits=root.traits | {trait}))
        verb = f"Add the trait {trait} to"
        return self._on_nearest(hosts, edit, "trait", verb, ", if it is true there")

    def _aliases(self) -> Iterator[Alternatives]:
        """Other ids may be other hardware, so only a wrong type counts as a slip in an alias."""
        for match in near_matches(self.cloud, self.request, self.groups):
            if match.field == "device_type":
                name, where = match.alias.name, "on the API and compute hosts"
                summary = f"Set device_type={match.value} in the [pci] alias {name}, {where}"
                yield [Change("alias", summary, aliases={name: {match.field: match.value}})]

    def _pci_policy(self) -> Iterator[Alternatives]:
        demand, policies = self.request.demand, get_args(NumaPolicy)
        if demand.devices and demand.topology:
            strictest = min(policies.index(device.numa_policy) for device in demand.devices)
            ports = " and its ports" * any(not device.aliases for device in demand.devices)
            key, note = "hw:pci_numa_affinity_policy", "devices may be on another cell"
            yield [
                Change("pci_policy", f"Set {key}={p} on the flavor{ports} ({note})", {key: p})
                for p in policies[strictest + 1 :]
            ]

    def _cells(self) -> Iterator[Alternatives]:
        topology = self.request.demand.topology
        if topology and any(c.kind in (*_CELL_KINDS, "device_affinity") for c in self.causes):
            now = len(topology.cells)
            most = min(max(len(h.hardware.cells) for h in self.cloud.hosts), _MOST_CELLS_TRIED)
            counts = sorted(set(range(1, most + 1)) - {now}, key=lambda count: abs(count - now))
            yield [self._set("cells", "hw:numa_nodes", str(count)) for count in counts]

    def _pages_and_threads(self) -> Iterator[Alternatives]:
        kinds = {cause.kind for cause in self.causes}
        if kinds & {"pages", "page_multiple"}:
            key = "hw:mem_page_size"
            yield [self._set("pages", key, "large"), self._set("pages", key, "any", "may be small")]
        if "thread_policy" in kinds or any(c.subject == HYPERTHREADING for c in self.causes):
            yield [self._set("threads", "hw:cpu_thread_policy", "prefer", "cores may be shared")]

    def _group(self) -> Iterator[Alternatives]:
        group = self.request.group
        if group is None or not (blocked := self._blocked("affinity", "anti-affinity")):
            return
        if group.must_be_apart:
            least = group.max_per_host + math.ceil(self.missing / len(blocked))
            yield [
                Change(
                    "max_server_per_host",
                    f"Make {group.name} anew with max_server_per_host={most}",
                    group=replace(group, max_per_host=most),
                )
                for most in range(least, min(least + 8, group.max_per_host + self.missing + 1))
            ]
        policy: GroupPolicy = "soft-affinity" if group.wants_together else "soft-anti-affinity"
        soft = replace(group, policy=policy)
        yield [Change("soft_policy", f"Make {group.name} anew as {soft.policy}", group=soft)]

    def _zone(self) -> Iterator[Alternatives]:
        if self.request.zone is not None:
            yield [Change("zone", "Boot it without an availability zone", any_zone=True)]

    def _ratios(self) -> Iterator[Alternatives]:
        """No host is overcommitted to make up for room that a migration or a leak holds."""
        if self.held.is_enough:
            return
        for host, found in self._blocked("capacity")[:1]:
            ratios = {}
            for blocker in found:
                held = host.hardware.root.inventories.get(blocker.subject)
                if blocker.subject not in OVERCOMMITTED or not held or not held.capacity:
                    return
                need = held.capacity - (blocker.available or 0) + (blocker.needed or 0)
                ratios[blocker.subject] = math.ceil(10 * need / (held.total - held.reserved)) / 10
                if ratios[blocker.subject] > _MOST_RATIO_GROWTH * held.allocation_ratio:
                    return
            steps = " and ".join(
                f"{resource_noun(name)} from {host.hardware.ratio(name):g} to {ratio:g}"
                for name, ratio in ratios.items()
            )
            summary = f"Overcommit {host.name}: raise the allocation ratio of {steps}"
            if ratios.keys() - {"VCPU"}:
                summary += " (guests can crash if they use all that they were given)"
            yield [Change("ratio", summary, edits=(({host.name}, ratio_edit(ratios)),))]


def _respelt(word: str, known: Collection[str]) -> str | None:
    """The known word for which this one is a slip. Another number or prefix is no slip."""
    if word in known:
        return None
    spelt = {other.casefold(): other for other in sorted(known)}
    if _NUMBERS.search(word):
        return spelt.get(word.casefold())
    alike = [k for k in spelt if abs(len(k) - len(word)) < 2 and not _NUMBERS.search(k)]
    close = get_close_matches(word.casefold(), alike, 1, _LEAST_LIKENESS)
    return spelt[close[0]] if close else None
