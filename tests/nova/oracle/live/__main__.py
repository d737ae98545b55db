"""Run an instance file through a whole OpenStack Nova and print what Nova did."""

import argparse
import gc
import json
import sys
import traceback
from pathlib import Path

from tests.nova.oracle.live.cloud import Cloud, run
from tests.nova.oracle.live.document import (
    Json,
    Refused,
    copies,
    timeline,
)


def replay(cloud: Cloud) -> Json:
    events = timeline(copies(cloud.instance["requests"]))
    used = {server["host"] for server in cloud.instance.get("servers", [])}
    result: Json = {"placements": [], "rejected": [], "steps": []}
    running: dict[str, tuple[str, str]] = {}
    admitted = 0
    for arrives, request in events:
        if arrives:
            server, got = cloud.boot(request)
            result["placements" if server else "rejected"].append(got)
            result["steps"].append({"request": request["name"], "placement": []} | cloud.step)
            if server:
                running[request["name"]] = server, got["host"]
                used.add(got["host"])
                admitted += request.get("value", 1)
        elif request["name"] in running:
            cloud.delete(*running.pop(request["name"]))
    cost = sum(m.spec.get("cost", 1) for m in cloud.machines.values() if m.name in used)
    values = {"admitted": admitted, "soft_misses": None, "host_cost": cost}
    objectives = {name: {"value": value, "bound": None} for name, value in values.items()}
    return {"status": "heuristic", "objectives": objectives} | result


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("instance", type=Path)
    parser.add_argument("--conf", type=Path, help="a nova.conf; Nova's defaults without it")
    parser.add_argument("--provider-summaries", action="store_true", help="hand them to weighers")
    args = parser.parse_args()

    def job(cloud: Cloud) -> Json:
        gc.freeze()  # Otherwise each full collection walks all of Nova again.
        if args.provider_summaries:
            cloud.hand_over_summaries()
        return replay(cloud)

    try:
        if args.conf and not args.conf.is_file():
            raise Refused(f"{args.conf}: no such file")
        result = run(json.loads(args.instance.read_text()), args.conf, job)
    except (Refused, OSError, json.JSONDecodeError) as error:
        print(f"{args.instance}: {error}", file=sys.stderr)
        return 2
    except Exception:  # Nova replaces the interpreter's own report with a log record
        traceback.print_exc()
        return 1
    print(json.dumps(result, separators=(",", ":")))
    return 0


if __name__ == "__main__":
    sys.exit(main())
