"""The kinds of host and the flavors of a generated cloud."""

from typing import Any

from instances.formats.schema import Instance, parse_instance

GIB = 1024

HOST_CYCLE = (
    *("nfv", "general", "infer", "train", "general"),
    *("nfv", "general", "general", "nfv", "general"),
)
"""Hosts take these kinds in turn, so that four hosts already have one of each."""

GPU_FLAVORS = {"infer.small": 2, "infer.medium": 2, "train.medium": 2, "train.large": 2}
NETWORK_FLAVORS = {"vnf.small": 2, "vnf.large": 3, "proxy": 2}
PLAIN_FLAVORS = {"web": 2, "app.medium": 2, "app.large": 3, "db.large": 3, "db.xlarge": 2}
POPULARITY = GPU_FLAVORS | NETWORK_FLAVORS | PLAIN_FLAVORS

# Only running servers have these odd sizes (vCPUs, GiB), which leave each host a different rest.
_RETIRED_SIZES = ((2, 3), (2, 7), (2, 10), (4, 6), (4, 15), (6, 14), (6, 23), (8, 29), (10, 36))
RETIRED_FLAVORS = {f"retired.c{vcpus}.m{gib}": 1 for vcpus, gib in _RETIRED_SIZES}

_VF = {"vendor_id": "8086", "product_id": "154c", "device_type": "type-VF"}
_HUGE_PAGES = {"hw:mem_page_size": "1GB"}
_TWO_CELLS = {"hw:numa_nodes": "2"}
_ALIAS = "pci_passthrough:alias"
_PREFERRED = {"hw:pci_numa_affinity_policy": "preferred"}


def hosts_and_flavors(with_retired: bool) -> Instance:
    """One host of each kind, with the aliases and flavors."""
    # With PCI in Placement, Nova would take a class that mdevs and PCI pools share from either,
    # so the two attachments have different profiles.
    mdev = [
        _card(0, "A100-80GB", "mdev", {"2g.20gb": 2, "1g.10gb": 3}),
        _card(1, "A100-80GB", "mdev", {"2g.20gb": 3}),
    ]
    pci = [
        _card(0, "H100-80GB", "pci", {"3g.40gb": 2}),
        _card(1, "H100-80GB", "pci", {"7g.80gb": 1}),
    ]
    hosts = [
        _host("general", cost=2, pinned=24, gib=128, shared=2),
        _host("nfv", cost=3, pinned=32, gib=128, huge_gib=64, vfs={0: 4, 1: 4}),
        _host("infer", cost=5, pinned=32, gib=192, vfs={0: 2}) | {"gpus": mdev},
        _host("train", cost=6, pinned=32, gib=256, huge_gib=32, vfs={1: 2}) | {"gpus": pci},
    ]
    strict = {"device_type": "type-VF", "numa_policy": "required"}
    aliases = [
        {"name": "vf", **_VF, **strict},
        {"name": "mig-3g", "resource_class": "CUSTOM_MIG_3G_40GB", **strict},
        {"name": "mig-7g", "resource_class": "CUSTOM_MIG_7G_80GB", **strict},
    ]
    flavors = [
        {"name": "web", "vcpus": 4, "ram": 8 * GIB, "disk": 20},
        _pinned("app.medium", 4, 16, {}),
        _pinned("app.large", 8, 32, {}),
        _pinned("db.large", 16, 64, {}),
        _pinned("db.xlarge", 32, 128, _TWO_CELLS),
        _pinned("vnf.small", 4, 8, {_ALIAS: "vf:1"} | _HUGE_PAGES),
        _pinned("vnf.large", 12, 32, {_ALIAS: "vf:2"} | _HUGE_PAGES),
        _pinned("proxy", 6, 12, {_ALIAS: "vf:1"} | _PREFERRED),
        _pinned("infer.small", 4, 16, {"resources:CUSTOM_MIG_1G_10GB": "1"}),
        _pinned("infer.medium", 8, 32, {"resources:CUSTOM_MIG_2G_20GB": "1"}),
        _pinned("train.medium", 10, 64, {_ALIAS: "mig-3g:1"}),
        _pinned("train.large", 24, 128, {_ALIAS: "mig-7g:1"} | _TWO_CELLS),
    ]
    if with_retired:
        retired = zip(RETIRED_FLAVORS, _RETIRED_SIZES, strict=True)
        flavors += [_pinned(name, vcpus, gib, {}) for name, (vcpus, gib) in retired]
    return parse_instance({"hosts": hosts, "pci_aliases": aliases, "flavors": flavors})


def _host(
    name: str,
    *,
    cost: int,
    pinned: int,
    gib: int,
    shared: int = 0,
    huge_gib: int = 0,
    vfs: dict[int, int] | None = None,
) -> dict[str, Any]:
    """A host of two like cells. The sizes are those of one cell; `vfs` is by cell."""
    cell = {
        "dedicated_cpus": pinned,
        "shared_cpus": shared,
        "threads_per_core": 2,
        "memory_mb": gib * GIB,
        "hugepages": {"1GB": huge_gib} if huge_gib else {},
    }
    inventories = {
        **({"VCPU": {"total": 2 * shared, "allocation_ratio": 2.0}} if shared else {}),
        "PCPU": 2 * pinned,
        "MEMORY_MB": {"total": 2 * gib * GIB, "reserved": 8 * GIB},
        "DISK_GB": 3600,
    }
    return {
        "name": name,
        "cost": cost,
        "inventories": inventories,
        "cells": [{"id": number, "socket": number, **cell} for number in (0, 1)],
        "pci": [
            {"name": f"nic{number}", **_VF, "cell": number, "count": count}
            for number, count in (vfs or {}).items()
        ],
    }


def _card(cell: int, model: str, attach: str, partitions: dict[str, int]) -> dict[str, Any]:
    name = f"gpu{cell}"
    return {"name": name, "model": model, "cell": cell, "attach": attach, "partitions": partitions}


def _pinned(name: str, vcpus: int, gib: int, specs: dict[str, str]) -> dict[str, Any]:
    specs = {"hw:cpu_policy": "dedicated"} | specs
    return {"name": name, "vcpus": vcpus, "ram": gib * GIB, "disk": 40, "extra_specs": specs}
