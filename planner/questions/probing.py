"""How a flavor is tried on the hosts: as one guest, of any project and image."""

from dataclasses import replace

from instances.model.cloud import Cloud
from instances.model.demand import Demand
from instances.model.guests import Request
from instances.nova.config import NovaConfig
from solvers import NovaPolicy, NovaProbe

_BY_PROJECT_OR_IMAGE = ("AggregateMultiTenancyIsolation", "IsolatedHostsFilter")


def probe_of(cloud: Cloud, config: NovaConfig) -> NovaProbe:
    """Whatever depends on the project or the image is switched off."""
    config = replace(
        config,
        enabled_filters=tuple(f for f in config.filters if f not in _BY_PROJECT_OR_IMAGE),
        limit_tenants_to_placement_aggregate=False,
        enable_isolated_aggregate_filtering=False,
        image_properties_default_architecture="",
    )
    return NovaPolicy("audit", config).start(cloud).probe()


def guest_of(demand: Demand) -> Request:
    return Request(demand.flavor.name, demand)


def lacking_hardware(cloud: Cloud, demand: Demand) -> str:
    """What the guest needs and no host has at all. An import without Nova's database lacks it."""
    if demand.topology and not any(host.hardware.cells for host in cloud.hosts):
        return "NUMA cells"
    if demand.devices and not any(host.hardware.pools for host in cloud.hosts):
        return "PCI devices"
    return ""
