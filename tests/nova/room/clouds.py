"""Random clouds with NUMA and PCI, on which a fitted weigher meets the real Nova."""

import random

from instances.nova.config import NOVA

GIB = 1024
PINNED = {"hw:cpu_policy": "dedicated"}
GPU = {"vendor_id": "10de", "product_id": "20b5", "device_type": "type-PCI"}
FPGA = {"vendor_id": "1d0f", "product_id": "f010", "device_type": "type-VF"}
NIC = {"vendor_id": "8086", "product_id": "154c", "device_type": "type-VF"}


def is_in_placement(seed):
    return seed % 3 != 2


def is_proposal(seed):
    return seed % 3 == 0


def present_config(seed):
    filters = (*NOVA.enabled_filters, "AggregateInstanceExtraSpecsFilter")
    in_placement = dict.fromkeys(("pci_in_placement", "report_in_placement"), is_in_placement(seed))
    return NOVA.with_options({"enabled_filters": filters, **in_placement})


def instance(seed, guests=200):
    rng = random.Random(seed)
    hosts = [_host(f"h{n}", rng, seed) for n in range(5)]
    hosts.append({"name": "plain", "inventories": {"VCPU": 16, "MEMORY_MB": 48 * GIB}})
    fpga = {"resource_class": "fpga-small"} if is_in_placement(seed) else FPGA
    flavors, requests = _flavors(seed), []
    for number in range(guests):
        flavor = rng.choice(flavors)["name"]
        request = {"name": f"r{number}", "flavor": flavor, "arrive": number}
        if rng.random() < 0.4:
            request["depart"] = number + rng.randint(3, 60)
        if rng.random() < 0.12:
            policy = rng.choice([{}, {"numa_policy": "preferred"}, {"numa_policy": "required"}])
            request["ports"] = [{"physical_network": "fast", "count": rng.randint(1, 2), **policy}]
        requests.append(request)
    return {
        "name": f"room-{seed}",
        "hosts": hosts,
        "aggregates": [
            {"name": "gold", "hosts": ["h0", "h3"], "metadata": {"tier": "gold"}},
            {"name": "keen", "hosts": ["h1"], "metadata": {"room_weight_multiplier": "1.25"}},
        ],
        "pci_aliases": [
            {"name": "gpu", **GPU, "numa_policy": "required"},
            {"name": "any-gpu", **GPU, "numa_policy": "preferred"},
            {"name": "fpga", **fpga, "device_type": "type-VF"},
        ],
        "flavors": flavors,
        "requests": requests,
    }


def _host(name, rng, seed):
    shared, dedicated, memory = rng.choice([8, 12]), rng.choice([16, 24]), rng.choice([64, 96])
    cell = {"shared_cpus": shared, "dedicated_cpus": dedicated, "memory_mb": memory * GIB}
    cell |= {"threads_per_core": rng.choice([1, 2]), "hugepages": {"1GB": rng.choice([8, 16])}}
    named = {"resource_class": "CUSTOM_FPGA_SMALL"} if is_in_placement(seed) else {}
    pci = [{"name": f"gpu{n}", **GPU, "cell": n, "count": rng.randint(1, 3)} for n in (0, 1)]
    pci += [{"name": f"fpga{n}", **FPGA, **named, "cell": n, "count": 3} for n in (0, 1)]
    pci.append({"name": "nic", **NIC, "cell": rng.choice([0, 1, None]), "count": 6})
    pci[-1]["physical_network"] = "fast"
    cards = [{"name": f"card{n}", "inventories": {"VGPU": rng.choice([2, 4])}} for n in range(3)]
    return {
        "name": name,
        "inventories": {
            "VCPU": {"total": 2 * shared, "allocation_ratio": rng.choice([2.0, 2.3, 4.0])},
            "PCPU": 2 * dedicated,
            "MEMORY_MB": {
                "total": 2 * memory * GIB,
                "reserved": 512,
                "allocation_ratio": rng.choice([1.0, 1.1]),
            },
        },
        "cells": [{"id": n, "socket": n, **cell} for n in (0, 1)],
        "pci": pci,
        "providers": cards if is_proposal(seed) else [],
    }


def _flavors(seed):
    def alias(wanted):
        return {"pci_passthrough:alias": wanted}

    shapes = {
        "small": (1, 2, {}),
        "large": (8, 16, {}),
        "gold": (4, 8, {"aggregate_instance_extra_specs:tier": "gold"}),
        "pinned": (2, 4, PINNED),
        "emulator": (2, 2, PINNED | {"hw:emulator_threads_policy": "isolate"}),
        "mixed": (4, 4, {"hw:cpu_policy": "mixed", "hw:cpu_dedicated_mask": "2-3"}),
        "wide": (8, 16, PINNED | {"hw:numa_nodes": "2"}),
        "pages": (2, 4, PINNED | {"hw:mem_page_size": "1GB"}),
        "wide-pages": (4, 4, {"hw:numa_nodes": "2", "hw:mem_page_size": "large"}),
        "gpu": (4, 8, PINNED | alias("gpu:1")),
        "gpus": (4, 8, alias("any-gpu:2")),
        "fpga": (2, 4, {"hw:numa_nodes": "1"} | alias("fpga:1")),
        "fpgas": (1, 2, alias("fpga:2")),
    }
    if is_proposal(seed):
        shapes |= {f"vgpu{n}": (2, 4, {"resources:VGPU": str(n)}) for n in (1, 2)}
        shapes["vgpu-named"] = 1, 2, {"resources1:VGPU": "1"}
    return [
        {"name": name, "vcpus": vcpus, "ram": gib * GIB, "extra_specs": specs}
        for name, (vcpus, gib, specs) in shapes.items()
    ]
