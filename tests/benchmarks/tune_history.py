"""`planner tune --max-changes 1` on the research cloud's year."""

import lzma

from instances.formats.json_file import read_json
from tests.benchmarks.fleet import CLOUD
from tests.benchmarks.measure import planner

COLUMNS = "Change", "Admitted", "Better / worse", "Hosts needed", "Peak load", "Losses not survived"


def table(report):
    def row(label, means, test, risk):
        fleet, losses = risk["fleet_needed"]["hosts"], risk["losses_not_survived"]
        load = f"{risk['hottest_host']['load']:.0%}"
        losses = "unknown" if losses is None else len(losses)
        return label, round(means["admitted"]), test, fleet or "unknown", load, losses

    yield row("None", report["before"]["means"], "", report["present_risk"])
    for found in report["candidates"]:
        [(name, change)] = found["changes"].items()
        test = f"{found['test']['better']} / {found['test']['worse']}"
        yield row(f"`{name} = {change['after']}`", found["means"], test, found)


def rows(data, scratch):
    instance, output = scratch / "year.json", scratch / "tuned.json"
    instance.write_bytes(lzma.decompress((CLOUD / "cloud-history.json.xz").read_bytes()))
    planner("tune", instance, "--policy", CLOUD / "nova.conf", "--max-changes", 1, "-o", output)
    yield from table(read_json(output))
