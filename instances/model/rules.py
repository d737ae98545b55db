"""The hard rules that a scheduler adds to those of an instance."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol

from instances.formats.caveats import PACKINGS, Caveat, merged
from instances.formats.schema import AggregateSpec
from instances.model.extra_specs import is_filter_property, is_filter_spec
from instances.model.guests import Request
from instances.model.host import Host

KeyKind = Literal["extra spec", "image property", "aggregate metadata"]

# Aggregate metadata with such a key restricts who may use the hosts, if a filter reads it.
_RESTRICTING_KEYS = ("filter_tenant_id", "instance_type", "max_instances_per_host", "trait:")


class RuledCloud(Protocol):
    """The part of a Cloud that rules read as a whole."""

    @property
    def requests(self) -> Sequence[Request]: ...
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
        """The filter and its limit, if the host may hold only so many guests at a time."""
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
                () if self.filters_known else PACKINGS,
                f"{kind} {key}",
                flavors,
            )
            for kind, key, flavors in _filter_inputs(cloud)
            if not self.reads(kind, key)
        )


def _filter_inputs(cloud: RuledCloud) -> Iterator[tuple[KeyKind, str, tuple[str, ...]]]:
    """The kind, key and flavor of everything that means something only to a filter."""
    demands = dict.fromkeys(request.demand for request in cloud.requests)
    for flavor in (demand.flavor for demand in demands):
        for key in filter(is_filter_spec, flavor.extra_specs):
            yield "extra spec", key, (flavor.name,)
    for demand in demands:
        for key in filter(is_filter_property, demand.image_properties):
            yield "image property", key, (demand.flavor.name,)
    for key in (key for aggregate in cloud.aggregates for key in aggregate.metadata):
        if key.startswith(_RESTRICTING_KEYS):
            yield "aggregate metadata", key, ()
