"""What each filter checks, and where to look next when a log is all that there is."""

import shlex
from collections.abc import Iterator

from instances.nova import commands, logs, stages
from instances.nova.commands import Command

_FLAVOR = commands.show_flavor("FLAVOR")
_IMAGE = Command("openstack image show IMAGE", "the image's properties")
_AGGREGATES, _GROUP = commands.list_aggregates(), commands.show_group("GROUP")
_SERVICES = Command("openstack compute service list --long", "which hosts are up and enabled")
_HYPERVISOR = Command("openstack hypervisor show HOST", "what a host reports of itself")
_SERVERS = Command("openstack server list --all-projects --host=HOST", "the servers on a host")
_CELLS = Command("nova-manage cell_v2 list_cells", "whether a cell is disabled")
_MAPPED = Command("nova-manage cell_v2 list_hosts", "the hosts that are mapped to a cell")
_DISCOVER = Command("nova-manage cell_v2 discover_hosts --verbose", "maps new hosts", _MAPPED)
_DEVICES = Command(
    "grep -r -e alias -e device_spec -e passthrough_whitelist /etc/nova",
    "the aliases, and on a compute host the devices that it offers",
)
_CPU_MODEL = Command(
    "grep -r -e cpu_mode -e cpu_model /etc/nova", "on both hosts: the CPU that guests are given"
)
_SETTINGS = Command(
    "grep -r -e enabled_filters -e weight_classes -e _aggregate /etc/nova",
    "the scheduler's filters, weighers and prefilters",
)
_PAGES = Command(
    "grep . /sys/devices/system/node/node*/hugepages/*/*_hugepages",
    "on a compute host: each cell's huge pages, in all and free",
)
_BUSY = "that the host has fewer builds and moves under way than max_io_ops_per_host"
_FULL = "that the host has fewer guests than max_instances_per_host"

_FILTERS: dict[str, tuple[str, tuple[Command, ...]]] = {
    "AggregateImagePropertiesIsolation": (
        "that the image's properties agree with the metadata of the host's aggregates",
        (_IMAGE, _AGGREGATES),
    ),
    "AggregateInstanceExtraSpecsFilter": (
        "that the host's aggregates have each extra spec of the flavor, in the same case",
        (_FLAVOR, _AGGREGATES),
    ),
    "AggregateIoOpsFilter": (_BUSY, (_AGGREGATES, _SERVERS)),
    "AggregateMultiTenancyIsolation": (
        "that the project is listed, where the host's aggregates have filter_tenant_id",
        (_AGGREGATES,),
    ),
    "AggregateNumInstancesFilter": (_FULL, (_AGGREGATES, _SERVERS)),
    "AggregateTypeAffinityFilter": (
        "that the flavor is listed, where the host's aggregates have instance_type",
        (_AGGREGATES,),
    ),
    "AvailabilityZoneFilter": ("that the host is in the zone that was asked for", (_AGGREGATES,)),
    "BlazarFilter": (
        "that the host is in the guest's lease, or in none of Blazar's pools if it has no lease",
        (_AGGREGATES,),
    ),
    "ComputeCapabilitiesFilter": (
        "the flavor's extra specs, bare or under capabilities:, against what the host reports",
        (_FLAVOR, _HYPERVISOR),
    ),
    "ComputeFilter": ("that the host's nova-compute is up and enabled", (_SERVICES,)),
    "CoreFilter": ("that the host has enough free vCPUs", (_FLAVOR, _HYPERVISOR)),
    "DifferentHostFilter": ("that no server of the hint different_host is there", (_SERVERS,)),
    "DiskFilter": ("that the host has enough free disk", (_FLAVOR, _HYPERVISOR)),
    "ImagePropertiesFilter": (
        "that the host offers the image's architecture, hypervisor type and VM mode",
        (_IMAGE, _HYPERVISOR),
    ),
    "IoOpsFilter": (_BUSY, (_SERVERS,)),
    "IsolatedHostsFilter": ("that isolated_images and isolated_hosts go together", (_IMAGE,)),
    "JsonFilter": ("the hint query against what the host reports", (_HYPERVISOR,)),
    "MetricsFilter": ("that the host reports each metric that is weighed", (_HYPERVISOR,)),
    "NUMATopologyFilter": (
        "that the guest's NUMA cells, pinned CPUs, huge pages and devices fit the host's cells",
        (_SERVERS, _FLAVOR),
    ),
    "NumInstancesFilter": (_FULL, (_SERVERS,)),
    "PciPassthroughFilter": (
        "that the host has free PCI devices for the flavor's aliases and the SR-IOV ports",
        (_FLAVOR, _DEVICES, _SERVERS),
    ),
    "RamFilter": ("that the host has enough free memory", (_FLAVOR, _HYPERVISOR)),
    "RetryFilter": ("that no build of this guest has failed on the host already", ()),
    "SameHostFilter": ("that a server of the hint same_host is there", (_SERVERS,)),
    "ServerGroupAffinityFilter": ("that the group's members run on the host", (_GROUP,)),
    "ServerGroupAntiAffinityFilter": ("that the host has room for another member", (_GROUP,)),
    "SimpleCIDRAffinityFilter": ("that the host is near build_near_host_ip", (_HYPERVISOR,)),
}


def what_it_checks(stage: str) -> str | None:
    """None unless the stage is one of Nova's filters."""
    return f"{stage} checks {_FILTERS[stage][0]}" if stage in _FILTERS else None


def next_commands(logged: logs.LoggedRequest) -> tuple[Command, ...]:
    """A command about one host is about the last that the log shows in the running."""
    named = [
        *(host for step in logged.funnel for host in (step.hosts or ())[:1]),
        *logged.selected_hosts,
        *[r.host for r in logged.refusals if r.host and r.stage == logged.stage][:1],
    ]
    host = named[-1] if named else None
    return commands.in_safe_order(_about(host, step) for step in _steps(logged, host))


def _about(host: str | None, command: Command) -> Command:
    if host and command is _SERVERS:
        text = command.text.removesuffix("HOST") + shlex.quote(host)
        return Command(text, f"the servers on {host}")
    return command


def _steps(logged: logs.LoggedRequest, host: str | None) -> Iterator[Command]:
    stage = logged.stage
    mark = shlex.quote(logged.request_id or next(iter(logged.instance_ids), "ERROR"))

    def grep(service: str, purpose: str) -> Command:
        return Command(f"grep -F -e {mark} /var/log/nova/nova-{service}.log", purpose)

    last = [refusal for refusal in logged.refusals if refusal.stage == stage]
    kinds = {refusal.kind for refusal in last}
    if "pages" in kinds:
        yield _PAGES
    if "device_affinity" in kinds:
        yield _DEVICES
    if kinds and all(r.unused or r.kind in ("cells", "cell_size", "page_multiple") for r in last):
        yield _FLAVOR  # no server is in the way
    elif stage in (stages.RETRIES, "RetryFilter"):
        yield grep("compute", f"on {host or 'the hosts that were tried'}: why the build failed")
    elif stage in _FILTERS:
        yield from _FILTERS[stage][1]
    elif stage == stages.PLACEMENT_ERROR:
        yield Command("openstack resource class list", "whether Placement answers")
    elif stage == stages.UNMAPPED:
        yield _DISCOVER
    elif stage == stages.NO_HOSTS:
        yield from (_SERVICES, _CELLS, _DISCOVER)
    elif stage == stages.PRECHECK:
        yield grep("conductor", "at DEBUG level: the whole error for each host that was skipped")
        yield from [_CPU_MODEL] * ("cpu" in kinds)
    elif stage in (stages.UNKNOWN, stages.FILTERS_OR_CLAIM) and logged.failed:
        yield grep("scheduler", "the stage at which the hosts ran out")
    elif stage == stages.DESTINATION or "disabled" in kinds:
        yield _SERVICES
    elif stage == stages.PREFILTER or kinds & {"zone", "aggregates", "prefilter"}:
        yield from (_AGGREGATES, _SETTINGS)
    elif host:
        yield _SERVERS
    elif logged.resources:
        yield commands.list_candidates(logged.resources.items())
    else:
        yield _SERVICES
