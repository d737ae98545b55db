"""The CPU ratio that `report` advises on the first half of a month of Bitbrains' real load.

A scheduler then fills hosts up to it, and the second half of the trace judges them by arithmetic.
"""

import sys

import numpy as np

import planner
from tests.benchmarks.bitbrains import CPUS, MONTHS, booted, overloaded, read_month

COLUMNS = "Month", "Ratio", "Policy", "Hosts", "Allocated", "In order", "Shuffled"
SHUFFLES = 4


def filled(month, ratio, policy, order):
    """Each VM's host, on the largest fleet that the VMs can fill."""
    sizes = list(zip(month.vcpus.tolist(), month.ram.tolist(), strict=True))
    inventories = {"VCPU": {"total": CPUS, "allocation_ratio": ratio}, "MEMORY_MB": 512 * 1024}
    hosts = int(month.vcpus.sum() // (CPUS * ratio))
    fleet = {
        "hosts": [{"name": "host", "count": hosts, "inventories": inventories}],
        "flavors": [{"name": f"c{c}m{m}", "vcpus": c, "ram": m} for c, m in sorted(set(sizes))],
        "requests": [{"name": f"vm{n}", "flavor": "c{}m{}".format(*sizes[n])} for n in order],
    }
    return {p.request: p.host for p in planner.simulate(fleet, policy=policy).placements}


def rows(data, scratch):
    if not data:
        sys.exit("the suite ratios needs --data")
    for name, file in MONTHS.items():
        month = read_month(data / "bitbrains" / file)
        half, count = month.cpus_used.shape[1] // 2, len(month.vcpus)
        [pool] = planner.cloud_report(booted(month, half), time_limit=15).ratios
        later, random = np.nan_to_num(month.cpus_used[:, half:]), np.random.default_rng(0)
        orders = [range(count), *(random.permutation(count) for _ in range(SHUFFLES))]
        safe = pool.cpu.safe
        for label, ratio in ("advised", safe), ("next", safe + 0.25), ("today", pool.cpu.today):
            for policy in "nova-pack", "nova":
                runs = [filled(month, ratio, policy, order) for order in orders]
                in_order, *shuffled = (overloaded(homes, later).mean() for homes in runs)
                hosts = len(set(runs[0].values()))
                held = sum(month.vcpus[int(vm[2:])] for vm in runs[0]) / (hosts * CPUS * ratio)
                figures = f"{held:.0%}", f"{in_order:.2%}", f"{max(shuffled):.2%}"
                yield name, f"{ratio:g}, {label}", f"`{policy}`", hosts, *figures
