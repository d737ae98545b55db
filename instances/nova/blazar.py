"""Blazar's filter, which keeps guests without a reservation off the hosts that Blazar holds."""

from instances.formats.schema import AggregateSpec
from instances.model.cloud import Cloud, Host, Request
from instances.nova.catalogue import BLAZAR_FILTER
from instances.nova.config import NovaConfig

_RESERVATION = "aggregate_instance_extra_specs:reservation"


def is_lease(aggregate: AggregateSpec, config: NovaConfig) -> bool:
    """Whether it holds the hosts of a lease. Its zone shows that."""
    zone = aggregate.metadata.get("availability_zone", "")
    return bool(zone) and zone.startswith((config.blazar_az_prefix, "blazar:"))


def pool_of(host: Host, config: NovaConfig) -> str | None:
    """The aggregate through which Blazar holds the host, if it does."""
    named = config.blazar_freepool, config.blazar_preemptible_pool
    return next((a.name for a in host.aggregates if a.name in named or is_lease(a, config)), None)


def refusal(request: Request, host: Host, config: NovaConfig) -> str | None:
    """Other filters confine the flavor of an instance reservation, so this one passes it."""
    if _RESERVATION in request.demand.flavor.extra_specs or not (pool := pool_of(host, config)):
        return None
    return f"Blazar holds the host in {pool!r}, and the guest has no reservation"


def held_hosts(cloud: Cloud, config: NovaConfig | None) -> list[str]:
    """They must stay on even while empty, since a lease may start on them."""
    if config is None or BLAZAR_FILTER not in config.filters:
        return []
    return [host.name for host in cloud.hosts if pool_of(host, config)]
