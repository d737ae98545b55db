"""`planner regret --fleet` for three policies on the research cloud's year, at two services."""

import lzma
from pathlib import Path

from instances.formats.fleet import FEWEST_ORDERS
from instances.formats.json_file import read_json
from tests.benchmarks.measure import planner

COLUMNS = (
    "Service",
    "Policy",
    "Hosts",
    "Cost",
    "Optimum's hosts",
    "Optimum's cost",
    "Gap",
    "Orders",
    "Seconds",
)
CLOUD = Path(__file__).parent / "research-cloud"
PACK = ",".join(f"{name}_weight_multiplier=-1" for name in ("ram", "cpu", "disk"))
POLICIES = {
    "`nova.conf`, which spreads": "",
    "with memory, CPU and disk multipliers of -1": f":{PACK}",
    "and with `host_subset_size = 1` in place of 3": f":{PACK},host_subset_size=1",
}


def between(*ends):
    return " to ".join(dict.fromkeys(f"{end:,}" for end in ends))


def year(scratch):
    instance = scratch / "year.json"
    instance.write_bytes(lzma.decompress((CLOUD / "cloud-history.json.xz").read_bytes()))
    return instance


def rows(data, scratch):
    instance = year(scratch)
    yield from at_service(instance, scratch / "today.json", "--fleet", "--time-limit", 60)
    yield from at_service(instance, scratch / "all.json", "--service", 1, "--time-limit", 30)


def at_service(instance, output, *flags):
    policies = (f"--policy={CLOUD / 'nova.conf'}{options}" for options in POLICIES.values())
    took = planner("regret", instance, *policies, *flags, "-o", output)
    for label, entry in zip(POLICIES, read_json(output)["policies"], strict=True):
        fleet = entry["fleet_needed"]
        hosts, runs = fleet["spread"]["hosts"], fleet["runs"]
        ends = f" ({between(hosts['least'], hosts['most'])})" * (len(runs) >= FEWEST_ORDERS)
        gaps = [run[f"best_{n}"] / run[f"bound_{n}"] - 1 for run in runs for n in ("hosts", "cost")]
        yield (
            f"{fleet['service']:.1%}",
            label,
            f"{hosts['median']}{ends}",
            fleet["cost"],
            between(fleet["bound_hosts"], fleet["best_hosts"]),
            between(fleet["bound_cost"], fleet["best_cost"]),
            f"{max(gaps):.1%}",
            len(runs),
            round(took.seconds),
        )
