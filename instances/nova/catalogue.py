"""The filters and weighers that Nova 34 has, and those that it once had."""

NUMA_FILTER, PCI_FILTER = "NUMATopologyFilter", "PciPassthroughFilter"
GROUP_FILTERS = {
    "affinity": "ServerGroupAffinityFilter",
    "anti-affinity": "ServerGroupAntiAffinityFilter",
}
REMOVED_FILTERS = {
    "TrustedFilter": "Queens",
    "ExactCoreFilter": "Rocky",
    "ExactDiskFilter": "Rocky",
    "ExactRamFilter": "Rocky",
    "CoreFilter": "Train",
    "DiskFilter": "Train",
    "RamFilter": "Train",
    "AggregateCoreFilter": "Victoria",
    "AggregateDiskFilter": "Victoria",
    "AggregateRamFilter": "Victoria",
    "RetryFilter": "Victoria",
    "AvailabilityZoneFilter": "2023.2",
}
HINT_FILTERS = ("DifferentHostFilter", "JsonFilter", "SameHostFilter", "SimpleCIDRAffinityFilter")
# Atmosphere enables this one. It passes every host unless a guest has its hint.
OTHER_HINT_FILTERS = ("nova_scheduler_filters.failure_domain_filter.FailureDomainFilter",)
BLAZAR_FILTER = "BlazarFilter"
FILTERS = (
    *HINT_FILTERS,
    "AggregateImagePropertiesIsolation",
    "AggregateInstanceExtraSpecsFilter",
    "AggregateIoOpsFilter",
    "AggregateMultiTenancyIsolation",
    "AggregateNumInstancesFilter",
    "AggregateTypeAffinityFilter",
    "AllHostsFilter",
    "ComputeCapabilitiesFilter",
    "ComputeFilter",
    "ImagePropertiesFilter",
    "IoOpsFilter",
    "IsolatedHostsFilter",
    "MetricsFilter",
    "NumInstancesFilter",
    NUMA_FILTER,
    PCI_FILTER,
    *GROUP_FILTERS.values(),
)
DEFAULT_FILTERS = (
    "ComputeFilter",
    "ComputeCapabilitiesFilter",
    "ImagePropertiesFilter",
    "ServerGroupAntiAffinityFilter",
    "ServerGroupAffinityFilter",
)

ALL_FILTERS = "nova.scheduler.filters.all_filters"
ALL_WEIGHERS = "nova.scheduler.weights.all_weighers"
WEIGHERS = tuple(
    f"nova.scheduler.weights.{path}"
    for path in (
        "affinity.ServerGroupSoftAffinityWeigher",
        "affinity.ServerGroupSoftAntiAffinityWeigher",
        "compute.BuildFailureWeigher",
        "cpu.CPUWeigher",
        "cross_cell.CrossCellWeigher",
        "disk.DiskWeigher",
        "hypervisor_version.HypervisorVersionWeigher",
        "image_props.ImagePropertiesWeigher",
        "io_ops.IoOpsWeigher",
        "metrics.MetricsWeigher",
        "num_instances.NumInstancesWeigher",
        "pci.PCIWeigher",
        "ram.RAMWeigher",
    )
)


def class_name(path: str) -> str:
    return path.rpartition(".")[2]
