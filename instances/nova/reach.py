"""What each filter reads of the options and of a cloud, and what no enabled filter reads."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from instances.model.extra_specs import is_filter_property, is_filter_spec
from instances.nova import capabilities, images
from instances.nova.config import NovaConfig
from instances.nova.host_filters import aggregate_specs, platform_wishes
from instances.nova.metadata import TENANT_KEY

if TYPE_CHECKING:
    from instances.model.cloud import Cloud
    from instances.model.demand import Demand

_OPTIONS_READ = {
    "AggregateImagePropertiesIsolation": (
        "aggregate_image_properties_isolation_namespace",
        "aggregate_image_properties_isolation_separator",
    ),
    "AggregateInstanceExtraSpecsFilter": (),
    "AggregateIoOpsFilter": ("max_io_ops_per_host",),
    "AggregateMultiTenancyIsolation": (),
    "AggregateNumInstancesFilter": ("max_instances_per_host",),
    "AggregateTypeAffinityFilter": (),
    "ComputeCapabilitiesFilter": (),
    "ImagePropertiesFilter": ("image_properties_default_architecture",),
    "IoOpsFilter": ("max_io_ops_per_host",),
    "IsolatedHostsFilter": ("isolated_hosts", "restrict_isolated_hosts_to_isolated_images"),
    "NumInstancesFilter": ("max_instances_per_host",),
}
_METADATA_READ = {
    "AggregateImagePropertiesIsolation": ("hw_", "img_", "os_"),
    "AggregateInstanceExtraSpecsFilter": ("",),
    "AggregateIoOpsFilter": ("max_io_ops_per_host",),
    "AggregateMultiTenancyIsolation": (TENANT_KEY,),
    "AggregateTypeAffinityFilter": ("instance_type",),
}


def binding_part(config: NovaConfig) -> NovaConfig:
    """The filters that add to the instance's own rules, with all else at its default."""
    filters = tuple(name for name in _OPTIONS_READ if name in config.enabled_filters)
    kept = [option for name in filters for option in _OPTIONS_READ[name]]
    kept += ["enable_isolated_aggregate_filtering", "image_metadata_prefilter"]
    if config.limit_tenants_to_placement_aggregate:
        kept += ["limit_tenants_to_placement_aggregate", "placement_aggregate_required_for_tenants"]
    values = {name: getattr(config, name) for name in kept}
    return replace(NovaConfig(enabled_filters=filters), **values)


def metadata_prefixes(config: NovaConfig) -> tuple[str, ...]:
    """How the keys begin that can make a host refuse a request."""
    prefixes = [p for name in config.enabled_filters for p in _METADATA_READ.get(name, ())]
    prefixes += [TENANT_KEY] * config.limit_tenants_to_placement_aggregate
    prefixes += ["trait:"] * config.enable_isolated_aggregate_filtering
    return tuple(prefixes)


def demands_of(cloud: Cloud) -> list[Demand]:
    return list(dict.fromkeys(request.demand for request in cloud.requests))


def names_hosts(demand: Demand) -> bool:
    asked = capabilities.asked(demand.flavor.extra_specs)
    return any(capability in capabilities.HOST_NAMES for _, capability in asked)


def is_busy(name: str, cloud: Cloud, config: NovaConfig) -> bool:
    """Whether the cloud gives this filter anything to read."""
    if name == "ComputeCapabilitiesFilter":
        return any(any(capabilities.asked(d.flavor.extra_specs)) for d in demands_of(cloud))
    if name == "AggregateInstanceExtraSpecsFilter":
        return any(any(aggregate_specs(d.flavor.extra_specs)) for d in demands_of(cloud))
    if name == "ImagePropertiesFilter":
        written = (demand.image_properties for demand in demands_of(cloud))
        return any(
            platform_wishes(images.known_properties(image), config)
            or any(map(is_filter_property, image))
            for image in written
        )
    if name == "IoOpsFilter":
        return config.max_io_ops_per_host == 0
    if name in ("AggregateMultiTenancyIsolation", "AggregateTypeAffinityFilter"):
        return any(key.startswith(_METADATA_READ[name]) for key in _metadata_keys(cloud))
    return True


def unread(cloud: Cloud, config: NovaConfig) -> Iterator[str]:
    """What means something only to a filter, and is read by none that is enabled."""
    filters, demands = config.enabled_filters, demands_of(cloud)
    for specs in (demand.flavor.extra_specs for demand in demands):
        read = set()
        if "ComputeCapabilitiesFilter" in filters:
            read |= {spec for spec, _ in capabilities.asked(specs)}
        if "AggregateInstanceExtraSpecsFilter" in filters:
            read |= {spec for spec, _ in aggregate_specs(specs)}
        yield from (f"extra spec {key}" for key in specs if is_filter_spec(key) and key not in read)
    if "ImagePropertiesFilter" not in filters:
        keys = (key for demand in demands for key in demand.image_properties)
        yield from (f"image property {key}" for key in keys if is_filter_property(key))
    applied = {
        TENANT_KEY: TENANT_KEY in metadata_prefixes(config),
        "instance_type": "AggregateTypeAffinityFilter" in filters,
        "max_instances_per_host": "AggregateNumInstancesFilter" in filters,
        "trait:": config.enable_isolated_aggregate_filtering,
    }
    dormant = tuple(prefix for prefix, on in applied.items() if not on)
    yield from (f"aggregate metadata {k}" for k in _metadata_keys(cloud) if k.startswith(dormant))


def _metadata_keys(cloud: Cloud) -> Iterator[str]:
    return (key for aggregate in cloud.aggregates for key in aggregate.metadata)
