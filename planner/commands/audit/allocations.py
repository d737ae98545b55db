"""Where Placement's allocations and Nova's servers disagree."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from instances import AllocationSpec, Cloud, Host, Server, quantity, some_of
from instances.model.hardware import ROOT
from instances.model.units import quantities
from instances.nova import commands
from planner.commands.audit.report import Finding
from planner.commands.audit.shortfalls import (
    Shortfall,
    gaps_of,
    held_by_server,
    servers_by_name_and_id,
    settled_servers,
    shortfalls,
    summed,
)
from planner.report.words import counted


def allocation_faults(cloud: Cloud) -> Iterator[Finding]:
    yield from _unattributed(cloud) if cloud.may_lack_consumers else stray_faults(cloud)
    short = host_shortfalls(cloud)
    for server in settled_servers(cloud):
        host = cloud.host_named[server.placement.host]
        yield from _own_allocation_faults(server, host, short.get(host.name))
    yield from _servers_on_dead_hosts(cloud)


def stray_faults(cloud: Cloud) -> Iterator[Finding]:
    """The allocations that are held for no reason. An incomplete import can show none."""
    strays = [] if cloud.may_lack_consumers else list(_strays(cloud))
    short = shortfalls(cloud, _held(strays)) if strays else {}
    owners = {
        key: found for found in short.values() for s in found.servers for key in (s.name, s.id)
    }
    for stray in strays:
        if found := short.get(stray.host or ""):
            names = some_of(server.name for server in found.servers)
            message = f"{stray.message}, but covers for {names}, which must be healed with it"
            stray = replace(stray, message=message)
        if found := found or owners.get(stray.subject):
            stray = replace(stray, commands=(stray.commands[0], *found.repair))
        yield stray


def host_shortfalls(cloud: Cloud) -> dict[str, Shortfall]:
    """The hosts whose servers hold too little, each with the strays in the way of its repair."""
    return shortfalls(cloud, [] if cloud.may_lack_consumers else _held(_strays(cloud)))


def _held(strays: Iterable[Finding]) -> list[AllocationSpec]:
    return [stray.surplus for stray in strays if stray.surplus]


def _unattributed(cloud: Cloud) -> Iterator[Finding]:
    """Nothing is suggested but a look, and nothing is counted as capacity to win back."""
    for stray in _strays(cloud):
        look = (commands.show_allocations(cloud.host_named[stray.host or ""]),)
        code = "unattributed-allocation"
        yield replace(stray, code=code, commands=look, suspected=True, surplus=None)


def _strays(cloud: Cloud) -> Iterator[Finding]:
    """Allocations that neither a server on that host nor a migration accounts for."""
    servers, migrations = servers_by_name_and_id(cloud), cloud.migrations
    # An evacuation holds both ends in the server's name; other moves hold one in their own.
    ends = {
        (servers.get(m.server, m.server), host)
        for m in migrations or ()
        for host in (m.source, m.destination)
    }
    moves = {migration.id for migration in migrations or ()}
    for held in cloud.allocations:
        owner = servers.get(held.consumer)
        if held.consumer not in moves and (owner or held.consumer, held.host) not in ends:
            yield _stray(held, cloud.host_named[held.host], owner, migrations is None)


def held_by(allocation: AllocationSpec, host: Host) -> Counter[str]:
    amounts = summed(allocation.resources, allocation.providers)
    for pool in host.hardware.pools:
        amounts[pool.resource_class] += allocation.pci.get(pool.name, 0)
    return +amounts


def _stray(held: AllocationSpec, host: Host, owner: Server | None, suspected: bool) -> Finding:
    amounts = held_by(held, host)
    holds = f"holds {quantities(amounts)} on {host.name}{'' if host.up else ', which is down'}"
    if owner:
        code, message = "doubled-allocation", f"{owner.name} runs on {owner.placement.host} and"
        message += f" {'also ' if owner.resources else ''}{holds}"
        remedy = commands.unset_allocation(owner.id or held.consumer, host)
    else:
        code, message = "leaked-allocation", f"{held.consumer} {holds}"
        remedy = commands.delete_orphans(host)
    look = commands.list_migrations() if suspected else commands.show_allocations(host)
    code = code if host.up else "dead-host-allocation"
    steps = look, remedy
    return Finding(code, held.consumer, message, host.name, amounts, steps, suspected, held)


def _own_allocation_faults(
    server: Server, host: Host, short: Shortfall | None
) -> Iterator[Finding]:
    held, asked = held_by_server(server), server.demand.resources
    who = f"{server.name} on {host.name}"
    if not held:
        message = f"{who} holds nothing, and should hold {quantities(asked)}"
        remedy = short.repair if short and short.strays else (commands.heal_allocations(server.id),)
        yield Finding("missing-allocation", server.name, message, host.name, asked, remedy)
    elif gaps := gaps_of(server):
        has = ", ".join(quantity(name, held[name], asked.get(name, 0)) for name in gaps)
        needs = ", ".join(quantity(name, asked.get(name, 0), held[name]) for name in gaps)
        message = f"{who} holds {has}, and should hold {needs}"
        if server.demand.boot_from_volume and gaps.get("DISK_GB", 0) > 0:
            message += ": its root disk is a volume"
        look = commands.show_consumer(server.id) if server.id else commands.show_allocations(host)
        finding = Finding("wrong-allocation", server.name, message, host.name, gaps, (look,))
        yield replace(finding, surplus=_surplus(server, gaps))


def _surplus(server: Server, gaps: Mapping[str, int]) -> AllocationSpec | None:
    left, parts = +Counter(gaps), {}
    for provider, held in {ROOT: server.resources, **server.placement.providers}.items():
        if part := Counter(held) & left:
            parts[provider] = dict(part)
            left -= part
    if not parts:
        return None
    own, host = parts.pop(ROOT, {}), server.placement.host
    return AllocationSpec(consumer=server.name, host=host, resources=own, providers=parts)


def _servers_on_dead_hosts(cloud: Cloud) -> Iterator[Finding]:
    guests = Counter(server.placement.host for server in cloud.servers)
    for host in cloud.hosts:
        if not host.up and (count := guests[host.name]):
            message = f"{host.name} is down, and has {counted(count, 'server')}"
            look = commands.show_service(host), commands.list_servers(host)
            figures = {"servers": count}
            yield Finding("servers-on-dead-host", host.name, message, host.name, figures, look)
