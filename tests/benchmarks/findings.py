"""The regret of every policy on four instances, by the commands that docs/findings.md shows."""

import re
import subprocess
import sys
from pathlib import Path

from instances.formats.json_file import read_json

PAGE = Path(__file__).parents[2] / "docs" / "findings.md"
INSTANCES = {
    "mig": "MIG and SR-IOV",
    "c1": "Huawei C1",
    "alibaba": "Alibaba",
    "east": "Huawei-East-1",
}
COLUMNS = "Policy", *INSTANCES.values()


def span(low, high):
    return f"{low:,}" if low == high else f"{low:,} to {high:,}"


def cell(entry):
    """Where nothing is rejected, host cost tells policies apart."""
    lost = span(**entry["regret"]["admitted"])
    return lost if entry["rejected"] else f"{lost}; cost {span(**entry['regret']['host_cost'])}"


def rows(data, scratch):
    if data is None:
        sys.exit("the suite `findings` needs --data")
    (scratch / "data").symlink_to(data.resolve())
    script = "\n".join(re.findall(r"```sh\n(.*?)```", PAGE.read_text(), re.DOTALL))
    prelude = 'planner() { "$0" -m planner "$@"; }\n'
    command = ["bash", "-ec", prelude + script, sys.executable]
    subprocess.run(command, cwd=scratch, stdout=sys.stderr, check=True)
    reports = [read_json(scratch / f"{name}-regret.json") for name in INSTANCES]
    best = (report["optimum"]["objectives"]["admitted"] for report in reports)
    yield "Optimum admits", *(span(found["value"], found["bound"]) for found in best)
    for entries in zip(*(report["policies"] for report in reports), strict=True):
        name = entries[0]["policy"].partition(":")[0]
        yield "Tuned Nova" if name.endswith(".conf") else f"`{name}`", *map(cell, entries)
    tunings = (read_json(scratch / f"{name}-tune.json") for name in INSTANCES)
    yield "Tuning beat noise", *("yes" if tuning["improved"] else "no" for tuning in tunings)
