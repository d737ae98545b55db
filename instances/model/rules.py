"""The hard rules that exist only through a scheduler's filters."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from instances.nova import host_filters, metadata, reach
from instances.nova.config import NovaConfig
from instances.nova.host_filters import HOST_FILTERS, INSTANCE_LIMITS
from instances.nova.prefilters import listed_tenants, prefilter_refusal, prefilter_rejection

if TYPE_CHECKING:
    from instances.model.cloud import Cloud, Host, Request

_CAPABILITIES = "ComputeCapabilitiesFilter"


@dataclass(frozen=True)
class Rules:
    """The default has none. Policies whose rules are equal share an optimum."""

    config: NovaConfig = field(default_factory=lambda: NovaConfig(enabled_filters=()))
    """Only the filters that add a rule, and the options that they read."""
    tenants: frozenset[str] = frozenset()
    """The projects that the tenant prefilter confines to their aggregates. See `on`."""
    by_host_name: bool = False
    """Whether a flavor picks hosts by name, so that no two are alike. See `on`."""

    @classmethod
    def of(cls, config: NovaConfig) -> Rules:
        return cls(reach.binding_part(config))

    def on(self, cloud: Cloud) -> Rules:
        """Completed with what depends on the whole cloud, less the filters that are idle there."""
        config, demands = self.config, reach.demands_of(cloud)
        busy = tuple(name for name in config.enabled_filters if reach.is_busy(name, cloud, config))
        confining = config.limit_tenants_to_placement_aggregate
        return Rules(
            reach.binding_part(replace(config, enabled_filters=busy)),
            listed_tenants(cloud.aggregates) if confining else frozenset(),
            _CAPABILITIES in busy and any(map(reach.names_hosts, demands)),
        )

    def host_key(self, host: Host) -> Hashable:
        """All that `refusal` and `guest_limit` read of a host besides its hardware."""
        config, filters = self.config, self.config.enabled_filters
        prefixes = reach.metadata_prefixes(config) if host.aggregates else ()
        versioned = _CAPABILITIES in filters or "ImagePropertiesFilter" in filters
        return (
            frozenset(metadata.entries(host, prefixes) if prefixes else ()),
            host.hypervisor_version if versioned else None,
            host.name if self.by_host_name else host.name in config.isolated_hosts,
            self.guest_limit(host),
        )

    def guest_key(self, request: Request) -> Hashable:
        """All that `refusal` reads of a request besides its demand."""
        config = self.config
        filtered = "AggregateMultiTenancyIsolation" in config.enabled_filters
        return request.project if filtered or config.limit_tenants_to_placement_aggregate else None

    def refusal(self, request: Request, host: Host) -> tuple[str, str] | None:
        """The stage and the reason, if the request may never be on this host."""
        config = self.config
        if reason := prefilter_refusal(request, host, config, self.tenants):
            outright = prefilter_rejection(request, config, self.tenants)
            return ("prefilter", outright) if outright and self.tenants else ("placement", reason)
        for name in config.enabled_filters:
            if name == _CAPABILITIES and self._lacks_names(request):
                continue
            if name in HOST_FILTERS and (reason := HOST_FILTERS[name](request, host, config)):
                return name, reason
        return None

    def guest_limit(self, host: Host) -> tuple[str, int] | None:
        """The filter and its limit, if the host may hold only so many guests at a time."""
        names = (name for name in self.config.enabled_filters if name in INSTANCE_LIMITS)
        limits = ((name, INSTANCE_LIMITS[name](host, self.config)) for name in names)
        return min(limits, key=lambda limit: limit[1], default=None)

    def unapplied(self, cloud: Cloud) -> Iterator[tuple[str, str]]:
        """(what, warning) for what the cloud holds that only a filter that is off would apply."""
        for what in dict.fromkeys(reach.unread(cloud, self.config)):
            yield what, f"{what} is not applied: it binds only through a scheduler filter"
        yield from host_filters.unmodelled(reach.demands_of(cloud), self.config)
        complete = self.on(cloud)
        if (complete.tenants, complete.by_host_name) != (self.tenants, self.by_host_name):
            what = "the tenant prefilter and capabilities that name hosts"
            yield what, f"{what} are applied in full only by Rules.on(cloud)"

    def _lacks_names(self, request: Request) -> bool:
        """Whether the answer would depend on a name that `host_key` leaves out."""
        return not self.by_host_name and reach.names_hosts(request.demand)
