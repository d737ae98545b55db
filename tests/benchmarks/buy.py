"""Dated plans for the research cloud, and for nine copies of it."""

import json

import planner as api
from instances.export import as_instance
from instances.formats.schema import parse_instance
from instances.resolve import resolve
from tests.benchmarks.measure import planner
from tests.research_years import CONF, shipped_year

COLUMNS = "Hosts", "Servers", "Limit", "For", "Hosts bought", "Cost / bound", "Time", "Memory"
QUESTION = "--retire", "hw-bdw@6", "--growth", 3, "--months", 18, "--every", 3, "--survive-failure"


def running(copies):
    """The guests that outlast the year, where the replay leaves them, in this many copies."""
    cloud = resolve(parse_instance(shipped_year()))
    lasting = {request.name for request in cloud.requests if request.depart is None}
    placed = [p for p in api.simulate(cloud, CONF).valid_placements if p.request in lasting]
    one = as_instance(cloud.commit(placed).with_requests(()), {"hosts", "servers"}).to_dict()

    def copied(entry, *keys):
        for n in range(copies):
            yield entry | {key: f"{entry[key]}.{n}" for key in keys if key in entry}

    lists = {"hosts": ["name"], "servers": ["name", "host", "group"], "server_groups": ["name"]}
    many = {
        key: [c for own in one[key] for c in copied(own, *names)] for key, names in lists.items()
    }
    aggregates = [
        own | {"hosts": [f"{host}.{n}" for host in own["hosts"] for n in range(copies)]}
        for own in one["aggregates"]
    ]
    return one | many | {"aggregates": aggregates}


def rows(data, scratch):
    instance, answer = scratch / "cloud.json", scratch / "answer.json"
    for copies, seconds in (1, 30), (9, 180):
        instance.write_text(json.dumps(cloud := running(copies)))
        options = "--policy", CONF, "--time-limit", seconds, "-o", answer
        run, found = planner("buy", instance, *QUESTION, *options), json.loads(answer.read_text())
        about = len(cloud["hosts"]), len(cloud["servers"]), f"{seconds} s"
        for side in "best", "scheduler":
            cost, bound = found[side]["cost"], found[side]["bound"]
            gap = f"{cost:,} / {bound:,} ({cost / bound - 1:.1%})" if cost else "no plan"
            whole = "" if found[side]["status"] != "partial" else ", with shortfalls"
            yield *about, side, sum(found[side]["hosts"].values()), gap + whole, *run.cells()
