"""A month of five-minute samples for 10,000 servers: the import, and `report` with and without."""

import json
from uuid import UUID

import numpy as np

from tests import fleets
from tests.benchmarks.measure import planner

COLUMNS = "Command", "Time", "Memory"
SERVERS, HOSTS, DAYS = 10_000, 580, 30
START, STEP, DAY = 1_767_225_600, 300, 288


def cloud():
    document = fleets.running(HOSTS, 1)
    servers = document["servers"][:SERVERS]
    assert len(servers) == SERVERS
    document["servers"] = [s | {"id": str(UUID(int=n))} for n, s in enumerate(servers)]
    return document


def digits(numbers, width):
    return (numbers[:, None] // 10 ** np.arange(width)[::-1] % 10 + ord("0")).astype(np.uint8)


def write_usage(document, path):
    """Each server has its own level and daily peak, with noise. Rows are in order of time.

    They have one width, so that numpy can write 86 million of them in seconds.
    """
    rng, flavors = np.random.default_rng(1), {f["name"]: f for f in document["flavors"]}
    servers = document["servers"]
    vcpus, ram = (
        np.array([flavors[s["flavor"]][key] for s in servers]) for key in ("vcpus", "ram")
    )
    level, peak = rng.beta(1.2, 6, SERVERS), rng.normal(0.55, 0.15, SERVERS)
    resident = rng.uniform(0.3, 0.9, SERVERS)
    blank = "".join(f"{s['name']:8},0000000000,00.00,000000\n" for s in servers)
    lines = np.frombuffer(blank.encode(), np.uint8).reshape(SERVERS, -1).copy()
    spelt = digits(np.arange(10**6), 6)
    with path.open("wb") as file:
        file.write(b"server,time,cpu,memory\n")
        for at in range(DAYS * DAY):
            daily = 1 + 0.6 * np.cos(2 * np.pi * (at / DAY - peak))
            share = np.minimum(1, level * daily * rng.lognormal(0, 0.3, SERVERS))
            lines[:, 9:19] = digits(np.array([START + STEP * at]), 10)
            lines[:, [20, 21, 23, 24]] = spelt[(100 * vcpus * share).astype(int), 2:]
            lines[:, 26:32] = spelt[(ram * (resident + 0.05 * share)).astype(int)]
            file.write(lines.tobytes())


def rows(data, scratch):
    plain, measured, table = (scratch / name for name in ("plain.json", "used.json", "use.csv"))
    plain.write_text(json.dumps(document := cloud()))
    write_usage(document, table)
    label = f"`reshape --usage`, {table.stat().st_size / 1e9:.1f} GB of CSV"
    yield label, *planner("reshape", plain, "--usage", table, "-o", measured).cells()
    table.unlink()
    without = planner("report", plain, exit_codes=(0, 1, 3))
    yield "`report` without usage", *without.cells()
    run = planner("report", measured, exit_codes=(0, 1, 3))
    seconds, memory = run.cells()
    yield "`report` with usage", f"{seconds} ({run.seconds / without.seconds:.1f} times)", memory
