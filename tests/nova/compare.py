"""Compares the replay with what the real Nova did, step by step."""

import sys
from pathlib import Path

from instances.formats.json_file import read_json
from instances.formats.result import Placement
from instances.nova.config import NovaConfig
from instances.nova.reader import read_nova_conf
from instances.nova.releases import find_release
from instances.resolve import read_cloud
from solvers.greedy.nova.policy import NovaPolicy
from solvers.greedy.simulate import Simulation


def differences(case_folder, release=None, policy=None) -> list[str]:
    """For a folder with instance.json, nova.conf and expected.json.

    It stops at the first request that ends otherwise, since the rest would follow from it.
    """
    folder = Path(case_folder)
    cloud, conf = read_cloud(folder / "instance.json"), folder / "nova.conf"
    config = read_nova_conf(conf) if conf.exists() else NovaConfig()
    policy = policy or NovaPolicy(folder.name, config, release=find_release(release))
    scheduler = policy.start(cloud)
    expected = read_json(folder / "expected.json")
    outcomes = {entry["request"]: entry for entry in expected["placements"] + expected["rejected"]}
    steps = {step["request"]: step for step in expected["steps"]}
    found, alive = [], set()
    in_batches = iter(Simulation(policy.start(cloud), cloud.timeline()))
    for arrives, request in cloud.timeline():
        if not arrives:
            if request in alive:
                scheduler.release(request)
            continue
        decision, outcome = scheduler.explain(request), scheduler.place(request)
        name = f"{folder.name}, {request.name}"
        found += _unlike(name, _step(decision), _recorded(steps[request.name]))
        found += _unlike(name, {"decide": decision.outcome}, {"decide": outcome})
        found += _unlike(name, {"batch": next(in_batches)}, {"batch": outcome})
        if wrong := _unlike(name, _ending(outcome), outcomes[request.name]):
            return found + wrong
        if isinstance(outcome, Placement):
            alive.add(request)
    return found


def _unlike(name, ours, theirs):
    return [
        f"{name}: {key} is {value}, and Nova has {theirs.get(key)}"
        for key, value in ours.items()
        if value != theirs.get(key)
    ]


def _ending(outcome):
    if isinstance(outcome, Placement):
        return {key: outcome.to_dict()[key] for key in ("host", "cells", "pci", "providers")}
    return {"stage": outcome.stage}


def _step(decision):
    funnel = {stage: list(hosts) for stage, hosts in decision.funnel.items()}
    return {
        "placement": funnel.pop("placement", []),
        "filters": list(funnel.items()),
        "weights": list(decision.ranking.items()),
        "attempts": [attempt.host for attempt in decision.attempts],
        "failed_claims": [attempt.host for attempt in decision.attempts if attempt.failure],
    }


def _recorded(step):
    """With lists for mappings, so that order counts."""
    ordered = {key: list(step[key].items()) for key in ("filters", "weights")}
    return step | ordered | {"failed_claims": list(step["failed_claims"])}


if __name__ == "__main__":
    lines = [line for folder in sys.argv[1:] for line in differences(folder)]
    print(*lines, f"{len(lines)} differences in {len(sys.argv) - 1} cases", sep="\n")
    sys.exit(bool(lines))
