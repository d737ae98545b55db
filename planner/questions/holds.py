"""Why each allocation that is not a server's own on its host is held, and whether it may go."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from instances.formats.schema import AllocationSpec, MigrationSpec
from instances.model.cloud import Cloud
from instances.model.guests import Server
from instances.model.host import Host
from instances.nova.states import (
    AWAITS_CONFIRMATION,
    MigrationState,
    ServerState,
    migration_state,
    server_state,
    starts_guest_first,
)
from planner.questions.shortfalls import missing_allocation, summed

HoldKind = Literal[
    "moving",  # It is one end of a migration in flight.
    "unconfirmed",  # It is the source of a resize or cold migration that awaits confirmation.
    "stalled",  # Its migration has not ended, but the server is no longer being moved.
    "arrived",  # It is a server's own where its guest runs, and Nova records another host.
    "misplaced",  # It is a server's own on another host, where its guest may run.
    "covering",  # It may be all that Placement counts of a guest on that host.
    "unattributed",  # Its consumer may not have been imported.
    "doubled",  # It is a server's own on a host where its guest does not run.
    "leaked",  # Its consumer is no server, and no migration that is still going.
]


@dataclass(frozen=True, eq=False)
class Hold:
    """One such allocation, with the server and the migration that explain it, if any do."""

    kind: HoldKind
    allocation: AllocationSpec
    host: Host
    server: Server | None = None
    migration: MigrationSpec | None = None

    @property
    def stray(self) -> bool:
        """Whether it is held for no reason. No other may be released."""
        return self.kind in ("doubled", "leaked")

    @property
    def amounts(self) -> Counter[str]:
        return held_by(self.allocation, self.host)


def held_by(allocation: AllocationSpec, host: Host) -> Counter[str]:
    amounts = summed(allocation.resources, allocation.providers)
    for pool in host.hardware.pools:
        amounts[pool.resource_class] += allocation.pci.get(pool.name, 0)
    return +amounts


class Holdings:
    """Sets a cloud's allocations against its servers and migrations."""

    def __init__(self, cloud: Cloud) -> None:
        self.cloud = cloud
        self.server_named = {key: s for s in cloud.servers for key in (s.name, s.id) if key}
        ended, going = cloud.file_remainder.ended_migrations, cloud.migrations or ()
        self._ended, self._going = {m.id: m for m in ended}, {m.id: m for m in going}
        self._last = {self.server_named.get(m.server): m for m in reversed(ended)}
        self._moves = defaultdict[Server | str, list[MigrationSpec]](list)
        for move in going:
            self._moves[self.server_named.get(move.server, move.server)].append(move)
        self.elsewhere = defaultdict[Server, list[AllocationSpec]](list)
        """What each server holds in its own name, apart from its allocation on its host."""
        self._ownerless = defaultdict[str, list[AllocationSpec]](list)
        for held in cloud.allocations:
            if owner := self.server_named.get(held.consumer):
                self.elsewhere[owner].append(held)
            elif held.consumer not in self._going:
                self._ownerless[held.host].append(held)

    @cached_property
    def holds(self) -> tuple[Hold, ...]:
        return tuple(map(self._hold, self.cloud.allocations))

    @cached_property
    def mismatched(self) -> tuple[Server, ...]:
        """The servers that hold other than their flavor, with no migration to account for it."""
        return tuple(
            server
            for server in self.cloud.servers
            if server.resources != server.demand.resources and server not in self._moves
            if server_state(server.status) is not ServerState.GONE
            if not any(self._arrived_on(server, h.host) for h in self.elsewhere.get(server, ()))
        )

    @cached_property
    def missing(self) -> dict[str, dict[Server, AllocationSpec]]:
        """By host, what each server there should hold and does not."""
        found = defaultdict[str, dict[Server, AllocationSpec]](dict)
        for server in self.mismatched:
            if held := missing_allocation(server, self.cloud.host_named[server.placement.host]):
                found[held.host][server] = held
        return dict(found)

    @cached_property
    def beyond_repair(self) -> set[str]:
        """The hosts with a server that holds too little, and cannot be healed safely."""
        return {host for host, lacks in self.missing.items() if not all(map(self._heals, lacks))}

    def may_run_elsewhere(self, server: Server) -> bool:
        return not all(self._is_not_on(server, h.host) for h in self.elsewhere.get(server, ()))

    def _hold(self, held: AllocationSpec) -> Hold:
        host, owner = self.cloud.host_named[held.host], self.server_named.get(held.consumer)
        if move := next(self._going_for(held), None):
            server = self.server_named.get(move.server)
            return Hold(_of_move(move, server, held), held, host, server, move)
        if self.cloud.may_lack_consumers:
            return Hold("unattributed", held, host, owner)
        if owner:
            return Hold(self._of_own(owner, held.host), held, host, owner, self._last.get(owner))
        move = self._ended.get(held.consumer)
        server = self.server_named.get(move.server) if move else None
        covers = held.host in self.beyond_repair or self._may_return(server, move)
        return Hold("covering" if covers else "leaked", held, host, server, move)

    def _going_for(self, held: AllocationSpec) -> Iterator[MigrationSpec]:
        """A move holds its source in its own name, and may hold either end in the server's."""
        if held.consumer in self._going:
            yield self._going[held.consumer]
        for move in self._moves.get(self.server_named.get(held.consumer, held.consumer), ()):
            if held.host in (move.source, move.destination) or move.destination is None:
                yield move

    def _of_own(self, server: Server, host: str) -> HoldKind:
        if self._arrived_on(server, host):
            return "arrived"
        # A server's only allocation goes only when healing replaces it.
        replaced = server not in self._moves and server.placement.host not in self.beyond_repair
        kept = not (server.resources or replaced)
        return "doubled" if self._is_not_on(server, host) and not kept else "misplaced"

    def _may_return(self, server: Server | None, move: MigrationSpec | None) -> bool:
        """Whether a failed migration's source may have the guest, though Nova records another."""
        if server is None or move is None or move is not self._last.get(server):
            return False
        settled = server_state(server.status) in (ServerState.AT_REST, ServerState.BUSY)
        return migration_state(move.status) is MigrationState.FAILED and not settled

    def _arrived_on(self, server: Server, host: str) -> bool:
        last = self._last.get(server)
        if last is None or migration_state(last.status) is not MigrationState.ARRIVED:
            return False
        return last.destination == host != server.placement.host

    def _is_not_on(self, server: Server, host: str) -> bool:
        """Whether the guest is known not to run on this host, where the server is charged."""
        state, last = server_state(server.status), self._last.get(server)
        if self._arrived_on(server, host) or state is ServerState.IN_TRANSIT:
            return False
        if last and (outcome := migration_state(last.status)) is not MigrationState.FAILED:
            ends = last.destination, last.source
            here, left = ends if outcome is MigrationState.ARRIVED else ends[::-1]
            if (here, left) == (server.placement.host, host):
                return True
        if state is ServerState.IN_DOUBT:
            return False
        if server.resources:
            return True
        # A reset of the server's state would hide that the guest got there.
        got_there = last and last.destination == host and starts_guest_first(last.type)
        return not got_there and self._covered(server)

    def _covered(self, server: Server) -> bool:
        """Whether its host is still held for it, as by a migration that never got under way."""
        memory, host = server.demand.resources.get("MEMORY_MB"), server.placement.host
        return any(
            self.server_named.get(move.server) is server
            if (move := self._ended.get(held.consumer))
            else held.resources.get("MEMORY_MB") == memory
            for held in self._ownerless.get(host, ())
        )

    def _heals(self, server: Server) -> bool:
        """`heal_allocations` refuses a server with a task, a vGPU or an accelerator."""
        specs = server.demand.flavor.extra_specs
        if specs.get("resources:VGPU") or specs.get("accel:device_profile"):
            return False
        idle = server_state(server.status) in (ServerState.AT_REST, ServerState.IN_DOUBT)
        return idle and not self.may_run_elsewhere(server)


def _of_move(move: MigrationSpec, server: Server | None, held: AllocationSpec) -> HoldKind:
    """A file may give a migration no status. It is then judged by its server's."""
    status = (server.status or "").upper() if server else ""
    finished = move.status is None or migration_state(move.status) is MigrationState.UNCONFIRMED
    if finished and status == AWAITS_CONFIRMATION and held.consumer == move.id:
        return "unconfirmed"
    at_work = server and (not status or server_state(status) is ServerState.IN_TRANSIT)
    return "moving" if at_work or move.status is None else "stalled"
