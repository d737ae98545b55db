"""`planner tune --max-changes 1` on the research cloud's year."""

from instances.formats.json_file import read_json
from tests.benchmarks.fleet import CLOUD, year
from tests.benchmarks.measure import planner

COLUMNS = "Seed", "Advice", "Refused", "Better / worse", "Fatal losses"
COLUMNS += "Trials", "Seconds"
SEEDS = 101, 102, 103


def refused(risk):
    return sum(entry["refused"] for entry in risk["refusals"])


def advice(candidate):
    if candidate["kind"] != "multipliers":
        return candidate["kind"]
    [(name, change)] = candidate["changes"].items()
    return f"`{name} = {change['after']:g}`"


def rows(data, scratch):
    instance, output = year(scratch), scratch / "tuned.json"
    for seed in SEEDS:
        options = "--policy", CLOUD / "nova.conf", "--max-changes", 1, "--seed", seed
        took = planner("tune", instance, *options, "-o", output)
        report = read_json(output)
        present, best = report["present_risk"], report["candidates"][report["advice"] or 0]
        yield (
            seed,
            advice(best) if report["improved"] else "none",
            f"{refused(present):g} → {refused(best):g}",
            f"{best['test']['better']} / {best['test']['worse']}",
            " → ".join(str(len(side["losses_not_survived"])) for side in (present, best)),
            report["trials"],
            round(took.seconds),
        )
