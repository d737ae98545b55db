"""A small cloud, and its stored samples. A sample of `web` is 50 times its CPUs used."""

import warnings
import zlib
from base64 import b64decode

import planner

T0 = 1_767_225_600  # 2026-01-01 00:00 UTC
WEB, DB = "aaaaaaaa-0000-4000-8000-000000000001", "bbbbbbbb-0000-4000-8000-000000000002"
GAP = 255
CLOUD = {
    "hosts": [{"name": "h", "inventories": {"VCPU": 64, "MEMORY_MB": 65536}}],
    "flavors": [{"name": "m", "vcpus": 4, "ram": 4000}],
    "servers": [
        {"name": "web", "id": WEB, "flavor": "m", "host": "h"},
        {"name": "db", "id": DB, "flavor": "m", "host": "h"},
    ],
}


def attached(usage, cloud=CLOUD, **options):
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return planner.reshape(cloud, usage=usage, **options)


def samples(instance, name="web", resource="cpu"):
    [server] = [server for server in instance["servers"] if server["name"] == name]
    return list(zlib.decompress(b64decode(server["usage"][resource])))


def series(metric, values, step=300, **labels):
    """As Prometheus sends it. None stands for no point."""
    points = [[T0 + step * at, str(v)] for at, v in enumerate(values) if v is not None]
    return {"metric": {"__name__": metric, **labels}, "values": points}


def reply(*result):
    return {"status": "success", "data": {"resultType": "matrix", "result": list(result)}}
