import pytest

import planner

PINNED = {"hw:cpu_policy": "dedicated"}


def host(name, cells=2, cpus=4, **fields):
    return {
        "name": name,
        "inventories": {"PCPU": cells * cpus, "MEMORY_MB": cells * 8192},
        "cells": [{"id": n, "dedicated_cpus": cpus, "memory_mb": 8192} for n in range(cells)],
    } | fields


def flavor(name, vcpus, ram=1024, **specs):
    return {"name": name, "vcpus": vcpus, "ram": ram, "extra_specs": PINNED | specs}


@pytest.mark.parametrize(
    ("wanted", "fields", "stage", "cause"),
    [
        (flavor("f", 2), {"availability_zone": "moon"}, "prefilter", "moon"),
        (flavor("f", 10), {}, "placement", "max_unit 8"),
        (flavor("f", 2, **{"trait:CUSTOM_GOLD": "required"}), {}, "placement", "CUSTOM_GOLD"),
        (flavor("f", 6), {}, "NUMATopologyFilter", "6 dedicated CPUs"),
        (flavor("f", 2, **{"hw:mem_page_size": "1GB"}), {}, "NUMATopologyFilter", "1GB pages"),
        (flavor("f", 4), {"count": 3}, "capacity", "would fit alone"),
    ],
)
def test_a_rejection_names_its_stage_and_cause(wanted, fields, stage, cause):
    requests = [{"name": "r", "flavor": "f"} | fields]
    [rejection] = planner.solve(
        {"hosts": [host("h")], "flavors": [wanted], "requests": requests}
    ).rejected
    assert rejection.stage == stage
    assert cause in rejection.reason


def test_sixteen_cells_do_not_blow_up_and_a_group_is_not_blamed_for_capacity():
    wide = flavor("wide", 24, 6144, **{"hw:numa_nodes": "6"})
    result = planner.solve(
        {
            "hosts": [host("a", 16), host("b", 16)],
            "flavors": [wide],
            "server_groups": [{"name": "g", "policy": "affinity"}],
            "servers": [
                {
                    "name": "s",
                    "flavor": "wide",
                    "host": "a",
                    "group": "g",
                    "cells": [0, 3, 6, 9, 12, 15],
                }
            ],
            "requests": [{"name": "r", "flavor": "wide", "count": 2, "group": "g"}],
        }
    )
    assert (result.status, result.objectives["admitted"].value) == (
        "optimal",
        1,
    )  # 10 cells are left
    assert [rejection.stage for rejection in result.rejected] == ["capacity"]


@pytest.mark.parametrize("key", ["hw:mem_page_size.0", "hw:numa_cpus.1", "hw:numa_mem", "accel:x"])
def test_a_spec_that_nothing_reads_is_named(key):
    document = {"hosts": [host("h")], "flavors": [flavor("f", 2, **{key: "1"})]}
    requests = [{"name": "r", "flavor": "f", "image_properties": {"hw_cpu_polcy": "shared"}}]
    result = planner.solve(document | {"requests": requests})
    assert result.not_modelled == (f"extra spec {key}", "image property hw_cpu_polcy")
    assert "did you mean 'hw_cpu_policy'" in result.warnings[1]
