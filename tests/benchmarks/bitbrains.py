"""Plans on the first half of a month of Bitbrains' real load, judged on the second half.

The judging is plain arithmetic on the trace, in which a slot with no sample has no load.
"""

import json
import sys
from typing import NamedTuple

import numpy as np

import planner as api
from instances.export import as_instance
from instances.formats.schema import parse_instance
from instances.formats.series import as_samples, encode
from instances.resolve import read_cloud, resolve
from planner.policies.lookup import policy_for
from solvers import Standing
from tests.benchmarks.measure import planner

COLUMNS = (
    *("Month", "Plan", "Hosts kept", "Moves", "Overloaded"),
    *("Hottest host", "Worst loss of a host", "Time"),
)
MONTHS = {"July": "2013-7.npz", "August": "2013-8.npz"}
WITH_ZEROS = "July, with 0 for no sample"
PLANS = {
    "`--spare 0 --ceiling none --reserve none`": (
        "--spare",
        0,
        "--ceiling",
        "none",
        "--reserve",
        "none",
    ),
    "`--spare 0`": ("--spare", 0),
    "default": (),
}
HOSTS, CPUS, SLOT, NO_SAMPLE = 24, 32, 300, 255


class Month(NamedTuple):
    start: int
    vcpus: np.ndarray
    ram: np.ndarray
    cpus_used: np.ndarray
    """By VM and slot, with NaN where there is no sample."""


def read_month(path):
    """Each VM has its largest size of the month. Those with no CPU or no memory are left out."""
    with np.load(path) as trace:
        cores, ram, share = (trace[key] for key in ("cores", "ram_mib", "cpu_half_pct"))
        sampled = share != NO_SAMPLE
        used = np.where(sampled, np.minimum(share, 200) / 200 * cores, np.nan)
        vcpus, ram = ((sizes * sampled).max(axis=1).astype(int) for sizes in (cores, ram))
        real = (vcpus > 0) & (ram > 0)
        return Month(int(trace["t0"]), vcpus[real], ram[real], used[real])


def booted(month, slots):
    """The instance as `nova` boots it, with the use in these first slots."""
    sizes = list(zip(month.vcpus.tolist(), month.ram.tolist(), strict=True))
    inventories = {"VCPU": {"total": CPUS, "allocation_ratio": 4}, "MEMORY_MB": 512 * 1024}
    empty = {
        "hosts": [{"name": "host", "count": HOSTS, "inventories": inventories}],
        "flavors": [{"name": f"c{c}m{m}", "vcpus": c, "ram": m} for c, m in sorted(set(sizes))],
        "requests": [{"name": f"vm{n}", "flavor": f"c{c}m{m}"} for n, (c, m) in enumerate(sizes)],
    }
    cloud = resolve(parse_instance(empty))
    document = as_instance(cloud.commit(api.simulate(empty, policy="nova").placements)).to_dict()
    for server in document["servers"]:
        vm = int(server["name"][2:])
        server["usage"] = {"cpu": encode(as_samples(month.cpus_used[vm, :slots] / month.vcpus[vm]))}
    return document | {"usage": {"start": month.start, "step": SLOT, "intervals": slots}}


def overloaded(homes, used):
    """By host in use, the share of the slots in which its guests use more than its CPUs."""
    loads = {}
    for name, host in homes.items():
        loads[host] = loads.get(host, 0) + used[int(name[2:])]
    return np.array([(load > CPUS).mean() for load in loads.values()])


def worst_loss(cloud, used):
    """The most that is overloaded once `nova` has restarted the guests of one host."""
    homes = {server.name: server.placement.host for server in cloud.servers}
    standing, shares = Standing(cloud, policy_for(cloud, "nova", None)), []
    for host in set(homes.values()):
        restarted = {placement.request: placement.host for placement in standing.restarts(host)}
        left = {name: home for name, home in (homes | restarted).items() if home != host}
        shares.append(overloaded(left, used).mean())
    return max(shares)


def rows(data, scratch):
    if not data:
        sys.exit("the suite bitbrains needs --data")
    instance, plan, after = (scratch / f"{name}.json" for name in ("cloud", "plan", "after"))
    for name, file in (*MONTHS.items(), (WITH_ZEROS, MONTHS["July"])):
        month = read_month(data / "bitbrains" / file)
        if name == WITH_ZEROS:
            month = month._replace(cpus_used=np.nan_to_num(month.cpus_used))
        half = month.cpus_used.shape[1] // 2
        instance.write_text(json.dumps(booted(month, half)))
        later = np.nan_to_num(month.cpus_used[:, half:])
        for label, options in PLANS.items():
            run = planner("moves", instance, "--reclaim", *options, "-o", plan, "--save", after)
            planner("verify", instance, plan)
            cloud, moves = read_cloud(after), len(json.loads(plan.read_text())["moves"])
            shares = overloaded({s.name: s.placement.host for s in cloud.servers}, later)
            kept = sum(host.in_service for host in cloud.hosts)
            figures = (f"{n:.2%}" for n in (shares.mean(), shares.max(), worst_loss(cloud, later)))
            yield name, label, kept, moves, *figures, run.cells()[0]
