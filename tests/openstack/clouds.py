"""The clouds of the round trip. No two hosts are alike, so that no tie decides a boot."""

import json

FILTERS = (
    "ComputeFilter,ComputeCapabilitiesFilter,ImagePropertiesFilter,ServerGroupAntiAffinityFilter,"
    "ServerGroupAffinityFilter,NUMATopologyFilter,PciPassthroughFilter"
)
CLOUDS = {"pci-in-nova": False, "pci-in-placement": True}
LEAK = ("cmp3.example.org", {"VCPU": 4, "MEMORY_MB": 81920})  # keeps `big` off the emptiest host
NIC = {"vendor_id": "8086", "product_id": "154c", "device_type": "type-VF"}
GPU = {"vendor_id": "10de", "product_id": "20b5", "device_type": "type-PCI"}
PINNED = {"hw:cpu_policy": "dedicated"}
FLAVORS = {  # vCPUs, GiB of memory, extra specs
    "small": (2, 2, {}),
    "big": (4, 56, {}),
    "pinned": (4, 4, PINNED),
    "wide": (4, 8, PINNED | {"hw:numa_nodes": "2"}),
    "paged": (2, 6, PINNED | {"hw:mem_page_size": "1GB"}),
    "vnf": (2, 4, PINNED | {"hw:mem_page_size": "2MB", "pci_passthrough:alias": "vf:2"}),
    "train": (2, 8, PINNED | {"pci_passthrough:alias": "a100:1"}),
    "infer": (2, 4, {"resources:VGPU": "1", "trait:CUSTOM_T4": "required"}),
}
RUNNING = [
    {"flavor": "small", "host": "cmp1", "group": "ha"},
    {"flavor": "small", "host": "cmp3", "group": "ha", "boot_from_volume": True},
    {"flavor": "pinned", "host": "cmp3"},
    {"flavor": "wide", "host": "cmp2"},
    {"flavor": "paged", "host": "cmp1"},
    {"flavor": "vnf", "host": "cmp1"},
    {"flavor": "train", "host": "cmp2"},
    {"flavor": "infer", "host": "cmp2"},
]
NEXT = [
    {"flavor": "big"},
    {"flavor": "small", "group": "ha"},
    {"flavor": "vnf"},
    {"flavor": "train"},
    {"flavor": "infer"},
    {"flavor": "paged"},
    {"flavor": "infer"},
    {"flavor": "wide"},
    {"flavor": "vnf"},
    {"flavor": "pinned", "availability_zone": "edge"},
    {"flavor": "train"},  # these two find the cards and the group's hosts taken
    {"flavor": "small", "group": "ha"},
]


def named(prefix, guests):
    return [{"name": f"{prefix}-{n}"} | guest for n, guest in enumerate(guests, 1)]


def host(name, gib, **devices):
    cell = {"shared_cpus": 4, "dedicated_cpus": 12, "threads_per_core": 2, "memory_mb": gib * 512}
    pages = [{"1GB": 8, "2MB": 2048}, {"1GB": 6, "2MB": 4096}]
    return {
        "name": name,
        "hypervisor_hostname": f"{name}.example.org",
        "hypervisor_version": 8002000,
        "inventories": {
            "VCPU": {"total": 8, "allocation_ratio": 4.0},
            "PCPU": 24,
            "MEMORY_MB": {"total": gib * 1024, "reserved": 2048},
            "DISK_GB": 400 + gib,
        },
        "cells": [cell | {"id": n, "socket": n, "hugepages": pages[n]} for n in (0, 1)],
    } | devices


def aliases():
    return [{"name": "vf", "numa_policy": "required"} | NIC, {"name": "a100"} | GPU]


def instance():
    nics = [{"name": f"nic{n}", "cell": n, "count": 4} | NIC for n in (0, 1)]
    cards = [{"name": f"gpu{n}", "cell": n, "count": 1} | GPU for n in (0, 1)]
    mdevs = [
        {"name": f"pci_0000_{bus}_00_0", "inventories": {"VGPU": 2}, "traits": ["CUSTOM_T4"]}
        for bus in (84, 85)
    ]
    return {
        "hosts": [
            host("cmp1", 96, pci=nics),
            host("cmp2", 112, pci=cards, providers=mdevs),
            host("cmp3", 128),
        ],
        "aggregates": [
            {"name": "edge", "hosts": ["cmp1", "cmp3"], "metadata": {"availability_zone": "edge"}},
            {"name": "gpu", "hosts": ["cmp2"], "metadata": {"cards": "t4,a100"}},
        ],
        "pci_aliases": aliases(),
        "flavors": [
            {"name": name, "vcpus": vcpus, "ram": gib * 1024, "disk": 20, "extra_specs": specs}
            for name, (vcpus, gib, specs) in FLAVORS.items()
        ],
        "server_groups": [{"name": "ha", "policy": "anti-affinity"}],
        "servers": named("old", RUNNING),
    }


def conf(in_placement, with_aliases):
    """The oracle takes its aliases from the instance, and the importer from this file."""
    lines = ["[filter_scheduler]", f"enabled_filters = {FILTERS}"]
    lines += [f"pci_in_placement = {in_placement}", "[pci]"]
    lines += [f"report_in_placement = {in_placement}"]
    lines += [f"alias = {json.dumps(alias)}" for alias in aliases() if with_aliases]
    return "\n".join(lines) + "\n"
