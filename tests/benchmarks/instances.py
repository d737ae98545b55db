"""The instance files that several suites use."""

import json

from instances.formats.files import write_text
from instances.formats.json_file import read_json
from tests import fleets
from tests.benchmarks.measure import planner


def fleet(scratch, kind, hosts, seed):
    path = scratch / f"{kind}-{hosts}.json"
    write_text(path, json.dumps(fleets.KINDS[kind](hosts, seed)))
    return path


def generated(scratch, *options):
    planner("generate", *options, "-o", scratch / "generated.json")
    return scratch / "generated.json"


def alibaba_batch(data, scratch):
    planner("import", "alibaba-gpu-2023", data / "alibaba-gpu-2023", "-o", scratch / "batch.json")
    return scratch / "batch.json"


def alibaba_overloaded(data, scratch, pods):
    """The GPU nodes, with a pod list resampled to 130% load and valued by its share of GPUs."""
    trace, path = data / "alibaba-gpu-2023", scratch / f"{pods}.json"
    files = trace / "openb_node_list_gpu_node.csv", trace / f"openb_pod_list_{pods}.csv"
    planner("import", "alibaba-gpu-2023", *files, "--load", 1.3, "--value", "gpu", "-o", path)
    return path


def east_1(data, scratch, boots=None):
    """The month on a fleet where Nova rejects some, or its first boots on a smaller fleet."""
    trace, path = data / "huawei-east-1" / "Huawei-East-1-lt.csv", scratch / "east-1.json"
    hosts = "--hosts", 6 if boots else 32, "--cpus", 80, "--memory-gb", 180
    planner("import", "huawei-east-1", trace, *hosts, "-o", path)
    if boots:
        instance = read_json(path)
        write_text(path, json.dumps(instance | {"requests": instance["requests"][:boots]}))
    return path
