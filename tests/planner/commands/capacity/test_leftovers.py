"""What runs out first and what is stranded, on hosts small enough to work out by hand."""

import json

import pytest

import planner

SIZE = {"VCPU": 32, "MEMORY_MB": 131072}
NIC = {"name": "nic", "device_type": "type-VF", "physical_network": "net", "count": 8}


def gpu_host(cards_in_cell, cpus_in_cell, specs):
    ids = {"vendor_id": "10de", "product_id": "2331"}
    vfs = {"vendor_id": "15b3", "product_id": "101e", "device_type": "type-VF"}
    pools = [{"name": f"g{n}", "cell": n, "count": cards_in_cell, **ids} for n in (0, 1)]
    pools += [{"name": f"v{n}", "cell": n, "count": 32, **vfs} for n in (0, 1)]
    host = {
        "name": "h",
        "inventories": {"PCPU": 2 * cpus_in_cell, "MEMORY_MB": 1032192},
        "cells": [{"id": n, "dedicated_cpus": cpus_in_cell, "memory_mb": 524288} for n in (0, 1)],
        "pci": pools,
    }
    aliases = [{"name": "gpu", **ids}, {"name": "vf", **vfs}]
    specs = {"hw:cpu_policy": "dedicated", "pci_passthrough:alias": specs}
    return {
        "hosts": [host],
        "pci_aliases": [alias | {"numa_policy": "preferred"} for alias in aliases],
        "flavors": [{"name": "f", "vcpus": 20, "ram": 114688, "extra_specs": specs}],
    }


@pytest.mark.parametrize(
    ("cards", "cpus", "specs", "fits", "first"),
    [
        (4, 92, "gpu:1", 8, "devices"),  # the host's memory and CPUs would take a ninth
        (3, 92, "gpu:1,vf:1", 6, "devices"),
        (4, 92, "gpu:2", 4, "devices"),
        (4, 70, "gpu:1", 6, "dedicated CPUs in one cell"),  # the host's 140 would take a seventh
    ],
)
def test_what_runs_out_first(cards, cpus, specs, fits, first):
    [answer] = planner.capacity(gpu_host(cards, cpus, specs), workers=1).answers
    assert (answer.fits, answer.runs_out_first) == (fits, first)
    assert not {"MEMORY_MB", "PCPU"} & answer.hosts_stopped_by.keys()


@pytest.mark.parametrize(("flavor", "stranded"), [("gen", 0), ("s", 8)])
def test_vfs_for_ports_are_stranded_only_on_a_full_host(flavor, stranded):
    specs = {"trait:CUSTOM_GEN": "required"}
    cloud = {
        "hosts": [
            {"name": "h", "inventories": SIZE, "pci": [NIC]},
            {"name": "gen", "inventories": SIZE, "traits": ["CUSTOM_GEN"]},
        ],
        "flavors": [
            {"name": "s", "vcpus": 2, "ram": 4096},
            {"name": "gen", "vcpus": 2, "ram": 4096, "extra_specs": specs},
        ],
    }
    [answer] = planner.capacity(cloud, flavor, workers=1).answers
    assert [(s.kind, s.free, s.stranded) for s in answer.stranded] == [("VFs", 8, stranded)]


def test_shares_of_gpus_are_shown_as_gpus(run, tmp_path):
    cards = [{"name": f"g{n}", "inventories": {"CUSTOM_GPU_MILLI": 1000}} for n in (0, 1)]
    specs = {"resources:CUSTOM_GPU_MILLI": "700"}
    cloud = {
        "hosts": [{"name": "h", "inventories": SIZE, "providers": cards}],
        "flavors": [{"name": "f", "vcpus": 1, "ram": 1, "extra_specs": specs}],
    }
    (tmp_path / "cloud.json").write_text(json.dumps(cloud))
    said = run("capacity", str(tmp_path / "cloud.json")).out
    assert "0.6 of 0.6 free GPUs" in said
    assert "MILLI" not in said
