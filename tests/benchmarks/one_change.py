"""`planner tune --max-changes 1` on the research cloud's year."""

from instances.formats.json_file import read_json
from tests.benchmarks.fleet import CLOUD, year
from tests.benchmarks.measure import planner

COLUMNS = "Seed", "Advice", "Refused", "Better / worse", "Hosts needed", "New fatal losses"
COLUMNS += "Trials", "Seconds"
SEEDS = 101, 102, 103


def refused(risk):
    return sum(entry["refused"] for entry in risk["refusals"])


def rows(data, scratch):
    instance, output = year(scratch), scratch / "tuned.json"
    for seed in SEEDS:
        options = "--policy", CLOUD / "nova.conf", "--max-changes", 1, "--seed", seed
        took = planner("tune", instance, *options, "-o", output)
        report = read_json(output)
        present, best = report["present_risk"], report["candidates"][0]
        [(name, change)] = best["changes"].items()
        yield (
            seed,
            f"`{name} = {change['after']:g}`" if report["improved"] else "none",
            f"{refused(present)} → {refused(best)}",
            f"{best['test']['better']} / {best['test']['worse']}",
            " → ".join(str(side["fleet_needed"]["hosts"]) for side in (present, best)),
            len(best["losses_no_longer_survived"]),
            report["trials"],
            round(took.seconds),
        )
