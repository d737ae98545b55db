"""Clouds shaped like production ones, with nothing planted.

    python -m tests.fleets KIND HOSTS SEED > instance.json

Guests are unpinned, so `score` can judge a packing by plain arithmetic.
"""

import json
import random
import sys
from collections import Counter, defaultdict
from operator import itemgetter

import numpy as np

# name, share of the fleet, threads, GiB, local disk GB, watts
GENERATIONS = [
    ("gen1", 0.2, 48, 256, 1700, 310),
    ("gen2", 0.3, 80, 384, 3400, 420),
    ("gen3", 0.3, 128, 512, 3400, 530),
    ("gen4", 0.2, 192, 1024, 6900, 740),
]
ZONES = ["az1", "az2", "az3"]


def _fleet(size, ratio=4.0):
    hosts = []
    for name, share, threads, gib, disk, watts in GENERATIONS:
        for i in range(max(1, round(size * share))):
            hosts.append(
                {
                    "name": f"{name}-{i:04}",
                    "cost": watts,
                    "inventories": {
                        "VCPU": {"total": threads, "reserved": 4, "allocation_ratio": ratio},
                        "MEMORY_MB": {"total": 1024 * gib - 1900, "reserved": 12288},
                        "DISK_GB": disk,
                    },
                }
            )
    zones = [
        {"name": z, "hosts": [h["name"] for h in hosts[i::3]], "metadata": {"availability_zone": z}}
        for i, z in enumerate(ZONES)
    ]
    return hosts, zones


def _catalogue(rng):
    flavors, weights = [], []
    for vcpus, popularity in (
        (1, 5),
        (2, 10),
        (4, 10),
        (6, 2),
        (8, 7),
        (12, 2),
        (16, 4),
        (24, 1),
        (32, 1.5),
        (44, 0.4),
    ):
        for per_cpu, share in ((1, 1), (2, 3), (4, 4), (7.5, 1)):
            ram = int(1024 * per_cpu * vcpus)
            flavors.append(
                {
                    "name": f"v{vcpus}m{ram}",
                    "vcpus": vcpus,
                    "ram": ram,
                    "disk": rng.choice((20, 40, 80, 160)),
                }
            )
            weights.append(popularity * share * rng.uniform(0.5, 1.5))
    return flavors, weights


def _memory(hosts):
    return sum(
        h["inventories"]["MEMORY_MB"]["total"] - h["inventories"]["MEMORY_MB"]["reserved"]
        for h in hosts
    )


def private(
    size,
    seed,
    load=0.8,
    policies=("anti-affinity", "anti-affinity", "soft-anti-affinity", "affinity"),
):
    """Four generations priced in watts, three zones, forty flavors, and many small groups."""
    rng = random.Random(seed)
    hosts, zones = _fleet(size)
    flavors, weights = _catalogue(rng)
    budget, requests, groups = load * _memory(hosts), [], []
    while budget > 0:
        flavor, common, copies = rng.choices(flavors, weights)[0], {}, 1
        if rng.random() < 0.6:
            common["availability_zone"] = rng.choice(ZONES)
        if rng.random() < 0.5:
            common["boot_from_volume"] = True
        if policies and rng.random() < 0.14 and flavor["vcpus"] <= 16:
            policy = rng.choice(policies)
            copies = {
                "anti-affinity": rng.choice((3, 3, 5)),
                "soft-anti-affinity": rng.randint(4, 14),
                "affinity": 2,
            }[policy]
            common["group"] = f"g{len(groups)}"
            groups.append({"name": common["group"], "policy": policy})
        for _ in range(copies):
            budget -= flavor["ram"]
            requests.append({"name": f"vm{len(requests)}", "flavor": flavor["name"], **common})
    return {
        "format": 1,
        "hosts": hosts,
        "aggregates": zones,
        "flavors": flavors,
        "server_groups": groups,
        "requests": requests,
    }


def plain(size, seed):
    """The same without server groups."""
    return private(size, seed, policies=())


def full(size, seed):
    """More demand than memory, each guest worth its GiB, as a bill would have it."""
    cloud = private(size, seed, load=1.1)
    ram = {f["name"]: f["ram"] for f in cloud["flavors"]}
    for request in cloud["requests"]:
        request["value"] = ram[request["flavor"]] / 1024
    return cloud


def bespoke(size, seed):
    """No catalogue, as on Proxmox or VMware: most guests have a size of their own."""
    rng = random.Random(seed)
    hosts, _ = _fleet(size, ratio=2.0)
    budget, flavors = 0.75 * _memory(hosts), []
    while budget > 0:
        vcpus = rng.choice((1, 2, 2, 4, 4, 4, 6, 8, 8, 12, 16, 24))
        flavors.append(
            {
                "name": f"vm{len(flavors)}",
                "vcpus": vcpus,
                "ram": 512 * max(1, round(vcpus * rng.lognormvariate(1.7, 0.5))),
                "disk": round(rng.lognormvariate(4.0, 0.7)) + 8,
            }
        )
        budget -= flavors[-1]["ram"]
    return {
        "format": 1,
        "hosts": hosts,
        "flavors": flavors,
        "requests": [{"name": f["name"], "flavor": f["name"]} for f in flavors],
    }


def churn(size, seed, turnovers=3):
    """Arrivals and departures, with heavy-tailed lifetimes; the peak is about all of the memory."""
    cloud = private(size, seed, load=1.0 * turnovers, policies=("anti-affinity",))
    rng, spans = random.Random(seed), {}
    for request in cloud["requests"]:
        arrive = rng.randrange(100_000)
        life = 1 + int(rng.lognormvariate(10.0, 1.6))
        request["arrive"], request["depart"] = spans.setdefault(
            request.get("group", request["name"]), (arrive, arrive + life)
        )
    cloud["requests"].sort(key=lambda r: r["arrive"])
    return cloud


def running(size, seed):
    """Only servers, spread by free memory until the cloud was 80% full. `huge` fits nowhere."""
    cloud = private(size, seed, policies=("anti-affinity",))
    flavors, zone = {f["name"]: f for f in cloud["flavors"]}, _zones(cloud)
    names, members, cloud["servers"] = list(map(itemgetter("name"), cloud["hosts"])), {}, []
    free = np.array([capacity(host) for host in cloud["hosts"]]).T.copy()
    within = {z: np.array([z in (None, zone[name]) for name in names]) for z in (None, *ZONES)}
    for guest in cloud.pop("requests"):
        asks = np.array(usage(guest, flavors))
        fitting = (free >= asks[:, None]).all(axis=0) & within[guest.get("availability_zone")]
        apart = members.setdefault(guest["group"], []) if "group" in guest else []
        fitting[apart] = False
        if fitting[host := (free[1] * fitting).argmax()]:
            free[:, host] -= asks
            apart.append(host)
            cloud["servers"].append({**guest, "host": names[host]})
    cloud["flavors"].append({"name": "huge", "vcpus": 64, "ram": 1024 * 480, "disk": 40})
    return cloud


def capacity(host):
    records = (r if isinstance(r, dict) else {"total": r} for r in host["inventories"].values())
    return tuple(
        int((r["total"] - r.get("reserved", 0)) * r.get("allocation_ratio", 1)) for r in records
    )


def usage(guest, flavors):
    flavor = flavors[guest["flavor"]]
    return (
        flavor["vcpus"],
        flavor["ram"],
        0 if guest.get("boot_from_volume") else flavor.get("disk", 0),
    )


def _zones(cloud):
    return {
        host: a["metadata"]["availability_zone"]
        for a in cloud.get("aggregates", [])
        for host in a["hosts"]
    }


def score(instance, result):
    """A result's admitted value, soft misses and host cost. Raises ValueError if it is invalid."""
    hosts = {h["name"]: h for h in instance["hosts"]}
    flavors = {f["name"]: f for f in instance["flavors"]}
    requests = {r["name"]: r for r in instance.get("requests", [])}
    policy = {g["name"]: g["policy"] for g in instance.get("server_groups", [])}
    zone = _zones(instance)
    if sorted(p["request"] for p in result["placements"] + result["rejected"]) != sorted(requests):
        raise ValueError("placements and rejected do not list every request once")
    guests, members = defaultdict(list), defaultdict(Counter)
    for guest, host in [(s, s["host"]) for s in instance.get("servers", [])] + [
        (requests[p["request"]], p["host"]) for p in result["placements"]
    ]:
        if guest.get("availability_zone", zone.get(host)) != zone.get(host):
            raise ValueError(f"{guest['name']} is outside its zone")
        guests[host].append(guest)
        if "group" in guest:  # members of a group share one lifetime
            members[guest["group"]][host] += 1
    for host, held in guests.items():
        for row, free in enumerate(capacity(hosts[host])):
            asks = [(g, usage(g, flavors)[row]) for g in held]
            for _, amount in sorted(
                [(g.get("arrive", 0), n) for g, n in asks]
                + [(g["depart"], -n) for g, n in asks if "depart" in g]
            ):
                free -= amount
                if free < 0:
                    raise ValueError(f"{host} is over its {list(hosts[host]['inventories'])[row]}")
    misses = 0
    for group, on in members.items():
        if (policy[group] == "affinity" and len(on) > 1) or (
            policy[group] == "anti-affinity" and max(on.values()) > 1
        ):
            raise ValueError(f"group {group} is broken")
        misses += (on.total() - len(on)) * (policy[group] == "soft-anti-affinity")
    return (
        sum(requests[p["request"]].get("value", 1) for p in result["placements"]),
        misses,
        sum(hosts[h].get("cost", 1) for h in guests),
    )


KINDS = {
    "private": private,
    "plain": plain,
    "full": full,
    "bespoke": bespoke,
    "churn": churn,
    "running": running,
}

if __name__ == "__main__":
    json.dump(KINDS[sys.argv[1]](int(sys.argv[2]), int(sys.argv[3])), sys.stdout)
