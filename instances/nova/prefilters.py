"""The optional prefilters, which narrow the question that Nova puts to Placement."""

from collections.abc import Iterable

import os_traits

from instances.formats.schema import AggregateSpec
from instances.model import names
from instances.model.cloud import Host, Request
from instances.nova import images
from instances.nova.config import NovaConfig
from instances.nova.metadata import TENANT_KEY, entries

IMAGE_TRAITS = {
    "hw_architecture": "HW_ARCH",
    "hw_cdrom_bus": "COMPUTE_STORAGE_BUS",
    "hw_disk_bus": "COMPUTE_STORAGE_BUS",
    "hw_emulation_architecture": "COMPUTE_ARCH",
    "hw_video_model": "COMPUTE_GRAPHICS_MODEL",
    "hw_vif_model": "COMPUTE_NET_VIF_MODEL",
    "hw_viommu_model": "COMPUTE_VIOMMU",
}


def listed_tenants(aggregates: Iterable[AggregateSpec]) -> frozenset[str]:
    """The projects that have an aggregate. Unlike the filter, this does not split at commas."""
    metadata = (item for aggregate in aggregates for item in aggregate.metadata.items())
    return frozenset(value for key, value in metadata if key.startswith(TENANT_KEY))


def prefilter_rejection(
    request: Request, config: NovaConfig, tenants: frozenset[str]
) -> str | None:
    """Why Nova would not even ask Placement: the stage `prefilter`."""
    if (
        config.limit_tenants_to_placement_aggregate
        and config.placement_aggregate_required_for_tenants
        and request.project not in tenants
    ):
        return f"no aggregate has {TENANT_KEY}={request.project}, and every project needs one"
    return None


def prefilter_refusal(
    request: Request, host: Host, config: NovaConfig, tenants: frozenset[str]
) -> str | None:
    """Why the prefilters make Placement leave this host out: the stage `placement`."""
    if config.limit_tenants_to_placement_aggregate:
        confined = config.placement_aggregate_required_for_tenants or request.project in tenants
        if confined and all(value != request.project for _, value in entries(host, TENANT_KEY)):
            return f"the host is in no aggregate with {TENANT_KEY}={request.project}"
    if config.enable_isolated_aggregate_filtering and (reason := _isolation(request, host)):
        return reason
    return _lacking_image_trait(request, host) if config.image_metadata_prefilter else None


def _isolation(request: Request, host: Host) -> str | None:
    required = {trait for group in request.demand.groups for trait in group.required}
    for device in request.demand.devices:
        required.update(*(names.device_traits(alias.traits) for alias in device.aliases))
    for key, value in entries(host, "trait:"):
        if value == "required" and key.removeprefix("trait:") not in required:
            return f"the host is isolated for guests with {key}=required"
    return None


def _lacking_image_trait(request: Request, host: Host) -> str | None:
    image = images.known_properties(request.demand.image_properties)
    traits = {
        key: f"{prefix}_{image[key].replace('-', '_').upper()}"
        for key, prefix in IMAGE_TRAITS.items()
        if key in image
    }
    if not all(hasattr(os_traits, trait) for trait in traits.values()):
        return None  # one value without a trait makes Nova drop them all
    for key, trait in traits.items():
        if trait not in host.hardware.root.traits:
            return f"the image's {key}={image[key]} needs the trait {trait}, which the host lacks"
    return None
