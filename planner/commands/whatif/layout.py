"""The servers that a scenario's aggregates would refuse, and the metadata that has no effect."""

from collections.abc import Iterator, Mapping

from instances.model.cloud import Cloud
from instances.model.ha import CRS_SCOPE
from instances.model.names import some_of
from instances.nova import blazar
from instances.nova.config import NovaConfig
from instances.nova.host_filters import aggregate_specs
from instances.nova.metadata import TENANT_KEY
from instances.studies.aggregates import ZONE_KEY
from instances.studies.schema import Changes
from planner.report.words import counted
from solvers import Policy

_MOST_NAMED = 8
_BY_EXTRA_SPEC = "AggregateInstanceExtraSpecsFilter"
# The filter that reads each key which begins in one of these ways.
_FILTER_OF = {
    (TENANT_KEY,): "AggregateMultiTenancyIsolation",
    ("instance_type",): "AggregateTypeAffinityFilter",
    ("max_instances_per_host",): "AggregateNumInstancesFilter",
    ("max_io_ops_per_host",): "AggregateIoOpsFilter",
    ("hw_", "img_", "os_"): "AggregateImagePropertiesIsolation",
}


def misplaced_servers(base: Cloud, changed: Cloud, policy: Policy) -> dict[str, str]:
    """Each server that its host admits in the base and not after the change, with the reason."""
    before, after = _refused(base, policy), _refused(changed, policy)
    return {name: reason for name, reason in after.items() if name not in before}


def misplaced_notes(misplaced: Mapping[str, str]) -> Iterator[str]:
    if misplaced:
        first, reason = next(iter(misplaced.items()))
        yield (
            f"the new layout would refuse {counted(len(misplaced), 'running server')} on the "
            f"present host: {some_of(misplaced, _MOST_NAMED)}. For {first}, {reason}. Nova moves "
            "none, so room is counted with them in place; --json has each with its reason"
        )


def unread_notes(changes: Changes, cloud: Cloud, policy: Policy) -> Iterator[str]:
    """A note for each key that the scenario sets, removes or moves hosts under, to no effect."""
    config, metadata = policy.nova_config, {a.name: a.metadata for a in cloud.aggregates}
    keys = [key for new in changes.add_aggregates for key in new.metadata]
    keys += [key for change in changes.aggregates.values() for key in change.metadata]
    for move in changes.move_hosts:
        names = [name for name in (move.source, move.to) if name is not None]
        keys += (own := [key for name in names for key in metadata[name]])
        held = blazar.held_hosts(cloud, config)  # Blazar knows its aggregates by their names.
        if not own and not held:
            yield f"moving hosts changes no placement: there is no metadata on {' or '.join(names)}"
    for key in dict.fromkeys(keys):
        if why := _why_unread(key, cloud, policy):
            yield f"the aggregate metadata {key} binds nothing: {why}"


def _refused(cloud: Cloud, policy: Policy) -> dict[str, str]:
    requests = [server.as_request() for server in cloud.servers]
    rules, found = cloud.with_requests(requests).under(policy.rules).rules, {}
    for server, request in zip(cloud.servers, requests, strict=True):
        host = cloud.host_named[server.placement.host]
        if server.zone and server.zone != host.zone:
            found[server.name] = f"it asked for the zone {server.zone}"
        elif refusal := rules.refusal(request, host):
            found[server.name] = refusal[1]
    return found


def _why_unread(key: str, cloud: Cloud, policy: Policy) -> str | None:
    if key == ZONE_KEY or key.startswith(CRS_SCOPE):
        return None
    if (config := policy.nova_config) is None:
        return f"the policy {policy.name} has none of Nova's filters"
    if policy.rules.reads("aggregate metadata", key) or _is_multiplier(key, config):
        return None
    specs = (spec for flavor in cloud.flavors for spec in flavor.extra_specs)
    readers = [name for prefixes, name in _FILTER_OF.items() if key.startswith(prefixes)]
    readers += [_BY_EXTRA_SPEC] * any(key == asked for _, asked in aggregate_specs(specs))
    if any(name in config.filters for name in readers):
        return None
    if readers:
        return f"the policy does not enable {' or '.join(readers)}"
    if key.startswith("trait:"):
        return "the policy does not set enable_isolated_aggregate_filtering"
    lacks = f", and the policy does not enable {_BY_EXTRA_SPEC}"
    return "no flavor's extra specs ask for it" + lacks * (_BY_EXTRA_SPEC not in config.filters)


def _is_multiplier(key: str, config: NovaConfig) -> bool:
    """An aggregate overrides a weigher's multiplier under the name of its option."""
    return key.endswith("_weight_multiplier") and hasattr(config, key)
