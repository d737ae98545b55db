"""Has the real Nova carry out plans that make room on random NUMA clouds, and records what it did.

python -m tests.solvers.moves.real_nova_fits FILE
"""

import random
import sys
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import planner
from tests.openstack.record import running_cloud, write
from tests.solvers.moves.real_nova import CONF, NOVA_PYTHON

SEEDS = range(1, 21)
PINNED, TWO_CELLS = {"hw:cpu_policy": "dedicated"}, {"hw:numa_nodes": "2"}
UNEVEN = {
    "hw:numa_cpus.0": "0",
    "hw:numa_cpus.1": "1-3",
    "hw:numa_mem.0": "1024",
    "hw:numa_mem.1": "3072",
}
HUGE = {"hw:mem_page_size": "2MB"}
RUNNING = {  # Each has its vCPUs, its GiB of memory and its extra specs.
    "pin1": (1, 1, PINNED),
    "pin2": (2, 2, PINNED),
    "pin3": (3, 2, PINNED),
    "huge2": (2, 2, PINNED | HUGE),
    "emulator": (1, 1, PINNED | {"hw:emulator_threads_policy": "isolate"}),
    "split2": (2, 2, PINNED | TWO_CELLS),
    "uneven": (4, 4, PINNED | TWO_CELLS | UNEVEN),
    "floating": (2, 2, HUGE),
}
WANTED = {
    "pin4": (4, 4, PINNED),
    "huge4": (4, 4, PINNED | HUGE),
    "pin6": (6, 4, PINNED),
    "split6": (6, 4, PINNED | TWO_CELLS),
    "split8": (8, 8, PINNED | TWO_CELLS),
}


def conf(seed):
    packs = seed % 3 == 0
    return f"{CONF}[compute]\npacking_host_numa_cells_allocation_strategy = {packs}\n"


def policy(seed, folder):
    (file := folder / f"nova-{seed}.conf").write_text(conf(seed))
    return file


def instance(seed, servers=()):
    rng, hosts = random.Random(seed), []
    for name in "abcd"[: rng.randint(3, 4)]:
        cell = {
            "dedicated_cpus": rng.choice((4, 4, 6)),
            "shared_cpus": 2,
            "threads_per_core": rng.choice((1, 2)),
            "memory_mb": 12288,
            "hugepages": {"2MB": rng.choice((2048, 3072))},
        }
        cells = [cell | {"id": n} for n in range(rng.choice((2, 2, 3)))]
        sums = {"PCPU": "dedicated_cpus", "VCPU": "shared_cpus", "MEMORY_MB": "memory_mb"}
        inventories = {resource: cell[key] * len(cells) for resource, key in sums.items()}
        hosts.append({"name": name, "inventories": inventories | {"DISK_GB": 100}, "cells": cells})
    return {
        "hosts": hosts,
        "flavors": [
            {"name": name, "vcpus": cpus, "ram": gib * 1024, "disk": 1, "extra_specs": specs}
            for name, (cpus, gib, specs) in (RUNNING | WANTED).items()
        ],
        "server_groups": [{"name": "db", "policy": "anti-affinity"}],
        "servers": list(servers),
    }


def states(seed, call):
    """Yields the running servers, while Nova boots random guests and deletes a few."""
    rng, servers = random.Random(f"servers {seed}"), []
    for number in count(1):
        request = {"name": f"s{number}", "flavor": rng.choice(list(RUNNING))}
        request |= {"group": "db"} if rng.random() < 0.15 else {}
        if "host" in (outcome := call("boot", request)):
            servers.append(request | {key: outcome[key] for key in ("host", "cells")})
        if servers and (rng.random() < 0.15 or "host" not in outcome):
            call("delete", servers.pop(rng.randrange(len(servers)))["name"])
        if number >= 14:
            yield servers


def first_plan(seed, call, folder):
    """The longest plan of the first state that needs a move. Even seeds ask for two guests."""
    options = {"count": 2 - seed % 2, "policy": policy(seed, folder), "workers": 1}
    for servers in states(seed, call):
        cloud = instance(seed, servers)
        reports = {f: planner.moves(cloud, fit=f, time_limit=5, **options) for f in WANTED}
        flavor = max(reports, key=lambda name: len(reports[name].moves))
        if reports[flavor].moves:
            break
    return servers, flavor, reports[flavor]


def record(seed):
    with (
        TemporaryDirectory() as scratch,
        running_cloud(NOVA_PYTHON, instance(seed), conf(seed)) as call,
    ):
        servers, flavor, report = first_plan(seed, call, Path(scratch))
        names = [placement.request for placement in report.plan.placements]

        def boot(name):
            outcome = call("boot", {"name": name, "flavor": flavor})
            return [outcome.get("host"), outcome.get("cells")]

        def migrate(move):
            action = {"os-migrateLive": {"host": move.target, "block_migration": "auto"}}
            call("act", move.server, action)
            ended = call("placement_of", move.server)
            return [ended["host"], ended["cells"]]

        before = [boot(name) for name in names]
        for name in names:
            call("delete", name)
        failed = call("clear_failed_builds")  # They sway a weigher, and the instance states none.
        recording = {
            "servers": servers,
            "flavor": flavor,
            "plan": {key: report.to_dict()[key] for key in ("moves", "placements")},
            "before": before,
            "moved": [migrate(move) for move in report.moves],
            "booted": [boot(name) for name in names],
        }
    print("recorded seed", seed, "after failed builds", failed, flush=True)
    return recording


if __name__ == "__main__":
    recordings = {f"{seed:02}": record(seed) for seed in SEEDS}
    (file := Path(sys.argv[1])).parent.mkdir(parents=True, exist_ok=True)
    write(file, recordings)
