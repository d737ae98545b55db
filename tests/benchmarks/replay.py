"""The Nova replay at scale, and one decision against Nova's own filters and weighers.

NOVA_PYTHON names a Python that has Nova; `make parity` makes the default one.
"""

import json
import os
import random
import subprocess
import time
from pathlib import Path
from statistics import mean

from instances.formats.schema import parse_instance
from instances.nova.config import NOVA, NovaConfig
from instances.resolve import resolve
from solvers.greedy.nova.compilation import load_now
from solvers.greedy.nova.policy import NovaPolicy
from solvers.greedy.simulate import Simulation
from tests.benchmarks.measure import planner

COLUMNS = "Replay", "planner", "Nova", "Ratio"

HOST = {
    "name": "compute",
    "count": 1000,
    "inventories": {"VCPU": 64, "PCPU": 64, "MEMORY_MB": 262144, "DISK_GB": 3600},
    "cells": [{"id": n, "dedicated_cpus": 32, "memory_mb": 131072} for n in (0, 1)],
}
REQUESTS, NOVA_REQUESTS = 3000, 20


def guests(specs):
    """The flavors, and a seeded order of them."""
    flavors = [
        {"name": f"c{n}", "vcpus": n, "ram": n * 2048, "disk": 20, "extra_specs": specs}
        for n in (2, 4, 8, 16)
    ]
    return flavors, random.Random(1).choices(flavors, k=REQUESTS)


def ours(config, flavors, order):
    """The hosts chosen, and the mean seconds of a decision, the set-up included."""
    requests = [{"name": f"vm{n}", "flavor": flavor["name"]} for n, flavor in enumerate(order)]
    cloud = resolve(parse_instance({"hosts": [HOST], "flavors": flavors, "requests": requests}))
    started = time.perf_counter()
    scheduler = NovaPolicy("nova", config).start(cloud)
    hosts = [placed.host for placed in Simulation(scheduler, cloud.timeline())]
    return hosts, (time.perf_counter() - started) / len(hosts)


def novas(config, order):
    python = os.environ.get("NOVA_PYTHON", ".venv-nova/bin/python")
    job = json.dumps({"host": HOST, "flavors": order, "filters": config.filters})
    command = [python, "-P", "-Wignore", str(Path(__file__).with_name("nova_timing.py"))]
    output = subprocess.run(command, input=job, stdout=subprocess.PIPE, text=True, check=True)
    hosts, seconds = zip(*json.loads(output.stdout), strict=True)
    return list(hosts), mean(seconds)


def decision_row(name, config, specs):
    flavors, order = guests(specs)
    our_hosts, own = ours(config, flavors, order)
    nova_hosts, real = novas(config, order[:NOVA_REQUESTS])
    assert our_hosts[:NOVA_REQUESTS] == nova_hosts
    return name, f"{own * 1000:.2f} ms", f"{real * 1000:.0f} ms", round(real / own)


def rows(data, scratch):
    load_now()
    yield decision_row("One decision, 1,000 hosts, default filters", NovaConfig(), {})
    yield decision_row(
        "One decision, 1,000 hosts, pinned guests", NOVA, {"hw:cpu_policy": "dedicated"}
    )
    instance = scratch / "instance.json"
    planner("generate", "--hosts", 10_000, "--requests", 65_000, "--seed", 1, "-o", instance)
    run = planner("simulate", instance, "--policy", "nova", "-o", scratch / "result.json")
    yield "`planner simulate`, 10,000 hosts, 65,000 VMs", ", ".join(run.cells()), "", ""
