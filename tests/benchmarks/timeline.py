"""A month of arrivals and departures: Huawei-East-1 on a fleet where Nova rejects some."""

from instances.files import read_json
from tests.benchmarks.measure import gap, planner

COLUMNS = "Command", "Admitted / bound", "Rejected", "Peak hosts", "Time", "Memory"

FLEET = "--hosts", 32, "--cpus", 80, "--memory-gb", 180
COMMANDS = ("simulate", "--policy", "nova"), ("solve", "--time-limit", "90", "--workers", "2")


def rows(data, scratch):
    if data is None:
        return
    instance, output = scratch / "month.json", scratch / "result.json"
    trace = data / "huawei-east-1" / "Huawei-East-1-lt.csv"
    planner("import", "huawei-east-1", trace, *FLEET, "-o", instance)
    for command in COMMANDS:
        run = planner(*command, instance, "-o", output)
        planner("verify", instance, output)
        result = read_json(output)
        admitted = result["objectives"]["admitted"]
        figure = admitted["value"] if admitted["bound"] is None else gap(admitted)
        counts = len(result["rejected"]), result["peak_hosts"]
        yield f"`{' '.join(command)}`", figure, *counts, *run.cells()
