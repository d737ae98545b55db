"""Servers that hold less in Placement than they use, so that their hosts look too empty."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from instances.formats.schema import AllocationSpec
from instances.model.guests import Server
from instances.model.host import Host
from instances.nova.commands import Command


@dataclass(frozen=True, eq=False)
class AllocationShortfall:
    """What the servers of one host use of it and do not hold."""

    servers: tuple[Server, ...]
    missing: tuple[AllocationSpec, ...]
    strays: tuple[AllocationSpec, ...]
    """What the repair gives back: others' strays on this host, and these servers' own elsewhere."""
    repair: tuple[Command, ...]
    """It is empty if one of the servers cannot be healed safely."""


def summed(own: Mapping[str, int], providers: Mapping[str, Mapping[str, int]]) -> Counter[str]:
    return sum(map(Counter, providers.values()), Counter(own))


def held_by_server(server: Server) -> Counter[str]:
    return summed(server.resources, server.placement.providers)


def gaps_of(server: Server) -> dict[str, int]:
    """Held less asked. A port or an accelerator may add classes that no flavor names."""
    held, asked = held_by_server(server), server.demand.resources
    names = dict.fromkeys(("VCPU", "PCPU", "MEMORY_MB", "DISK_GB", *asked))
    gaps = {name: held[name] - asked.get(name, 0) for name in names}
    if gaps["VCPU"] + gaps["PCPU"] == 0:  # pinned by its image, or placed by the VCPU fallback
        gaps["VCPU"] = gaps["PCPU"] = 0
    return {name: gap for name, gap in gaps.items() if gap}


def missing_allocation(server: Server, host: Host) -> AllocationSpec | None:
    """Each class goes to the first provider that has it, since nothing records the true one."""
    own: dict[str, int] = {}
    providers = defaultdict[str, dict[str, int]](dict)
    for resource, amount in (-Counter(gaps_of(server))).items():
        if resource == "PCPU" and not any(resource in p.inventories for p in host.providers):
            resource = "VCPU"
        if provider := next((p for p in host.providers if resource in p.inventories), None):
            held = own if provider is host.hardware.root else providers[provider.name]
            held[resource] = held.get(resource, 0) + amount
    if not (own or providers):
        return None
    return AllocationSpec(consumer=server.name, host=host.name, resources=own, providers=providers)
