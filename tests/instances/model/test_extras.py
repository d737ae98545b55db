"""A server that loses its host needs again all that it holds."""

import pytest

from instances.export import as_instance
from instances.resolve import resolve
from tests.instances.documents import cloud, flavor, guest, host

EGRESS = "NET_BW_EGR_KILOBIT_PER_SEC"
BRIDGE = {"name": "br", "inventories": {EGRESS: 10}, "traits": ["CUSTOM_PHYSNET_A", "CUSTOM_X"]}
CARDS = {"name": "cards", "vendor_id": "10de", "product_id": "20b5", "count": 2}


def evicted(**held):
    made = cloud(
        hosts=[host(name="a", providers=[BRIDGE], pci=[CARDS])],
        flavors=[flavor(name="s", vcpus=2, ram=512, disk=0)],
        aggregates=[{"name": "z", "hosts": ["a"], "metadata": {"availability_zone": "east"}}],
        servers=[guest(flavor="s", host="a", availability_zone="east", **held)],
        requests=[],
    )
    after = made.evict(made.servers)
    return after.requests[0], resolve(as_instance(after)).requests[0]


def test_bandwidth_is_asked_for_on_its_network_and_the_zone_is_kept():
    for request in evicted(providers={"br": {EGRESS: 9}}):
        assert request.demand.resources == {"VCPU": 2, "MEMORY_MB": 512, EGRESS: 9}
        assert request.demand.groups[1].required == {"CUSTOM_PHYSNET_A"}
        assert request.zone == "east"


@pytest.mark.parametrize(
    ("held", "asked"),
    [
        ({"VCPU": 2, "MEMORY_MB": 1024}, {"VCPU": 2, "MEMORY_MB": 1024}),
        ({"PCPU": 2, "MEMORY_MB": 512}, {"VCPU": 2, "MEMORY_MB": 512}),
        ({}, {"VCPU": 2, "MEMORY_MB": 512}),
    ],
)
def test_it_asks_for_the_larger_of_flavor_and_allocation_and_for_its_cpus_once(held, asked):
    for request in evicted(resources=held):
        assert request.demand.resources == asked


def test_a_device_that_the_flavor_does_not_name_is_asked_for():
    for request in evicted(pci={"cards": 2}):
        [wanted] = request.demand.devices
        assert (wanted.count, wanted.aliases[0].product_id) == (2, "20b5")
