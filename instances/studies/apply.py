"""Applies a scenario's changes to the base of a study."""

from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import partial

from instances.errors import InputError
from instances.export import as_instance
from instances.formats.schema import Instance
from instances.mobility.rule import Mobility
from instances.model.cloud import Cloud
from instances.model.names import some_of
from instances.model.values import ValueSpec, valued
from instances.nova.releases import LATEST, Release
from instances.resolve import resolve
from instances.studies.aggregates import with_metadata, with_moved_hosts, with_new_aggregate
from instances.studies.errors import ErrorCollector
from instances.studies.guests import with_demand, with_flavor
from instances.studies.hosts import with_inventory, with_new_hosts
from instances.studies.reader import Variant
from instances.studies.sweeps import point_label

_MOST_HOSTS_NAMED = 12


@dataclass(frozen=True)
class ChangedCloud:
    """The cloud of a scenario, and its file."""

    cloud: Cloud
    instance: Instance
    notes: tuple[str, ...]
    displaced: int | Fraction
    """The value of the running servers that have become requests."""
    evicted: Mapping[str, str]
    """The name of each such server, by that of its request."""


def apply(
    variant: Variant,
    base: Cloud,
    errors: ErrorCollector,
    value: ValueSpec | None = None,
    release: Release = LATEST,
) -> ChangedCloud:
    """Removal is last, so that new hosts may be like removed ones and no evicted server scales."""
    changes, place, point = variant.changes, variant.place, point_label(variant.point)
    cloud, notes, displaced = base, list[str](), list[int | Fraction]()
    evicted: dict[str, str] = {}
    for index, added in enumerate(changes.add_aggregates):
        with errors.at(f"{place}.add_aggregates[{index}]", point):
            cloud = with_new_aggregate(cloud, added)
    for name, aggregate in changes.aggregates.items():
        with errors.at(f"{place}.aggregates.{name}", point):
            cloud = with_metadata(cloud, name, aggregate)
    if changes.flavors or changes.demand:
        instance = as_instance(cloud)
        if changes.demand:  # It comes first, so that copies of servers get a changed flavor.
            with errors.at(f"{place}.demand", point):
                instance = with_demand(instance, changes.demand)
        for name, flavor in changes.flavors.items():
            with errors.at(f"{place}.flavors.{name}", point):
                instance = with_flavor(instance, name, flavor)
        with errors.at(place, point):
            cloud = _checked(instance)
    for index, new in enumerate(changes.add_hosts):
        with errors.at(f"{place}.add_hosts[{index}]", point):
            cloud = with_new_hosts(cloud, new)
    for index, move in enumerate(changes.move_hosts):
        with errors.at(f"{place}.move_hosts[{index}]", point):
            cloud, moved = with_moved_hosts(cloud, move, release)
            if move.count:
                notes.append(f"the hosts that move are {some_of(moved, _MOST_HOSTS_NAMED)}")
    for index, inventory in enumerate(changes.inventories):
        with errors.at(f"{place}.inventories[{index}]", point):
            cloud = with_inventory(cloud, inventory)
    with errors.at("value"):
        cloud = valued(cloud, value)
    with errors.at(f"{place}.remove_hosts", point):
        gone = set(cloud.hosts_within(changes.remove_hosts))
        if lost := [server for server in cloud.servers if server.placement.host in gone]:
            fate = "are dropped"
            if changes.displaced == "reschedule":
                targets = partial(Mobility(cloud, leaving=gone).targets, purpose="move")
                cloud, fate = cloud.evict(lost, targets), "are placed again, before all requests"
                displaced = [server.value for server in lost]
                evicted = {r.name: s.name for r, s in zip(cloud.requests, lost, strict=False)}
            notes.append(f"the servers of removed hosts {fate}: {some_of(s.name for s in lost)}")
        cloud = cloud.remove_hosts(gone)
    instance = as_instance(cloud, ["hosts"])  # Saved runs are found by the file in this form.
    # Only a whole file shows a clash of providers' names, or its size.
    if changes.add_hosts or changes.move_hosts:
        with errors.at(place, point):
            cloud = _checked(instance)
    return ChangedCloud(cloud, instance, tuple(notes), sum(displaced), evicted)


def _checked(instance: Instance) -> Cloud:
    try:
        return resolve(instance)
    except InputError as error:
        raise InputError(f"the changed cloud is not valid: {error}") from None
