"""What hosts offer and hold by resource class, and the preferences that their servers miss."""

from collections import Counter, defaultdict
from collections.abc import Mapping

from instances.formats.result import Placement
from instances.formats.schema import AllocationSpec
from instances.model.cloud import Cloud, Host
from instances.model.groups import Group
from instances.model.hardware import is_gpu_class

GPUS, PORTS, OTHER_DEVICES = "GPUs", "SR-IOV ports", "PCI devices"
_COMMON = "VCPU", "PCPU", "MEMORY_MB", "DISK_GB"


def resource_order(name: str) -> tuple[int, str]:
    """A sort key that puts CPUs, memory and disk first."""
    return _COMMON.index(name) if name in _COMMON else len(_COMMON), name


def offered(host: Host) -> Counter[str]:
    """The capacity of the host, its child providers and its devices, after overcommit."""
    found = Counter[str]()
    for provider in (host.hardware.root, *host.hardware.children):
        found.update({name: i.capacity for name, i in provider.inventories.items()})
    return found + devices(host, {pool.name: pool.count for pool in host.hardware.pools})


def devices(host: Host, counts: Mapping[str, int]) -> Counter[str]:
    """These counts of devices in the host's pools, summed by their kind."""
    found = Counter[str]()
    for pool in host.hardware.pools if counts else ():
        kind = GPUS if pool.is_gpu else PORTS if pool.physical_network else OTHER_DEVICES
        kind = pool.resource_class if is_gpu_class(pool.resource_class) else kind
        found[kind] += counts.get(pool.name, 0)
    return found


def held(cloud: Cloud) -> defaultdict[str, Counter[str]]:
    """By host, what its servers and other allocations hold of all that it offers."""
    holders: list[tuple[Mapping[str, int], Placement | AllocationSpec]]
    holders = [(server.resources, server.placement) for server in cloud.servers]
    holders += [(entry.resources, entry) for entry in cloud.allocations]
    shared = {provider.name for provider in cloud.shared_providers}
    used = defaultdict[str, Counter[str]](Counter)
    for own, rest in holders:
        total = used[rest.host]
        total.update(own)
        for name in rest.providers.keys() - shared:
            total.update(rest.providers[name])
        if rest.pci:
            total.update(devices(cloud.host_named[rest.host], rest.pci))
    return used


def soft_misses(cloud: Cloud) -> Counter[str]:
    """By host, the soft misses of its servers, as if they had booted in file order."""
    misses, members = Counter[str](), defaultdict[Group, Counter[str]](Counter)
    for server in cloud.servers:
        at, host = server.placement, cloud.host_named[server.placement.host]
        if group := server.group:
            misses[at.host] += group.is_miss(members[group], at.host)
            members[group][at.host] += 1
        misses[at.host] += cloud.prefers_elsewhere(server.demand, host)
        if at.cells and any(d.numa_policy == "preferred" for d in server.demand.devices):
            far = (pool for pool in host.hardware.pools if pool.cell not in at.cells)
            misses[at.host] += sum(at.pci.get(pool.name, 0) for pool in far)
    return misses
