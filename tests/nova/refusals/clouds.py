"""Small clouds, each with boots that Nova refuses for one cause apiece."""

from typing import Any, NamedTuple

Json = dict[str, Any]


class Cloud(NamedTuple):
    conf: str
    instance: Json
    """Each of its requests is refused, and is named for the cause."""


def _host(name: str, cells: int = 0, threads: int = 1, **fields: Any) -> Json:
    inventories = {
        "VCPU": 8,
        "MEMORY_MB": {"total": 16384, "allocation_ratio": 1.0},
        "DISK_GB": 100,
    }
    cell = {"shared_cpus": 4, "dedicated_cpus": 4, "memory_mb": 8192, "threads_per_core": threads}
    if cells:
        inventories["PCPU"] = 4 * cells
        fields["cells"] = [
            cell | {"id": n, "socket": n, "hugepages": {"2MB": 512}} for n in range(cells)
        ]
    return {"name": name, "inventories": inventories} | fields


def _boot(specs: Json | None = None, vcpus: int = 1, ram: int = 512, **fields: Any) -> Json:
    size = {"vcpus": vcpus, "ram": ram, "disk": fields.pop("disk", 1)}
    return {"flavor": size | {"extra_specs": specs or {}}} | fields


def _cloud(
    filters: str,
    hosts: list[Json],
    boots: dict[str, Json],
    running: dict[str, Json] | None = None,
    conf: str = "",
    **fields: Any,
) -> Cloud:
    running = running or {}

    def guests(named: dict[str, Json]) -> list[Json]:
        return [boot | {"name": name, "flavor": name} for name, boot in named.items()]

    flavors = [boot["flavor"] | {"name": name} for name, boot in (running | boots).items()]
    instance = {"format": 1, "hosts": hosts, "flavors": flavors, **fields}
    instance |= {"servers": guests(running), "requests": guests(boots)}
    return Cloud(f"[filter_scheduler]\nenabled_filters = {filters}\n{conf}", instance)


def _aggregate(hosts: str, **metadata: str) -> Json:
    return {"name": hosts.replace(" ", "-"), "hosts": hosts.split(), "metadata": metadata}


def _pool(product: str, count: int, kind: str = "type-PCI") -> Json:
    device = {"vendor_id": "10de", "product_id": product, "device_type": kind}
    return device | {"name": product, "count": count, "cell": 0}


def _alias(name: str, product: str, **fields: str) -> Json:
    return {"name": name, "vendor_id": "10de", "product_id": product} | fields


_PINNED, _ONE_CELL = {"hw:cpu_policy": "dedicated"}, {"hw:numa_nodes": "1"}
_BOTH = "a b"

CLOUDS = {
    "placement": _cloud(
        "ComputeFilter",
        [_host("a", traits=["CUSTOM_OLD"]), _host("b", traits=["CUSTOM_OLD"])],
        {
            "no-vcpus": _boot(vcpus=6),
            "no-memory": _boot(ram=12288),
            "no-disk": _boot(disk=80),
            "above-max-unit": _boot(vcpus=64),
            "no-such-resource": _boot({"resources:CUSTOM_FPGA": "1"}),
            "required-trait": _boot({"trait:CUSTOM_NEW": "required"}),
            "forbidden-trait": _boot({"trait:CUSTOM_OLD": "forbidden"}),
            "project-without-aggregate": _boot(project="stranger"),
            "group-without-filter": _boot(group="apart"),
        },
        {f"on-{host}": _boot(vcpus=4, ram=8192, disk=50, host=host) for host in "ab"},
        "[scheduler]\nlimit_tenants_to_placement_aggregate = true\n"
        "placement_aggregate_required_for_tenants = true\n",
        aggregates=[_aggregate(_BOTH, filter_tenant_id="default")],
        server_groups=[{"name": "apart", "policy": "anti-affinity"}],
    ),
    "disabled": _cloud("ComputeFilter", [_host("a", enabled=False)], {"disabled": _boot()}),
    "filters": _cloud(
        "AggregateInstanceExtraSpecsFilter,ComputeCapabilitiesFilter,ImagePropertiesFilter,"
        "AggregateImagePropertiesIsolation,AggregateMultiTenancyIsolation,"
        "ServerGroupAntiAffinityFilter,NUMATopologyFilter,PciPassthroughFilter,"
        "AggregateTypeAffinityFilter",
        [_host("a"), _host("b")],
        {
            "aggregate-key": _boot({"aggregate_instance_extra_specs:ssd": "true"}),
            "aggregate-value": _boot({"aggregate_instance_extra_specs:tier": "general"}),
            "capability-value": _boot({"capabilities:hypervisor_type": "Xen"}),
            "image-architecture": _boot(image_properties={"hw_architecture": "aarch64"}),
            "image-isolation": _boot(image_properties={"os_distro": "windows"}),
            "other-project": _boot(project="stranger"),
            "anti-affinity": _boot(group="apart"),
            "no-cells": _boot(_ONE_CELL),
            "no-devices": _boot({"pci_passthrough:alias": "gpu:1"}),
            "flavor-not-listed": _boot(),
        },
        {f"on-{host}": _boot(host=host, group="apart") for host in "ab"},
        aggregates=[
            _aggregate(
                _BOTH,
                tier="fast",
                os_distro="ubuntu",
                filter_tenant_id="default",
                instance_type="on-a,on-b",
            )
        ],
        server_groups=[{"name": "apart", "policy": "anti-affinity"}],
        pci_aliases=[_alias("gpu", "1111")],
    ),
    "counts": _cloud(
        "ServerGroupAffinityFilter,AggregateNumInstancesFilter,AggregateIoOpsFilter,"
        "NumInstancesFilter,IsolatedHostsFilter",
        [_host(name, traits=[f"CUSTOM_{name.upper()}"]) for name in "abcd"],
        {
            "affinity": _boot({"trait:CUSTOM_B": "required"}, group="together"),
            "aggregate-guests": _boot({"trait:CUSTOM_A": "required"}),
            "aggregate-io-ops": _boot({"trait:CUSTOM_B": "required"}),
            "guests": _boot({"trait:CUSTOM_C": "required"}),
            "isolated-host": _boot({"trait:CUSTOM_D": "required"}),
            "zone": _boot({"trait:CUSTOM_B": "required"}, availability_zone="east"),
        },
        {
            "on-a": _boot(host="a", group="together"),
            "on-c": _boot(host="c"),
            "also-on-c": _boot(host="c"),
        },
        "max_instances_per_host = 2\nisolated_hosts = d\n",
        aggregates=[
            _aggregate("a", max_instances_per_host="1"),
            _aggregate("b", max_io_ops_per_host="0"),
            _aggregate("c", max_instances_per_host="9"),
            _aggregate("d", availability_zone="east"),
        ],
        server_groups=[{"name": "together", "policy": "affinity"}],
    ),
    "numa": _cloud(
        "NUMATopologyFilter,PciPassthroughFilter",
        [_host("a", 2, pci=[_pool("1111", 2), _pool("2222", 1, "type-PF")])],
        {
            "too-few-cells": _boot({"hw:numa_nodes": "4"}, vcpus=4),
            "no-1gb-pages": _boot({"hw:mem_page_size": "1GB"}, ram=1024),
            "few-2mb-pages": _boot({"hw:mem_page_size": "2MB"}, ram=2048),
            "no-large-pages": _boot({"hw:mem_page_size": "large"}, ram=2048),
            "small-pages": _boot(_ONE_CELL, ram=7680),
            "not-whole-pages": _boot({"hw:mem_page_size": "2MB"}, ram=513),
            "cell-too-small": _boot(_ONE_CELL, vcpus=5),
            "few-dedicated-cpus": _boot(_PINNED, vcpus=5),
            "dedicated-cpus-taken": _boot(_PINNED, vcpus=4),
            "device-mismatch": _boot({"pci_passthrough:alias": "other:1"}),
            "too-few-devices": _boot({"pci_passthrough:alias": "gpu:3"}),
            "unrequested-pf": _boot({"pci_passthrough:alias": "pf:1"}),
            "device-on-other-cell": _boot(_PINNED | {"pci_passthrough:alias": "gpu:1"}, vcpus=3),
        },
        {
            "on-both": _boot(_PINNED | {"hw:numa_nodes": "2"}, vcpus=2, host="a", cells=[0, 1]),
            "on-0": _boot(
                _PINNED | {"pci_passthrough:alias": "gpu:1"}, host="a", cells=[0], pci={"1111": 1}
            ),
        },
        pci_aliases=[_alias("gpu", "1111"), _alias("other", "3333"), _alias("pf", "2222")],
    ),
    "cell-limits": _cloud(
        "NUMATopologyFilter",
        [_host("a", 2, threads=2)],
        {
            "shared-cpus-taken": _boot(_ONE_CELL, vcpus=3),
            "cell-memory-taken": _boot(_ONE_CELL, ram=4096),
            "isolate-with-smt": _boot(_PINNED | {"hw:cpu_thread_policy": "isolate"}),
        },
        {"on-both": _boot({"hw:numa_nodes": "2"}, vcpus=4, ram=10240, host="a")},
    ),
    "no-smt": _cloud(
        "NUMATopologyFilter",
        [_host("a", 2)],
        {"require-without-smt": _boot(_PINNED | {"hw:cpu_thread_policy": "require"}, vcpus=2)},
    ),
    "claims": _cloud(
        "ComputeFilter",
        [_host("a", 2)],
        {
            "numa-claim": _boot(_PINNED, vcpus=5),
            "pci-claim": _boot({"pci_passthrough:alias": "gpu:1"}),
        },
        pci_aliases=[_alias("gpu", "1111")],
    ),
}
FORCED = {
    "placement": [{"name": "forced-host-full", "flavor": "no-vcpus", "host": "a"}],
    "counts": [{"name": "forced-host-lacks-trait", "flavor": "guests", "host": "a"}],
}
"""Boots on a host that is named. An instance file cannot ask for these, so only logs have them."""
