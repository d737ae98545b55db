"""`planner moves --relieve` on Bitbrains' real load, beside ProxLB's solver.

Both are judged by plain arithmetic on the series that they were given.
"""

import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

import planner as api
from instances.formats.series import FULL_SIZE, MISSING, decode, encode
from tests.benchmarks.bitbrains import CPUS, MONTHS, SLOT, booted, read_month
from tests.benchmarks.measure import planner

COLUMNS = "Cluster", "Planned by", "Hot hosts", "Left hot", "Moves", "Highest peak", "Time"
ROOT = Path(__file__).parents[2]
CEILING, PEER_SECONDS, DAY = 0.8, 20, 86_400
BALANCINESS = 3, 5


def packed(month):
    """The first half of the month on hosts that are packed by allocation, with all enabled."""
    document = booted(month, month.cpus_used.shape[1] // 2)
    plan = api.moves(document, reclaim=True, spare=0, reserve="none", ceiling="none", time_limit=10)
    homes = {move.server: move.target for move in plan.moves}
    servers = [s | {"host": homes.get(s["name"], s["host"])} for s in document["servers"]]
    return document | {"servers": servers}


def samples_of(document):
    """By server and interval. A gap is idle."""
    intervals = document["usage"]["intervals"]
    samples = np.array([decode(s["usage"]["cpu"], intervals) for s in document["servers"]])
    return np.where(samples == MISSING, 0, samples)


def with_samples(document, samples, step):
    series = zip(document["servers"], samples, strict=True)
    servers = [server | {"usage": {"cpu": encode(own)}} for server, own in series]
    period = document["usage"] | {"step": step, "intervals": samples.shape[1]}
    return document | {"servers": servers, "usage": period}


def cpus_used(document):
    vcpus = {flavor["name"]: flavor["vcpus"] for flavor in document["flavors"]}
    sizes = np.array([vcpus[server["flavor"]] for server in document["servers"]])
    return samples_of(document) * sizes[:, None] / FULL_SIZE


def peaks(document, homes):
    """Each host's highest load as a share of its CPUs, once these servers have moved."""
    hosts = np.array([homes.get(s["name"], s["host"]) for s in document["servers"]])
    used = cpus_used(document)
    return np.array([used[hosts == host].sum(axis=0).max() / CPUS for host in set(hosts)]).round(9)


def by_planner(document, scratch):
    instance, plan = scratch / "cloud.json", scratch / "plan.json"
    instance.write_text(json.dumps(document))
    options = "--relieve", "--ceiling", CEILING, "-o", plan
    run = planner("moves", instance, *options, exit_codes=(0, 1, 3))
    planner("verify", instance, plan)
    found = json.loads(plan.read_text())
    moves = "{value} / {bound}".format(**found["objectives"]["moves"])
    return {move["server"]: move["to"] for move in found["moves"]}, moves, run.seconds


def by_proxlb(document, balanciness):
    """It takes one figure for each guest, so it gets the load at the peak of the guest's host."""
    flavors = {flavor["name"]: flavor for flavor in document["flavors"]}
    used, hosts = cpus_used(document), np.array([s["host"] for s in document["servers"]])
    vms = [
        {
            "name": server["name"],
            "node": server["host"],
            "cpu": flavors[server["flavor"]]["vcpus"],
            "memory": flavors[server["flavor"]]["ram"] << 20,
            "cpu_usage": own[used[hosts == server["host"]].sum(axis=0).argmax()],
        }
        for server, own in zip(document["servers"], used, strict=True)
    ]
    names = [host.name for host in api.load(document).hosts]
    cluster = {
        "nodes": [{"name": name, "cpu_total": CPUS, "memory_total": 512 << 30} for name in names],
        "vms": vms,
        "balancing": {
            "balanciness": balanciness,
            "cpu_overcommit": 4,
            "cpu_threshold": 100 * CEILING,
        },
        "seconds": PEER_SECONDS,
    }
    command = ROOT / ".venv-proxlb/bin/python", "-m", "tests.benchmarks.peers.proxlb_plan"
    started = time.monotonic()
    output = subprocess.check_output(command, input=json.dumps(cluster), text=True, cwd=ROOT)
    seconds, found = time.monotonic() - started, json.loads(output)
    if (homes := found["homes"]) is None:
        return {}, "no plan", seconds
    return homes, f"{len(homes)}{'' if found['optimal'] else ', at its limit'}", seconds


def few_hosts(document):
    """The two hottest hosts, and six empty ones."""
    hosts, used = np.array([s["host"] for s in document["servers"]]), cpus_used(document)
    hottest = sorted(np.unique(hosts), key=lambda host: used[hosts == host].sum())[-2:]
    names = [*map(str, hottest), *(f"empty-{n}" for n in range(6))]
    like = {"inventories": document["hosts"][0]["inventories"]}
    servers = [server for server in document["servers"] if server["host"] in names]
    return document | {"hosts": [{"name": name} | like for name in names], "servers": servers}


def clusters(data):
    """The whole series, and its busiest interval alone, which is what the peer is made for."""
    document = packed(read_month(data / "bitbrains" / MONTHS["August"]))
    samples, busiest = samples_of(document), cpus_used(document).sum(axis=0).argmax()
    moment = with_samples(document, samples[:, busiest : busiest + 1], DAY)
    yield "8 hosts, one interval", few_hosts(moment)
    yield "24 hosts, one interval", moment
    yield "24 hosts, 15 days", with_samples(document, samples, SLOT)


def rows(data, scratch):
    if not data:
        sys.exit("the suite relieve needs --data")
    for name, document in clusters(data):
        plans = {"`moves --relieve`": by_planner(document, scratch)}
        plans |= {f"ProxLB, balanciness {n}": by_proxlb(document, n) for n in BALANCINESS}
        hot = int((peaks(document, {}) > CEILING).sum())
        for tool, (homes, moves, seconds) in plans.items():
            after = peaks(document, homes)
            left = int((after > CEILING).sum())
            yield name, tool, hot, left, moves, f"{after.max():.0%}", f"{seconds:.1f} s"
