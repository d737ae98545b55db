"""Run by Nova's own Python: its objects for the hosts and flavors of an instance, in memory."""

import json
import uuid

import tests.nova.oracle.live  # noqa: F401  (sets up Nova, so it goes first)

# isort: split
from nova import objects
from nova.conf import CONF
from nova.pci import request as pci_request
from nova.pci.stats import PciDeviceStats
from nova.scheduler.host_manager import HostState
from nova.virt import hardware

from tests.nova.oracle.live.machine import Machine

objects.register_all()


def configure(conf):
    """Read a nova.conf as a service does."""
    CONF.reset()
    CONF([], default_config_files=[str(conf)], default_config_dirs=[])


def host_state(spec, aggregates=()):
    """An empty host. With PCI in Placement, each device or set of VFs is a provider."""
    machine = Machine(spec)
    state = HostState(machine.name, machine.node, None)
    state.uuid, state.hypervisor_version = str(uuid.uuid4()), 0
    state.total_usable_ram_mb = state.free_ram_mb = machine.amount("MEMORY_MB", "total")
    state.vcpus_total = machine.amount("VCPU", "total")
    state.cpu_allocation_ratio = machine.amount("VCPU", "allocation_ratio", 1.0)
    state.ram_allocation_ratio = machine.amount("MEMORY_MB", "allocation_ratio", 1.0)
    state.aggregates = [
        objects.Aggregate(name=entry["name"], metadata=entry.get("metadata", {}))
        for entry in aggregates
    ]
    if topology := machine.numa_topology():
        state.numa_topology = objects.NUMATopology.obj_from_primitive(json.loads(topology))
    state.pci_stats = PciDeviceStats(state.numa_topology)
    for pool in machine.pools:
        tags = {k: pool[k] for k in ("vendor_id", "product_id", "physical_network") if k in pool}
        count, are_vfs = pool.get("count", 1), pool.get("device_type") == "type-VF"
        for size in [count] if are_vfs else [1] * count:
            own = {"numa_node": pool.get("cell"), "count": size, "rp_uuid": str(uuid.uuid4())}
            state.pci_stats.pools.append(tags | own)
    return state


def candidate(state, pool, cpus="VCPU"):
    held = {state.uuid: {cpus: 1}, pool["rp_uuid"]: {"CUSTOM_DEVICE": 1}}
    return {"allocations": {provider: {"resources": own} for provider, own in held.items()}}


def request_spec(spec):
    sizes = {"vcpus": spec["vcpus"], "memory_mb": spec["ram"], "root_gb": spec.get("disk", 0)}
    flavor = objects.Flavor(
        **sizes, ephemeral_gb=0, swap=0, extra_specs=spec.get("extra_specs", {})
    )
    image = objects.ImageMeta(properties=objects.ImageMetaProps())
    return objects.RequestSpec(
        flavor=flavor,
        image=image,
        numa_topology=hardware.numa_get_constraints(flavor, image),
        pci_requests=pci_request.get_pci_requests_from_flavor(flavor),
        instance_uuid=str(uuid.uuid4()),
        instance_group=None,
        requested_resources=[],
        requested_destination=None,
    )
