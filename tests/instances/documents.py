"""A small valid instance that tests change one thing in."""

from instances.formats.schema import parse_instance
from instances.resolve import resolve

VF = {"vendor_id": "8086", "product_id": "154c", "device_type": "type-VF"}
PINNED = {"hw:cpu_policy": "dedicated"}


def host(**changes):
    return {
        "name": "compute",
        "inventories": {"VCPU": 8, "PCPU": 16, "MEMORY_MB": 32768},
        "cells": [{"id": n, "dedicated_cpus": 8, "memory_mb": 16384} for n in (0, 1)],
    } | changes


def flavor(specs=None, **changes):
    return {"name": "small", "vcpus": 4, "ram": 4096, "extra_specs": specs or {}} | changes


def guest(**changes):
    return {"name": "vm", "flavor": "small"} | changes


def document(**changes):
    return {"hosts": [host()], "flavors": [flavor()], "requests": [guest()]} | changes


def cloud(**changes):
    return resolve(parse_instance(document(**changes)))
