"""The hard rules that a scheduler adds to those of an instance."""

import re
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol

from instances.formats.caveats import PACKINGS, Caveat, merged
from instances.formats.schema import AggregateSpec
from instances.model.capabilities import FACTS, is_unknown
from instances.model.extra_specs import is_filter_property, is_filter_spec
from instances.model.guests import Request
from instances.model.host import Host

KeyKind = Literal["extra spec", "image property", "aggregate metadata"]

# Aggregate metadata with such a key restricts who may use the hosts, if a filter reads it.
_RESTRICTING_KEYS = ("filter_tenant_id", "instance_type", "max_instances_per_host", "trait:")
_PLAIN_VALUE = re.compile(r"[\w.-]+")  # It has no operator and is no list.


class RuledCloud(Protocol):
    """The part of a Cloud that rules read as a whole."""

    @property
    def requests(self) -> Sequence[Request]: ...
    @property
    def hosts(self) -> Sequence[Host]: ...
    @property
    def aggregates(self) -> Sequence[AggregateSpec]: ...


@dataclass(frozen=True)
class Rules:
    """No added rule. A subclass adds some, and policies whose rules are equal share an optimum."""

    filters_known: bool = field(default=False, compare=False, kw_only=True)
    """Whether they come from the cloud's nova.conf, so that the other filters are really off."""

    def on(self, cloud: RuledCloud) -> "Rules":
        """These rules, completed with what depends on the whole cloud."""
        return self

    @property
    def pins_against_cell_memory(self) -> bool:
        """Whether pinned guests need free cell memory, and free pages only if they name a size."""
        return False

    def refusal(self, request: Request, host: Host) -> tuple[str, str] | None:
        """The stage and the reason, if the request may never be on this host."""
        return None

    def guest_limit(self, host: Host) -> tuple[str, int] | None:
        """The filter and its limit, if the number of guests on the host is limited."""
        return None

    def host_key(self, host: Host) -> Hashable:
        """All that `refusal` and `guest_limit` read of a host besides its hardware."""
        return None

    def guest_key(self, request: Request) -> Hashable:
        """All that `refusal` reads of a request besides its demand."""
        return None

    def reads(self, kind: KeyKind, key: str) -> bool:
        """Whether these rules apply a key that means something only to a filter."""
        return False

    def unapplied(self, cloud: RuledCloud) -> Iterator[Caveat]:
        """A caveat for each thing in the cloud that only a filter that is off would apply."""
        yield from merged(
            Caveat(
                f"{kind} {key} is not applied: it binds only through a scheduler filter",
                PACKINGS if may_bind and not self.filters_known else (),
                f"{kind} {key}",
                flavors,
            )
            for kind, key, flavors, may_bind in _filter_inputs(cloud)
            if not self.reads(kind, key)
        )


def _filter_inputs(cloud: RuledCloud) -> Iterator[tuple[KeyKind, str, tuple[str, ...], bool]]:
    """Kind, key and flavor of all that only a filter reads, and whether it may refuse a host."""
    demands = dict.fromkeys(request.demand for request in cloud.requests)
    for flavor in (demand.flavor for demand in demands):
        for key in filter(is_filter_spec, flavor.extra_specs):
            yield "extra spec", key, (flavor.name,), _may_bind(cloud, key, flavor.extra_specs[key])
    for demand in demands:
        for key in filter(is_filter_property, demand.image_properties):
            yield "image property", key, (demand.flavor.name,), True
    for key in (key for aggregate in cloud.aggregates for key in aggregate.metadata):
        if key.startswith(_RESTRICTING_KEYS):
            yield "aggregate metadata", key, (), True


def _may_bind(cloud: RuledCloud, spec: str, value: str) -> bool:
    """False if every host has the value, or if it is a label: a bare key that nothing else has."""
    key = spec.removeprefix("aggregate_instance_extra_specs:")
    if spec.startswith("capabilities:") or spec in FACTS or is_unknown(spec):
        return True
    if key == spec and not any(key in aggregate.metadata for aggregate in cloud.aggregates):
        return False
    has_it = (any(a.metadata.get(key) == value for a in host.aggregates) for host in cloud.hosts)
    return not (_PLAIN_VALUE.fullmatch(value) and all(has_it))
