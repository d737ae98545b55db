"""`planner tune` on generated clouds with MIG and SR-IOV."""

from instances.formats.json_file import read_json
from tests.benchmarks.measure import planner

COLUMNS = "Seed", "Advice", "Regret before", "Regret after", "Removed", "Better / worse"
COLUMNS += ("Deviation of loads",)


def span(interval, form="g"):
    return " to ".join(dict.fromkeys(format(interval[end], form) for end in ("low", "high")))


def regret(score):
    least, most = score["least_regret"]["low"], score["most_regret"]["high"]
    return f"{span(score['regret'])} ({least} to {most})"


def advice(report):
    if not report["improved"]:
        return "none"
    advised = report["candidates"][report["advice"]]
    return advised["kind"] + " (a proposal)" * advised["is_proposal"]


def rows(data, scratch):
    instance, output = scratch / "cloud.json", scratch / "tuned.json"
    for seed in (0, 1):
        planner("generate", "--hosts", 20, "--seed", seed, "-o", instance)
        planner("tune", instance, "-o", output)
        report = read_json(output)
        sides = report["before"], report["after"]
        yield (
            seed,
            advice(report),
            *map(regret, sides),
            span(report["share_removed"], ".0%") if report["share_removed"] else "none",
            f"{report['test']['better']} / {report['test']['worse']}",
            " to ".join(f"{side['means']['imbalance']:.1%}" for side in sides),
        )
