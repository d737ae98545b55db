"""Whole replays in process, and the commands that wait on them."""

import gc
import json
import random
import time
from statistics import median

import planner as api
from instances.formats.files import write_text
from instances.formats.json_file import read_json
from solvers import Budget, Simulation
from solvers.greedy.nova.compilation import load_now
from tests.benchmarks import instances
from tests.benchmarks.fleet import CLOUD, year
from tests.benchmarks.measure import planner

COLUMNS = "Work", "Before", "Now"
CONF = str(CLOUD / "nova.conf")
COPIES, ARRIVALS = 90, 440_000


def in_process(instance, policy):
    """Each run reads the file again, so that it starts with no fit cached."""

    def seconds():
        cloud, chosen = api.load(instance), api.find_policy(policy)
        gc.collect()
        started = time.perf_counter()
        Simulation(chosen.start(cloud), cloud.timeline()).run(Budget(60), "replaying")
        return time.perf_counter() - started

    return f"{median(seconds() for _ in range(3)):.2f} s"


def many_copies(instance):
    """Copies of the hosts, each with the year's first arrivals, shifted by up to 100 hours."""
    cloud, rng, copies = read_json(instance), random.Random(0), range(COPIES)

    def copied(entries):
        return [entry | {"name": f"{entry['name']}-{n}"} for entry in entries for n in copies]

    first = sorted(cloud["requests"], key=lambda request: request.get("arrive", 0))
    requests = copied(first[: ARRIVALS // COPIES + 1])[:ARRIVALS]
    for number, request in enumerate(requests):
        shift = 100 * rng.random()
        request["arrive"] = request.get("arrive", 0) + shift
        if "depart" in request:
            request["depart"] += shift
        if "group" in request:
            request["group"] += f"-{number % COPIES}"
    for aggregate in cloud["aggregates"]:
        aggregate["hosts"] = [f"{name}-{n}" for name in aggregate["hosts"] for n in copies]
    cloud |= {name: copied(cloud[name]) for name in ("hosts", "server_groups")}
    write_text(
        path := instance.with_name("copies.json"), json.dumps(cloud | {"requests": requests})
    )
    return path


def rows(data, scratch):
    load_now()
    gc.set_threshold(1_000_000)  # The command line does this too.
    research, output = year(scratch), scratch / "answer.json"
    yield "Replay of the research year", "3.5 s", in_process(research, CONF)
    if data:
        alibaba = instances.alibaba_overloaded(data, scratch, "default")
        yield "Replay of Alibaba at 130%", "4.7 s, whole command", in_process(alibaba, "nova")
        yield (
            "Replay of Huawei-East-1",
            "10.9 s, whole command",
            in_process(instances.east_1(data, scratch), "nova"),
        )

    run = planner("regret", many_copies(research), "--policy", CONF, "-o", output)
    share = 1 - read_json(output)["unreplayed"] / ARRIVALS
    now = f"{share:.0%} replayed, {', '.join(run.cells())}"
    yield "`regret`, 10,080 hosts, 440,000 arrivals", "8% replayed", now

    run = planner("tune", research, "--policy", CONF, "--time-limit", 30, "-o", output)
    now = f"{read_json(output)['trials']} of 60 trials in {run.seconds:.0f} s"
    yield "`tune --time-limit 30`, the research year", "all trials in over 100 s", now
