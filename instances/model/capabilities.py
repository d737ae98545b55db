"""What ComputeCapabilitiesFilter can ask of a host, and how much of it an instance holds."""

from collections.abc import Callable, Iterable, Iterator

from instances.model.host import Host

HOST_NAMES = ("host", "hypervisor_hostname", "nodename")


def _total(host: Host, resource: str) -> int:
    inventory = host.hardware.root.inventories.get(resource)
    return inventory.total if inventory else 0


FACTS: dict[str, Callable[[Host], object]] = {
    "host": lambda host: host.name,
    **dict.fromkeys(HOST_NAMES[1:], lambda host: host.hypervisor_hostname or host.name),
    "hypervisor_type": lambda host: host.spec.hypervisor_type,
    "hypervisor_version": lambda host: host.hypervisor_version,
    "num_io_ops": lambda _: 0,
    "vcpus_total": lambda host: _total(host, "VCPU"),
    "total_usable_ram_mb": lambda host: _total(host, "MEMORY_MB"),
    "total_usable_disk_gb": lambda host: _total(host, "DISK_GB"),
    "cpu_allocation_ratio": lambda host: float(host.hardware.ratio("VCPU")),
    "ram_allocation_ratio": lambda host: float(host.hardware.ratio("MEMORY_MB")),
    "disk_allocation_ratio": lambda host: float(host.hardware.ratio("DISK_GB")),
}
# Nova has these too, but the first lines change with every guest, and no instance holds the rest.
_UNKNOWN = (
    *("disk_mb_used", "free_disk_mb", "free_ram_mb", "vcpus_used", "instances", "num_instances"),
    *("allocation_candidates", "io_workload", "limits", "numa_topology", "pci_stats", "updated"),
    *("aggregates", "cell_uuid", "cpu_info", "failed_builds", "host_ip", "metrics", "stats"),
    *("supported_instances", "uuid"),
)
_COUNTERS = ("num_os_type_", "num_proj_", "num_task_", "num_vm_")


def asked(extra_specs: Iterable[str]) -> Iterator[tuple[str, str]]:
    """(extra spec, capability) for each that the filter reads."""
    for key in extra_specs:
        if key.startswith("capabilities:"):
            yield key, key.removeprefix("capabilities:")
        elif ":" not in key and (key in FACTS or is_unknown(key)):
            yield key, key


def names_hosts(extra_specs: Iterable[str]) -> bool:
    """Whether these extra specs pick hosts by name."""
    return any(capability in HOST_NAMES for _, capability in asked(extra_specs))


def from_driver(extra_specs: Iterable[str]) -> list[str]:
    """The extra specs that ask for what only a driver reports, such as a node's `boot_mode`."""
    return [key for key, name in asked(extra_specs) if not (name in FACTS or is_unknown(name))]


def is_unknown(capability: str) -> bool:
    return capability.partition(":")[0] in _UNKNOWN or capability.startswith(_COUNTERS)
