"""What a running server holds beyond its flavor, and so needs again on any other host."""

from collections import Counter
from collections.abc import Iterator, Mapping

from instances.formats.result import Placement
from instances.formats.schema import AliasSpec, ExtraSpec
from instances.model.demand import Demand
from instances.model.host import Host

_CPUS = "VCPU", "PCPU"
# Neutron asks for a port's bandwidth from a provider that has the trait of the port's network.
_NETWORK_TRAIT = "CUSTOM_PHYSNET_"


def held_extras(
    demand: Demand, own: Mapping[str, int], placement: Placement, host: Host
) -> tuple[ExtraSpec, ...]:
    """`own` is what the server holds of the host's own inventories."""
    return (*_resources(demand, own, placement, host), *_devices(demand, placement, host))


def _resources(
    demand: Demand, own: Mapping[str, int], placement: Placement, host: Host
) -> Iterator[ExtraSpec]:
    if not placement.providers and own == demand.resources:
        return
    held = sum(map(Counter, placement.providers.values()), Counter(own))
    surplus = held - Counter(demand.resources)
    # A pinned guest holds VCPU on a host with no CPU sets. Those are the CPUs that it asks for.
    more_cpus = max(0, sum(held[cpu] - demand.resources.get(cpu, 0) for cpu in _CPUS))
    surplus = +Counter({r: min(n, more_cpus) if r in _CPUS else n for r, n in surplus.items()})
    for provider in host.providers:
        taken = Counter(placement.providers.get(provider.name, {})) & surplus
        if taken and not provider.shared:
            surplus -= taken
            networks = sorted(t for t in provider.traits if t.startswith(_NETWORK_TRAIT))
            traits = tuple(networks) if len(networks) == 1 else ()
            yield ExtraSpec(resources=dict(taken), one_provider=True, traits=traits)
    if surplus:
        yield ExtraSpec(resources=dict(surplus))


def _devices(demand: Demand, placement: Placement, host: Host) -> Iterator[ExtraSpec]:
    if sum(placement.pci.values()) <= sum(request.count for request in demand.devices):
        return
    pools, left = host.hardware.pools, Counter(placement.pci)
    for request in demand.devices:
        wanted = request.count
        for pool in filter(request.matches, pools):
            taken = min(wanted, left[pool.name])
            left[pool.name] -= taken
            wanted -= taken
    for pool in pools:
        if left[pool.name]:
            by_ids = pool.vendor_id and pool.product_id
            alias = AliasSpec(
                name="held",
                vendor_id=pool.vendor_id,
                product_id=pool.product_id,
                device_type=pool.device_type,
                resource_class=None if by_ids else pool.resource_class,
            )
            yield ExtraSpec(device=alias, count=left[pool.name])
