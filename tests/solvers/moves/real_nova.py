"""Has the real Nova carry out a plan in the oracle's own cloud, and records what it did.

python -m tests.solvers.moves.real_nova FILE
"""

import json
import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import planner
from tests.openstack.record import running_cloud

NOVA_PYTHON = ".venv-nova/bin/python"
CONF = """[filter_scheduler]
enabled_filters = ComputeFilter,ServerGroupAntiAffinityFilter,NUMATopologyFilter
"""
# Each host has two cells of four CPUs, and `whole` needs all eight. As `big` is kept, a or b must
# be emptied. Its db has room on the other of the two, but may not go there. So `batch` first
# makes room on c, which takes three moves in all.
SERVERS = {
    "db-a": ("a", 0, 3),
    "web-a": ("a", 1, 1),
    "db-b": ("b", 0, 3),
    "web-b": ("b", 1, 1),
    "big": ("c", 0, 4),
    "batch": ("c", 1, 2),
}


def recorded(name):
    folder = Path(os.environ.get("MOVES_RECORDINGS", Path(__file__).parent))
    return json.loads((folder / name).read_text())


def instance():
    pinned = {"hw:cpu_policy": "dedicated"}
    cells = [{"id": n, "dedicated_cpus": 4, "memory_mb": 8192} for n in (0, 1)]
    inventories = {"PCPU": 8, "MEMORY_MB": 16384, "DISK_GB": 100}
    flavors = {f"pin{n}": (n, pinned) for n in (1, 2, 3, 4)}
    flavors["whole"] = 8, pinned | {"hw:numa_nodes": "2"}
    return {
        "hosts": [{"name": name, "inventories": inventories, "cells": cells} for name in "abc"],
        "flavors": [
            {"name": name, "vcpus": cpus, "ram": cpus * 1024, "disk": 1, "extra_specs": specs}
            for name, (cpus, specs) in flavors.items()
        ],
        "server_groups": [{"name": "db", "policy": "anti-affinity"}],
        "servers": [
            {"name": name, "flavor": f"pin{cpus}", "host": host, "cells": [cell]}
            | ({"group": "db"} if name.startswith("db") else {})
            for name, (host, cell, cpus) in SERVERS.items()
        ],
    }


def policy(folder):
    (conf := folder / "moves-nova.conf").write_text(CONF)
    return conf


def plan(folder):
    return planner.moves(instance(), fit="whole", keep="big", policy=policy(folder), workers=1)


def record(folder):
    """Before the plan, Nova is asked for the flavor, and for two moves that should be refused."""
    moves = [{"server": m.server, "from": m.source, "to": m.target} for m in plan(folder).moves]
    [db] = [move for move in moves if move["server"].startswith("db")]
    with running_cloud(NOVA_PYTHON, instance(), CONF) as call:

        def migrate(move):
            action = {"os-migrateLive": {"host": move["to"], "block_migration": "auto"}}
            call("act", move["server"], action)
            return move | {"ended": call("placement_of", move["server"])}

        return {
            "boot_before": call("boot", {"name": "before", "flavor": "whole"}),
            "too_early": migrate(db),
            "beside_its_peer": migrate(db | {"to": "b" if db["from"] == "a" else "a"}),
            "moves": [migrate(move) for move in moves],
            "boot_after": call("boot", {"name": "after", "flavor": "whole"}),
        }


if __name__ == "__main__":
    file = Path(sys.argv[1])
    with TemporaryDirectory() as scratch:
        recording = record(Path(scratch))
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps(recording, indent=1) + "\n")
