"""Short time limits, huge numbers and wide hosts give a right answer or a clear refusal."""

import pytest

import planner
from instances.errors import InputError


def assert_sound(cloud, result):
    assert planner.verify(cloud, result).valid
    admitted, *others = result.objectives.values()
    assert admitted.value <= admitted.bound
    assert all(objective.bound <= objective.value for objective in others)


@pytest.mark.parametrize("seconds", [0.1, 0.2, 0.5, 1])
@pytest.mark.parametrize("objective", ["cost", "balance"])
def test_any_time_limit_gives_a_verified_packing_and_valid_bounds(seconds, objective):
    cloud = planner.load(planner.generate(60, load=0.9, running=0.3, anti_affinity=0.2))
    result = planner.solve(cloud, time_limit=seconds, objective=objective)
    assert_sound(cloud, result)
    assert result.objectives["admitted"].bound == len(cloud.requests)  # the generator hid a packing


def cloud_of(hosts, flavors, requests, **rest):
    return {"hosts": hosts, "flavors": flavors, "requests": requests, **rest}


def plain_host(name, vcpus, memory, **fields):
    return {"name": name, "inventories": {"VCPU": vcpus, "MEMORY_MB": memory}, **fields}


SMALL = {"name": "f", "vcpus": 1, "ram": 1024}


def test_costs_of_a_trillion_that_differ_by_one_are_told_apart():
    hosts = [plain_host(f"h{n}", 2, 2048, cost=10**12 - n, count=40) for n in range(3)]
    result = planner.solve(cloud_of(hosts, [SMALL], [{"name": "r", "flavor": "f", "count": 99}]))
    assert result.status == "optimal"
    assert result.objectives["host_cost"].value == 40 * (10**12 - 2) + 10 * (10**12 - 1)


def test_a_value_of_one_still_counts_beside_a_trillion():
    requests = [
        {"name": "gold", "flavor": "f", "count": 150, "value": 10**12},
        {"name": "tin", "flavor": "f", "count": 150},
    ]
    result = planner.solve(cloud_of([plain_host("h", 2, 2048, count=100)], [SMALL], requests))
    assert (result.status, result.objectives["admitted"].value) == ("optimal", 150 * 10**12 + 50)


def test_the_largest_inventories_at_the_largest_ratio_do_not_overflow():
    most = {"total": 2**31 - 1, "allocation_ratio": 10_000}
    flavors = [{"name": "f", "vcpus": 1, "ram": 2**31 - 1}]
    requests = [{"name": "r", "flavor": "f", "count": 25_000}]
    result = planner.solve(cloud_of([plain_host("h", most, most, count=3)], flavors, requests))
    assert (result.status, result.objectives["host_cost"].value) == ("optimal", 3)


def test_a_fractional_ratio_rounds_as_placement_does():
    host = plain_host("h", {"total": 100, "allocation_ratio": 1.15}, 2**20)  # 114.99999999999999
    result = planner.solve(cloud_of([host], [SMALL], [{"name": "r", "flavor": "f", "count": 115}]))
    assert result.objectives["admitted"].value == 114


@pytest.mark.parametrize(
    ("hosts", "cause"),
    [
        ([plain_host("h", 8, 512 * 2**30)], "past the limit"),
        (
            [plain_host("a", 8, 2048, cost=1e12, count=10), plain_host("b", 8, 2048, cost=1e-6)],
            "round",
        ),
    ],
)
def test_numbers_that_cannot_be_exact_are_refused(hosts, cause):
    with pytest.raises(InputError, match=cause):
        planner.solve(cloud_of(hosts, [SMALL], [{"name": "r", "flavor": "f"}]))


def wide_cloud(specs, count):
    """Two hosts, each with 16 cells of 8 CPUs, 16 GPUs and 64 pools of two VFs."""
    vf = {"vendor_id": "8086", "product_id": "154c", "device_type": "type-VF"}
    host = {
        "name": "h",
        "count": 2,
        "inventories": {"PCPU": 128, "MEMORY_MB": 2**20},
        "cells": [{"id": n, "dedicated_cpus": 8, "memory_mb": 2**16} for n in range(16)],
        "pci": [{"name": f"nic{n}", **vf, "cell": n % 16, "count": 2} for n in range(64)],
        "providers": [{"name": f"gpu{n}", "inventories": {"PGPU": 1}} for n in range(16)],
    }
    flavor = {
        "name": "f",
        "vcpus": 16,
        "ram": 2**14,
        "extra_specs": {"hw:cpu_policy": "dedicated"} | specs,
    }
    aliases = [{"name": "vf", **vf, "numa_policy": "required"}]
    return cloud_of(
        [host], [flavor], [{"name": "r", "flavor": "f", "count": count}], pci_aliases=aliases
    )


SIX_GPUS = {f"resources{n}:PGPU": "1" for n in range(1, 7)} | {"group_policy": "isolate"}


@pytest.mark.parametrize(
    ("specs", "by_arithmetic"),
    [
        ({"hw:numa_nodes": "8"}, 16),
        ({"hw:numa_nodes": "4", "pci_passthrough:alias": "vf:32"}, 8),
        ({"hw:numa_nodes": "2", "pci_passthrough:alias": "vf:3"}, 16),
        ({"hw:numa_nodes": "4"} | SIX_GPUS, 4),
    ],
)
def test_wide_hosts_do_not_explode(specs, by_arithmetic):
    cloud = planner.load(wide_cloud(specs, 20))
    result = planner.solve(cloud)
    assert (result.status, result.objectives["admitted"].value) == ("optimal", by_arithmetic)
    for policy in ("nova", "best-fit"):
        assert 0 < planner.simulate(cloud, policy).objectives["admitted"].value <= by_arithmetic
