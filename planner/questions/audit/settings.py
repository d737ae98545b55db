"""Configuration that is dead, missing or slow."""

from collections.abc import Iterator, Sequence

from instances.model.cloud import Cloud
from instances.model.demand import Demand
from instances.model.names import some_of
from instances.model.rules import Rules
from instances.nova import commands
from instances.nova.catalogue import GROUP_FILTERS, NUMA_FILTER, PCI_FILTER
from instances.nova.config import NovaConfig
from instances.nova.releases import Release
from instances.nova.rules import nova_rules
from planner.questions.audit.findings import Finding
from planner.questions.probing import guest_of

_RATIO_KEYS = {
    "cpu_allocation_ratio": "VCPU",
    "ram_allocation_ratio": "MEMORY_MB",
    "disk_allocation_ratio": "DISK_GB",
}
_LARGE_CLOUD = 100  # hosts; in a smaller cloud no setting costs enough time to matter
_MANY_ATTEMPTS = 10  # Nova's default is 3


def conf_findings(config: NovaConfig) -> Iterator[Finding]:
    for found in config.findings:
        if found.kind != "nothing-set":
            code = "not-modelled" if found.not_modelled else found.kind
            yield Finding(code, found.subject, str(found))


def dead_ratios(cloud: Cloud, release: Release) -> Iterator[Finding]:
    """The filters that read these went in Victoria. Only an extra spec can still match one."""
    for aggregate in cloud.aggregates:
        for key in filter(_RATIO_KEYS.__contains__, aggregate.metadata):
            resource = _RATIO_KEYS[key]
            members = (cloud.hosts[index] for index in cloud.aggregate_members[aggregate.name])
            ratios = sorted({host.hardware.ratio(resource) for host in members})
            message = f"{aggregate.name} has {key}={aggregate.metadata[key]}, which sets no ratio"
            if ratios:
                message += f": its hosts' {some_of(f'{ratio:g}' for ratio in ratios)} holds"
            if ratios == [release.initial_ratios.get(resource)]:
                message += f", the default of {release}"
            look = (commands.list_aggregates(),)
            yield Finding("dead-metadata", aggregate.name, message, commands=look)


def unread(cloud: Cloud, config: NovaConfig, demands: Sequence[Demand]) -> Iterator[Finding]:
    every_flavor = cloud.with_requests(map(guest_of, demands))
    for caveat in Rules.unapplied(nova_rules(config), every_flavor):  # not the filters' own gaps
        what, users = caveat.not_modelled, some_of(caveat.flavors)
        message = f"no enabled filter of Nova's reads the {what}{users and f' of {users}'}"
        yield Finding("dead-metadata", what, message, suspected=bool(config.not_modelled))


def missing_filters(
    cloud: Cloud, config: NovaConfig, demands: Sequence[Demand]
) -> Iterator[Finding]:
    needs = {"ComputeFilter": "guests are sent to hosts that are down"}
    if users := some_of(demand.flavor.name for demand in demands if demand.topology):
        needs[NUMA_FILTER] = f"guests of {users} are sent to hosts whose cells cannot take them"
    if users := some_of(demand.flavor.name for demand in demands if demand.devices):
        needs[PCI_FILTER] = f"guests of {users} are sent to hosts without their devices"
    for policy, name in GROUP_FILTERS.items():
        if users := some_of(g.name for g in cloud.groups.values() if g.policy == policy):
            needs[name] = f"Nova refuses every new member of {users}"
    for name, effect in needs.items():
        if name not in config.filters:
            yield Finding("missing-filter", name, f"without {name}, {effect}")


def scale_findings(cloud: Cloud, config: NovaConfig) -> Iterator[Finding]:
    hosts, limit = sum(host.enabled for host in cloud.hosts), config.max_placement_results
    if hosts > limit:
        message = f"{hosts:,} hosts are enabled, and Placement returns at most {limit:,} candidates"
        figures = {"hosts": hosts, "limit": limit}
        yield Finding("placement-limit", "max_placement_results", message, figures=figures)
    yield from (Finding("slow-setting", *entry) for entry in _slow(config, hosts))


def _slow(config: NovaConfig, hosts: int) -> Iterator[tuple[str, str]]:
    filters = config.filters
    for name in dict.fromkeys(filters):
        if filters.count(name) > 1:
            yield name, f"{name} is listed {filters.count(name)} times, and runs as often"
    if config.max_attempts > _MANY_ATTEMPTS:
        yield "max_attempts", f"a guest that cannot build is tried {config.max_attempts:,} times"
    if hosts < _LARGE_CLOUD:
        return
    if NUMA_FILTER in filters:
        later = filters[filters.index(NUMA_FILTER) + 1 :]
        if cheap := some_of(name for name in later if name not in (NUMA_FILTER, PCI_FILTER)):
            yield NUMA_FILTER, f"{NUMA_FILTER} fits cells on hosts that {cheap} may then remove"
    if not config.track_instance_changes:
        effect = "each request reads every candidate host's servers from the database"
        yield "track_instance_changes", f"with track_instance_changes off, {effect}"
