"""The fitted weigher on arrivals that it did not see, in exact and verified replays."""

import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from statistics import fmean

import planner
from instances.formats.schema import parse_instance
from instances.importers.traces.alibaba_gpu import read_alibaba_gpu
from instances.resolve import resolve
from planner.commands.tune.split import split
from planner.policies.lookup import policy_for
from solvers import Budget, WeigherFitter
from tests.research_years import CONF, research_year

COLUMNS = "Arrivals", "Beside", "The weigher", "Gain", "Time to fit"
FGD = {"default": 95.39, "gpushare100": 86.90, "gpuspec33": 94.55}
MULTIPLIERS = (
    (-2, 1, 1, 0),
    (1, -5, 1, 0),
    (-1, -1, -1, 0),
    (-1, -1, 0, 0),
    (1, 1, 1, 5),
    (0, -1, 0, 0),
)
UNSEEN_ORDERS, UNSEEN_YEARS = range(201, 211), range(101, 104)


def alibaba(folder, pods, seed):
    files = folder / "openb_node_list_gpu_node.csv", folder / f"openb_pod_list_{pods}.csv"
    return resolve(read_alibaba_gpu(*files, load=1.3, seed=seed, value="gpu"))


def allocated(folder, pods, policy, seed):
    cloud = alibaba(folder, pods, seed)
    result = planner.simulate(cloud, policy)
    assert not result.violations
    gpus = sum(len(host.hardware.children) for host in cloud.hosts)
    return 100 * result.objectives["admitted"].value / gpus


def fitted(cloud, present, providers=False):
    started = time.monotonic()
    found = WeigherFitter(cloud, present).fit(Budget(115), providers)
    return found.policy, f"{time.monotonic() - started:.0f} s" + ", cut short" * (
        not found.complete
    )


def alibaba_rows(folder):
    for pods, published in FGD.items():
        cloud = alibaba(folder, pods, 0)
        policy, took = fitted(cloud, policy_for(cloud), providers=True)
        with ProcessPoolExecutor() as pool:
            share = fmean(pool.map(partial(allocated, folder, pods, policy), UNSEEN_ORDERS))
        gain = f"{share - published:.2f} points"
        yield f"Alibaba, `{pods}`", f"FGD: {published:.2f}%", f"{share:.2f}%", gain, took


def multipliers(present):
    """The best of these is chosen on the later half itself, which favours it."""
    for cpu, ram, disk, guests in MULTIPLIERS:
        for subset, packs_cells in (3, True), (1, True), (1, False):
            options = {"cpu": cpu, "ram": ram, "disk": disk, "num_instances": guests}
            yield present.with_options(
                {f"{name}_weight_multiplier": value for name, value in options.items()}
                | {"host_subset_size": subset}
                | {"packing_host_numa_cells_allocation_strategy": packs_cells}
            )


def research_rows():
    for seed in UNSEEN_YEARS:
        cloud = resolve(parse_instance(research_year(seed)))
        present, halves = policy_for(cloud, CONF), split(cloud, 20, 0)
        later = halves.held_out[0].under(present.rules)
        policy, took = fitted(halves.training[0], present)
        refused = [
            min(len(later.requests) - len(planner.simulate(later, p).valid_placements) for p in own)
            for own in ([present], multipliers(present), [policy])
        ]
        best = planner.solve(later, time_limit=20).objectives["admitted"]
        found, bound = (int(len(later.requests) - n) for n in (best.value, best.bound))
        found, gained = min(found, *refused), refused[1] - refused[2]
        shares = (f"{gained / max(1, refused[1] - n):.0%}" for n in dict.fromkeys((bound, found)))
        beside = f"{refused[0]} refused today, {refused[1]} by multipliers"
        beside += f", {bound} to {found} at best"
        yield f"Research year {seed}", beside, refused[2], f"{' to '.join(shares)} of the gap", took


def rows(data, scratch):
    if data is None:
        sys.exit("the suite `weigher` needs --data")
    yield from research_rows()
    yield from alibaba_rows(data / "alibaba-gpu-2023")
