"""Changes to hosts: more of them, fewer, or other inventories."""

from collections.abc import Collection, Sequence
from fractions import Fraction
from typing import Any, TypeVar

from instances.errors import InputError, unknown
from instances.formats import limits
from instances.formats.fields import exact
from instances.formats.schema import (
    AggregateSpec,
    HostSpec,
    Instance,
    ProviderSpec,
    RequestSpec,
    ServerSpec,
    SharedProviderSpec,
)
from instances.model.free_names import FreeNames
from instances.model.names import copy_names, some_of
from instances.resolve import host_sets, hosts_named
from instances.studies.schema import InventoryChange, NewHosts

Owner = TypeVar("Owner", HostSpec, ProviderSpec, SharedProviderSpec)
Club = TypeVar("Club", AggregateSpec, SharedProviderSpec)

_OF_ONE_MACHINE = {"name", "count", "id", "hypervisor_hostname", "enabled", "up", "failed_builds"}


class Fleet:
    """An instance under change. Its copies are spelt out, so that one of them can change alone."""

    def __init__(self, instance: Instance) -> None:
        self.instance = instance
        self.notes: list[str] = []
        self.displaced: int | Fraction = 0
        """The value of the running servers that have become requests."""
        self._sets = host_sets(instance)
        self._update(
            hosts=tuple(copy for spec in instance.hosts for copy in _copies(spec)),
            aggregates=tuple(map(self._spelt_out, instance.aggregates)),
            shared_providers=tuple(map(self._spelt_out, instance.shared_providers)),
        )

    def add(self, new: NewHosts) -> None:
        instance, spec = self.instance, self._spec_of(new)
        added = copy_names(spec.name, spec.count)
        if taken := self._sets.keys() & {spec.name, *added}:
            raise InputError(f"a host is already named {min(taken)!r}", "name")
        if len(instance.hosts) + len(added) > limits.HOSTS:
            raise InputError(f"it takes the cloud past {limits.HOSTS:,} hosts", "count")
        known = [aggregate.name for aggregate in instance.aggregates]
        for name in new.aggregates or ():
            if name not in known:
                raise unknown("aggregate", name, known, "aggregates")
        model = self._sets[new.like][0] if new.like else None

        def joined(club: Club, named: Sequence[str] | None) -> Club:
            joins = model in club.hosts if named is None else club.name in named
            return club.model_copy(update={"hosts": (*club.hosts, *added)}) if joins else club

        self._sets |= {spec.name: added} | {name: [name] for name in added}
        self._update(
            hosts=(*instance.hosts, *_copies(spec)),
            aggregates=tuple(joined(club, new.aggregates) for club in instance.aggregates),
            shared_providers=tuple(joined(club, None) for club in instance.shared_providers),
        )

    def change_inventory(self, change: InventoryChange) -> None:
        fields = change.model_dump(exclude_none=True, exclude={"resource", "hosts"})
        if not fields:
            raise InputError("it changes nothing; give allocation_ratio, reserved or the like")
        chosen = None if change.hosts is None else self._named(change.hosts)
        seen: set[str] = set()

        def changed(owner: Owner) -> Owner:
            seen.update(owner.inventories)
            if change.resource not in owner.inventories:
                return owner
            new = {change.resource: owner.inventories[change.resource].model_copy(update=fields)}
            return owner.model_copy(update={"inventories": owner.inventories | new})

        hosts = tuple(
            changed(host).model_copy(update={"providers": tuple(map(changed, host.providers))})
            if chosen is None or host.name in chosen
            else host
            for host in self.instance.hosts
        )
        shared = tuple(changed(p) if chosen is None else p for p in self.instance.shared_providers)
        if change.resource not in seen and chosen != set():
            raise unknown("inventory of these hosts", change.resource, seen, "resource")
        self._update(hosts=hosts, shared_providers=shared)

    def remove(self, listed: Sequence[str], reschedule: bool) -> None:
        instance, gone = self.instance, self._named(listed)

        def without(club: Club) -> Club:
            left = tuple(name for name in club.hosts if name not in gone)
            return club.model_copy(update={"hosts": left})

        self._update(
            hosts=tuple(host for host in instance.hosts if host.name not in gone),
            aggregates=tuple(map(without, instance.aggregates)),
            shared_providers=tuple(map(without, instance.shared_providers)),
            servers=tuple(server for server in instance.servers if server.host not in gone),
            allocations=tuple(held for held in instance.allocations if held.host not in gone),
        )
        homeless = [server for server in instance.servers if server.host in gone]
        if names := [name for s in homeless for name in copy_names(s.name, s.count)]:
            fate = "are placed again, before all requests" if reschedule else "are dropped"
            self.notes.append(f"the servers of removed hosts {fate}: {some_of(names)}")
            if reschedule:
                self._reschedule(homeless)

    def _reschedule(self, servers: Sequence[ServerSpec]) -> None:
        waiting = self.instance.requests
        free = FreeNames(n for r in waiting for n in copy_names(r.name, r.count))
        start = min((request.arrive for request in waiting), default=0)
        requests = []
        for server in servers:
            wishes = {field: getattr(server, field) for field in RequestSpec.model_fields}
            name = free.take(server.name, server.count)
            wishes.update(name=name, arrive=start - 1, depart=None)
            requests.append(RequestSpec.model_construct(**wishes))
            self.displaced += exact(server.value) * len(copy_names(name, server.count))
        self._update(requests=(*requests, *waiting))

    def _spec_of(self, new: NewHosts) -> HostSpec:
        fields = {
            name: getattr(new, name) for name in new.model_fields_set - {"like", "aggregates"}
        }
        if new.like is None:
            if not new.name or not new.inventories:
                raise InputError("give `like` and a host to copy, or a name and inventories")
            return HostSpec(**fields)
        if not self._sets.get(new.like):
            raise unknown("host", new.like, (n for n in self._sets if self._sets[n]), "like")
        model = next(host for host in self.instance.hosts if host.name == self._sets[new.like][0])
        copied = {name: value for name, value in model if name not in _OF_ONE_MACHINE}
        fields["inventories"] = model.inventories | new.inventories
        return HostSpec(**copied | {"name": f"{new.like}-new"} | fields)

    def _named(self, listed: Sequence[str]) -> Collection[str]:
        """A host's name comes before an aggregate's."""
        sets = {club.name: list(club.hosts) for club in self.instance.aggregates} | self._sets
        for name in listed:
            if name not in sets:
                raise unknown("host or aggregate", name, sets)
        return {host for name in listed for host in sets[name]}

    def _spelt_out(self, club: Club) -> Club:
        return club.model_copy(update={"hosts": tuple(hosts_named(club.hosts, self._sets, ""))})

    def _update(self, **fields: Any) -> None:
        self.instance = self.instance.model_copy(update=fields)


def _copies(spec: HostSpec) -> list[HostSpec]:
    if spec.count is None:
        return [spec]
    names = copy_names(spec.name, spec.count)
    return [spec.model_copy(update={"name": name, "count": None}) for name in names]
