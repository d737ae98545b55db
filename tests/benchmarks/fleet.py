"""`planner regret --fleet` for three policies, on the research cloud's year."""

import lzma
from pathlib import Path

from instances.formats.json_file import read_json
from tests.benchmarks.measure import planner

COLUMNS = "Policy", "Hosts", "Cost", "Optimum's hosts", "Optimum's cost", "Gap", "Orders", "Seconds"
CLOUD = Path(__file__).parent / "research-cloud"
POLICIES = CLOUD / "nova.conf", "nova-pack", "best-fit"


def between(*ends):
    return " to ".join(dict.fromkeys(f"{end:,}" for end in ends))


def rows(data, scratch):
    instance, output = scratch / "year.json", scratch / "regret.json"
    instance.write_bytes(lzma.decompress((CLOUD / "cloud-history.json.xz").read_bytes()))
    policies = (word for policy in POLICIES for word in ("--policy", policy))
    took = planner("regret", instance, *policies, "--fleet", "--time-limit", 110, "-o", output)
    for entry in read_json(output)["policies"]:
        fleet = entry["fleet_needed"]
        hosts, runs = fleet["spread"]["hosts"], fleet["runs"]
        gaps = [run[f"best_{n}"] / run[f"bound_{n}"] - 1 for run in runs for n in ("hosts", "cost")]
        yield (
            f"`{Path(entry['policy']).name}`",
            f"{hosts['median']} ({between(hosts['least'], hosts['most'])})",
            fleet["cost"],
            between(fleet["bound_hosts"], fleet["best_hosts"]),
            between(fleet["bound_cost"], fleet["best_cost"]),
            f"{max(gaps):.1%}",
            len(runs),
            round(took.seconds),
        )
