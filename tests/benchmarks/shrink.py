"""`planner counterexample` on 200 generated hosts."""

from instances.formats.json_file import read_json
from tests.benchmarks.measure import planner

COLUMNS = "Seed", "Requests", "Hosts left", "Requests left", "Time", "Memory"


def rows(data, scratch):
    whole, small = scratch / "whole.json", scratch / "small.json"
    for seed in range(3):
        planner("generate", "--hosts", 200, "--seed", seed, "-o", whole)
        run = planner("counterexample", whole, "--workers", 2, "-o", small)
        left = (len(read_json(small)[kind]) for kind in ("hosts", "requests"))
        yield seed, len(read_json(whole)["requests"]), *left, *run.cells()
