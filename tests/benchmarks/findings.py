"""What each policy refuses on the whole public traces, and the fleet that it needs."""

import sys
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from math import inf

from instances.importers.traces.alibaba_gpu import read_alibaba_gpu
from instances.importers.traces.huawei_east import read_huawei_east
from instances.importers.traces.huawei_topology import read_huawei_topology
from instances.model.values import measure
from instances.resolve import resolve
from planner.estimates import Estimate
from planner.policies.lookup import find_policy
from planner.questions.replay import shuffled, simulate
from solvers import Budget
from solvers.sizing.compaction.optimum import best_size
from solvers.sizing.compaction.pools import HostOrder, fleet_demand
from solvers.sizing.compaction.replays import policy_size

COLUMNS = "Trace", "Policy", "Requests refused", "GPUs refused", "GiB refused", "Hosts needed"
ALIBABA, EAST = "Alibaba", "Huawei-East-1"
EVERYWHERE = "nova", "nova-pack", "first-fit", "best-fit"
POLICIES = {
    ALIBABA: (*EVERYWHERE, "nova-gpu-pack", "nova-gpu-spread", "fgd"),
    EAST: EVERYWHERE,
    **{f"Huawei C{n}": EVERYWHERE for n in (1, 2, 3)},
}
ORDERS = 8
SECONDS_FOR_THE_OPTIMUM = 180


@cache
def trace(data, name):
    if name == ALIBABA:
        files = "openb_node_list_gpu_node.csv", "openb_pod_list_default.csv"
        return resolve(read_alibaba_gpu(*(data / "alibaba-gpu-2023" / file for file in files)))
    if name == EAST:
        file = data / "huawei-east-1" / "Huawei-East-1-lt.csv"
        return resolve(read_huawei_east(file, hosts=32, cpus=80, memory_gb=180))
    files = "PM_res.csv", f"VM_data_{name.split()[1]}.csv"
    return resolve(read_huawei_topology(*(data / "huawei-topology" / file for file in files)))


def host_order(cloud, turn):
    demand = fleet_demand(cloud, cloud.rules)
    [pool] = demand.pools
    assert not demand.left_out
    return HostOrder(pool, 0, turn)


def runs(data, name, policy_name):
    """For each order: the requests refused, their GPUs and GiB, and the hosts needed."""
    policy, found, hosts = find_policy(policy_name), [], None
    for turn in range(ORDERS):
        cloud = shuffled(trace(data, name), 0, turn).under(policy.rules)
        placed = {p.request for p in simulate(cloud, policy, turn).valid_placements}
        left = [request.demand for request in cloud.requests if request.name not in placed]
        sizes = (float(sum(map(measure(cloud, by), left))) for by in ("count", "gpus", "ram"))
        hosts = policy_size(host_order(cloud, turn), policy, Budget(inf), guess=hosts).hosts
        found.append((*sizes, hosts))
    print(name, policy_name, found, file=sys.stderr, flush=True)
    return found


def optimum(data, name):
    order = host_order(trace(data, name), 0)
    best = best_size(order, SECONDS_FOR_THE_OPTIMUM, Budget(inf, workers=1))
    if best.hosts is None:
        return f"at least {best.bound:,}"
    return " to ".join(dict.fromkeys(f"{end:,}" for end in (best.bound, best.hosts)))


def cell(own, novas):
    """The mean and half its interval. A dagger says that it is within noise of stock Nova's."""
    if None in own:
        return f"none found in {own.count(None)} of {len(own)}"
    mean = Estimate.of(own)
    margin, digits = mean.high - mean.mean, int(0 < mean.high - mean.mean < 1)
    text = f"{mean.mean:,.{digits}f}" + f" ± {margin:,.{digits}f}" * bool(margin)
    if None in novas:
        return text
    paired = Estimate.of([mine - theirs for mine, theirs in zip(own, novas, strict=True)])
    return text + " †" * (paired.verdict == "noise")


def rows(data, scratch):
    if data is None:
        sys.exit("the suite `findings` needs --data")
    with ProcessPoolExecutor() as pool:
        pairs = [(name, policy) for name, policies in POLICIES.items() for policy in policies]
        replayed = {pair: pool.submit(runs, data, *pair) for pair in pairs}
        solved = {name: pool.submit(optimum, data, name) for name in POLICIES}
        for name, policies in POLICIES.items():
            columns = {p: list(zip(*replayed[name, p].result(), strict=True)) for p in policies}
            for policy, own in columns.items():
                count, gpus, memory, hosts = map(cell, own, columns["nova"])
                label = name if policy == policies[0] else ""
                yield label, f"`{policy}`", count, gpus if name == ALIBABA else "", memory, hosts
            yield "", "The optimum", "", "", "", solved[name].result()
