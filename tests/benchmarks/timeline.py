"""A month of arrivals and departures: Huawei-East-1 on a fleet where Nova rejects some."""

from instances.formats.json_file import read_json
from tests.benchmarks import instances
from tests.benchmarks.measure import gap, planner

COLUMNS = "Command", "Admitted / bound", "Rejected", "Peak hosts", "Time", "Memory"

COMMANDS = ("simulate", "--policy", "nova"), ("solve", "--time-limit", "90", "--workers", "2")


def rows(data, scratch):
    if data is None:
        return
    instance, output = instances.east_1(data, scratch), scratch / "result.json"
    for command in COMMANDS:
        run = planner(*command, instance, "-o", output)
        planner("verify", instance, output)
        result = read_json(output)
        admitted = result["objectives"]["admitted"]
        figure = admitted["value"] if admitted["bound"] is None else gap(admitted)
        counts = len(result["rejected"]), result["peak_hosts"]
        yield f"`{' '.join(command)}`", figure, *counts, *run.cells()
