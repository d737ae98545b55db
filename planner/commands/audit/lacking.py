"""Hardware that an import without Nova's database knows nothing of."""

from instances.model.cloud import Cloud
from instances.model.demand import Demand


def lacking_hardware(cloud: Cloud, demand: Demand) -> str:
    """What the guest needs and no host has at all. The real hosts may well have it."""
    if demand.topology and not any(host.hardware.cells for host in cloud.hosts):
        return "NUMA cells"
    if demand.devices and not any(host.hardware.pools for host in cloud.hosts):
        return "PCI devices"
    return ""
