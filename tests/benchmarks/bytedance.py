"""`planner moves --fit` on ByteDance's two production snapshots."""

import gzip
import json
import random

from instances.formats.json_file import read_json
from tests.benchmarks.measure import gap, planner

COLUMNS = "Snapshot", "Question", "Before", "Value / bound", "Time", "Memory"
SNAPSHOTS = {
    "medium": ("reset_vm_pm_id_clear2", "c16m32", 37, "57 / 9 in 60 s"),
    "large": ("reset_vm_pm_id_clear_big2", "c16m64", 503, "no plan in 60 s"),
}
SEEDS, REMOVED = (101, 102, 103), 10


def measured(instance, question):
    output = instance.with_suffix(".plan.json")
    run = planner("moves", instance, *question.split(), "-o", output)
    planner("verify", instance, output)
    name, first = next(iter(read_json(output)["objectives"].items()))
    return f"`{name}` {gap(first)}", *run.cells()


def rows(data, scratch):
    for name, (file, flavor, count, before) in SNAPSHOTS.items():
        source, instance = scratch / f"{file}.json", scratch / f"{name}.json"
        source.write_bytes(gzip.decompress((data / "bytedance" / f"{file}.json.gz").read_bytes()))
        planner("import", "bytedance", source, "-o", instance)
        question, whole = f"--fit {flavor} --count {count}", read_json(instance)
        yield name, f"`{question}`", before, *measured(instance, question)
        most = f"--fit {flavor} --count max --max-moves 50"
        yield name, f"`{most}`", "", *measured(instance, most)
        for seed in SEEDS:
            gone = random.Random(seed).sample(whole["servers"], REMOVED)
            servers = [server for server in whole["servers"] if server not in gone]
            instance.write_text(json.dumps(whole | {"servers": servers}))
            yield f"{name}, seed {seed}", f"`{question}`", "", *measured(instance, question)
