"""From a Cloud back to an instance file: the inverse of `resolve`."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from itertools import groupby
from typing import Any, TypeVar

from instances.errors import InputError
from instances.formats.schema import (
    GroupSpec,
    HostSpec,
    Instance,
    InventorySpec,
    RequestSpec,
    ServerSpec,
    SharedProviderSpec,
)
from instances.model import names
from instances.model.cloud import DEFAULT_ZONE, Cloud, Host, Request, Server
from instances.model.groups import Group
from instances.model.hardware import Hardware, Provider, build_provider
from instances.model.running import ServerFactory, assumption_scope, own_resources

Fields = dict[str, Any]
Entry = TypeVar("Entry", bound=HostSpec | RequestSpec | ServerSpec)

_IMPLIED_TRAITS = {names.SOCKET_AFFINITY, names.HYPERTHREADING, names.SHARING}
_HOST_FIELDS = "id", "hypervisor_hostname", "enabled", "up", "hypervisor_version", "failed_builds"
_UNRESOLVED_FIELDS = "gpu_models", "pci_aliases", "flavors", "allocations", "migrations"
_BLANK_REQUEST = RequestSpec(name="-", flavor="-")
_BLANK_SERVER = ServerSpec(name="-", flavor="-", host="-")


def as_instance(cloud: Cloud, spelt_out: Collection[str] = ()) -> Instance:
    """A file that resolves to an equal cloud, apart from `rules`, which belong to a policy.

    `spelt_out` names those of "hosts", "servers" and "requests" whose copies get an entry each.
    Servers that are spelt out also state all that they hold.
    """
    rest, fold = cloud.file_remainder, "servers" not in spelt_out
    taken = {*cloud.host_index, *(spec.name for spec in rest.hosts)}
    hosts = (*_entries(_hosts(cloud), "hosts" not in spelt_out, taken), *rest.hosts)
    sets = names.copies_by_name(hosts)
    unchanged = {name for name, copies in cloud.host_sets.items() if sets.get(name) == copies}

    def listing(written: Sequence[str], members: Iterable[Host]) -> Fields:
        return {"hosts": tuple(_listed(written, members, cloud.host_sets, unchanged))}

    aggregates = []
    for aggregate in cloud.aggregates:
        members = (cloud.hosts[index] for index in cloud.aggregate_members[aggregate.name])
        aggregates.append(aggregate.model_copy(update=listing(aggregate.hosts, members)))
    shared, specs = [], {spec.name: spec for spec in rest.shared_providers}
    for provider in cloud.shared_providers:
        spec = specs[provider.name]
        users = (h for h in cloud.hosts if provider in h.shared_providers)
        shared.append(spec.model_copy(update=_offer(provider, spec) | listing(spec.hosts, users)))
    limited = {group.name for group in rest.server_groups if group.max_server_per_host}
    implied = _servers_as_written(cloud) if fold else 0
    assumed = [server for server in cloud.servers[implied:] if server.assumed and fold]
    notes = [assumption_scope(assumed).note] if assumed else []
    servers = (
        (s, s.spec or _BLANK_SERVER, _server(s) | (_held(s, cloud) if index >= implied else {}))
        for index, s in enumerate(cloud.servers)
    )
    requests = ((r, _BLANK_REQUEST, _request(r, cloud)) for r in cloud.requests)
    fields = {
        "notes": tuple(dict.fromkeys((*rest.notes, *notes))),
        "hosts": hosts,
        "shared_providers": tuple(shared),
        "aggregates": tuple(aggregates),
        "server_groups": tuple(_group(group, limited) for group in cloud.groups.values()),
        "servers": (*_entries(servers, fold), *(s for s in rest.servers if s.host in taken)),
        "stopped_guests": tuple(cloud.stopped_guests),
        "requests": (*_entries(requests, "requests" not in spelt_out), *rest.requests),
    }
    return rest.model_copy(update=fields | {f: getattr(cloud, f) for f in _UNRESOLVED_FIELDS})


def _entries(
    things: Iterable[tuple[Host | Request | Server, Entry, Fields]],
    fold: bool,
    taken: Collection[str] = (),
) -> Iterator[Entry]:
    """Each thing's entry, with its fields set. Like things named NAME-1 to NAME-n share one.

    Those that the file spelt out stay so, as do those whose NAME is `taken`.
    """

    def likeness(item: tuple[Host | Request | Server, Entry, Fields]) -> tuple[str, Entry, Fields]:
        thing, entry, fields = item
        alone = not fold or (thing.spec and thing.spec.name == thing.name)
        return "" if alone else thing.name.rpartition("-")[0], entry, fields

    for (stem, entry, fields), alike in groupby(things, likeness):
        listed, count = [thing.name for thing, _, _ in alike], 0
        if stem and stem not in taken:
            while count < len(listed) and listed[count] == f"{stem}-{count + 1}":
                count += 1
        for name, copies in ([(stem, count)] if count else []) + [(n, 0) for n in listed[count:]]:
            update = fields | {"name": name, "count": copies or None}
            yield entry.model_copy(update=update)  # type: ignore[misc]


def _hosts(cloud: Cloud) -> Iterator[tuple[Host, HostSpec, Fields]]:
    offers: dict[Hardware, Fields] = {}
    for host in cloud.hosts:
        hardware = host.hardware
        if hardware not in offers:
            offers[hardware] = _offer(hardware.root, host.spec) | {"gpus": hardware.cards}
        fields = {field: getattr(host, field) for field in _HOST_FIELDS}
        yield host, host.spec, fields | {"cost": float(host.cost)} | offers[hardware]


def _offer(provider: Provider, spec: HostSpec | SharedProviderSpec) -> Fields:
    """The provider's inventories and traits, as the file wrote them where they are unchanged."""
    written = build_provider(provider.name, spec.inventories, spec.traits)
    inventories = {
        name: spec.inventories[name]
        if inventory == written.inventories.get(name)
        else InventorySpec(**asdict(inventory))
        for name, inventory in provider.inventories.items()
    }
    kept = (trait for trait in spec.traits if trait in provider.traits)
    added = sorted(provider.traits - written.traits - _IMPLIED_TRAITS)
    return {"inventories": inventories, "traits": (*kept, *added)}


def _listed(
    written: Sequence[str],
    members: Iterable[Host],
    sets: Mapping[str, Sequence[str]],
    unchanged: Collection[str],
) -> Iterator[str]:
    """The members, as the file listed them and then the new. `unchanged` sets keep their names."""
    unlisted = dict.fromkeys(host.name for host in members)
    present = set(unlisted)
    for name in written:
        copies = sets.get(name, [name])
        whole = name in unchanged and present.issuperset(copies)
        yield from [name] if whole else filter(present.__contains__, copies)
        for copy in copies:
            unlisted.pop(copy, None)
    yield from unlisted


def _group(group: Group, limited: Collection[str]) -> GroupSpec:
    stated = group.must_be_apart and (group.max_per_host > 1 or group.name in limited)
    most = group.max_per_host if stated else None
    return GroupSpec(name=group.name, policy=group.policy, max_server_per_host=most)


def _guest(guest: Request | Server) -> Fields:
    # The default zone resolves to any zone while no host is in it, but a later edit may add one.
    by_default = guest.spec and guest.spec.availability_zone == DEFAULT_ZONE
    return {
        "flavor": guest.demand.flavor.name,
        "image_properties": guest.demand.image_properties,
        "boot_from_volume": guest.demand.boot_from_volume,
        "ports": guest.demand.ports,
        "extras": guest.demand.extras,
        "group": guest.group and guest.group.name,
        "availability_zone": guest.zone or (DEFAULT_ZONE if by_default else None),
        "project": guest.project,
        "value": float(guest.value),
    }


def _request(request: Request, cloud: Cloud) -> Fields:
    only = request.only_hosts
    hosts = None if only is None else tuple(filter(only.__contains__, cloud.host_index))
    return _guest(request) | {
        "arrive": request.arrive,
        "depart": request.depart,
        "only_hosts": hosts,
    }


def _server(server: Server) -> Fields:
    fields = {"host": server.placement.host, "id": server.id, "status": server.status}
    return _guest(server) | fields | {"request": None}


def _held(server: Server, cloud: Cloud) -> Fields:
    """The fields that leave nothing about the server to an assumption."""
    held, topology = server.placement, server.demand.topology
    open_size = topology and isinstance(topology.page_size, str)
    has_choice = len(cloud.host_named[held.host].providers) > 1
    by_flavor = server.resources == own_resources(
        server.demand.on(cloud.host_named[held.host].hardware), held.providers
    )
    stated = server.spec and server.spec.resources is not None
    return {
        "cells": held.cells or None,
        "page_sizes_kb": (open_size and held.page_sizes_kb) or None,
        "pci": dict(held.pci) or None,
        "providers": dict(held.providers) if has_choice else None,
        "resources": None if by_flavor and not stated else dict(server.resources),
    }


def _servers_as_written(cloud: Cloud) -> int:
    """How many of the first servers still resolve to themselves. An edit can shift assumptions."""
    factory = ServerFactory()
    for allocation in cloud.allocations:
        factory.reserve(allocation, cloud.host_named[allocation.host])
    for index, server in enumerate(cloud.servers):
        host = cloud.host_named[server.placement.host]
        guest = replace(server.as_request(), demand=server.demand)
        try:
            again = factory.server(guest, server.spec or _BLANK_SERVER, host)
        except InputError:  # It has moved to a host that lacks what its entry states.
            return index
        if any(
            getattr(again, f) != getattr(server, f) for f in ("placement", "resources", "assumed")
        ):
            return index
    return len(cloud.servers)
