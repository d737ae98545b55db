"""`planner moves --reclaim` on the snapshots of BalCon, beside BalCon itself and Watcher."""

import csv
import json
import subprocess
import tarfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from instances.formats.files import write_text
from instances.formats.json_file import read_json
from tests.benchmarks.measure import planner

COLUMNS = "Method", "Hosts freed", "Memory that ends elsewhere", "Memory copied", "Moves", "Order"
SECONDS = 15
ROOT = Path(__file__).parents[2]


def as_instance(snapshot):
    sizes = [(vm["cpu"], vm["mem"]) for vm in snapshot["vms"]]
    return {
        "hosts": [
            {"name": f"h{n}", "inventories": {"VCPU": host["cpu"], "MEMORY_MB": host["mem"]}}
            for n, host in enumerate(snapshot["hosts"])
        ],
        "flavors": [{"name": f"c{c}m{m}", "vcpus": c, "ram": m} for c, m in sorted(set(sizes))],
        "servers": [
            {"name": f"v{n}", "flavor": f"c{c}m{m}", "host": f"h{host}"}
            for n, ((c, m), host) in enumerate(zip(sizes, snapshot["mapping"], strict=True))
        ],
    }


def snapshots(data):
    with tarfile.open(data / "balcon" / "instances.tar.xz") as archive:
        return {entry.name: json.load(archive.extractfile(entry)) for entry in archive}


def scored(snapshot, moves, in_order=True):
    """Hosts freed, memory that ends elsewhere, memory copied, and moves, by plain arithmetic.

    It raises ValueError if a host is overfull at the end, or, `in_order`, at any move.
    """
    vms, homes = snapshot["vms"], snapshot["mapping"]
    free, where, copied = [dict(host) for host in snapshot["hosts"]], list(homes), 0

    def hold(vm, host, sign):
        for resource in "cpu", "mem":
            free[host][resource] -= sign * vms[vm][resource]
            if in_order and free[host][resource] < 0:
                raise ValueError(f"v{vm} does not fit on h{host} at its turn")

    for vm, host in enumerate(homes):
        hold(vm, host, +1)
    for move in moves:
        vm, host = int(move["server"][1:]), int(move["to"][1:])
        hold(vm, host, +1)
        hold(vm, where[vm], -1)
        where[vm], copied = host, copied + vms[vm]["mem"]
    if any(amount < 0 for host in free for amount in host.values()):
        raise ValueError("a host ends up overfull")
    elsewhere = sum(vm["mem"] for vm, a, b in zip(vms, homes, where, strict=True) if a != b)
    return len(set(homes)) - len(set(where)), elsewhere, copied, len(moves)


def planned(path, snapshot):
    write_text(path, json.dumps(as_instance(snapshot)))
    options = "--reclaim", "--spare", 0, "--reserve", "none"
    options += "--minimize", "memory", "--time-limit", SECONDS
    planner("moves", path, *options, "--workers", 1, "-o", output := path.with_suffix(".plan"))
    return scored(snapshot, read_json(output)["moves"])


def tebibytes(megabytes):
    return f"{megabytes / 2**20:.1f} TiB"


def works_in_order(snapshot, moves):
    try:
        scored(snapshot, moves)
    except ValueError:
        return False
    return True


def watcher_row(clouds):
    """Watcher merges a guest's moves in the order of a set, so the hash seed is fixed."""
    done = subprocess.run(
        [ROOT / ".venv-watcher/bin/python", "-m", "tests.benchmarks.peers.watcher_strategy"],
        input="\n".join(map(json.dumps, clouds)),
        stdout=subprocess.PIPE,
        text=True,
        check=True,
        cwd=ROOT,
        env={"PYTHONHASHSEED": "0"},
    )
    plans = list(zip(clouds, map(json.loads, done.stdout.splitlines()), strict=True))
    scores = (scored(*plan, in_order=False) for plan in plans)
    freed, elsewhere, copied, moves = map(sum, zip(*scores, strict=True))
    order = f"works on {sum(works_in_order(*plan) for plan in plans)} of {len(plans)}"
    return "Watcher", freed, tebibytes(elsewhere), tebibytes(copied), moves, order


def rows(data, scratch):
    with (data / "balcon" / "results.csv").open() as file:
        theirs = list(csv.DictReader(file))
    freed, moves, moved = (sum(int(r[k]) for r in theirs) for k in ("freed", "moves", "moved_mb"))
    yield "BalCon", freed, tebibytes(moved), "-", moves, "none given"
    yield watcher_row(list(snapshots(data).values()))
    with ThreadPoolExecutor(2) as threads:
        ours = threads.map(lambda e: planned(scratch / e[0], e[1]), snapshots(data).items())
        freed, elsewhere, copied, moves = map(sum, zip(*ours, strict=True))
    less = f"{tebibytes(elsewhere)} ({1 - elsewhere / moved:.1%} less)"
    yield "`planner moves`", freed, less, tebibytes(copied), moves, "checked"
