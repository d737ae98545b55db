import json

import planner
from instances.formats.json_file import json_text
from planner import Objective, Placement, Rejection, Result
from planner.questions.packing.usage import measure_usage
from planner.report.words import gap


def figures(document, placements):
    usage = measure_usage(planner.load(document), placements)
    return {use.resource.name: (use.running, use.new, use.capacity) for use in usage.resources}


def test_use_covers_inventories_pages_and_devices():
    specs = {"hw:mem_page_size": "1GB", "pci_passthrough:alias": "vf:2"}
    host = {
        "inventories": {"VCPU": {"total": 8, "allocation_ratio": 2}, "MEMORY_MB": 16384},
        "cells": [{"id": 0, "shared_cpus": 8, "memory_mb": 16384, "hugepages": {"1GB": 10}}],
        "pci": [{"name": "nic", "vendor_id": "8086", "product_id": "154c", "count": 8}],
    }
    document = {
        "hosts": [host | {"name": "h", "count": 2}, host | {"name": "off", "enabled": False}],
        "shared_providers": [{"name": "ceph", "inventories": {"DISK_GB": 100}, "hosts": ["h"]}],
        "pci_aliases": [{"name": "vf", "vendor_id": "8086", "product_id": "154c"}],
        "flavors": [{"name": "f", "vcpus": 2, "ram": 3072, "disk": 10, "extra_specs": specs}],
        "servers": [{"name": "old", "flavor": "f", "host": "h-1"}],
        "requests": [{"name": "new", "flavor": "f", "count": 3}],
    }
    seat = (0,), {"nic": 2}, {"ceph": {"DISK_GB": 10}}
    assert figures(document, [Placement(f"new-{n}", "h-2", *seat) for n in (1, 2)]) == {
        "VCPU": (2, 4, 32),
        "MEMORY_MB": (3072, 6144, 32768),
        "DISK_GB": (10, 20, 100),
        "1GB": (3, 6, 20),
        "8086:154c": (2, 4, 16),
    }


def test_timed_use_is_the_peak(small):
    stays = {"a": (0, 5), "b": (1, 5), "c": (5, 9), "unplaced": (0, 9)}
    small["requests"] = [
        {"name": name, "flavor": "half", "arrive": arrive, "depart": depart}
        for name, (arrive, depart) in stays.items()
    ]
    assert figures(small, [Placement(name, "h-1") for name in "abc"])["VCPU"] == (0, 8, 32)


def test_json_lines_survive_names_that_look_like_json():
    names = ['a, {"request": "b"', "c, {", "request"]
    document = {"placements": [Placement(name, name).to_dict() for name in names], "rejected": []}
    text = json_text(document)
    assert json.loads(text) == document
    assert sum(line.startswith('    {"request"') for line in text.splitlines()) == 3


def test_an_open_gap_never_reads_as_zero():
    assert [gap(1_000_001, 1_000_000), gap(3, 0), gap(99, 100)] == [
        "gap under 0.01%",
        "gap 3",
        "gap 1.00%",
    ]


def test_a_crowded_result_fits_one_screen():
    long = "x" * 200
    inventories = {f"CUSTOM_{long.upper()}{n}": 2**31 - 1 for n in range(50)}
    document = {
        "name": long,
        "hosts": [{"name": long, "count": 999, "inventories": inventories}],
        "flavors": [{"name": f"{long}{n}", "vcpus": 1, "ram": 1} for n in range(50)],
        "requests": [{"name": f"{long}{n}", "flavor": f"{long}{n}"} for n in range(50)],
    }
    result = Result(
        "feasible",
        {name: Objective(5, 6) for name in ("admitted", "soft_misses", "host_cost")},
        tuple(Placement(f"{long}{n}", f"{long}-1") for n in range(5)),
        tuple(Rejection(f"{long}{n}", "placement", "no room " * 99) for n in range(5, 50)),
        caveats=(
            planner.Caveat("hw:something is not modelled", (), "hw:something"),
            *(planner.Caveat(f"take care of {n} " * 99) for n in range(30)),
        ),
    )
    text = planner.render(result, instance=document)
    assert len(text.splitlines()) <= 38  # The command adds two.
    for fact in ("Rejected: 45", "42 more", "Warnings: 31", "hw:something", "2,145,336,163,353"):
        assert fact in text
