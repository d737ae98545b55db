"""The overlay's corrections to capacity that Placement reports more than once."""

from collections.abc import Collection, Mapping, Sequence
from typing import TypeVar

from instances.errors import InputError
from instances.formats.schema import AllocationSpec, Instance, ServerSpec, SharedProviderSpec
from instances.importers.openstack.hints import vgpu_cards
from instances.model.names import some_of
from instances.resolve import as_it_runs, resolve

_DISK = "DISK_GB"
Holder = TypeVar("Holder", ServerSpec, AllocationSpec)


def with_disk_pool(instance: Instance, name: str, members: Collection[str]) -> Instance:
    """The members' disks become one shared provider, which takes over all that is held of them."""
    disks = {h.name: h.inventories.get(_DISK) for h in instance.hosts if h.name in members}
    if lacking := [host for host, disk in disks.items() if disk is None]:
        raise InputError(f"{some_of(lacking)} has no {_DISK} of its own to share", "hosts")
    # Hosts read the pool's size at different times, so the smallest is the safe one.
    pool = min(
        filter(None, disks.values()), key=lambda d: (d.total - d.reserved) * d.allocation_ratio
    )

    def moved(holder: Holder, own: Mapping[str, int]) -> Holder:
        if holder.host not in members or _DISK not in own:
            return holder
        providers = {**(holder.providers or {}), name: {_DISK: own[_DISK]}}
        rest = None if holder.resources is None else {r: n for r, n in own.items() if r != _DISK}
        return holder.model_copy(update={"resources": rest, "providers": providers})

    held = {server.name: server.resources for server in as_it_runs(resolve(instance)).servers}
    hosts = (
        host.model_copy(
            update={"inventories": {r: i for r, i in host.inventories.items() if r != _DISK}}
        )
        if host.name in members
        else host
        for host in instance.hosts
    )
    shared = SharedProviderSpec(name=name, inventories={_DISK: pool}, hosts=tuple(disks))
    fields = {
        "hosts": tuple(hosts),
        "shared_providers": (*instance.shared_providers, shared),
        "servers": tuple(moved(server, held[server.name]) for server in instance.servers),
        "allocations": tuple(moved(entry, entry.resources) for entry in instance.allocations),
    }
    return instance.model_copy(update=fields)


def with_card_limits(instance: Instance, limits: Mapping[str, int]) -> Instance:
    """A card of these hosts keeps this many virtual functions. Its other idle ones are reserved."""
    holders: Sequence[ServerSpec | AllocationSpec] = (*instance.servers, *instance.allocations)
    busy = {(holder.host, name) for holder in holders for name in holder.providers or ()}
    hosts = []
    for host in instance.hosts:
        providers = {provider.name: provider for provider in host.providers}
        for functions in vgpu_cards(host) if host.name in limits else ():
            idle = [function for function in functions if (host.name, function.name) not in busy]
            spare = max(0, limits[host.name] - (len(functions) - len(idle)))
            for function in idle[spare:]:
                closed = function.inventories["VGPU"].model_copy(update={"reserved": 1})
                inventories = function.inventories | {"VGPU": closed}
                providers[function.name] = function.model_copy(update={"inventories": inventories})
        hosts.append(host.model_copy(update={"providers": tuple(providers.values())}))
    return instance.model_copy(update={"hosts": tuple(hosts)})
