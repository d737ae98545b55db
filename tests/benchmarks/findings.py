"""What each policy refuses on the public traces, and the fleet that it needs at equal service."""

import sys
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import cache
from math import inf
from statistics import fmean
from typing import NamedTuple

from instances.importers.traces.alibaba_gpu import read_alibaba_gpu
from instances.importers.traces.huawei_east import read_huawei_east
from instances.importers.traces.huawei_topology import read_huawei_topology
from instances.model.values import measure
from instances.resolve import resolve
from planner.estimates import Estimate
from planner.policies.lookup import find_policy
from planner.questions.replay import arrivals, shuffled
from solvers import Budget, WeigherFitter
from solvers.sizing.compaction.optimum import best_size
from solvers.sizing.compaction.pools import HostOrder, fleet_demand
from solvers.sizing.compaction.replays import policy_size, refused_today
from solvers.sizing.compaction.service import equal_target

COLUMNS = (
    "Trace",
    "Policy",
    "Requests refused",
    "GPUs refused",
    "GiB refused",
    "Size refused, %",
    "Hosts needed",
    "Against the best built-in policy",
)
ALIBABA, EAST, C1 = "Alibaba", "Huawei-East-1", "Huawei C1"
STOCK, PROPOSAL = "Fitted weigher", "Fitted proposal"
POLICIES = {
    ALIBABA: ("nova", "nova-pack", "nova-gpu-pack", "first-fit", "fgd", STOCK, PROPOSAL),
    EAST: ("nova", "nova-pack", "best-fit", STOCK),
    C1: ("nova", "nova-pack", "first-fit", STOCK),
}
ORDERS = 5
# A fleet takes many replays. On C1 no policy that packs refuses anyone, so only fleets differ.
ORDERS_FOR_FLEETS = {ALIBABA: 1, EAST: 1, C1: ORDERS}
SECONDS_FOR_THE_OPTIMUM = 12  # On one core.
PARTS_OF_A_GUESS = 200  # The guesses are close, so a search first steps this finely.


class Runs(NamedTuple):
    """Over the orders: what a policy refuses on the trace's hosts, and the hosts that it needs."""

    requests: list[int]
    gpus: list[float]
    memory: list[float]
    size: list[float]
    hosts: list[int | None]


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


@cache
def seen_and_held_out(data, name):
    """A timeline is cut in half. A batch is fitted in an order in which it is never judged."""
    cloud = trace(data, name)
    if not cloud.is_timed:
        return shuffled(cloud, 0, ORDERS), cloud
    requests = arrivals(cloud)
    half = len(requests) // 2
    return cloud.with_requests(requests[:half]), cloud.with_requests(requests[half:])


def host_order(cloud, turn):
    demand = fleet_demand(cloud, cloud.rules)
    [pool] = demand.pools
    assert not demand.left_out
    return HostOrder(pool, 0, turn)


@cache
def held_out(data, name, turn):
    """The held-out arrivals and the hosts, in this order."""
    return host_order(shuffled(seen_and_held_out(data, name)[1], 0, turn), turn)


@cache
def novas_service(order):
    return equal_target(order.pool, refused_today(order, find_policy("nova"), Budget(inf)))


def fitted(data, name, providers):
    """The weigher learns to refuse little by size, which is how it is judged."""
    seen = seen_and_held_out(data, name)[0]
    sizes = host_order(seen, 0).pool.worth
    seen = seen.with_requests(replace(r, value=sizes[r.name]) for r in seen.requests)
    fitter = WeigherFitter(seen, find_policy("nova"))
    found = fitter.fit(Budget(inf, workers=1), providers)
    print(f"{name}: {found.replays:,} replays, complete: {found.complete}", file=sys.stderr)
    return found.policy


def runs(data, name, label):
    started, found = time.process_time(), Runs([], [], [], [], [])
    is_fitted = label in (STOCK, PROPOSAL)
    policy = fitted(data, name, label == PROPOSAL) if is_fitted else find_policy(label)
    for turn in range(ORDERS):
        order = held_out(data, name, turn)
        cloud, refused = order.cloud, refused_today(order, policy, Budget(inf))
        left = [cloud.request_named[request].demand for request in refused]
        share = order.pool.share(order.pool.worth_of(refused))
        found.requests.append(len(left))
        found.gpus.append(float(sum(map(measure(cloud, "gpus"), left))))
        found.memory.append(float(sum(map(measure(cloud, "ram"), left))))
        found.size.append(100 * share)
        if turn < ORDERS_FOR_FLEETS[name]:
            found.hosts.append(hosts_needed(order, policy, share, found.hosts))
    print(f"{name}, {label}: {time.process_time() - started:.0f} s", file=sys.stderr, flush=True)
    return found


def hosts_needed(order, policy, share_refused, earlier):
    """A batch that fills the hosts is served about in proportion to their number."""
    target, guess = novas_service(order), earlier[-1] if earlier else None
    if share_refused and not order.cloud.is_timed:
        allowed = order.pool.share(target.allowance or 0)
        guess = round(order.owned * (1 - allowed) / (1 - share_refused))
    step = guess and guess // PARTS_OF_A_GUESS + 1
    return policy_size(order, policy, target, Budget(inf), guess, step).hosts


def optimum(data, name):
    order = held_out(data, name, 0)
    return best_size(order, novas_service(order), SECONDS_FOR_THE_OPTIMUM, Budget(inf, workers=1))


def optimum_cell(best, replayed=()):
    """The fleet of a policy's replay in the same order is a packing's too."""
    if (hosts := min(filter(None, (best.hosts, *replayed)), default=None)) is None:
        return f"at least {best.bound:,}"
    assert best.bound <= hosts
    return " to ".join(dict.fromkeys(f"{end:,}" for end in (best.bound, hosts)))


def cell(own, novas):
    """The mean and half its interval. A dagger says that it is within noise of stock Nova's."""
    if None in own:
        return f"none found in {own.count(None)} of {len(own)}"
    if len(own) == 1:
        return own[0]
    mean = Estimate.of(own)
    margin = mean.high - mean.mean
    digits = int(0 < margin < 1) + int(0 < margin < 0.1)
    text = f"{mean.mean:,.{digits}f}" + f" ± {margin:,.{digits}f}" * bool(margin)
    paired = Estimate.of([mine - theirs for mine, theirs in zip(own, novas, strict=True)])
    return text + " †" * (paired.verdict in ("noise", "too_few"))


def against_the_best(own, built_in):
    """For size refused and for hosts, a paired test against the policy with the least mean."""
    words = {"more": "**worse** than", "less": "better than", "same": "the same as"}
    words |= {"noise": "within noise of", "too_few": "not shown to differ from"}
    said = []
    for figure in "size", "hosts":
        if len(mine := getattr(own, figure)) < ORDERS:
            continue
        rivals = {label: getattr(theirs, figure) for label, theirs in built_in.items()}
        means = {label: fmean(each) for label, each in rivals.items() if None not in each}
        best = min(means, key=means.get)
        if None in mine:
            said.append(f"{figure}: {words['more']} `{best}`")
            continue
        gap = Estimate.of([a - b for a, b in zip(mine, rivals[best], strict=True)])
        said.append(f"{figure}: {words[gap.verdict]} `{best}`, {gap.text(signed=True)}")
    return "; ".join(said)


def rows(data, scratch):
    if data is None:
        sys.exit("the suite `findings` needs --data")
    with ProcessPoolExecutor() as pool:
        replayed, solved = {}, {}
        for name, labels in POLICIES.items():
            # The fitted weighers take longest, so they start first.
            replayed[name] = {label: pool.submit(runs, data, name, label) for label in labels[::-1]}
            solved[name] = pool.submit(optimum, data, name)
        for name, labels in POLICIES.items():
            built_in, novas = {}, replayed[name]["nova"].result()
            for label in labels:
                own = replayed[name][label].result()
                count, gpus, *others = map(cell, own, novas)
                figures = count, gpus if name == ALIBABA else "", *others
                if label in (STOCK, PROPOSAL):
                    yield "", label, *figures, against_the_best(own, built_in)
                else:
                    built_in[label] = own
                    yield name if label == "nova" else "", f"`{label}`", *figures, ""
            fleets = [each.result().hosts[0] for each in replayed[name].values()]
            yield "", "The optimum", "", "", "", "", optimum_cell(solved[name].result(), fleets), ""
