from dataclasses import replace

import pytest

from instances.export import as_instance
from instances.importers.openstack.build import build_instance
from instances.importers.openstack.snapshot import (
    Aggregate,
    Flavor,
    ProviderInventory,
    ResourceProvider,
    Service,
)
from instances.resolve import resolve
from tests.instances.importers.openstack.samples import HELD, SMALL, child, root, server, snapshot


def built(*providers, **changes):
    return resolve(build_instance(snapshot(*providers, **changes)))


def leaks(cloud):
    return {a.consumer: a.resources or a.providers or a.pci for a in cloud.allocations}


def test_allocations_are_the_truth():
    servers = [
        server("stopped", status="SHUTOFF"),
        server("missing"),
        server("doubled", flavor=SMALL),
        server("shelved", status="SHELVED_OFFLOADED", hypervisor_hostname=None),
        server("failed", status="ERROR", hypervisor_hostname=None),
    ]
    twice = {"VCPU": 4, "MEMORY_MB": 2048}
    cloud = built(root({"stopped": HELD, "doubled": twice, "failed": HELD}), servers=servers)
    assert {s.name: s.resources for s in cloud.servers} == {
        "web-stopped": HELD,
        "web-missing": {},
        "web-doubled": twice,
    }
    assert leaks(cloud) == {"failed": HELD}


@pytest.mark.parametrize(("used", "own", "rest"), [(5, [2, 2], {"VCPU": 1}), (3, [2, 1], None)])
def test_a_total_usage_is_shared_out(used, own, rest):
    cloud = built(root(usages={"VCPU": used}), servers=[server("a"), server("b")])
    assert [s.resources["VCPU"] for s in cloud.servers] == own
    assert leaks(cloud).get("unexplained") == rest


@pytest.mark.parametrize(
    "changes",
    [
        {"flavor_name": "deleted"},
        {},
        {"flavor": Flavor("small", 3, 512)},
        {"flavor": Flavor("small", 3, 512, extra_specs={"hw:numa_nodes": "2"})},
        {"flavor": Flavor("small", 3, 512, extra_specs={"pci_passthrough:alias": "a100:1"})},
        {"flavor": Flavor("small", 3, 512), "image_properties": {"hw_cpu_policy": "sticky"}},
    ],
)
def test_a_server_keeps_its_size_whatever_became_of_its_flavor(changes):
    cloud = built(root({"vm": {"VCPU": 3, "MEMORY_MB": 512}}), servers=[server(**changes)])
    assert [(f.vcpus, f.ram) for f in cloud.flavors] == [(2, 1024), (3, 512)]
    assert cloud.servers[0].demand.flavor.vcpus == 3


def test_a_flavor_that_nova_would_refuse_is_kept_and_noted():
    cloud = built(flavors=[Flavor("odd", 3, 512, extra_specs={"hw:numa_nodes": "2"})])
    assert "Nova would refuse to boot flavor: odd" in cloud.warnings


def test_aggregates_and_services_reach_the_node_through_its_service_host():
    zone = Aggregate("east", hosts=["cmp1", "gone"], metadata={"availability_zone": "az1"})
    [host] = built(aggregates=[zone], services=[Service("cmp1", enabled=False)]).hosts
    assert (host.name, host.hypervisor_hostname) == ("cmp1", "cmp1.example.org")
    assert (host.zone, host.enabled, host.hardware.cells) == ("az1", False, ())


def test_sharing_nested_and_stale_providers():
    disk = {"vm": {"DISK_GB": 10}, "gone": {"DISK_GB": 7}}
    sharing = {"traits": ["MISC_SHARES_VIA_AGGREGATE"], "aggregates": ["a"], "allocations": disk}
    cloud = built(
        root({"vm": HELD}, aggregates=["a"], traits=["FROM_A_LATER_RELEASE"]),
        child("card", "VGPU", 2),
        child("slice", "VGPU", 4, {"vm": {"VGPU": 1}}, parent="card"),
        ResourceProvider(
            "ceph", "ceph", inventories={"DISK_GB": ProviderInventory(100)}, **sharing
        ),
        ResourceProvider(
            "old", "old", inventories={"VCPU": ProviderInventory(4)}, allocations={"x": {"VCPU": 1}}
        ),
        servers=[server(flavor=replace(SMALL, disk=10, extra_specs={"resources:VGPU": "1"}))],
    )
    assert cloud.servers[0].placement.providers == {"slice": {"VGPU": 1}, "ceph": {"DISK_GB": 10}}
    assert leaks(cloud) == {"gone": {"ceph": {"DISK_GB": 7}}, "x": {"VCPU": 1}}
    assert [(host.name, host.up) for host in cloud.hosts] == [("cmp1", True), ("old", False)]
    assert as_instance(cloud).hosts[0].providers[1].parent == "card"
