"""`planner moves --reclaim` during the research cloud's year, and the 30 days that follow it."""

import json
import lzma
from dataclasses import replace

import planner
from tests.benchmarks.fleet import CLOUD

COLUMNS = (
    *("Month", "Seed", "Boots", "Refused with no plan"),
    *("Default: hosts off", "Refused", "`--reserve none`: hosts off", "Refused"),
)
SEEDS, MONTHS = (101, 102, 103), (6, 8, 10)
MONTH, DAY, SECONDS = 730, 24, 60  # The year counts in hours.
POLICY = CLOUD / "nova.conf"
CPU_TRAITS = {
    "bdw": "AVX AVX2 INTEL_VMX",
    "clx": "AVX AVX2 INTEL_VMX AVX512F AVX512VNNI",
    "milan": "AVX AVX2 AMD_SVM SSE4A SHA",
    "genoa": "AVX AVX2 AMD_SVM SSE4A SHA AVX512F AVX512VNNI",
}


def year():
    document = json.loads(lzma.decompress((CLOUD / "cloud-history.json.xz").read_bytes()))
    for host in document["hosts"]:
        traits = CPU_TRAITS.get(host["name"].split("-")[0], "").split()
        host["traits"] = [*host.get("traits", ()), *(f"HW_CPU_X86_{name}" for name in traits)]
    return planner.load(document)


def refusals(cloud, whole, coming, seed):
    """Only a request can depart, so each server first boots again on the host that it has."""
    named = whole.request_named
    running = [
        replace(named[server.name], arrive=0, only_hosts=frozenset([server.placement.host]))
        for server in cloud.servers
    ]
    running.sort(key=lambda guest: -guest.demand.flavor.vcpus)
    again = replace(cloud, servers=(), requests=(*running, *coming))
    return len(planner.simulate(again, POLICY, seed=seed).rejected)


def rows(data, scratch):
    whole = year()
    for seed in SEEDS:
        replay = planner.simulate(whole, POLICY, seed=seed)
        for month in MONTHS:
            now = month * MONTH
            cloud = planner.cloud_at(whole, replay, now)
            coming = [r for r in whole.requests if now < r.arrive <= now + 30 * DAY]
            row = [month, seed, len(coming), refusals(cloud, whole, coming, seed)]
            for reserve in (None, "none"):
                options = {"policy": POLICY, "time_limit": SECONDS, "seed": seed}
                found = planner.moves(cloud, reclaim=True, reserve=reserve, **options)
                row += len(found.emptied), refusals(found.after, whole, coming, seed)
            yield row
