"""Run by Nova's own Python: times its filters and weighers on hosts in memory.

Reads a JSON description on standard input, and prints each decision's host and seconds.
Placement, the database and the message queue are left out, which flatters Nova.
"""

import json
import sys
import time
import uuid
from unittest import mock

from nova import objects

objects.register_all()

from nova.conf import CONF  # noqa: E402
from nova.pci.stats import PciDeviceStats  # noqa: E402
from nova.scheduler import host_manager  # noqa: E402
from nova.virt import hardware  # noqa: E402


def numa_cell(spec):
    cpus = range(spec["id"] * spec["dedicated_cpus"], (spec["id"] + 1) * spec["dedicated_cpus"])
    pages = objects.NUMAPagesTopology(size_kb=4, total=spec["memory_mb"] * 256, used=0, reserved=0)
    return objects.NUMACell(
        id=spec["id"],
        socket=spec["id"],
        cpuset=set(),
        pcpuset=set(cpus),
        siblings=[{cpu} for cpu in cpus],
        memory=spec["memory_mb"],
        mempages=[pages],
        cpu_usage=0,
        memory_usage=0,
        pinned_cpus=set(),
    )


def host_state(spec, number):
    name, stock = f"{spec['name']}-{number + 1}", spec["inventories"]
    state = host_manager.HostState(name, name, None)
    state.free_ram_mb, state.free_disk_mb = stock["MEMORY_MB"], stock["DISK_GB"] * 1024
    state.vcpus_total, state.cpu_allocation_ratio = stock["VCPU"], 1.0
    state.ram_allocation_ratio, state.failed_builds = 1.0, 0
    state.service = {"disabled": False}
    state.numa_topology = objects.NUMATopology(cells=list(map(numa_cell, spec["cells"])))
    state.pci_stats = PciDeviceStats(state.numa_topology)
    state.allocation_candidates = [{"mappings": {}}]
    return state


def request_spec(spec):
    sizes = {"vcpus": spec["vcpus"], "memory_mb": spec["ram"], "root_gb": spec["disk"]}
    flavor = objects.Flavor(**sizes, ephemeral_gb=0, swap=0, extra_specs=spec["extra_specs"])
    image = objects.ImageMeta(properties=objects.ImageMetaProps())
    return objects.RequestSpec(
        flavor=flavor,
        image=image,
        numa_topology=hardware.numa_get_constraints(flavor, image),
        instance_uuid=str(uuid.uuid4()),
        instance_group=None,
        pci_requests=None,
        requested_resources=[],
        ignore_hosts=None,
        force_hosts=None,
        force_nodes=None,
        requested_destination=None,
        scheduler_hints={},
    )


def main():
    job = json.load(sys.stdin)
    CONF([], default_config_files=[])
    CONF.set_override("enabled_filters", job["filters"], "filter_scheduler")
    loaders = dict.fromkeys(("refresh_cells_caches", "_init_aggregates", "_init_instance_info"))
    with mock.patch.multiple(host_manager.HostManager, **{k: mock.Mock() for k in loaders}):
        manager = host_manager.HostManager()
    hosts = [host_state(job["host"], number) for number in range(job["host"]["count"])]
    decisions = []
    with mock.patch("nova.servicegroup.API.service_is_up", lambda *_: True):
        for flavor in job["flavors"]:
            spec, started = request_spec(flavor), time.perf_counter()
            best = manager.get_weighed_hosts(manager.get_filtered_hosts(hosts, spec), spec)[0].obj
            decisions.append((best.host, time.perf_counter() - started))
            best.consume_from_request(spec)
    print(json.dumps(decisions))


if __name__ == "__main__":
    main()
