"""Boot and delete 200 servers in the real Nova, and record what its API and databases remember."""

import argparse
import gzip
import json
import os
import random
import re
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

from tests.openstack.front import PUBLIC, serving
from tests.openstack.record import ROOT, batch_output, planner_import, running_cloud
from tests.openstack.recording import exchange_key

SERVERS, DAYS = 200, 36_500  # the window reaches the recording for as long as anybody runs this
CONF = "[filter_scheduler]\nram_weight_multiplier = 1.5\n"
FLAVORS = {"s": (1, 2, 10), "m": (2, 8, 40), "l": (8, 24, 80), "xl": (12, 56, 120)}


def instance():
    """No two hosts are alike, so that no tie decides a boot."""
    hosts = [
        {
            "name": f"cmp{n}",
            "inventories": {
                "VCPU": {"total": 16 + 2 * n, "allocation_ratio": 2.0},
                "MEMORY_MB": {"total": (101 - 7 * n) * 1024 + 13 * n, "reserved": 2048},
                "DISK_GB": 500 + 37 * n,
            },
        }
        for n in range(1, 6)
    ]
    zones = {"east": ["cmp1", "cmp3", "cmp5"], "west": ["cmp2", "cmp4"]}
    return {
        "hosts": hosts,
        "aggregates": [
            {"name": zone, "hosts": members, "metadata": {"availability_zone": zone}}
            for zone, members in zones.items()
        ],
        "flavors": [
            {"name": name, "vcpus": vcpus, "ram": gib * 1024, "disk": disk}
            for name, (vcpus, gib, disk) in FLAVORS.items()
        ],
        "server_groups": [
            {"name": "apart", "policy": "anti-affinity"},
            {"name": "near", "policy": "soft-affinity"},
        ],
    }


def requests():
    """Boots ten minutes apart, and deletions between them.

    The first 40 name no zone or group, which archiving would erase. The last 20 may stay.
    """
    draw = random.Random(14)
    for n in range(SERVERS):
        request = {"name": f"vm-{n:03}", "flavor": draw.choices([*FLAVORS], [3, 4, 3, 1])[0]}
        request["boot_from_volume"] = draw.random() < 0.25
        if n >= 40 and draw.random() < 0.25:
            request["availability_zone"] = draw.choice(["east", "west"])
        if n >= 40 and draw.random() < 0.25:
            request["group"] = draw.choice(["apart", "near"])
        depart = 600 * (n + draw.randint(0, 45)) + 100 + n
        stays = n >= SERVERS - 20 and draw.random() < 0.5
        yield request | {"arrive": 600 * n, "depart": None if stays else depart}


def undated(path):
    """The path without its `changes-since`, which follows the clock."""
    return re.sub(r"changes-since=[^&]*", "changes-since=", path)


def sources(call):
    """The API's replies to an import, and the output of the queries on each database."""
    exchanges = {}

    def get(path, versions):
        answer = call("get", path, versions, PUBLIC)
        return exchanges.setdefault(exchange_key(undated(path), versions), answer)

    with tempfile.TemporaryDirectory() as scratch, serving(get) as front:
        env = {key: value for key, value in os.environ.items() if not key.startswith("OS_")}
        planner_import(
            "--cloud", "lab", "--history", str(DAYS), env=env | front.environment(Path(scratch))
        )
    query = "--print-query", "--history", str(DAYS)
    tables = {cell: batch_output(call, query, cell) for cell in ("cell0", "cell1")}
    tables["api"] = batch_output(call, ["--print-api-query"], "api")
    return {"exchanges": exchanges, "tables": tables}


def record(python):
    asked, hosts = list(requests()), {}
    events = [(r["arrive"], "boot", r) for r in asked]
    events += [(r["depart"], "delete", r) for r in asked if r["depart"]]
    with running_cloud(python, instance(), CONF) as call:
        now = datetime.now(UTC).replace(microsecond=0)  # Nova ignores reports from the past
        for seconds, action, request in sorted(events, key=lambda event: event[0]):
            call("set_clock", (now + timedelta(seconds=seconds)).isoformat())
            if action == "boot":
                hosts[request["name"]] = call("boot", request).get("host")
            else:
                call("delete", request["name"])
        call("limit_pages", 64)
        whole = sources(call)
        call("archive", (now + timedelta(seconds=600 * 40)).strftime("%Y-%m-%d %H:%M:%S"))
        return {"hosts": hosts, "whole": whole, "archived": sources(call)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="gets history.json.gz")
    parser.add_argument("--nova", type=Path, default=ROOT / ".venv-nova/bin/python")
    args = parser.parse_args()
    text = json.dumps(record(args.nova.absolute()))
    args.out.mkdir(parents=True, exist_ok=True)
    (args.out / "history.json.gz").write_bytes(gzip.compress(text.encode(), mtime=0))


if __name__ == "__main__":
    main()
