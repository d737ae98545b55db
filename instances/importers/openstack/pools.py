"""A host's PCI pools. A device that both the database and Placement list is counted once."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from instances.formats.schema import AliasSpec, PoolSpec
from instances.importers.notes import Notes
from instances.importers.openstack import scopes
from instances.importers.openstack.compute_nodes import ComputeNode
from instances.importers.openstack.database import HELD, USABLE, Database, DeviceRecord
from instances.importers.openstack.snapshot import ResourceProvider
from instances.model import names

UNEXPLAINED = "unexplained"  # the consumer of usage that no source explains

_ADDRESS = re.compile(r"_([0-9A-F]{4,8}:[0-9A-F]{2}:[0-9A-F]{2}\.[0-7])$", re.IGNORECASE)
_DEFAULT_CLASS = re.compile(r"CUSTOM_PCI_([0-9A-F]{4})_([0-9A-F]{4})")
_CYBORG_CLASSES = {"PGPU", "FPGA", "VGPU"}
_MANAGED = "COMPUTE_MANAGED_PCI_DEVICE"


@dataclass
class Pools:
    """The PCI pools of one compute node, and who holds their devices."""

    specs: dict[str, PoolSpec] = field(default_factory=dict)
    of_provider: dict[str, str] = field(default_factory=dict)
    """The uuid of a provider to the pool that stands for it."""
    held: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    """The devices of each pool that a server has, by its uuid, as the database has it."""


def find_pools(
    node: ComputeNode, database: Database, aliases: Sequence[AliasSpec], notes: Notes
) -> Pools:
    tracked = {
        match[1].lower(): child
        for child in node.children
        if (match := _ADDRESS.search(child.name)) and len(child.inventories) == 1
        if not _is_cyborgs(child)
    }
    pools, first_like = Pools(), dict[object, str]()
    devices = _usable(node, database, notes)
    networks = _networks(node, database, devices, notes)
    for device in devices:
        virtual = device.kind.device_type in ("type-VF", "vdpa")
        provider = tracked.get((device.parent or "") if virtual else device.address)
        fields = {"physical_network": networks.get(device.address)}
        spec = device.kind.model_copy(update=fields | (_labels(provider) if provider else {}))
        like = spec.model_copy(update={"name": ""}), provider and (not virtual or provider.uuid)
        name = first_like.setdefault(like, spec.name)
        count = pools.specs[name].count + 1 if name in pools.specs else 1
        pools.specs[name] = spec.model_copy(update={"name": name, "count": count})
        if provider:
            pools.of_provider[provider.uuid] = name
        if device.status in HELD:
            pools.held[device.holder or UNEXPLAINED][name] += 1
    for address, provider in tracked.items():
        [inventory] = provider.inventories.values()
        if provider.uuid not in pools.of_provider:
            name = address if address not in pools.specs else provider.name
            pools.specs[name] = _from_placement(name, provider, aliases)
            pools.of_provider[provider.uuid] = name
            notes.add(
                "PCI devices known only from Placement have no cell, and their type follows their "
                "count and aliases; that weakens answers for NUMA guests with devices on",
                node.name,
                scopes.DEVICE_CELLS,
            )
        if inventory.reserved:
            spec = pools.specs[pools.of_provider[provider.uuid]]
            busy = sum(sum(held.values()) for held in (provider.allocations or {}).values())
            count = max(spec.count - min(inventory.reserved, max(inventory.total - busy, 0)), 0)
            pools.specs[spec.name] = spec.model_copy(update={"count": count})
    return pools


def _is_cyborgs(provider: ResourceProvider) -> bool:
    """Cyborg names its providers by PCI address too, but Nova has no pool for them."""
    marked = "OWNER_CYBORG" in provider.traits or not _CYBORG_CLASSES.isdisjoint(
        provider.inventories
    )
    return marked and _MANAGED not in provider.traits


def _usable(node: ComputeNode, database: Database, notes: Notes) -> list[DeviceRecord]:
    listed = [device for _, device in sorted(database.devices.get(node.hostname, {}).items())]
    addresses = {device.address for device in listed}
    if any(device.parent in addresses for device in listed):
        notes.add(
            "not modelled: a physical function and its virtual ones exclude each other; those "
            "that are free now count as independent on",
            node.name,
            scopes.FUNCTIONS,
        )
    if node.record and not listed and any(pool.count for pool in node.record.free_pools):
        notes.add(
            "the database output lacks the device rows, and so the PCI pools, of",
            node.name,
            scopes.DEVICES,
        )
    return [device for device in listed if device.status in USABLE]


def _networks(
    node: ComputeNode, database: Database, devices: Sequence[DeviceRecord], notes: Notes
) -> dict[str, str | None]:
    """A free device has the network of its pool, and a held one that of its holder's port."""
    free = node.record.free_pools if node.record else ()
    left = [pool.count for pool in free]
    found: dict[str, str | None] = {}
    for device in sorted(devices, key=lambda device: device.status in HELD):
        guest = database.guests.get(device.holder)
        if guest and device.request in guest.ports:
            found[device.address] = guest.ports[device.request].physical_network
            continue
        kind = device.kind
        matching = [
            number
            for number, pool in enumerate(free)
            if pool.like == (kind.vendor_id, kind.product_id, kind.device_type, kind.cell)
            and pool.address in (None, device.parent, device.address)
            and pool.interface in (None, device.interface)
        ]
        if matching:
            chosen = next((number for number in matching if left[number] > 0), matching[0])
            left[chosen] -= 1
            found[device.address] = free[chosen].physical_network
        elif device.status not in HELD:
            notes.add(
                "no physical network is known for some free PCI devices on",
                node.name,
                scopes.DEVICES,
            )
    return found


def _labels(provider: ResourceProvider) -> dict[str, object]:
    [resource] = provider.inventories
    traits = tuple(sorted(set(provider.traits) - {_MANAGED}))
    default = _DEFAULT_CLASS.fullmatch(resource)
    return {"resource_class": None if default else resource, "traits": traits}


def _from_placement(
    name: str, provider: ResourceProvider, aliases: Iterable[AliasSpec]
) -> PoolSpec:
    [(resource, inventory)] = provider.inventories.items()
    ids = _DEFAULT_CLASS.fullmatch(resource)
    asking = [
        alias
        for alias in aliases
        if names.device_class(alias.resource_class, alias.vendor_id, alias.product_id) == resource
    ]
    aliased = next(((alias.vendor_id, alias.product_id) for alias in asking), (None, None))
    vendor, product = ids.groups() if ids else aliased
    asked = next((alias.device_type for alias in asking if alias.device_type), None)
    kind = asked or ("type-VF" if inventory.total > 1 else "type-PCI")
    fields = {"vendor_id": vendor, "product_id": product, "device_type": kind}
    return PoolSpec.model_validate(
        {"name": name, "count": inventory.total} | fields | _labels(provider)
    )
