"""Flavors of 4 vCPUs, 4,096 MiB and 10 GB with images, against Nova 34's own reading of each."""

import json
from pathlib import Path

import pytest

import planner
from instances.errors import InputError
from instances.formats.schema import FlavorSpec
from instances.model.demand import build_demand

READINGS = json.loads(Path(__file__).with_name("nova_readings.json").read_text())


def reading(pair):
    flavor = FlavorSpec(name="f", vcpus=4, ram=4096, disk=10, extra_specs=pair["extra_specs"])
    demand = build_demand(flavor, {}, pair["image_properties"], False, ())
    assert not demand.not_modelled or "hw:numa_mempolicy" in pair["extra_specs"]
    return {
        "resources": demand.resources,
        "required_traits": sorted(t for group in demand.groups for t in group.required),
        "forbidden_traits": sorted(t for group in demand.groups for t in group.forbidden),
        "cells": len(demand.topology.cells) if demand.topology else 0,
    }


@pytest.mark.parametrize(
    "pair", READINGS, ids=lambda p: f"{p['extra_specs']}{p['image_properties']}"
)
def test_a_flavor_and_an_image_are_read_as_nova_reads_them(pair):
    if "resources2:VGPU" in pair["extra_specs"]:
        # Nova builds this query, and Placement then refuses two groups with no policy.
        with pytest.raises(InputError, match="Placement needs one"):
            reading(pair)
    elif isinstance(pair["nova"], str):
        with pytest.raises(InputError):
            reading(pair)
    else:
        assert reading(pair) == pair["nova"]


def cloud_with(extra_specs):
    cell = {"id": 0, "shared_cpus": 16, "memory_mb": 65536, "hugepages": {"1GB": 48}}
    host = {"name": "h", "inventories": {"VCPU": 16, "MEMORY_MB": 65536}, "cells": [cell]}
    flavor = {"name": "f", "vcpus": 2, "ram": 4096, "extra_specs": extra_specs}
    return planner.load({"hosts": [host], "flavors": [flavor]})


def test_a_cloud_with_a_flavor_that_nova_refuses_opens_and_says_so():
    cloud = cloud_with({"hw:mem_page_size": "1G"})
    assert any("write 1GB" in finding.message for finding in planner.audit(cloud).findings)
    with pytest.raises(InputError, match="Nova refuses the page size '1G'"):
        planner.explain(cloud, flavor="f")


def test_a_spec_that_nova_passes_over_is_named():
    [warning] = cloud_with({"trait:CUSTOM_A": "requird"}).warnings
    assert "Nova ignores trait:CUSTOM_A=requird" in warning
