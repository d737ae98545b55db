"""Hosts, shared providers and aggregates, as the instance file writes them."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from instances.errors import InputError
from instances.formats import limits
from instances.importers.notes import Names, Notes
from instances.importers.openstack.compute_nodes import Site
from instances.importers.openstack.database import Database
from instances.importers.openstack.pools import Pools
from instances.importers.openstack.snapshot import Inventory, Provider, Snapshot
from instances.model import names
from instances.model.cloud import DEFAULT_ZONE

Json = dict[str, Any]


@dataclass(frozen=True)
class Sharing:
    name: str
    provider: Provider
    sites: Sequence[Site]


def in_known_terms(provider: Provider, notes: Notes) -> Provider:
    """Without the standard names that are newer than the installed os-traits and its classes."""

    def known(name: str, check: Callable[[str], str]) -> bool:
        try:
            return bool(check(name))
        except InputError:
            notes.add("unknown traits and resource classes are left out", name)
            return False

    stock = {r: i for r, i in provider.inventories.items() if known(r, names.resource_class)}
    traits = sorted({trait for trait in provider.traits if known(trait, names.trait)})
    return replace(provider, inventories=stock, traits=traits)


def child_names(site: Site, pools: Pools, shared: Sequence[Sharing]) -> dict[str, str]:
    """By uuid. Without the node's prefix, like hosts have like providers."""
    taken = Names(sharing.name for sharing in shared)
    return {
        child.uuid: taken.unique(child.name.removeprefix(f"{site.node}_"), child.uuid[:8])
        for child in site.children
        if child.uuid not in pools.of_provider
    }


def host_entry(
    site: Site, children: dict[str, str], pools: Pools, database: Database, notes: Notes
) -> Json:
    node = database.nodes.get(site.node)
    for caveat in sorted(node.caveats) if node else ():
        notes.add(f"not modelled: {caveat}, on", site.name)
    cells = node.cells if node else ()
    ids = {cell.id for cell in cells}
    pci = list(pools.specs.values())
    if ids and any(pool.cell not in (None, *ids) for pool in pci):
        notes.add("PCI devices on a cell that Nova does not use have no cell here, on", site.name)
        pci = [p if p.cell in ids else p.model_copy(update={"cell": None}) for p in pci]
    if any(names.SHARING in child.traits for child in site.children):
        notes.add("a child provider that shares serves only its own host here", site.name)
    return {
        "name": site.name,
        "id": site.root.uuid or None,
        "hypervisor_hostname": None if site.node == site.name else site.node,
        "enabled": site.enabled,
        "up": site.up,
        "hypervisor_version": site.version,
        "failed_builds": node.failed_builds if node else 0,
        **_stock(site.root),
        "cells": cells,
        "pci": pci,
        "providers": [
            {"name": children[c.uuid], "parent": children.get(c.parent or ""), **_stock(c)}
            for c in site.children
            if c.uuid in children
        ],
    }


def _stock(provider: Provider) -> Json:
    """Fields of the format stand for the two traits that are left out."""
    return {
        "inventories": {r: _inventory(held) for r, held in sorted(provider.inventories.items())},
        "traits": [
            t for t in provider.traits if t not in (names.SHARING, "COMPUTE_STATUS_DISABLED")
        ],
    }


def _inventory(held: Inventory) -> Json:
    """Placement accepts some inventories that can serve nobody; they become fully reserved."""
    largest = held.total if held.max_unit is None else held.max_unit
    if held.allocation_ratio <= 0 or held.reserved > held.total or held.min_unit > largest:
        return {"total": held.total, "reserved": held.total}
    return asdict(held) | {
        "max_unit": None if largest == held.total else largest,
        "allocation_ratio": min(held.allocation_ratio, limits.RATIO),
    }


def find_sharing(others: Sequence[Provider], sites: Sequence[Site], notes: Notes) -> list[Sharing]:
    joined = {s: {a for p in (s.root, *s.children) for a in p.aggregates} for s in sites}
    taken, found = Names(), []
    for provider in others:
        served = [site for site in sites if not joined[site].isdisjoint(provider.aggregates)]
        if names.SHARING in provider.traits and served:
            found.append(Sharing(taken.unique(provider.name), provider, served))
        else:
            notes.add("providers that serve no host are left out, with their usage", provider.name)
    return found


def shared_entry(sharing: Sharing) -> Json:
    hosts = [site.name for site in sharing.sites]
    return {"name": sharing.name, "hosts": hosts, **_stock(sharing.provider)}


def aggregate_entries(snapshot: Snapshot, sites: Sequence[Site], notes: Notes) -> Iterator[Json]:
    """Then one for each zone that only the services name, such as a renamed default zone."""
    of_service: defaultdict[str, list[Site]] = defaultdict(list)
    for site in sites:
        of_service[site.service_host or site.node].append(site)
    mirrored = any(provider.aggregates for provider in snapshot.providers)
    taken, zones = Names(), dict[Site, str]()
    for aggregate in snapshot.aggregates:
        zone, members = aggregate.metadata.get("availability_zone"), []
        for host in aggregate.hosts:
            if host not in of_service:
                notes.add("aggregates list hosts that have no compute node", host)
            for site in of_service.get(host, ()):
                if zone and zones.setdefault(site, zone) != zone:
                    notes.add("a host in two zones is kept in the first", site.name)
                    continue
                members.append(site.name)
                if mirrored and aggregate.uuid and aggregate.uuid not in site.root.aggregates:
                    notes.add(
                        "not modelled: Placement lacks a member of an aggregate, so Nova's zone "
                        "and tenant prefilters differ from the plan's",
                        f"{site.name} in {aggregate.name}",
                    )
        yield {
            "name": taken.unique(aggregate.name),
            "hosts": members,
            "metadata": aggregate.metadata,
        }
    rest: defaultdict[str, list[str]] = defaultdict(list)
    for site in sites:
        if site not in zones and site.zone and site.zone != DEFAULT_ZONE:
            rest[site.zone].append(site.name)
    for zone, hosts in rest.items():
        yield {"name": taken.unique(zone), "hosts": hosts, "metadata": {"availability_zone": zone}}
