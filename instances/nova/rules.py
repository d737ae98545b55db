"""The hard rules that Nova's filters and prefilters add to an instance."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from instances.formats.caveats import EVERY_FIGURE, Caveat
from instances.model import capabilities
from instances.model.cloud import Host, Request
from instances.model.demand import Demand
from instances.model.extra_specs import is_filter_property
from instances.model.rules import KeyKind, RuledCloud, Rules
from instances.nova import blazar, gaps, host_filters, images, metadata
from instances.nova.catalogue import BLAZAR_FILTER
from instances.nova.config import NovaConfig
from instances.nova.host_filters import HOST_FILTERS, INSTANCE_LIMITS, aggregate_specs
from instances.nova.metadata import TENANT_KEY
from instances.nova.prefilters import listed_tenants, prefilter_refusal, prefilter_rejection
from instances.nova.releases import LATEST, Behaviour

_CAPABILITIES = "ComputeCapabilitiesFilter"
_TENANTS, _ZONES = "AggregateMultiTenancyIsolation", "AvailabilityZoneFilter"
_OLDER_RULES = Behaviour.PINS_AGAINST_CELL_MEMORY, Behaviour.READS_ONE_TENANT_KEY
# The filters that add a rule, with the options that each reads.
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
    "AvailabilityZoneFilter": (),
    BLAZAR_FILTER: ("blazar_freepool", "blazar_preemptible_pool", "blazar_az_prefix"),
    "ComputeCapabilitiesFilter": (),
    "ImagePropertiesFilter": ("image_properties_default_architecture",),
    "IoOpsFilter": ("max_io_ops_per_host",),
    "IsolatedHostsFilter": ("isolated_hosts", "restrict_isolated_hosts_to_isolated_images"),
    "NumInstancesFilter": ("max_instances_per_host",),
}
# How the keys of aggregate metadata begin through which a filter can refuse a request.
_METADATA_READ = {
    "AggregateImagePropertiesIsolation": ("hw_", "img_", "os_"),
    "AggregateInstanceExtraSpecsFilter": ("",),
    "AggregateIoOpsFilter": ("max_io_ops_per_host",),
    "AggregateMultiTenancyIsolation": (TENANT_KEY,),
    "AggregateTypeAffinityFilter": ("instance_type",),
}


@dataclass(frozen=True)
class NovaRules(Rules):
    """The rules of a Nova configuration. Make them with `nova_rules`."""

    config: NovaConfig
    """Only the filters that add a rule, and the options that they read."""
    tenants: frozenset[str] = frozenset()
    """The projects that the tenant prefilter confines to their aggregates. `on` sets it."""
    by_host_name: bool = False
    """Whether a flavor picks hosts by name, so that no two are alike. `on` sets it."""

    def on(self, cloud: RuledCloud) -> Rules:
        """Also drops the filters to which this cloud gives nothing to read."""
        config, demands = self.config, _demands(cloud)
        active = tuple(name for name in config.enabled_filters if self._binds(name, cloud, demands))
        pinned = any(d.topology and d.topology.cpu_policy != "shared" for d in demands)
        release = config.release if pinned or {_TENANTS, _ZONES} & {*active} else LATEST
        rules = nova_rules(replace(config, enabled_filters=active, release=release))
        if not isinstance(rules, NovaRules):
            return Rules(filters_known=self.filters_known)
        confining = config.limit_tenants_to_placement_aggregate
        return NovaRules(
            rules.config,
            listed_tenants(cloud.aggregates) if confining else frozenset(),
            _CAPABILITIES in active and any(map(_names_hosts, demands)),
            filters_known=self.filters_known,
        )

    @cached_property
    def pins_against_cell_memory(self) -> bool:
        return self.config.release.has(Behaviour.PINS_AGAINST_CELL_MEMORY)

    def refusal(self, request: Request, host: Host) -> tuple[str, str] | None:
        config = self.config
        if reason := prefilter_refusal(request, host, config, self.tenants):
            outright = prefilter_rejection(request, config, self.tenants)
            return ("prefilter", outright) if outright and self.tenants else ("placement", reason)
        for name in config.enabled_filters:
            if name == _CAPABILITIES and not self.by_host_name and _names_hosts(request.demand):
                continue  # the answer would depend on a name that `host_key` leaves out
            if name in HOST_FILTERS and (reason := HOST_FILTERS[name](request, host, config)):
                return name, reason
        return None

    def guest_limit(self, host: Host) -> tuple[str, int] | None:
        names = (name for name in self.config.enabled_filters if name in INSTANCE_LIMITS)
        limits = ((name, INSTANCE_LIMITS[name](host, self.config)) for name in names)
        return min(limits, key=lambda limit: limit[1], default=None)

    def host_key(self, host: Host) -> Hashable:
        config, filters = self.config, self.config.enabled_filters
        prefixes = [prefix for name in filters for prefix in _METADATA_READ.get(name, ())]
        prefixes += [TENANT_KEY] * config.limit_tenants_to_placement_aggregate
        prefixes += ["trait:"] * config.enable_isolated_aggregate_filtering
        versioned = _CAPABILITIES in filters or "ImagePropertiesFilter" in filters
        return (
            frozenset(metadata.entries(host, tuple(prefixes))),
            (host.spec.hypervisor_type, host.hypervisor_version) if versioned else None,
            frozenset(host.spec.capabilities.items()) if _CAPABILITIES in filters else None,
            host.name if self.by_host_name else host.name in config.isolated_hosts,
            self.guest_limit(host),
            BLAZAR_FILTER in filters and blazar.pool_of(host, config),
        )

    def guest_key(self, request: Request) -> Hashable:
        project = request.project if self._reads_projects else None
        zoned = _ZONES in self.config.enabled_filters
        return (project, request.names_default_zone) if zoned else project

    def reads(self, kind: KeyKind, key: str) -> bool:
        filters = self.config.enabled_filters
        if kind == "extra spec":
            return (_CAPABILITIES in filters and any(capabilities.asked([key]))) or (
                "AggregateInstanceExtraSpecsFilter" in filters and any(aggregate_specs([key]))
            )
        if kind == "image property":
            return "ImagePropertiesFilter" in filters
        applied = {
            TENANT_KEY: self._reads_projects,
            "instance_type": "AggregateTypeAffinityFilter" in filters,
            "max_instances_per_host": "AggregateNumInstancesFilter" in filters,
            "trait:": self.config.enable_isolated_aggregate_filtering,
        }
        return any(on and key.startswith(prefix) for prefix, on in applied.items())

    def unapplied(self, cloud: RuledCloud) -> Iterator[Caveat]:
        yield from super().unapplied(cloud)
        yield from gaps.of_guests(_demands(cloud), cloud.hosts, self.config)
        complete = self.on(cloud)
        if isinstance(complete, NovaRules) and replace(complete, config=self.config) != self:
            what = "the tenant prefilter and capabilities that name hosts"
            yield Caveat(f"{what} are applied in full only by Rules.on(cloud)", EVERY_FIGURE, what)

    @cached_property
    def _reads_projects(self) -> bool:
        filtered = "AggregateMultiTenancyIsolation" in self.config.enabled_filters
        return filtered or self.config.limit_tenants_to_placement_aggregate

    def _binds(self, name: str, cloud: RuledCloud, demands: list[Demand]) -> bool:
        """Whether the cloud gives this filter anything to read."""
        if name == _CAPABILITIES:
            return any(any(capabilities.asked(d.flavor.extra_specs)) for d in demands)
        if name == "AggregateInstanceExtraSpecsFilter":
            return any(any(aggregate_specs(d.flavor.extra_specs)) for d in demands)
        if name == "ImagePropertiesFilter":
            return any(
                host_filters.required_platform(images.known_properties(image), self.config)
                or any(map(is_filter_property, image))
                for image in (demand.image_properties for demand in demands)
            )
        if name == _ZONES:
            return any(request.names_default_zone for request in cloud.requests)
        if name == "IoOpsFilter":
            return self.config.max_io_ops_per_host == 0
        if name in ("AggregateMultiTenancyIsolation", "AggregateTypeAffinityFilter"):
            keys = (key for aggregate in cloud.aggregates for key in aggregate.metadata)
            return any(key.startswith(_METADATA_READ[name]) for key in keys)
        return True


def nova_rules(config: NovaConfig) -> Rules:
    """The rules that a configuration adds. Options that do not bear on them are dropped."""
    filters = tuple(name for name in _OPTIONS_READ if name in config.filters)
    kept = [option for name in filters for option in _OPTIONS_READ[name]]
    kept += ["enable_isolated_aggregate_filtering", "image_metadata_prefilter"]
    if config.limit_tenants_to_placement_aggregate:
        kept += ["limit_tenants_to_placement_aggregate", "placement_aggregate_required_for_tenants"]
    values = {name: getattr(config, name) for name in kept}
    differs = _ZONES in filters or any(map(config.release.has, _OLDER_RULES))
    binding = NovaConfig(
        enabled_filters=filters, release=config.release if differs else LATEST, **values
    )
    if binding == NovaConfig(enabled_filters=()):
        return Rules(filters_known=config.from_file)
    return NovaRules(binding, filters_known=config.from_file)


def _demands(cloud: RuledCloud) -> list[Demand]:
    return list(dict.fromkeys(request.demand for request in cloud.requests))


def _names_hosts(demand: Demand) -> bool:
    return capabilities.names_hosts(demand.flavor.extra_specs)
