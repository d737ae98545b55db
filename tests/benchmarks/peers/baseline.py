"""A specialised solver for the `private`, `plain` and `bespoke` clouds of `tests/fleets.py`.

An integer model picks the cheapest hosts whose pooled capacity holds the demand, which is a bound.
baseline.cpp then packs them; if it cannot, the next cheapest set is tried. Soft anti-affinity is
taken as hard. It needs g++.
"""

import subprocess
from collections import defaultdict
from pathlib import Path

from ortools.sat.python import cp_model

from tests import fleets


def capacity(host):
    """Memory is rounded down to 512 MiB, of which every flavor here is a multiple."""
    cpus, memory, disk = fleets.capacity(host)
    return cpus, memory // 512 * 512, disk


def cheapest_hosts(classes, units, least):
    """`classes` maps (cost, capacity, zone) to hosts; `units` are (usage, zone, group)."""
    model = cp_model.CpModel()
    opened = {key: model.new_int_var(0, len(hosts), "") for key, hosts in classes.items()}
    for zone in {-1, *(key[2] for key in classes)}:
        for row in range(3):
            supply = sum(key[1][row] * n for key, n in opened.items() if zone in (-1, key[2]))
            model.add(supply >= sum(usage[row] for usage, asked, _ in units if zone in (-1, asked)))
    cost = sum(key[0] * n for key, n in opened.items())
    model.add(cost >= least)
    model.minimize(cost)
    solver = cp_model.CpSolver()
    solver.parameters.max_time_in_seconds = 1
    solver.solve(model)
    hosts = [(key, host) for key, n in opened.items() for host in classes[key][: solver.value(n)]]
    return round(solver.objective_value), round(solver.best_objective_bound), hosts


def solve(cloud, budget):
    zones = {a["name"]: i for i, a in enumerate(cloud.get("aggregates", []))}
    zone_of = {host: zones[a["name"]] for a in cloud.get("aggregates", []) for host in a["hosts"]}
    flavors = {f["name"]: f for f in cloud["flavors"]}
    policy = {g["name"]: g["policy"] for g in cloud.get("server_groups", [])}
    group_number = {name: i for i, name in enumerate(policy)}
    classes, together, units = defaultdict(list), defaultdict(list), []
    for host in cloud["hosts"]:
        classes[host["cost"], capacity(host), zone_of.get(host["name"], -1)].append(host["name"])
    for request in cloud["requests"]:
        together[
            request["group"] if policy.get(request.get("group")) == "affinity" else request["name"]
        ].append(request)
    for first, *others in together.values():
        flavor, n = flavors[first["flavor"]], 1 + len(others)
        usage = (
            n * flavor["vcpus"],
            n * flavor["ram"],
            0 if first.get("boot_from_volume") else n * flavor["disk"],
        )
        units.append(
            (
                usage,
                zones.get(first.get("availability_zone"), -1),
                -1 if others else group_number.get(first.get("group"), -1),
            )
        )
    bound, cost = None, -1
    for _ in range(12):
        cost, proven, hosts = cheapest_hosts(classes, units, cost + 1)
        bound = bound or proven
        rows = [
            (len(hosts), len(units), len(policy)),
            *((*key[1], key[2]) for key, _ in hosts),
            *((*u, z, g) for u, z, g in units),
        ]
        done = subprocess.run(
            [budget, "1"],
            input="\n".join(" ".join(map(str, row)) for row in rows),
            capture_output=True,
            text=True,
        )
        if done.returncode == 0:
            seats = zip(together.values(), map(int, done.stdout.split()), strict=False)
            return {
                "placements": [
                    {"request": r["name"], "host": hosts[h][1]} for unit, h in seats for r in unit
                ],
                "rejected": [],
            }, bound
    return None, bound


def build(folder):
    """The path of the compiled search."""
    source, program = Path(__file__).with_suffix(".cpp"), folder / "search"
    subprocess.run(["g++", "-O2", "-std=c++20", "-o", program, source], check=True)
    return program
