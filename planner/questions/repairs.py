"""What to say of an allocation that is out of place, and the commands that mend it safely."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property

from instances.importers.openstack.pools import UNEXPLAINED
from instances.model.cloud import Cloud
from instances.model.guests import Server
from instances.model.host import Host
from instances.model.names import some_of
from instances.model.units import quantities
from instances.nova import commands
from instances.nova.commands import Command
from instances.nova.states import (
    MigrationState,
    ServerState,
    migration_noun,
    migration_state,
    server_state,
)
from planner.questions.holds import Hold, Holdings
from planner.questions.shortfalls import AllocationShortfall, held_by_server


class Repairs:
    """The words and the commands for each hold of a cloud, and for each host that looks free."""

    def __init__(self, cloud: Cloud) -> None:
        self.cloud, self.holdings = cloud, Holdings(cloud)

    @cached_property
    def shortfalls(self) -> dict[str, AllocationShortfall]:
        """The hosts whose servers hold too little, each with the strays in the way of a repair."""
        missing, in_the_way = self.holdings.missing, defaultdict[str, list[Hold]](list)
        for hold in (hold for hold in self.holdings.holds if hold.stray):
            in_the_way[hold.host.name].append(hold)
            if hold.kind == "doubled" and hold.server:
                home = hold.server.placement.host
                if home != hold.host.name and hold.server in missing.get(home, ()):
                    in_the_way[home].append(hold)
        found = {}
        for host, lacks in missing.items():
            safe = host not in self.holdings.beyond_repair
            strays = in_the_way[host] if safe else []
            repair = self._repair(self.cloud.host_named[host], lacks, strays) if safe else ()
            returned = tuple(hold.allocation for hold in strays)
            found[host] = AllocationShortfall((*lacks,), (*lacks.values(),), returned, repair)
        return found

    def message(self, hold: Hold) -> str:
        """What is held, by whom, and why."""
        server, move, host = hold.server, hold.migration, hold.host
        holds = (
            f"holds {quantities(hold.amounts)} on {host.name}{', which is down' * (not host.up)}"
        )
        noun = migration_noun(move.type if move else None)
        if server and hold.kind in ("arrived", "misplaced", "doubled"):
            return _of_own(hold, server, holds)
        if move is None:
            return f"{hold.allocation.consumer} {holds}{self._covers(hold)}"
        what = f"{noun} of {server.name if server else move.server}"
        if hold.kind == "unconfirmed":
            return f"the unconfirmed {what} {holds}"
        if hold.kind == "moving":
            return f"the {what}, still in flight, {holds}"
        if hold.kind == "stalled":
            now = f"is {server.status}" if server else "is gone"
            return f"the stalled {what} {holds}: it is still `{move.status}`, and the server {now}"
        failed = migration_state(move.status) is MigrationState.FAILED
        ended = f"the {'failed' if failed else move.status} {what} ({move.id})"
        return f"{ended} {holds}{self._covers(hold)}"

    def commands(self, hold: Hold) -> tuple[Command, ...]:
        """Only a stray is released. The first command always changes nothing."""
        server, move, look = hold.server, hold.migration, commands.show_allocations(hold.host)
        if hold.stray:
            look = commands.list_migrations() if self.cloud.migrations is None else look
            return look, *(self._repair_with(hold) or self._release(hold))
        if hold.kind == "unconfirmed" and server:
            return commands.list_migrations(server.id), commands.confirm_move(server.id)
        if server is None or hold.kind == "unattributed":
            return (look,) if hold.kind == "unattributed" else (look, commands.list_migrations())
        hosts = server.placement.host, hold.host.name, move.destination if move else None
        find = () if hold.kind == "moving" else (commands.find_guest(server.id, hosts),)
        return commands.list_migrations(server.id), *find

    def _covers(self, hold: Hold) -> str:
        short = self.shortfalls.get(hold.host.name)
        names = some_of(server.name for server in short.servers) if short else ""
        if hold.kind == "covering":
            guest = names or (hold.server.name if hold.server else "a guest")
            return f", and may be all that Placement counts of {guest} there"
        covers = short and short.repair and hold.stray
        return f", but covers for {names}, which must be healed with it" if covers else ""

    def _repair_with(self, hold: Hold) -> tuple[Command, ...]:
        """The repair that this stray is a part of, if any."""
        hosts = [hold.server.placement.host] if hold.server else []
        for short in filter(None, map(self.shortfalls.get, (*hosts, hold.host.name))):
            if any(held is hold.allocation for held in short.strays):
                return short.repair
        return ()

    def _repair(
        self, host: Host, servers: Iterable[Server], strays: Sequence[Hold]
    ) -> tuple[Command, ...]:
        """Healing needs room, so the host's strays go first, and it is disabled for the time.

        A forced heal replaces what the server holds elsewhere, so it never holds nothing.
        """
        looks, heals = [], []
        for server in servers:
            elsewhere = [held.host for held in self.holdings.elsewhere.get(server, ())]
            if elsewhere:
                looks.append(commands.find_guest(server.id, (host.name, *elsewhere)))
            force = bool(elsewhere or held_by_server(server))
            heals.append(commands.heal_allocations(server.id, force))
        releases = [step for hold in strays if hold.host is host for step in self._release(hold)]
        if host.enabled and releases:
            disable, enable = (commands.set_service(host, on) for on in (False, True))
            return *looks, disable, *releases, *heals, enable
        return *looks, *releases, *heals

    def _release(self, hold: Hold) -> tuple[Command, ...]:
        server, consumer = hold.server, hold.allocation.consumer
        if hold.kind == "doubled" and server:
            if not server.resources:
                return (commands.heal_allocations(server.id, force=True),)
            return (commands.unset_allocation(server.id or consumer, hold.host),)
        # Without the id of a provider, Nova's own audit covers the whole cloud.
        if not (hold.host.name in self._not_to_sweep if hold.host.id else self._not_to_sweep):
            return (commands.delete_orphans(hold.host),)
        if consumer == UNEXPLAINED or self.cloud.migrations is None:
            return (commands.find_orphans(hold.host),)
        return commands.find_orphans(hold.host), commands.delete_allocation(consumer)

    @cached_property
    def _not_to_sweep(self) -> set[str]:
        """The hosts on which `nova-manage placement audit --delete` would take too much.

        It spares only the servers that Nova records on the host, and the uuids of migrations that
        have not ended. So it would take the destination of a move in flight too.
        """
        hosts = set()
        for hold in self.holdings.holds:
            move, server = hold.migration, hold.server
            if hold.stray:
                only = hold.kind == "doubled" and server and not server.resources
                hosts |= {hold.host.name} if only else set()
            elif hold.kind == "covering" or not (move and move.id == hold.allocation.consumer):
                hosts.add(hold.host.name)
        return hosts


def _of_own(hold: Hold, server: Server, holds: str) -> str:
    """The message for what a server holds on another host than the one that Nova records."""
    home, move, only = server.placement.host, hold.migration, not server.resources
    noun = migration_noun(move.type if move else None)
    failed = move and migration_state(move.status) is MigrationState.FAILED
    after = f", after a failed {noun}" if failed else ""
    if hold.kind == "doubled" and only:
        check = f"Heal it only once you have seen that the guest is not on {hold.host.name}"
        return f"{server.name} runs on {home} and {holds}{after}. {check}"
    if hold.kind == "doubled":
        return f"{server.name} runs on {home} and also {holds}{after}"
    at_rest = server_state(server.status) is ServerState.AT_REST
    recorded = f"Nova records it {'' if at_rest else f'as {server.status} '}on {home}"
    its = ". That is its only allocation" * only
    if hold.kind == "arrived":
        runs = f"the {noun} of {server.name} completed, and the guest runs on {hold.host.name}"
        return f"{runs}, though {recorded}. It {holds}{its}"
    return f"{server.name} {holds}{after}, and may run there, though {recorded}{its}"
