"""Hosts, shared providers and aggregates, as the instance file writes them."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace

from instances.errors import InputError
from instances.formats import limits
from instances.importers.notes import Notes, UniqueNames
from instances.importers.openstack import scopes
from instances.importers.openstack.compute_nodes import DISABLED, ComputeNode
from instances.importers.openstack.database import BOTH_CPU_SETS
from instances.importers.openstack.pools import Pools
from instances.importers.openstack.snapshot import (
    Json,
    ProviderInventory,
    ResourceProvider,
    Snapshot,
)
from instances.model import names
from instances.model.cloud import DEFAULT_ZONE
from instances.model.names import SEGMENT

_ADDRESSES = "IPV4_ADDRESS"  # Only the provider of a network segment has this inventory.


@dataclass(frozen=True)
class SharingProvider:
    """A provider that shares its inventories, with the nodes that it serves."""

    name: str
    provider: ResourceProvider
    nodes: Sequence[ComputeNode]


def in_known_terms(provider: ResourceProvider, notes: Notes) -> ResourceProvider:
    """The provider without the standard traits and classes that the installed libraries lack."""

    def known(name: str, check: Callable[[str], str]) -> bool:
        try:
            return bool(check(name))
        except InputError:
            notes.add("unknown traits and resource classes are left out", name)
            return False

    inventories = {r: i for r, i in provider.inventories.items() if known(r, names.resource_class)}
    traits = sorted({trait for trait in provider.traits if known(trait, names.trait)})
    return replace(provider, inventories=inventories, traits=traits)


def child_names(
    node: ComputeNode, pools: Pools, shared: Sequence[SharingProvider]
) -> dict[str, str]:
    """Names by uuid. They drop the node's prefix, so that like hosts have like providers."""
    taken = UniqueNames(sharing.name for sharing in shared)
    return {
        child.uuid: taken.unique(child.name.removeprefix(f"{node.hostname}_"), child.uuid[:8])
        for child in node.children
        if child.uuid not in pools.of_provider
    }


def host_entry(node: ComputeNode, children: dict[str, str], pools: Pools, notes: Notes) -> Json:
    record = node.record
    for fact in sorted(record.not_modelled) if record else ():
        if fact == BOTH_CPU_SETS and "PCPU" not in node.root.inventories:
            continue  # No CPU sets are configured, and the model follows Nova in that.
        notes.add(f"not modelled: {fact}, on", node.name, scopes.of_cells(fact))
    ids, pci = node.cell_ids, list(pools.specs.values())
    if ids and any(pool.cell not in (None, *ids) for pool in pci):
        notes.add(
            "PCI devices on a cell that Nova does not use have no cell here, on",
            node.name,
            scopes.DEVICE_CELLS,
        )
        pci = [p if p.cell in ids else p.model_copy(update={"cell": None}) for p in pci]
    if any(names.SHARING in child.traits for child in node.children):
        notes.add("a child provider that shares serves only its own host here", node.name)
    return {
        "name": node.name,
        "id": node.root.uuid or None,
        "hypervisor_hostname": None if node.hostname == node.name else node.hostname,
        "enabled": node.enabled,
        "up": node.up,
        "hypervisor_type": node.type or "QEMU",
        "hypervisor_version": node.version,
        "database_cell": node.database_cell,
        "failed_builds": record.failed_builds if record else 0,
        "capabilities": record.capabilities if record else {},
        **_offer(node.root),
        "cells": record.cells if record else (),
        "pci": pci,
        "providers": [
            {"name": children[c.uuid], "parent": children.get(c.parent or ""), **_offer(c)}
            for c in node.children
            if c.uuid in children
        ],
    }


def _offer(provider: ResourceProvider) -> Json:
    """Fields of the format stand for the two traits that are left out."""
    return {
        "inventories": {r: _inventory(held) for r, held in sorted(provider.inventories.items())},
        "traits": [t for t in provider.traits if t not in (names.SHARING, DISABLED)],
    }


def _inventory(held: ProviderInventory) -> Json:
    """Placement accepts some inventories that can serve nobody; they become fully reserved."""
    largest = held.total if held.max_unit is None else held.max_unit
    if held.allocation_ratio <= 0 or held.reserved > held.total or held.min_unit > largest:
        return {"total": held.total, "reserved": held.total}
    return asdict(held) | {
        "max_unit": None if largest == held.total else largest,
        "allocation_ratio": min(held.allocation_ratio, limits.RATIO),
    }


def find_sharing(
    others: Sequence[ResourceProvider], nodes: Sequence[ComputeNode], notes: Notes
) -> list[SharingProvider]:
    joined = {n: {a for p in (n.root, *n.children) for a in p.aggregates} for n in nodes}
    taken, found = UniqueNames(), []
    for provider in others:
        served = [node for node in nodes if not joined[node].isdisjoint(provider.aggregates)]
        if names.SHARING in provider.traits and served:
            found.append(SharingProvider(taken.unique(provider.name), provider, served))
        elif not (served and _ADDRESSES in provider.inventories):  # An aggregate stands for it.
            notes.add(
                "providers that serve no host are left out, with their usage",
                provider.name,
                scopes.REMARK,
            )
    return found


def shared_entry(sharing: SharingProvider) -> Json:
    hosts = [node.name for node in sharing.nodes]
    return {"name": sharing.name, "hosts": hosts, **_offer(sharing.provider)}


def aggregate_entries(
    snapshot: Snapshot, nodes: Sequence[ComputeNode], notes: Notes
) -> Iterator[Json]:
    """Nova's aggregates, and one for each zone that only the services name."""
    of_service: defaultdict[str, list[ComputeNode]] = defaultdict(list)
    for node in nodes:
        of_service[node.service_host or node.hostname].append(node)
    mirrored = any(provider.aggregates for provider in snapshot.providers)
    taken, zones = UniqueNames(), dict[ComputeNode, str]()
    for aggregate in snapshot.aggregates:
        zone, members = aggregate.metadata.get("availability_zone"), []
        for host in aggregate.hosts:
            if host not in of_service:
                notes.add("aggregates list hosts that have no compute node", host)
            for node in of_service.get(host, ()):
                if zone and zones.setdefault(node, zone) != zone:
                    notes.add("a host in two zones is kept in the first", node.name)
                    continue
                members.append(node.name)
                if mirrored and aggregate.uuid and aggregate.uuid not in node.root.aggregates:
                    notes.add(
                        "not modelled: Placement lacks a member of an aggregate, so Nova's zone "
                        "and tenant prefilters differ from the plan's",
                        f"{node.name} in {aggregate.name}",
                        scopes.ZONES if zone else None,
                    )
        name = taken.unique(aggregate.name)
        yield {"name": name, "hosts": members, "metadata": aggregate.metadata}
    yield from _unlisted_segments(snapshot, nodes)
    rest: defaultdict[str, list[str]] = defaultdict(list)
    for node in nodes:
        if node not in zones and node.zone and node.zone != DEFAULT_ZONE:
            rest[node.zone].append(node.name)
    for zone, hosts in rest.items():
        yield {"name": taken.unique(zone), "hosts": hosts, "metadata": {"availability_zone": zone}}


def _unlisted_segments(snapshot: Snapshot, nodes: Sequence[ComputeNode]) -> Iterator[Json]:
    """An aggregate for each segment of a routed network that only Placement shows."""
    listed = {
        key for a in snapshot.aggregates if a.name.startswith(SEGMENT) for key in (a.uuid, a.name)
    }
    for provider in (p for p in snapshot.providers if _ADDRESSES in p.inventories):
        name, joined = SEGMENT + provider.uuid, set(provider.aggregates)
        members = [node.name for node in nodes if joined.intersection(node.root.aggregates)]
        if members and listed.isdisjoint((name, provider.name, *joined)):
            yield {"name": name, "hosts": members, "metadata": {}}
