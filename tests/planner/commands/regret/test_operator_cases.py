"""Situations from public bug reports and mailing lists, retold with small numbers."""

import pytest

import planner
from instances.formats.result import Interval
from planner.policies.lookup import find_policy
from planner.questions.regret.measure import measure_regret
from solvers.budget import Budget


def regret_of(document, policy="nova", shuffles=0):
    report = measure_regret(planner.load(document), [find_policy(policy)], Budget(), shuffles)
    return report.policies[0]


TWO_SMALL_HOSTS = {
    "hosts": [
        {"name": "h", "count": 2, "inventories": {"VCPU": 8, "MEMORY_MB": 16384, "DISK_GB": 80}}
    ],
    "flavors": [
        {"name": "four", "vcpus": 4, "ram": 4096, "disk": 20},
        {"name": "six", "vcpus": 6, "ram": 4096, "disk": 20},
    ],
    "requests": [{"name": "a", "flavor": "four", "count": 2}, {"name": "b", "flavor": "six"}],
}


@pytest.mark.parametrize(
    ("policy", "admitted"), [("nova", 2), ("nova:ram_weight_multiplier=-1", 2), ("nova-pack", 3)]
)
def test_spreading_leaves_no_room_for_a_large_guest(policy, admitted):
    entry = regret_of(TWO_SMALL_HOSTS, policy)
    assert entry.outcome.objectives["admitted"].value == admitted
    assert entry.regret["admitted"] == Interval(3 - admitted, 3 - admitted)
    assert (entry.placed_prefix, entry.longest_prefix) == (admitted, Interval(3, 3))


def test_cost_is_compared_on_the_requests_that_the_policy_admitted():
    entry = regret_of(TWO_SMALL_HOSTS)
    assert entry.optimum.objectives["host_cost"].value == 2
    assert entry.regret["host_cost"] == Interval(1, 1)  # the two small guests fit one host


def test_shuffles_show_that_the_order_decides():
    spread = regret_of(TWO_SMALL_HOSTS, shuffles=12).shuffles
    assert (spread.objectives["admitted"].least, spread.objectives["admitted"].most) == (2, 3)
    assert (spread.admitted_regret["low"].least, spread.admitted_regret["low"].most) == (0, 1)


def nic_on_cell_zero(numa_policy):
    pinned, vf = {"hw:cpu_policy": "dedicated"}, {"vendor_id": "8086", "product_id": "154c"}
    cells = [
        {"id": n, "dedicated_cpus": 8, "memory_mb": size} for n, size in enumerate((8192, 12288))
    ]
    host = {
        "name": "h",
        "inventories": {"PCPU": 16, "MEMORY_MB": 20480},
        "cells": cells,
        "pci": [{"name": "nic", **vf, "device_type": "type-VF", "cell": 0, "count": 4}],
    }
    return {
        "hosts": [host],
        "pci_aliases": [{"name": "vf", **vf, "numa_policy": numa_policy}],
        "flavors": [
            {"name": "db", "vcpus": 2, "ram": 8192, "extra_specs": pinned},
            {
                "name": "vnf",
                "vcpus": 2,
                "ram": 4096,
                "extra_specs": pinned | {"pci_passthrough:alias": "vf:1"},
            },
        ],
        "requests": [{"name": "db", "flavor": "db"}, {"name": "fw", "flavor": "vnf"}],
    }


FILL_CELL_ZERO = (
    "nova:keep_device_cells_free=false,packing_host_numa_cells_allocation_strategy=true"
)


def test_a_guest_without_devices_strands_the_vfs_of_its_cell():
    entry = regret_of(nic_on_cell_zero("required"), FILL_CELL_ZERO)
    [vfs] = [found for found in entry.stranded if found.kind == "VFs"]
    assert (entry.first_rejection, vfs.free, vfs.stranded, vfs.blockers) == ("fw", 4, 4, ("db",))
    assert {p.request: p.cells for p in entry.optimum.placements} == {"db": (1,), "fw": (0,)}


def test_under_preferred_it_fits_with_one_soft_miss():
    entry = regret_of(nic_on_cell_zero("preferred"), FILL_CELL_ZERO)
    assert entry.first_rejection is None
    assert entry.outcome.objectives["soft_misses"].value == 1
    assert entry.regret["soft_misses"] == Interval(1, 1)


@pytest.mark.parametrize(
    ("stepping", "fits", "refused", "cause"),
    [
        ({"step_size": 64}, 768, 1023, "multiple of step_size 64"),
        ({"step_size": 2, "power_stepping": True}, 512, 768, "power of step_size 2"),
    ],
)
def test_video_memory_comes_in_steps(stepping, fits, refused, cause):
    video = {"total": 2048, "min_unit": 64, "max_unit": 1024, **stepping}
    specs = {size: {"resources:CUSTOM_VIDEO_MB": size} for size in (fits, refused)}
    entry = regret_of(
        {
            "hosts": [
                {
                    "name": "h",
                    "inventories": {"VCPU": 8, "MEMORY_MB": 8192, "CUSTOM_VIDEO_MB": video},
                }
            ],
            "flavors": [
                {"name": n, "vcpus": 1, "ram": 512, "extra_specs": s} for n, s in specs.items()
            ],
            "requests": [{"name": size, "flavor": size} for size in specs],
        }
    )
    for result in (entry.outcome, entry.optimum):
        assert [placement.request for placement in result.placements] == [str(fits)]
        assert [(r.request, r.stage) for r in result.rejected] == [(str(refused), "placement")]
    assert cause in entry.optimum.rejected[0].reason
