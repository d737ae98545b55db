"""Years in which the research cloud's mix of guests grows in some way, and their first months.

Nothing here is a random walk or a regression. Guests arrive in batches, at a rate with a trend,
weekends and lasting surges, and each stays as long as one of the research cloud's did.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from tests.research_years import HOURS_IN_A_MONTH, shipped_year

MONTH, POOLS = HOURS_IN_A_MONTH, ("general", "gpu", "nfv")
_CLASS = "aggregate_instance_extra_specs:class"
_EARLIER_MONTHS, _MONTHS_OF_A_SURVIVOR = 30, 12

# The rate of arrivals in month m, for a pace p and a month k in which something changes.
SHAPES = {
    "compound": lambda m, p, k: (1 + p) ** m,
    "steady": lambda m, p, k: np.maximum(1 + 1.5 * p * m, 0.05),
    "flat": lambda m, p, k: np.ones_like(m),
    "shrinking": lambda m, p, k: (1 - p) ** np.maximum(m, -6),
    "levels off": lambda m, p, k: 2 / (1 + np.exp(-5 * p * (m - k + 6))),
    "speeds up": lambda m, p, k: 1.01**m * (1 + p) ** np.maximum(m - k, 0),
    "seasonal": lambda m, p, k: (1 + p / 2) ** m * (1 + 0.2 * np.sin((m - k) * np.pi / 6)),
}
RECORDS = "whole", "starts empty", "purged"


class Year(NamedTuple):
    shape: str
    record: str
    flavor: np.ndarray
    arrive: np.ndarray
    depart: np.ndarray

    def demand(self, pool, resource, month):
        key = {"VCPU": "vcpus", "MEMORY_MB": "ram"}[resource]
        size = np.array([f[key] * (f["extra_specs"][_CLASS] == pool) for f in _mix()[0]])
        running = (self.arrive <= month * MONTH) & (month * MONTH < self.depart)
        return size[self.flavor[running]].sum()

    def imported(self, month, fill=0.6):
        """The file that an import with `--history` writes in this month, with times in hours."""
        flavors, end, requests, servers = _mix()[0], month * MONTH, [], []
        kept_from = 3 * MONTH if self.record == "purged" else 0
        for n in np.flatnonzero((self.arrive <= end) & (self.depart > kept_from)):
            flavor, arrive, depart = flavors[self.flavor[n]], self.arrive[n], self.depart[n]
            guest = {"name": f"vm-{n}", "flavor": flavor["name"]}
            if depart <= end:
                requests.append(guest | {"arrive": max(arrive, 0), "depart": depart})
                continue
            if arrive >= 0:
                requests.append(guest | {"arrive": arrive})
                guest = guest | {"request": guest["name"]}
            servers.append(guest | {"host": f"{flavor['extra_specs'][_CLASS]}-{n % 4 + 1}"})

        def hosts(pool):
            sizes = {r: int(self.demand(pool, r, month) / fill / 4) for r in ("VCPU", "MEMORY_MB")}
            sizes = {"VCPU": 2 * sizes["VCPU"] + 512, "MEMORY_MB": sizes["MEMORY_MB"] + 2**21}
            return {"name": pool, "count": 4, "traits": [_trait(pool)], "inventories": sizes}

        def plain(flavor):
            specs = {f"trait:{_trait(flavor['extra_specs'][_CLASS])}": "required"}
            return {key: flavor[key] for key in ("name", "vcpus", "ram")} | {"extra_specs": specs}

        return {
            "hosts": [*map(hosts, POOLS)],
            "aggregates": [{"name": pool, "hosts": [pool]} for pool in POOLS],
            "flavors": [*map(plain, flavors)],
            "servers": servers,
            "requests": requests,
            "history": {"requests": len(requests), "end": end, "day": 24},
        }


def _trait(pool):
    return f"CUSTOM_{pool.upper()}"


@cache
def _mix():
    """The flavors, and for each boot its flavor, its stay so far, and whether it still ran."""
    year = shipped_year()
    index = {flavor["name"]: n for n, flavor in enumerate(year["flavors"])}
    boots = [
        (index[r["flavor"]], r.get("depart", 12 * MONTH) - r["arrive"]) for r in year["requests"]
    ]
    stayed = ["depart" not in request for request in year["requests"]]
    return year["flavors"], *np.array(boots).T, np.array(stayed)


def growing_year(seed, scale=1.0):
    """Seeds take the shapes and the records in turn. At `scale` 1, about 1,250 boot a month."""
    rng, (_, flavors, stays, stayed) = np.random.default_rng(seed), _mix()
    shape, record = [*SHAPES][seed % len(SHAPES)], RECORDS[seed % len(RECORDS)]
    days = np.arange(0 if record == "starts empty" else -_EARLIER_MONTHS * 30, 366)
    trend = SHAPES[shape](days * 24 / MONTH, rng.uniform(0.02, 0.08), rng.uniform(3, 10))
    surges, memory, noise = np.zeros(len(days)), rng.uniform(0.8, 0.98), rng.uniform(0.05, 0.3)
    for day in range(1, len(days)):
        surges[day] = memory * surges[day - 1] + rng.normal(0, noise * np.sqrt(1 - memory**2))
    batch = rng.uniform(1, 3)
    rate = scale * 41 / batch * trend * np.exp(surges) * np.where(days % 7 < 5, 1.2, 0.5)
    when = np.repeat(days, rng.poisson(rate))
    when, like = 24 * (when + rng.random(len(when))), rng.integers(len(flavors), size=len(when))
    more = stayed[like] * rng.exponential(_MONTHS_OF_A_SURVIVOR * MONTH, len(when))
    copies = rng.geometric(1 / batch, len(when))
    guests = flavors[like].astype(int), when, when + np.maximum(stays[like], 1) + more
    return Year(shape, record, *(np.repeat(own, copies) for own in guests))
