"""Every reason that Nova and Placement log for turning down a host, a cell or a request.

The wordings are those of Newton to 2026.2. A reason's kind is the one that a replay gives to the
same cause. Where two wordings match at one place, the earlier is meant.
"""

from typing import Literal, NamedTuple

from instances.nova import stages
from instances.nova.catalogue import NUMA_FILTER, PCI_FILTER

UNKNOWN_CHECK = "it failed a check"

Role = Literal["refusal", "detail", "preface", "dropped", "check", "silent", "error"]
"""How a message counts.

- `refusal`: by itself, against the host that it names or else against the whole request.
- `detail`: against the host that is refused next. The message names no host.
- `preface`: in place of its filter's next refusal, which names the host and says less.
- `dropped`: as a detail, but only if too few devices are left after it.
- `check`: if the filter did remove the host. The message is logged for those that pass too.
- `silent`: if the filter removed the host. It logs nothing.
- `error`: as the error for which a live migration skipped a host.
"""


class Reason(NamedTuple):
    """One message, and what it means. Its fields fill `meaning` and `subject`."""

    stage: str
    role: Role
    kind: str
    wording: str
    meaning: str
    subject: str = ""
    vague: bool = False
    """Nova may log a more exact reason beside it, which then stands for both."""


def _rows(stage: str, role: Role, *rows: tuple[str, ...], vague: bool = False) -> list[Reason]:
    """Each row has a kind, a wording, a meaning and perhaps a subject."""
    return [Reason(stage, role, row[0], row[1], row[2], "".join(row[3:]), vague) for row in rows]


def _filter(name: str, wording: str, meaning: str, kind: str = "filter") -> Reason:
    return Reason(name, "refusal" if wording else "silent", kind, wording, meaning)


_SPECS, _CAPABILITIES = "AggregateInstanceExtraSpecsFilter", "ComputeCapabilitiesFilter"
_NO_PAGES = "Host does not support requested memory pagesize"
_OR_FEW = ", or not enough free pages of the requested size."
_PINNED = "Oversubscription is not possible with pinned instances. Required: {needed}"
_FEW_CPUS = "Not enough available CPUs to schedule instance. " + _PINNED
_SMALL_CELL = "Not enough host cell CPUs to fit instance cell"
_CELL_MEMORY = "Not enough host cell memory to fit instance cell. "
_PINNED_MEMORY = "Not enough available memory to schedule instance. " + _PINNED
_CPUS_FREE = "it has {free} free dedicated CPUs of the {needed} needed"
_CPUS_IN_ALL = "it has {free} dedicated CPUs in all, of the {needed} needed"
_MEMORY_FREE = "it has {free} MiB of memory free of the {needed} MiB needed"
_FEW_PAGES = "it has no {size} pages, or fewer free than {pages_needed}"
_FEW_CELLS = "it has {free} NUMA cells of the {needed} needed"
_NO_SMT = "it has no hyperthreading, which the thread policy require needs"
_DROPPED = "Dropped {count} device(s) "
_NO_CANDIDATE = "it was asked for by name, and is not among Placement's candidates"
_NO_MATCH = "due to not matching "
_CPU = "its CPU is not compatible with the guest's"
_FOUND_NONE = "found 0 providers "
_NO_TREES = "found 0 providers under 0 trees after "
_OUTSIDE = "no host that suits otherwise is in the aggregates of {aggregates}"
_EXCLUDED = "every host that suits otherwise is in an isolated aggregate"
_LEASABLE = "Blazar holds a host, and the guest has no reservation"
_NOT_TOGETHER = "no one host has all of the resources and traits at once"

# fmt: off
REASONS: tuple[Reason, ...] = (
    *_rows(
        stages.PREFILTER, "refusal",
        ("prefilter", "Tenant {key} has no available aggregates",
         "no aggregate has filter_tenant_id for the project {key}"),
        ("prefilter", "Aggregates not found for the network {network}",
         "the routed network {network} has no aggregate in Placement"),
        ("prefilter", "Aggregates not found for the subnet {network}",
         "the routed subnet {network} has no aggregate in Placement"),
        ("prefilter", "Neutron routed networks configuration is invalid",
         "a segment of a routed network has no aggregate in Placement"),
        ("prefilter", "ServerGroup{filter} not configured",
         "the server group needs ServerGroup{filter}, which is not enabled"),
        ("required_trait", "Image traits cannot be satisfied by the current resource providers",
         "the server's host lacks a trait that the new image requires"),
        ("forbidden_trait", "Image traits are part of forbidden traits in flavor",
         "the new image requires a trait that the flavor forbids"),
        ("prefilter", "The request does not explicitly request live-migratable devices",
         "the server's PCI alias does not ask for devices that can be live-migrated"),
    ),
    *_rows(
        stages.PREFILTER, "refusal",
        ("prefilter", "No hosts available for tenant",
         "placement_aggregate_required_for_tenants is on, and the project has no aggregate"),
        ("prefilter", "ServerGroup policy is not supported",
         "the scheduler is not set up for the policy of the server group"),
        vague=True,
    ),
    *_rows(
        stages.PLACEMENT, "refusal",
        ("capacity", "found no providers with {needed} {resource}",
         "no provider can give {quantity}: none has that much free, or may give it to one guest",
         "{resource}"),
        ("disabled", "found no providers satisfying required traits: set() and "
         "forbidden traits: {{'COMPUTE_STATUS_DISABLED'}}", "every host is disabled"),
        ("disabled", "found no providers satisfying required traits: {{'OWNER_NOVA'}} and "
         "forbidden traits: {{'COMPUTE_STATUS_DISABLED'}}",
         "every host is disabled, or lacks the trait OWNER_NOVA"),
        ("required_trait", "found no providers satisfying required traits: {names} and "
         "forbidden traits: {others}", "no host has the traits {names} without {others}",
         "{names}"),
        ("required_trait", _FOUND_NONE + "after applying required traits filter {names}",
         "no provider has the traits {names}", "{names}"),
        ("forbidden_trait", _FOUND_NONE + "after applying forbidden traits filter {names}",
         "every provider that suits otherwise has a forbidden trait: {names}", "{names}"),
        ("required_trait", _NO_TREES + "applying traits filter - required: {names}, "
         "forbidden: {others}", "no host with room has the traits {names} without {others}",
         "{names}"),
        ("aggregates", "found no providers matching aggregates", _OUTSIDE),
        ("aggregates", _FOUND_NONE + "after applying required aggregates filter", _OUTSIDE),
        ("aggregates", _NO_TREES + "applying aggregate filter", _OUTSIDE),
        ("prefilter", _FOUND_NONE + "after applying forbidden aggregates filter", _EXCLUDED),
        ("prefilter", _NO_TREES + "applying negative aggregate filter", _EXCLUDED),
        ("combination", _FOUND_NONE + "after applying initial aggregate and trait filters",
         "no host with room has the traits and aggregates that were asked for"),
        ("combination", _FOUND_NONE + "after applying forbidden traits/aggregates",
         "every host with room has a forbidden trait, or is in an isolated aggregate"),
        ("combination", _NO_TREES + "applying anchor root filter",
         "every host with room is disabled, or lacks a trait that Nova adds to the request"),
        ("combination", _FOUND_NONE + "after filtering by previous result", _NOT_TOGETHER),
        ("combination", _NO_TREES + "filtering by previous result", _NOT_TOGETHER),
        ("combination", "No provider found for in_tree",
         "the host that was asked for has no resource provider"),
        ("groups", "because group_policy=isolate and the number of granular groups",
         "group_policy=isolate needs a provider of its own for each request group"),
    ),
    *_rows(
        stages.DESTINATION, "refusal",
        ("named", "No hosts matched " + _NO_MATCH + "'force_hosts' value of '{hosts}'",
         _NO_CANDIDATE),
        ("named", "No nodes matched " + _NO_MATCH + "'force_nodes' value of '{hosts}'",
         _NO_CANDIDATE),
        ("named", "No hosts matched " + _NO_MATCH + "requested destination ({host}, {node})",
         _NO_CANDIDATE),
        ("named", "No hosts matched " + _NO_MATCH,
         "the host that was asked for by name is not among Placement's candidates"),
        ("named", "No such host - host: None node: {hosts}", "Nova knows no node of this name"),
        ("named", "No such host - host: {host} node:", "Nova knows no such host and node"),
        ("named", "Specified host {host} for evacuate is invalid",
         "it was asked for by name, and its claim in Placement failed"),
        ("named", "Specified host {host} for evacuate was not found", "Nova knows no such host"),
        ("named", "to host {hosts} There is not enough capacity on the host",
         "it was forced, and Placement has no room on it"),
        ("named", "to host {hosts} The instance has complex allocations",
         "it was forced, which a server with nested allocations does not allow"),
        ("named", "Unable to force live migrate instance {instance} across cells",
         "the forced host is in another database cell"),
        ("named", "Unable to determine in which cell destination host {host} lives",
         "it was forced, and is not mapped to any cell"),
    ),
    *_rows(
        stages.UNMAPPED, "refusal",
        ("unmapped", "Host '{host}' is not mapped to any cell", "it is not mapped to any cell"),
        ("unmapped", "No host-to-cell mapping found for selected host {host}. Setup is",
         "it is not mapped to any cell"),
        ("unmapped", "No host-to-cell mapping found for selected host {hosts}",
         "it is not mapped to any cell"),
    ),
    *_rows(
        stages.NO_HOSTS, "refusal",
        ("database_cell", "Timeout getting computes for cell {cell}",
         "the database cell {cell} did not answer in time"),
        ("database_cell", "Failed to get computes for cell {cell}",
         "the hosts of the database cell {cell} could not be read"),
        ("database_cell", "No cells were found", "Nova has no database cell"),
        ("database_cell", "Host {host} is expected to be in cell {cell} but that cell uuid was not",
         "its database cell {cell} is not in the scheduler's cache, which a restart renews"),
        ("service", "No compute service record found for host {hosts}",
         "it has a compute node and no service"),
        ("service", "Ignoring compute node {key} as its usage has not been updated yet",
         "the compute node {key} has not reported its usage yet"),
    ),
    _filter("filters", "Filter {filter} says to stop filtering", "{filter} ended the search"),
    _filter(_SPECS, "{state} fails {flavor} extra_specs requirements. "
            "Extra_spec {key} is not in aggregate.", "none of its aggregates has the key {key}"),
    _filter(_SPECS, "{state} fails {flavor} extra_specs requirements. "
            "'{values}' do not match '{asked}'",
            "its aggregates have {found}, and the flavor asks for '{asked}'"),
    _filter(_CAPABILITIES, "{state} fails extra_spec requirements. '{asked}' does not match "
            "'{found}'", "it has '{found}', and the flavor asks for '{asked}'"),
    _filter(_CAPABILITIES, "{state} fails. There are no capabilities to retrieve.",
            "it does not report a capability that the flavor names"),
    _filter(_CAPABILITIES, "{state} fails. The capabilities",
            "a capability that the flavor names cannot be read from its report"),
    _filter(_CAPABILITIES, "{state} fails {flavor} extra_specs requirements{no_more}",
            "its capabilities do not meet the flavor's extra specs")._replace(vague=True),
    _filter("ComputeFilter", "{state} is disabled, reason:", "its service is disabled"),
    _filter("ComputeFilter", "{state} has not been heard from in a while", "its service is down"),
    _filter("AggregateImagePropertiesIsolation", "{state} fails image aggregate properties "
            "requirements. Property {asked} does not match {values}",
            "its aggregates allow {found}, and the image has '{asked}'"),
    _filter("AggregateImagePropertiesIsolation", "{state} fails image aggregate properties",
            "its aggregates do not allow a property of the image"),
    _filter("AggregateMultiTenancyIsolation", "{state} fails tenant id on aggregate",
            "its aggregates are for other projects"),
    _filter("AvailabilityZoneFilter", "Availability Zone '{asked}' requested. {state} has AZs",
            "it is not in the zone '{asked}'"),
    _filter("ImagePropertiesFilter", "{state} does not support requested instance_properties",
            "it lacks the image's architecture, hypervisor type or version, or VM mode"),
    *_rows(
        "ImagePropertiesFilter", "preface",
        ("filter", "Instance contains properties {image} that are not provided by the compute node "
         "supported_instances {platforms} or hypervisor version {number}",
         "the image asks for {image}, and it offers {platforms} at hypervisor version {number}"),
        ("filter", "but no corresponding supported_instances are advertised",
         "it reports no architecture or hypervisor type that it can run"),
    ),
    _filter("BlazarFilter", "Host is in a reservation aggregate or in the freepool", _LEASABLE),
    _filter("BlazarFilter", "In a user pool or in the freepool", _LEASABLE),
    _filter("BlazarFilter", "Unauthorized request to use Pool {key} by tenant",
            "the lease {key} belongs to another project"),
    _filter("IoOpsFilter", "{state} fails I/O ops check: Max IOs per host is set to {limit}",
            "it has {io_ops} builds and moves under way, and max_io_ops_per_host is {limit}"),
    _filter("NumInstancesFilter", "{state} fails num_instances check: Max instances per host is "
            "set to {limit}", "its guest count is {guests}, and max_instances_per_host is {limit}",
            "guests"),
    _filter("MetricsFilter", "{state} does not have the following metrics: {hosts}",
            "it lacks the metrics {hosts}"),
    _filter("RetryFilter", "Host ['{host}', {found}] fails. Previously tried",
            "a build of this guest has failed on it already"),
    _filter("RamFilter", "{state} does not have {needed} MB usable ram before overcommit, it "
            "only has {free} MB", "it has {free} MiB of memory in all, of the {needed} MiB needed"),
    _filter("RamFilter", "{state} does not have {needed} MB usable ram, it only has {free} MB",
            _MEMORY_FREE),
    _filter("CoreFilter", "{state} does not have {needed} total cpus before overcommit, it only "
            "has {free}", "it has {free} CPUs in all, of the {needed} needed"),
    _filter("CoreFilter", "{state} does not have {needed} usable vcpus, it only has {free}",
            "it has {free} vCPUs free of the {needed} needed"),
    _filter("DiskFilter", "{state} does not have {needed} MB usable disk space before overcommit, "
            "it only has {free}", "it has {free} MiB of disk in all, of the {needed} MiB needed"),
    _filter("DiskFilter", "{state} does not have {needed} MB usable disk, it only has {free} MB",
            "it has {free} MiB of disk free of the {needed} MiB needed"),
    _filter("ExactRamFilter", "{state} does not have exactly {needed} MB usable RAM, it has {free}",
            "it has {free} MiB of memory free, not exactly {needed}"),
    _filter("ExactCoreFilter", "{state} does not have exactly {needed} cores of usable vcpu, it "
            "has {free}", "it has {free} vCPUs free, not exactly {needed}"),
    _filter("ExactDiskFilter", "{state} does not have exactly {needed} MB usable disk, it has "
            "{free}", "it has {free} MiB of disk free, not exactly {needed}"),
    _filter("AggregateTypeAffinityFilter", "", "its aggregates' instance_type lacks the flavor"),
    _filter("IsolatedHostsFilter", "", "only one of the host and the image is isolated"),
    _filter("DifferentHostFilter", "", "it has a server of the hint different_host"),
    _filter("SameHostFilter", "", "it has no server of the hint same_host"),
    _filter("SimpleCIDRAffinityFilter", "", "it is not near build_near_host_ip"),
    _filter("JsonFilter", "", "it does not meet the hint query"),
    *_rows(
        "ServerGroupAntiAffinityFilter", "check",
        ("anti-affinity", "from group {group} on host {host} is less than {count}",
         "it has the most members of the group {group} that one host may have: {count}",
         "{group}"),
        ("anti-affinity", "Group anti affinity: check if {host} not in {names}",
         "it has a member of the group already"),
    ),
    *_rows(
        "ServerGroupAffinityFilter", "check",
        ("affinity", "Group affinity: check if {host} in {names}",
         "the group's members are on {names}"),
    ),
    *_rows(
        NUMA_FILTER, "refusal",
        ("thread_policy", "{state} fails CPU policy requirements", _NO_SMT, "require"),
        ("combination", "{leading} fails NUMA topology requirements. The instance does not fit",
         "the guest does not fit its NUMA cells"),
        ("cells", "{leading} fails NUMA topology requirements. No host NUMA topology",
         "it reports no NUMA cells"),
    ),
    *_rows(
        NUMA_FILTER, "detail",
        ("cells", "not enough NUMA nodes on the system to schedule the instance correctly. "
         "Required: {needed}, actual: {free}", _FEW_CELLS),
        ("cells", "not enough free cores on the system to schedule the instance correctly. "
         "Required: {needed}, actual: {free}", _FEW_CELLS),
        ("pages", _NO_PAGES + ". Requested: {pages} kB", _FEW_PAGES, "{size}"),
        ("pages", _NO_PAGES + _OR_FEW + " Requested: {pages} kB", _FEW_PAGES, "{size}"),
        ("pages", _NO_PAGES + _OR_FEW + " Requested memory pagesize: {pages}", _FEW_PAGES,
         "{size}"),
        ("pages", "Not enough available memory to schedule instance with pagesize {pages}. "
         "Required: {needed}, available: {total}",
         "it has too few {size} pages for {needed} MiB; {total} MiB are free in pages of all sizes",
         "{size}"),
        ("memory", _CELL_MEMORY + _PINNED + ", available: {free}", _MEMORY_FREE, "MEMORY_MB"),
        ("memory", _PINNED_MEMORY + ", available: {free}", _MEMORY_FREE, "MEMORY_MB"),
        ("memory", _PINNED_MEMORY + ", actual: {free}", _MEMORY_FREE, "MEMORY_MB"),
        ("memory", _CELL_MEMORY + "Required: {needed}, actual: {free}",
         "it has {free} MiB of memory in all, of the {needed} MiB needed", "MEMORY_MB"),
        ("memory", "not enough free memory to schedule this instance. Usage: {usage}, limit: "
         "{limit}", "it would use {usage} MiB of memory, and may use {limit} MiB", "MEMORY_MB"),
        ("shared_cpus", "not enough free CPUs to schedule this instance. Usage: {usage}, limit: "
         "{limit}", "it would use {usage} shared vCPUs, and may use {limit}", "VCPU"),
        ("dedicated_cpus", _FEW_CPUS + " ({asked}), actual: {free}", _CPUS_FREE, "PCPU"),
        ("dedicated_cpus", _FEW_CPUS + ", actual: {free}", _CPUS_FREE, "PCPU"),
        ("dedicated_cpus", _SMALL_CELL + "; required: {needed} + {extra} as overhead, actual: "
         "{free}", _CPUS_IN_ALL, "PCPU"),
        ("cell_size", _SMALL_CELL + "; required: {needed}, actual: {free}",
         "it has {free} shared CPUs in all, of the {needed} needed", "VCPU"),
        ("cell_size", _SMALL_CELL + ". Required: {needed} + {extra} as overhead, actual: {free}",
         "it has {free} CPUs in all, of the {needed} needed", "VCPU"),
        ("cell_size", _SMALL_CELL + ". Required: {needed}, actual: {free}",
         "it has {free} CPUs in all, of the {needed} needed", "VCPU"),
        ("thread_policy", "Host does not have any fully free thread sibling sets",
         "it has no wholly free core, which the thread policy isolate needs", "isolate"),
        ("thread_policy", "Host supports hyperthreads, but instance requested no hyperthreads",
         "it has hyperthreading, which the thread policy isolate forbids", "isolate"),
        ("thread_policy", "Host does not support hyperthreading or hyperthreading is disabled",
         _NO_SMT, "require"),
        ("thread_policy", "Failed to map instance cell CPUs to host cell CPUs",
         "it has too few free cores that suit the thread policy {policy}", "{policy}"),
        ("network", "cannot satisfy network requests for these physnets: {names}",
         "it is not near the physical networks {names}", "{names}"),
        ("network", "The host declares NUMA affinity for tunneled networks",
         "it is not near the endpoint of the tunnelled networks"),
    ),
    *_rows(
        PCI_FILTER, "refusal",
        ("devices", "{state} doesn't have the required PCI devices",
         "it has too few free devices that match", "matching"),
    ),
    *_rows(
        PCI_FILTER, "detail",
        ("devices", "Not enough PCI devices left to satisfy request",
         "it has no free devices, or fewer than were asked for", "matching"),
    ),
    *_rows(
        PCI_FILTER, "dropped",
        ("devices", _DROPPED + "due to mismatched PCI attribute(s)",
         "{devices} that the alias or port does not match"),
        ("device_affinity", _DROPPED + "as they are on the wrong NUMA node(s)",
         "{devices} too far from the guest's NUMA cells"),
        ("devices", _DROPPED + "as they are PFs which we have not requested",
         "{devices} of type-PF, which an alias must name as its device_type"),
        ("devices", _DROPPED + "as they are VDPA devices which we have not requested",
         "{devices} of type vdpa, which was not asked for"),
        ("devices", _DROPPED + "as they are remote-managed devices which we have not requested",
         "{devices} tagged remote_managed, which was not asked for"),
        ("devices", _DROPPED + "that are not part of the placement allocation",
         "{devices} outside the providers that Placement chose"),
        ("devices", _DROPPED + "that are not live migratable",
         "{devices} whose live_migratable tag is not the one asked for"),
        ("device_affinity", "No socket information in host NUMA cell(s)",
         "NUMA cells of no known socket, which the PCI policy socket needs"),
    ),
    *_rows(
        stages.CLAIM, "refusal",
        ("combination", "removed every allocation candidate for host WeighedHost [host: {state}",
         "the filters left it no allocation candidate"),
        ("combination", "Scheduler returned alternate host {host} as a possible migration target "
         "but resource claim failed", "it was an alternate, and its claim in Placement failed"),
        ("version", "Scheduler returned host {host} as a possible migration target but that host "
         "is not new enough", "its nova-compute is too old to move a port's resources"),
        ("version", "Scheduler returned alternate host {host} as a possible migration target",
         "its nova-compute is too old to move a port's resources"),
        ("capacity", "Over capacity for {resource} on resource provider {provider}. Needed: "
         "{needed}, Used: {used}, Capacity: {capacity}", "the provider {provider} has {used} of "
         "{capacity} {resource} in use, and {needed} more are needed", "{resource}"),
        # A compute host's own errors are clear as they stand.
        *((kind, error, error) for kind, error in (
            ("build", "Requested instance NUMA topology cannot fit the given host NUMA topology"),
            ("build", "NUMA topology together with requested PCI devices cannot fit"),
            ("build", "Claim pci failed"),
            ("build", "mdev-capable resource is not available"),
            ("build", "vGPU resource is not available"),
            ("build", "Anti-affinity instance group policy was violated"),
            ("build", "Affinity instance group policy was violated"),
        )),
    ),
    *_rows(
        stages.PRECHECK, "refusal",
        ("check", "Skipping host: {host} because:", UNKNOWN_CHECK),
        ("memory", "Unable to migrate {instance} to {host}: Lack of memory(host:{free} <= "
         "instance:{needed})", _MEMORY_FREE, "MEMORY_MB"),
    ),
    *_rows(
        stages.PRECHECK, "error",
        ("cpu", "Unacceptable CPU info", _CPU),
        ("cpu", "CPU doesn't have compatibility", _CPU),
        ("check", "requires a newer hypervisor version",
         "its hypervisor is older than the source's"),
        ("check", "supplied hypervisor type", "it has another type of hypervisor"),
        ("check", "Disk of instance is too large", "it has too little free disk"),
        ("check", "Lack of memory", "it has too little free memory"),
        ("check", "Source mdev", "it lacks the guest's vGPU type"),
        ("check", "NUMA topology", "the guest's NUMA cells could not be claimed"),
        ("check", "shared storage", "the storage does not suit the kind of migration"),
        ("check", "is unavailable at this time", "its service is down"),
        ("check", "Timeout while checking", "it did not answer in time"),
    ),
)
# fmt: on
