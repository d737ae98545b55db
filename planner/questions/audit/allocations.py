"""Where Placement's allocations and Nova's servers disagree."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace

from instances.formats.schema import AllocationSpec
from instances.model.cloud import Cloud
from instances.model.guests import Server
from instances.model.hardware import ROOT
from instances.model.host import Host
from instances.model.units import quantities, quantity
from instances.nova import commands
from instances.nova.states import ServerState, server_state
from planner.questions.audit.findings import Finding
from planner.questions.holds import Hold, HoldKind
from planner.questions.repairs import Repairs
from planner.questions.shortfalls import AllocationShortfall, gaps_of, held_by_server
from planner.report.words import counted

_CODES: dict[HoldKind, str] = {
    "unconfirmed": "unconfirmed-resize",
    "stalled": "stalled-migration",
    "arrived": "misplaced-allocation",
    "misplaced": "misplaced-allocation",
    "covering": "covering-allocation",
    "unattributed": "unattributed-allocation",
    "doubled": "doubled-allocation",
    "leaked": "leaked-allocation",
}


def allocation_faults(cloud: Cloud) -> Iterator[Finding]:
    repairs = Repairs(cloud)
    holdings = repairs.holdings
    yield from (_finding(hold, repairs) for hold in holdings.holds if hold.kind != "moving")
    misplaced = {hold.server for hold in holdings.holds if hold.kind == "misplaced"}
    for server in holdings.mismatched:
        in_transit = server_state(server.status) is ServerState.IN_TRANSIT
        if not (in_transit or server in misplaced or holdings.may_run_elsewhere(server)):
            host = cloud.host_named[server.placement.host]
            yield from _own_allocation_faults(server, host, repairs.shortfalls.get(host.name))
    yield from _servers_on_dead_hosts(cloud)


def _finding(hold: Hold, repairs: Repairs) -> Finding:
    """Only a stray counts as capacity to win back."""
    held, host = hold.allocation, hold.host
    code = "dead-host-allocation" if hold.stray and not host.up else _CODES[hold.kind]
    suspected = hold.kind == "unattributed" or repairs.cloud.migrations is None
    message, steps = repairs.message(hold), repairs.commands(hold)
    surplus = held if hold.stray else None
    return Finding(code, held.consumer, message, host.name, hold.amounts, steps, suspected, surplus)


def _own_allocation_faults(
    server: Server, host: Host, short: AllocationShortfall | None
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
