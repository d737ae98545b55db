"""`planner capacity` and `planner failures` on 1,000 half-full hosts."""

from instances.formats.json_file import read_json
from tests.benchmarks.measure import planner

COLUMNS = "Question", "Answer", "Time", "Memory"


def rows(data, scratch):
    instance, output = scratch / "instance.json", scratch / "answer.json"
    planner("generate", "--hosts", 1000, "--running", 0.5, "-o", instance)
    flavors = [f"--flavor={flavor['name']}" for flavor in read_json(instance)["flavors"][:12]]
    run = planner("capacity", instance, *flavors, "--workers", 2, "-o", output)
    proven = sum(answer["status"] == "optimal" for answer in read_json(output)["flavors"])
    yield "Headroom for 12 flavors", f"{proven} proven", *run.cells()

    run = planner("failures", instance, "--workers", 2, "-o", output, exit_codes=(0, 1, 3))
    report = read_json(output)
    tried = f"{report['cases'] - report['untried']:,} of {report['cases']:,} tried"
    yield "Every single-host failure", tried, *run.cells()
