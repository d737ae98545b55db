"""From an instance file to a Cloud: spell out copies, look up names, and check them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from instances.errors import InputError, located, unknown
from instances.formats import limits
from instances.formats.caveats import EVERY_FIGURE, PACKINGS, Caveat
from instances.formats.files import FilePath
from instances.formats.schema import (
    AggregateSpec,
    GuestSpec,
    HostSpec,
    Instance,
    NoteScope,
    read_instance,
)
from instances.model import history, names
from instances.model.cloud import Cloud, Host, Request, Server
from instances.model.extra_specs import why_ignored
from instances.model.features import Listing
from instances.model.gpus import gpu_models
from instances.model.groups import Group
from instances.model.guests import GuestFactory
from instances.model.hardware import Hardware, Provider, build_hardware, build_provider
from instances.model.measurements import read_measurements
from instances.model.relevance import NEEDS
from instances.model.running import ServerFactory, assumption_scope

# Hosts that agree in these share one `Hardware`.
_HARDWARE_FIELDS = {"inventories", "traits", "cells", "pci", "providers", "gpus", "node_priorities"}
_NAMED_LISTS = ("hosts", "flavors", "aggregates", "server_groups", "shared_providers", "gpu_models")


def read_cloud(path: FilePath) -> Cloud:
    return resolve(read_instance(path), str(path))


def resolve(instance: Instance, source: str = "") -> Cloud:
    """`as_instance` is its inverse. A file with a history gives the cloud at its start."""
    if not instance.history:
        return _resolve(instance, source)
    return replace(_resolve(history.at_start(instance), source), history_file=instance)


def as_it_runs(cloud: Cloud) -> Cloud:
    """The cloud at the end of its history. One without a history is returned as it is."""
    if not (file := cloud.history_file):
        return history.doubted_if_hosts_are_lost(cloud)
    today = _resolve(history.at_end(file), cloud.source)
    guests = GuestFactory(file.flavors, file.pci_aliases, today.groups, today.zones, today.listing)
    recent = (request for spec in history.recent(file) for request in guests.requests(spec))
    return replace(today, recent=tuple(recent))


def _resolve(instance: Instance, source: str) -> Cloud:
    with located(file=source):
        _check_names_and_sizes(instance)
        shared = tuple(_shared_providers(instance))
        hosts = tuple(_hosts(instance, shared))
        groups = {
            spec.name: Group(spec.name, spec.policy, spec.max_server_per_host or 1)
            for spec in instance.server_groups
        }
        zones = {host.zone for host in hosts if host.zone}
        listing = Listing(hosts, instance.flavors, instance.servers)
        guests = GuestFactory(instance.flavors, instance.pci_aliases, groups, zones, listing)
        named = {host.name: host for host in hosts}
        servers = tuple(_servers(instance, guests, named))
        _check_hosts_of_guests(instance, named)
        requests: list[Request] = []
        for index, spec in enumerate(instance.requests):
            requests += guests.requests(spec, f"requests[{index}]")
        names.refuse_duplicates("request name", (r.name for r in requests), "requests")
        names.refuse_duplicates("server name", (s.name for s in servers), "servers")
        measurements = read_measurements(instance)
    empty_entries = {
        field: tuple(spec for spec in getattr(instance, field) if spec.count == 0)
        for field in ("hosts", "servers", "requests")
    }
    return Cloud(
        source,
        hosts,
        shared,
        groups,
        servers,
        tuple(requests),
        instance.allocations,
        instance.migrations,
        instance.aggregates,
        instance.flavors,
        instance.pci_aliases,
        instance.gpu_models,
        tuple(_caveats(instance, requests, servers)),
        instance.model_copy(update=empty_entries),
        measurements=measurements,
    )


def _check_names_and_sizes(instance: Instance) -> None:
    sizes: list[tuple[str, Sequence[HostSpec | GuestSpec], int]] = [
        ("hosts", instance.hosts, limits.HOSTS),
        ("servers", instance.servers, limits.GUESTS),
        ("requests", instance.requests, limits.GUESTS),
    ]
    for field, specs, limit in sizes:
        total = sum(1 if spec.count is None else spec.count for spec in specs)
        if total > limit:
            raise InputError(f"{total:,} {field} are past the limit of {limit:,}", field)
    for field in _NAMED_LISTS:
        names.refuse_duplicates("name", (spec.name for spec in getattr(instance, field)), field)
    for index, group in enumerate(instance.server_groups):
        if group.max_server_per_host and group.policy != "anti-affinity":
            place = f"server_groups[{index}].max_server_per_host"
            raise InputError("only an anti-affinity group can have it", place)
    for index, scope in enumerate(instance.note_scopes):
        for need in (need for need in scope.needs if need not in NEEDS):
            if not need.isupper():
                raise unknown("need", need, NEEDS, f"note_scopes[{index}].needs")
            names.resource_class(need, f"note_scopes[{index}].needs")
    # A short file can list many copies of a host many times.
    copies = {spec.name: spec.count for spec in instance.hosts if spec.count is not None}
    for field in ("aggregates", "shared_providers"):
        listed = (name for spec in getattr(instance, field) for name in set(spec.hosts))
        if (total := sum(copies.get(name, 1) for name in listed)) > limits.MEMBERSHIPS:
            cause = f"they list {total:,} hosts in all, past the limit of {limits.MEMBERSHIPS:,}"
            raise InputError(cause, field)


def _shared_providers(instance: Instance) -> Iterator[Provider]:
    children = {child.name for host in instance.hosts for child in host.providers}
    children |= {card.name for host in instance.hosts for card in host.gpus}
    for index, spec in enumerate(instance.shared_providers):
        with located(f"shared_providers[{index}]"):
            if spec.name in children:
                raise InputError(f"duplicate name {spec.name!r}: a host's provider has it", "name")
            traits = (*spec.traits, names.SHARING)
            yield build_provider(spec.name, spec.inventories, traits, shared=True)


def _host_sets(instance: Instance) -> dict[str, list[str]]:
    """The hosts that each name stands for: a host with `count` for all of its copies."""
    sets = {spec.name: names.copy_names(spec.name, spec.count) for spec in instance.hosts}
    copies = [name for members in sets.values() for name in members]
    counted = [spec.name for spec in instance.hosts if spec.count is not None]
    names.refuse_duplicates("host name", copies + counted, "hosts")
    return sets | {name: [name] for name in copies}


def _hosts_named(listed: Sequence[str], sets: Mapping[str, list[str]], place: str) -> list[str]:
    for index, name in enumerate(listed):
        if name not in sets:
            raise unknown("host", name, sets, f"{place}[{index}]")
    return list(dict.fromkeys(host for name in dict.fromkeys(listed) for host in sets[name]))


def _hosts(instance: Instance, shared: Sequence[Provider]) -> Iterator[Host]:
    sets = _host_sets(instance)
    aggregates: defaultdict[str, list[AggregateSpec]] = defaultdict(list)
    zones: dict[str, str] = {}
    for index, aggregate in enumerate(instance.aggregates):
        place, zone = f"aggregates[{index}].hosts", aggregate.metadata.get("availability_zone")
        for name in _hosts_named(aggregate.hosts, sets, place):
            aggregates[name].append(aggregate)
            if zone and zones.setdefault(name, zone) != zone:
                raise InputError(f"host {name} is in zones {zones[name]} and {zone}", place)
    sharing: defaultdict[str, list[Provider]] = defaultdict(list)
    for index, provider in enumerate(shared):
        listed = instance.shared_providers[index].hosts
        for name in _hosts_named(listed, sets, f"shared_providers[{index}].hosts"):
            sharing[name].append(provider)

    models = gpu_models(instance.gpu_models)
    built: dict[str, Hardware] = {}
    for index, spec in enumerate(instance.hosts):
        key = spec.model_dump_json(include=_HARDWARE_FIELDS, warnings=False)
        if key not in built:
            with located(f"hosts[{index}] ({spec.name})"):
                built[key] = build_hardware(spec, models)
        for name in sets[spec.name]:
            yield Host.of(name, spec, built[key], aggregates.get(name, ()), sharing.get(name, ()))


def _servers(
    instance: Instance, guests: GuestFactory, hosts: Mapping[str, Host]
) -> Iterator[Server]:
    factory = ServerFactory()
    for index, held in enumerate(instance.allocations):
        with located(f"allocations[{index}]"):
            if held.host not in hosts:
                raise unknown("host", held.host, hosts, "host")
            factory.reserve(held, hosts[held.host])
    for index, spec in enumerate(instance.servers):
        place = f"servers[{index}]"
        if spec.host not in hosts:
            raise unknown("host", spec.host, hosts, f"{place}.host")
        copies = guests.copies(spec, place)
        with located(place):
            yield from (factory.server(guest, spec, hosts[spec.host]) for guest in copies)


def _check_hosts_of_guests(instance: Instance, hosts: Mapping[str, Host]) -> None:
    for index, guest in enumerate(instance.stopped_guests):
        if guest.host not in hosts:
            raise unknown("host", guest.host, hosts, f"stopped_guests[{index}].host")
    for index, spec in enumerate(instance.requests):
        for name in (name for name in spec.only_hosts or () if name not in hosts):
            raise unknown("host", name, hosts, f"requests[{index}].only_hosts")


def _noted(instance: Instance) -> Iterator[Caveat]:
    scoped = {scope.note for scope in instance.note_scopes}
    yield from (Caveat(note) for note in instance.notes if note not in scoped)
    yield from map(_caveat, instance.note_scopes)


def _caveat(scope: NoteScope) -> Caveat:
    figures = tuple(figure for figure in EVERY_FIGURE if figure in scope.bears_on)
    fact = scope.fact or ("what a note says is missing" if figures else "")
    aside = not (figures or scope.needs)
    return Caveat(scope.note, figures, fact, scope.flavors, scope.hosts, scope.needs, aside)


def unmodelled_specs(requests: Iterable[Request]) -> Iterator[Caveat]:
    """One caveat for each thing that these guests ask for and that is not modelled."""
    asked_by: defaultdict[tuple[str, str], dict[str, None]] = defaultdict(dict)
    for demand in dict.fromkeys(request.demand for request in requests):
        for what, hint in demand.spelling_hints.items():
            asked_by[what, hint][demand.flavor.name] = None
    for (what, hint), flavors in asked_by.items():
        text = f"{what} (flavor {names.some_of(flavors)}) is not modelled{hint}"
        yield Caveat(text, PACKINGS, what, tuple(flavors))


def _caveats(
    instance: Instance, requests: Sequence[Request], servers: Sequence[Server]
) -> Iterator[Caveat]:
    yield from _noted(instance)
    for flavor in instance.flavors:
        for key, value in flavor.extra_specs.items():
            if why := why_ignored(key, value):
                yield Caveat(f"Nova ignores {key}={value[:60]} of flavor {flavor.name}: {why}")
    yield from unmodelled_specs(requests)
    listed = {rule for host in instance.hosts for rule in host.node_priorities}
    asked = (flavor.node_affinity.rule for flavor in instance.flavors if flavor.node_affinity)
    if unlisted := sorted(set(asked) - listed):
        yield Caveat(f"no host is a node of the node-affinity rule {names.some_of(unlisted)}")
    # The format defines what is assumed. Only an importer knows that a real fact is missing.
    assumed = [server for server in servers if server.assumed]
    if assumed and (text := assumption_scope(assumed).note) not in instance.notes:
        yield Caveat(text, EVERY_FIGURE)
    if leaving := [spec.name for spec in instance.servers if spec.depart is not None]:
        text = f"running servers stay throughout: `depart` of {names.some_of(leaving)} is not used"
        yield Caveat(text, EVERY_FIGURE)
