"""Servers that hold less in Placement than they use, so that their hosts look too empty."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from instances import AllocationSpec, Cloud, Host, Server
from instances.nova import commands
from instances.nova.commands import Command

_IN_TRANSIT = {"BUILD", "MIGRATING", "RESIZE", "REVERT_RESIZE", "VERIFY_RESIZE"}
_HOLDS_NOTHING = {"DELETED", "SHELVED_OFFLOADED"}


@dataclass(frozen=True, eq=False)
class Shortfall:
    """What the servers of one host use of it and do not hold."""

    servers: tuple[Server, ...]
    missing: tuple[AllocationSpec, ...]
    strays: tuple[AllocationSpec, ...]
    """What the repair gives back: others' strays on this host, and these servers' own elsewhere."""
    repair: tuple[Command, ...]


def servers_by_name_and_id(cloud: Cloud) -> dict[str, Server]:
    return {key: server for server in cloud.servers for key in (server.name, server.id) if key}


def settled_servers(cloud: Cloud) -> Iterator[Server]:
    """The servers at rest whose own holdings differ from their flavor's."""
    named = servers_by_name_and_id(cloud) if cloud.migrations else {}
    moving = {named[move.server] for move in cloud.migrations or () if move.server in named}
    for server in cloud.servers:
        if server.resources != server.demand.resources and server not in moving:
            status = (server.status or "").upper()
            if status not in _IN_TRANSIT and status not in _HOLDS_NOTHING:
                yield server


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


def shortfalls(cloud: Cloud, strays: Sequence[AllocationSpec] = ()) -> dict[str, Shortfall]:
    """By host. `strays` are the allocations that no server or migration accounts for."""
    missing = defaultdict[str, dict[Server, AllocationSpec]](dict)
    for server in settled_servers(cloud):
        if lacking := -Counter(gaps_of(server)):
            held = _allocation(server.name, cloud.host_named[server.placement.host], lacking)
            if held.resources or held.providers:
                missing[held.host][server] = held
    named = servers_by_name_and_id(cloud) if missing else {}
    in_the_way = defaultdict[str, list[AllocationSpec]](list)
    for stray in strays:
        hosts, owner = {stray.host}, named.get(stray.consumer)
        if owner and owner in missing.get(owner.placement.host, ()):
            hosts.add(owner.placement.host)
        for host in hosts:
            in_the_way[host].append(stray)
    found = {}
    for host, lacks in missing.items():
        repair = _repair(cloud, cloud.host_named[host], lacks, in_the_way[host], named)
        found[host] = Shortfall((*lacks,), (*lacks.values(),), (*in_the_way[host],), repair)
    return found


def _repair(
    cloud: Cloud,
    host: Host,
    servers: Iterable[Server],
    strays: Sequence[AllocationSpec],
    named: Mapping[str, Server],
) -> tuple[Command, ...]:
    """Nova heals a server only when it holds nothing elsewhere, and its host has room.

    The host looks emptier still between those steps, so it is disabled for the time.
    """
    steps = []
    for held in sorted(strays, key=lambda held: held.host == host.name):
        where, owner = cloud.host_named[held.host], named.get(held.consumer)
        if owner:
            steps.append(commands.unset_allocation(owner.id or held.consumer, where))
        else:
            steps.append(commands.delete_orphans(where))
    steps += (commands.heal_allocations(s.id, force=bool(held_by_server(s))) for s in servers)
    if host.enabled and any(held.host == host.name for held in strays):
        return commands.set_service(host, False), *steps, commands.set_service(host, True)
    return tuple(steps)


def _allocation(consumer: str, host: Host, amounts: Mapping[str, int]) -> AllocationSpec:
    """Each class goes to the first provider that has it, since nothing records the true one."""
    own: dict[str, int] = {}
    providers = defaultdict[str, dict[str, int]](dict)
    for resource, amount in amounts.items():
        if resource == "PCPU" and not any(resource in p.inventories for p in host.providers):
            resource = "VCPU"
        if provider := next((p for p in host.providers if resource in p.inventories), None):
            held = own if provider is host.hardware.root else providers[provider.name]
            held[resource] = held.get(resource, 0) + amount
    return AllocationSpec(consumer=consumer, host=host.name, resources=own, providers=providers)


def beyond_shortfalls(cloud: Cloud, surplus: Iterable[AllocationSpec]) -> Iterator[AllocationSpec]:
    """What is left of these amounts once they have covered the shortfalls on their hosts."""
    owed = {
        host: sum((summed(m.resources, m.providers) for m in found.missing), Counter[str]())
        for host, found in shortfalls(cloud).items()
    }

    def rest(host: str, amounts: Mapping[str, int]) -> dict[str, int]:
        covered = Counter(amounts) & owed[host]
        owed[host] -= covered
        return dict(Counter(amounts) - covered)

    for held in surplus:
        if held.host in owed:
            own = rest(held.host, held.resources)
            providers = {name: rest(held.host, part) for name, part in held.providers.items()}
            held = held.model_copy(update={"resources": own, "providers": providers})
        yield held
