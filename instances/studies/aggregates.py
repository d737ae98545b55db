"""A scenario's changes to aggregates. What Nova's API refuses is refused here too."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from instances.errors import InputError, located, unknown
from instances.formats.schema import AggregateSpec
from instances.model.cloud import Cloud, Host
from instances.model.names import some_of
from instances.nova.releases import Behaviour, Release
from instances.studies.schema import AggregateChange, HostMove, NewAggregate

ZONE_KEY = "availability_zone"


def with_new_aggregate(cloud: Cloud, new: NewAggregate) -> Cloud:
    if new.name in cloud.aggregate_members:
        raise InputError(f"an aggregate is already named {new.name!r}", "name")
    _refuse_empty_zone(new.metadata)
    return cloud.add_aggregates([AggregateSpec(name=new.name, metadata=new.metadata)])


def with_metadata(cloud: Cloud, name: str, change: AggregateChange) -> Cloud:
    old = _aggregate(cloud, name)
    if not change.metadata:
        raise InputError("it changes nothing; give metadata")
    for key, value in change.metadata.items():
        if value is None and key not in old.metadata:
            raise unknown(f"metadata key of {name}", key, old.metadata, "metadata")
    _refuse_empty_zone(change.metadata)
    metadata = {k: v for k, v in {**old.metadata, **change.metadata}.items() if v is not None}
    new = old.model_copy(update={"metadata": metadata})
    members = [cloud.hosts[index] for index in cloud.aggregate_members[name]]
    changed = [
        _in(host, [new if a.name == name else a for a in host.aggregates]) for host in members
    ]
    if metadata.get(ZONE_KEY) != old.metadata.get(ZONE_KEY) and (used := _in_use(cloud, members)):
        cause = f"Nova refuses to set the zone of an aggregate whose hosts have servers: {used}"
        raise InputError(cause, f"metadata.{ZONE_KEY}")
    aggregates = tuple(new if a.name == name else a for a in cloud.aggregates)
    return _with_hosts(replace(cloud, aggregates=aggregates), changed)


def with_moved_hosts(cloud: Cloud, move: HostMove, release: Release) -> tuple[Cloud, list[str]]:
    """The cloud after the move, and the hosts that moved. Their servers stay on them."""
    if move.source == move.to:
        raise InputError("it changes nothing; give `from`, `to`, or two different aggregates")
    if move.source is not None:
        _aggregate(cloud, move.source, "from")
    joined = [] if move.to is None else [_aggregate(cloud, move.to, "to")]
    hosts = _chosen(cloud, move)
    moved = [
        _in(host, [*(a for a in host.aggregates if a.name not in (move.source, move.to)), *joined])
        for host in hosts
    ]
    rezoned = [old for old, new in zip(hosts, moved, strict=True) if old.zone != new.zone]
    if release.has(Behaviour.KEEPS_ZONES_OF_USED_HOSTS) and (used := _in_use(cloud, rezoned)):
        raise InputError(
            f"Nova refuses to change the zone of a host that has servers: {used}. To empty such a "
            "host first, list it in remove_hosts, and add one `like` it with other `aggregates`"
        )
    return _with_hosts(cloud, moved), [host.name for host in moved]


def _chosen(cloud: Cloud, move: HostMove) -> list[Host]:
    """A named host must be in `from`. A named aggregate stands for those of its hosts that are."""
    leaving = None if move.source is None else _members(cloud, move.source)
    if move.hosts is None and leaving is None:
        raise InputError("give the `hosts` to move, or an aggregate to take them `from`")
    names = list(leaving or ())
    if move.hosts is not None:
        with located("hosts"):
            names = cloud.hosts_within(move.hosts)
        if leaving is not None:
            single = (name for name in move.hosts if name in cloud.host_index)
            if outside := [name for name in single if name not in leaving]:
                raise InputError(f"{move.source} does not hold {some_of(outside)}", "hosts")
            names = [name for name in names if name in leaving]
    if leaving is None and move.to is not None:
        there = _members(cloud, move.to)
        names = [name for name in names if name not in there]
    if move.count is None and not names and not _is_empty_set(cloud, move.hosts):
        why = f"is in {move.source}" if move.source else f"is outside {move.to}"
        raise InputError(f"it changes nothing: no such host {why}")
    if move.count is not None:
        if move.count > len(names):
            cause = f"should be at most {len(names):,}, the hosts that can move; got {move.count:,}"
            raise InputError(cause, "count")
        hosts = cloud.host_named
        names.sort(key=lambda name: (not hosts[name].in_service, len(cloud.server_indices[name])))
    return [cloud.host_named[name] for name in names[: move.count]]


def _is_empty_set(cloud: Cloud, names: Sequence[str] | None) -> bool:
    """A sweep may start at no new hosts, and its moves may still name them."""
    return any(cloud.host_sets.get(name) == [] for name in names or ())


def _aggregate(cloud: Cloud, name: str, place: str = "") -> AggregateSpec:
    for aggregate in cloud.aggregates:
        if aggregate.name == name:
            return aggregate
    error = unknown("aggregate", name, cloud.aggregate_members)
    hint = "" if place == "from" else " (add_aggregates makes one)"
    raise InputError(error.cause + hint, place)


def _members(cloud: Cloud, aggregate: str) -> Collection[str]:
    return dict.fromkeys(cloud.hosts[index].name for index in cloud.aggregate_members[aggregate])


def _in(host: Host, aggregates: Sequence[AggregateSpec]) -> Host:
    """The host as a member of just these aggregates."""
    zones = sorted({zone for a in aggregates if (zone := a.metadata.get(ZONE_KEY))})
    if len(zones) > 1:
        both = " and ".join(zones)
        raise InputError(f"a host is in one zone at most, but {host.name} would be in {both}")
    return replace(host, aggregates=tuple(aggregates), zone=zones[0] if zones else None)


def _with_hosts(cloud: Cloud, changed: Iterable[Host]) -> Cloud:
    named = {host.name: host for host in changed}
    return replace(cloud, hosts=tuple(named.get(host.name, host) for host in cloud.hosts))


def _in_use(cloud: Cloud, hosts: Iterable[Host]) -> str:
    """Those of the hosts that have servers, as a list for a message."""
    return some_of(host.name for host in hosts if cloud.server_indices[host.name])


def _refuse_empty_zone(metadata: Mapping[str, str | None]) -> None:
    if ZONE_KEY in metadata and not metadata[ZONE_KEY]:
        cause = "Nova refuses to empty or remove a zone's name; move the hosts out instead"
        raise InputError(cause, f"metadata.{ZONE_KEY}")
