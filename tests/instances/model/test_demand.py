"""What flavors, images and ports ask for."""

from dataclasses import astuple

import pytest

from instances.errors import InputError
from tests.instances.documents import PINNED, VF, cloud, flavor, guest

UNEVEN = {"hw:numa_nodes": 2, "hw:numa_cpus.0": "0", "hw:numa_cpus.1": "1-3"}
UNEVEN |= {"hw:numa_mem.0": 1024, "hw:numa_mem.1": 3072}
MIXED = {"hw:cpu_policy": "mixed"}


def demand(specs, sizes=None, **request):
    made = cloud(
        flavors=[flavor(specs, **sizes or {})],
        pci_aliases=[{"name": "vf", **VF, "numa_policy": "required"}],
        requests=[guest(**request)],
    )
    return made.requests[0].demand


@pytest.mark.parametrize(
    ("specs", "resources"),
    [
        ({}, {"VCPU": 4}),
        (PINNED, {"PCPU": 4}),
        ({"resources:PCPU": 4}, {"PCPU": 4}),
        (PINNED | {"hw:emulator_threads_policy": "isolate"}, {"PCPU": 5}),
        (MIXED | {"hw:cpu_dedicated_mask": "^0"}, {"VCPU": 1, "PCPU": 3}),
        ({"resources:VCPU": 0, "resources:CUSTOM_METAL": 1}, {"CUSTOM_METAL": 1}),
    ],
)
def test_resources(specs, resources):
    assert demand(specs).resources == resources | {"MEMORY_MB": 4096}


@pytest.mark.parametrize(("from_volume", "disk_gb"), [(False, 27), (True, 7)])
def test_disk_counts_root_ephemeral_and_whole_gib_of_swap(from_volume, disk_gb):
    sizes = {"disk": 20, "ephemeral": 5, "swap": 1025}
    assert demand({}, sizes, boot_from_volume=from_volume).resources["DISK_GB"] == disk_gb


@pytest.mark.parametrize(
    ("specs", "cells"),
    [
        (PINNED, [(0, 4, 4096)]),
        ({"hw:mem_page_size": "2MB"}, [(4, 0, 4096)]),
        ({"hw:numa_nodes": 2}, [(2, 0, 2048), (2, 0, 2048)]),
        (UNEVEN | MIXED | {"hw:cpu_dedicated_mask": "2-3"}, [(1, 0, 1024), (1, 2, 3072)]),
    ],
)
def test_guest_cells(specs, cells):
    assert [astuple(cell) for cell in demand(specs).topology.cells] == cells


def test_the_image_may_narrow_the_flavor():
    image = {"hw_mem_page_size": "1GB", "hw_cpu_policy": "dedicated"}
    topology = demand({"hw:mem_page_size": "large"}, image_properties=image).topology
    assert (topology.page_size, topology.cpu_policy) == (1024 * 1024, "dedicated")


def test_named_groups_keep_their_own_traits():
    specs = {"resources1:VGPU": 1, "resources2:VGPU": 1, "trait2:CUSTOM_T4": "forbidden"}
    asked = demand(specs | {"group_policy": "isolate"})
    assert asked.isolate
    assert [(g.suffix, g.forbidden) for g in asked.groups[1:]] == [
        ("1", set()),
        ("2", {"CUSTOM_T4"}),
    ]


@pytest.mark.parametrize(
    ("specs", "policies"),
    [({}, ["required", "legacy"]), ({"hw:pci_numa_affinity_policy": "socket"}, ["socket"] * 2)],
)
def test_the_flavor_overrides_device_affinity(specs, policies):
    asked = demand(specs | {"pci_passthrough:alias": "vf:2"}, ports=[{"physical_network": "ran"}])
    assert [(d.name, d.count) for d in asked.devices] == [("vf", 2), ("ran", 1)]
    assert [device.numa_policy for device in asked.devices] == policies


@pytest.mark.parametrize(
    ("specs", "key", "cause"),
    [
        ({"hw:cpu_policy": "dedicted"}, "hw:cpu_policy", "did you mean 'dedicated'?"),
        ({"hw:numa_nodes": 3}, "hw:numa_nodes", "do not split evenly"),
        ({"hw:numa_nodes": 10**9}, "hw:numa_nodes", "limit of 64"),
        (UNEVEN | {"hw:numa_mem.0": 1}, "hw:numa_mem.0", "add up to 3073"),
        (UNEVEN | {"hw:numa_cpus.0": "0-1"}, "hw:numa_cpus.0", "exactly one guest cell"),
        ({"hw:mem_page_size": "huge"}, "hw:mem_page_size", "not a page size"),
        (MIXED, "hw:cpu_policy", "mixed needs"),
        ({"hw:cpu_thread_policy": "require"}, "hw:cpu_policy", "needs pinned CPUs"),
        ({"pci_passthrough:alias": "vfs:1"}, "pci_passthrough:alias", "did you mean 'vf'?"),
        ({"pci_passthrough:alias": "vf"}, "pci_passthrough:alias", "NAME:COUNT"),
        ({"resources1:VGPU": 1, "resources2:VGPU": 1}, "group_policy", "none or isolate"),
    ],
)
def test_specs_that_nova_refuses(specs, key, cause):
    with pytest.raises(InputError) as caught:
        demand(specs)
    assert caught.value.place == f"flavors[0] (small).extra_specs.{key}"
    assert cause in caught.value.cause


@pytest.mark.parametrize("key", ["accel:device_profile", "hw:mem_encryption", "hw:new"])
def test_a_spec_that_is_not_modelled_is_named(key):
    made = cloud(flavors=[flavor({key: "x"})])
    assert made.not_modelled == (f"extra spec {key}",)
    assert made.warnings == (f"extra spec {key} (flavor small) is not modelled",)


def test_a_misspelt_spec_gets_a_suggestion():
    [warning] = cloud(flavors=[flavor({"hw:cpu_polcy": "dedicated"})]).warnings
    assert warning.endswith("did you mean 'hw:cpu_policy'?")


def test_irrelevant_specs_and_unused_flavors_are_quiet():
    flavors = [flavor({"quota:cpu_shares": 1}), flavor({"hw:pmem": "4GB"}, name="unused")]
    assert cloud(flavors=flavors).warnings == ()
