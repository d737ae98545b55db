"""`explain` and `audit` on 1,000 hosts with 20,000 running servers, as whole commands."""

import json
from random import Random

from tests.benchmarks.measure import planner

COLUMNS = ("Command", "Answer", "Time", "Memory")
HOSTS, SERVERS_ON_EACH = 1000, 20
PINNED = {"hw:cpu_policy": "dedicated", "hw:mem_page_size": "1GB"}
RUNNING = {
    "small": (2, 4096, {}),
    "medium": (4, 8192, {}),
    "large": (8, 16384, {}),
    "pinned": (4, 8192, PINNED),
    "pinned.large": (6, 16384, PINNED),
}
ASKED = {
    "memory": (8, 420 * 1024, {}),
    "network": (36, 65536, PINNED | {"pci_passthrough:alias": "vf:1"}),
}


def host(number):
    cell = {"shared_cpus": 16, "dedicated_cpus": 32, "memory_mb": 262144, "hugepages": {"1GB": 96}}
    vf = {"vendor_id": "8086", "product_id": "154c", "device_type": "type-VF"}
    return {
        "name": f"compute-{number}",
        "inventories": {
            "VCPU": {"total": 32, "allocation_ratio": 4},
            "PCPU": 64,
            "MEMORY_MB": 524288,
            "DISK_GB": 2000 + number % 50,
        },
        "cells": [{"id": n, **cell} for n in (0, 1)],
        "pci": [{"name": "vfs", "cell": 0, "count": 16, **vf}],
    }


def servers(number, random):
    """Each is written out, as an import does."""
    for n in range(SERVERS_ON_EACH):
        flavor = random.choice(list(RUNNING)[3:] if n < 6 else list(RUNNING)[:3])
        server = {"name": f"vm-{number}-{n}", "flavor": flavor, "host": f"compute-{number}"}
        yield server | ({"cells": [n % 2]} if n < 6 else {})


def cloud():
    random = Random(0)
    return {
        "hosts": [host(number) for number in range(HOSTS)],
        "pci_aliases": [{"name": "vf", "vendor_id": "8086", "product_id": "154c"}],
        "flavors": [
            {"name": name, "vcpus": vcpus, "ram": ram, "disk": 20, "extra_specs": specs}
            for name, (vcpus, ram, specs) in (RUNNING | ASKED).items()
        ],
        "servers": [server for number in range(HOSTS) for server in servers(number, random)],
        "allocations": [
            {"consumer": f"gone-{n}", "host": f"compute-{n}", "resources": {"MEMORY_MB": 8192}}
            for n in range(0, HOSTS, 10)
        ],
    }


def rows(data, scratch):
    instance = scratch / "cloud.json"
    instance.write_text(json.dumps(cloud()))
    answers = {"pinned": "lands", "memory": "fails in Placement", "network": "fails on NUMA cells"}
    for flavor, answer in answers.items():
        run = planner("explain", instance, "--flavor", flavor)
        yield f"`explain --flavor {flavor}`", answer, *run.cells()
    yield "`audit`", "findings", *planner("audit", instance, exit_codes=(0, 1)).cells()
