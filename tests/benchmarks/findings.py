"""What each policy refuses on the whole public traces, and the fleet that it needs."""

import sys
from functools import cache
from statistics import fmean

from scipy import stats

from instances.importers.traces.alibaba_gpu import read_alibaba_gpu
from instances.importers.traces.huawei_east import read_huawei_east
from instances.importers.traces.huawei_topology import read_huawei_topology
from instances.model.values import measure
from instances.resolve import resolve
from planner.commands.regret.replays import shuffled
from planner.policies.lookup import find_policy
from solvers import Budget, fleet_needed, simulate

COLUMNS = "Trace", "Policy", "Requests refused", "GPUs refused", "GiB refused", "Hosts needed"
ALIBABA, C1, EAST = "Alibaba", "Huawei C1", "Huawei-East-1"
POLICIES = {
    ALIBABA: ("nova", "nova-pack", "nova-gpu-pack", "nova-gpu-spread", "first-fit", "fgd"),
    C1: ("nova", "nova-pack", "first-fit", "best-fit"),
    EAST: ("nova", "nova-pack", "first-fit"),
}
ORDERS = {ALIBABA: 2, C1: 4, EAST: 1}  # Huawei-East-1 has times, which fix its order.
# A fleet takes about ten replays, so it is found only where these are quick.
WITH_FLEET = {ALIBABA: (), C1: ("nova-pack", "first-fit"), EAST: ()}


@cache
def trace(data, name):
    if name == ALIBABA:
        files = "openb_node_list_gpu_node.csv", "openb_pod_list_default.csv"
        return resolve(read_alibaba_gpu(*(data / "alibaba-gpu-2023" / file for file in files)))
    if name == C1:
        files = "PM_res.csv", "VM_data_C1.csv"
        return resolve(read_huawei_topology(*(data / "huawei-topology" / file for file in files)))
    file = data / "huawei-east-1" / "Huawei-East-1-lt.csv"
    return resolve(read_huawei_east(file, hosts=32, cpus=80, memory_gb=180))


def in_order(data, name, turn):
    return trace(data, name) if name == EAST else shuffled(trace(data, name), 0, turn)


def refused(data, name, policy, turn):
    """The requests that are not admitted, their GPUs and their GiB of memory."""
    cloud = in_order(data, name, turn)
    placed = {p.request for p in simulate(cloud, find_policy(policy), turn).valid_placements}
    left = [request.demand for request in cloud.requests if request.name not in placed]
    return [float(sum(map(measure(cloud, by), left))) for by in ("count", "gpus", "ram")]


def hosts_needed(data, name, policy):
    needed = fleet_needed(in_order(data, name, 0), find_policy(policy), Budget(3600))
    return needed.hosts or "never"


def estimate(runs):
    """The mean, with half the width of its 95% confidence interval."""
    if len(set(runs)) == 1:
        return f"{runs[0]:,.0f}"
    return f"{fmean(runs):,.0f} ± {stats.sem(runs) * stats.t.ppf(0.975, len(runs) - 1):,.0f}"


def rows(data, scratch):
    if data is None:
        sys.exit("the suite `findings` needs --data")
    for name, policies in POLICIES.items():
        for policy in policies:
            runs = [refused(data, name, policy, turn) for turn in range(ORDERS[name])]
            count, gpus, memory = map(estimate, zip(*runs, strict=True))
            fleet = (
                hosts_needed(data, name, policy) if policy in WITH_FLEET[name] else "not measured"
            )
            yield name, f"`{policy}`", count, gpus if name == ALIBABA else "", memory, fleet
