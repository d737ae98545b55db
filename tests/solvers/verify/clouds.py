"""Short ways to write a cloud and its placements."""

from instances.formats.result import Placement
from instances.formats.schema import parse_instance
from instances.resolve import resolve
from solvers.verify import check

ROOMY = {"VCPU": 64, "PCPU": 64, "MEMORY_MB": 2**20}


def guest(specs=None, vcpus=1, ram=1024, disk=0, **fields):
    """A request, or with `host` a running server, with a flavor of its own."""
    return {"vcpus": vcpus, "ram": ram, "disk": disk, "extra_specs": specs or {}}, fields


def cell(id=0, **fields):
    return {"id": id, "shared_cpus": 8, "dedicated_cpus": 8, "memory_mb": 8192} | fields


def cloud_of(guests, inventories=None, top=None, **host):
    """Two like hosts, h-1 and h-2. The guests are named by position: g0, g1 and so on."""
    named = [{"name": f"g{i}", "flavor": f"f{i}"} | fields for i, (_, fields) in enumerate(guests)]
    document = {
        "hosts": [{"name": "h", "count": 2, "inventories": ROOMY | (inventories or {})} | host],
        "flavors": [{"name": f"f{i}"} | flavor for i, (flavor, _) in enumerate(guests)],
        "servers": [entry for entry in named if "host" in entry],
        "requests": [entry for entry in named if "host" not in entry],
    }
    return resolve(parse_instance(document | (top or {})))


def on(*cells, host="h-1", **fields):
    return {"host": host, "cells": cells} | fields


def judge(cloud, *spots, weights=None):
    """The verdict on the requests, in file order, at these spots."""
    pairs = zip(cloud.requests, spots, strict=False)
    return check(cloud, [Placement(request.name, **spot) for request, spot in pairs], weights)


def broken(cloud, *spots):
    return [violation.rule for violation in judge(cloud, *spots).violations]
