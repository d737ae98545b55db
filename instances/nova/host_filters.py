"""Nova's filters that read only fixed facts. Each gives a reason, or None if the host passes."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache

from instances.errors import suggestion
from instances.model import capabilities
from instances.model.cloud import Host, Request
from instances.model.host import DEFAULT_ZONE
from instances.model.names import some_of
from instances.nova import blazar, images, metadata
from instances.nova.config import NovaConfig
from instances.nova.metadata import TENANT_KEY
from instances.nova.operators import satisfies
from instances.nova.releases import Behaviour

HostFilter = Callable[[Request, Host, NovaConfig], str | None]


class NearMiss(str):
    """A reason whose cause is most likely a misspelt name."""


def compute(request: Request, host: Host, config: NovaConfig) -> str | None:
    if not host.enabled:
        return "the host is disabled"
    return None if host.up else "the host is down"


def compute_capabilities(request: Request, host: Host, config: NovaConfig) -> str | None:
    specs = request.demand.flavor.extra_specs
    for key, capability in capabilities.asked(specs):
        fact, reported = capabilities.FACTS.get(capability), host.spec.capabilities
        if fact or capability in reported:
            value = str(fact(host)) if fact else reported[capability]
            if not satisfies(value, specs[key]):
                return f"{key} asks for {specs[key]!r}, and the host has {value!r}"
        elif not capabilities.is_unknown(capability):
            reason = f"{key} asks for a capability that hosts do not report"
            return _hinted(reason, capability, tuple(capabilities.FACTS), 0.6)
    return None


def image_properties(request: Request, host: Host, config: NovaConfig) -> str | None:
    image = images.known_properties(request.demand.image_properties)
    wishes = required_platform(image, config)
    if not wishes:
        return None  # Nova then does not look at the version either
    offered = images.architectures(host) | images.hypervisors(host) | {"hvm"}
    for key, wish in wishes.items():
        if wish not in offered:
            return f"the image has {key}={wish}, and the host runs {', '.join(sorted(offered))}"
    version, wanted = host.hypervisor_version, image.get("img_hv_requested_version")
    if version and wanted and not images.version_satisfies(version, wanted):
        own = images.version_text(version)
        return f"img_hv_requested_version asks for {wanted!r}, and the host has {own}"
    return None


def required_platform(image: Mapping[str, str], config: NovaConfig) -> dict[str, str]:
    default = images.canonical("hw_architecture", config.image_properties_default_architecture)
    given = {"hw_architecture": default, **image}
    return {k: given[k] for k in ("hw_architecture", "img_hv_type", "hw_vm_mode") if given.get(k)}


def aggregate_specs(extra_specs: Iterable[str]) -> Iterator[tuple[str, str]]:
    """(extra spec, metadata key). Every spec without a scope counts, even `group_policy`."""
    for spec in extra_specs:
        if ":" not in spec or spec.startswith("aggregate_instance_extra_specs:"):
            yield spec, spec.removeprefix("aggregate_instance_extra_specs:")


def aggregate_extra_specs(request: Request, host: Host, config: NovaConfig) -> str | None:
    specs = request.demand.flavor.extra_specs
    for spec, key in aggregate_specs(specs):
        found = metadata.values(host, key)
        if not found:
            reason = f"{spec} needs the key {key!r}, which no aggregate of the host has"
            return _hinted(reason, key, tuple(known for known, _ in metadata.entries(host)), 0.75)
        if not any(satisfies(value, specs[spec]) for value in found):
            return f"{spec} asks for {specs[spec]!r}, and the host has {_quoted(found)}"
    return None


def multi_tenancy(request: Request, host: Host, config: NovaConfig) -> str | None:
    if config.release.has(Behaviour.READS_ONE_TENANT_KEY):
        tenants = set(metadata.values(host, TENANT_KEY))
    else:
        entries = metadata.entries(host, TENANT_KEY)
        tenants = {tenant for _, text in entries for tenant in metadata.split(text)}
    if not tenants or request.project in tenants:
        return None
    return f"{TENANT_KEY} keeps the host for {_quoted(tenants)}, not for {request.project!r}"


def availability_zone(request: Request, host: Host, config: NovaConfig) -> str | None:
    """Placement keeps to zones too, but knows the default one only if an aggregate names it."""
    if request.names_default_zone and host.zone not in (None, DEFAULT_ZONE):
        return f"the host is in the zone {host.zone!r}, not in {DEFAULT_ZONE!r}"
    return None


def image_isolation(request: Request, host: Host, config: NovaConfig) -> str | None:
    namespace = config.aggregate_image_properties_isolation_namespace
    prefix = namespace and namespace + config.aggregate_image_properties_isolation_separator
    for key, value in images.known_properties(request.demand.image_properties).items():
        allowed = metadata.values(host, key) if key.startswith(prefix) else None
        if allowed and value not in allowed and value not in ("", "0", "False"):
            return f"the image has {key}={value}, and the host takes only {_quoted(allowed)}"
    return None


def type_affinity(request: Request, host: Host, config: NovaConfig) -> str | None:
    flavor, allowed = request.demand.flavor.name, metadata.values(host, "instance_type")
    if not allowed or flavor in allowed:
        return None
    return f"instance_type keeps the host for {_quoted(allowed)}, not for {flavor!r}"


def isolated_hosts(request: Request, host: Host, config: NovaConfig) -> str | None:
    if config.restrict_isolated_hosts_to_isolated_images and host.name in config.isolated_hosts:
        return "the host is in isolated_hosts, and the image is not in isolated_images"
    return None


def io_ops(request: Request, host: Host, config: NovaConfig) -> str | None:
    """Each build ends before the next begins, so only a limit of 0 binds."""
    return None if config.max_io_ops_per_host > 0 else "max_io_ops_per_host allows no build"


def aggregate_io_ops(request: Request, host: Host, config: NovaConfig) -> str | None:
    limit = metadata.lowest(host, "max_io_ops_per_host", config.max_io_ops_per_host)
    return None if limit > 0 else "max_io_ops_per_host allows no build"


@lru_cache(maxsize=4096)
def _hinted(reason: str, word: str, known: tuple[str, ...], cutoff: float) -> str:
    return NearMiss(reason + hint) if (hint := suggestion(word, known, cutoff)) else reason


def _quoted(values: Iterable[str]) -> str:
    return some_of(map(repr, sorted(values)))


HOST_FILTERS: dict[str, HostFilter] = {
    "AggregateImagePropertiesIsolation": image_isolation,
    "AggregateInstanceExtraSpecsFilter": aggregate_extra_specs,
    "AggregateIoOpsFilter": aggregate_io_ops,
    "AggregateMultiTenancyIsolation": multi_tenancy,
    "AggregateTypeAffinityFilter": type_affinity,
    "AllHostsFilter": lambda request, host, config: None,
    "AvailabilityZoneFilter": availability_zone,
    "BlazarFilter": blazar.refusal,
    "ComputeCapabilitiesFilter": compute_capabilities,
    "ComputeFilter": compute,
    "ImagePropertiesFilter": image_properties,
    "IoOpsFilter": io_ops,
    "IsolatedHostsFilter": isolated_hosts,
}
"""Of a request, these filters read only the demand, the project and the zone."""

INSTANCE_LIMITS: dict[str, Callable[[Host, NovaConfig], int]] = {
    "AggregateNumInstancesFilter": lambda host, config: max(
        metadata.lowest(host, "max_instances_per_host", config.max_instances_per_host), 0
    ),
    "NumInstancesFilter": lambda _, config: config.max_instances_per_host,
}
"""A host passes while it has fewer guests than this, running servers included."""
