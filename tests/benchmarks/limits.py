"""Short time limits on a cloud of 16,000 flavors, regret intervals, and a second worker."""

import math
import time
from statistics import median

import planner as api
from instances.formats.json_file import read_json
from solvers.budget import Budget
from solvers.exact.driver import solve
from solvers.exact.local_search.precompile import load_now
from tests import fleets
from tests.benchmarks import instances
from tests.benchmarks.measure import gap, planner

COLUMNS = "Check", "Result"
SEED = 101


def volume_bound(cloud):
    """The cost of the demand for memory, in fractions of the cheapest hosts."""
    need, cost = sum(flavor["ram"] for flavor in cloud["flavors"]), 0
    for host in sorted(cloud["hosts"], key=lambda host: host["cost"] / fleets.capacity(host)[1]):
        share = min(1, need / fleets.capacity(host)[1])
        need, cost = need - share * fleets.capacity(host)[1], cost + share * host["cost"]
    return math.ceil(cost)


def short_limits(scratch):
    instance, output = instances.fleet(scratch, "bespoke", 1000, SEED), scratch / "result.json"
    for seconds in (1, 2, 4, 6):
        run = planner("solve", instance, "--time-limit", seconds, "--workers", 2, "-o", output)
        checking = planner("verify", instance, output)
        cost = read_json(output)["objectives"]["host_cost"]
        yield (
            f"`bespoke 1000`, limit {seconds} s",
            f"{run.seconds:.1f} s, where `verify` alone takes {checking.seconds:.1f} s; "
            f"cost {gap(cost)}; volume bound {volume_bound(read_json(instance)):,}",
        )


def regret(scratch):
    instance, output = instances.fleet(scratch, "private", 200, SEED), scratch / "regret.json"
    run = planner("regret", instance, "--time-limit", 30, "--workers", 2, "-o", output)
    policies = read_json(output)["policies"]
    widest = max(r["high"] - r["low"] for policy in policies for r in policy["regret"].values())
    summary = f"{len(policies)} policies in {run.seconds:.1f} s; widest interval {widest:,}"
    return "`regret` on `private 200`, limit 30 s", summary


def seconds_to_admit(cloud, share, workers, seed):
    """Until the value admitted is within this share of its bound."""

    def watch(progress):
        if progress.objective == "admitted" and progress.value >= progress.bound * (1 - share):
            reached.append(time.monotonic() - budget.started)
            budget.stop()

    reached, budget = [], Budget(45, workers, seed, on_progress=watch)
    solve(cloud, budget)
    return min(reached, default=math.inf)


def second_worker(data, scratch):
    load_now()
    cloud = api.load(instances.alibaba_overloaded(data, scratch, "gpuspec33"))
    one, two = (
        median(seconds_to_admit(cloud, 0.007, workers, seed) for seed in range(3))
        for workers in (1, 2)
    )
    summary = f"one worker {one:.1f} s, two {two:.1f} s: {one / two:.1f} times sooner"
    return "Alibaba at 130%, `gpuspec33`, to within 0.7%; median of three seeds", summary


def rows(data, scratch):
    yield from short_limits(scratch)
    yield regret(scratch)
    if data:
        yield second_worker(data, scratch)
