"""Builds an instance from a snapshot, and from what the database and nova.conf add to it."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from instances.errors import InputError, located
from instances.formats.files import encodable
from instances.formats.schema import AliasSpec, Instance, NovaList, parse_instance
from instances.importers.notes import Notes, UniqueNames, note_on, with_notes
from instances.importers.openstack import hosts, scopes
from instances.importers.openstack.allocations import Allocations, HeldResources, explaining
from instances.importers.openstack.compute_nodes import ComputeNode, find_compute_nodes
from instances.importers.openstack.database import Database
from instances.importers.openstack.device_profiles import with_device_profiles
from instances.importers.openstack.flavors import Flavors, ServerFlavor
from instances.importers.openstack.hints import hints
from instances.importers.openstack.history import ServerHistory
from instances.importers.openstack.pools import find_pools
from instances.importers.openstack.snapshot import Json, Migration, NovaServer, Snapshot
from instances.model.pages import SMALL_PAGE_KB
from instances.model.running import assumption_scope, own_resources
from instances.nova.releases import implied_release
from instances.nova.states import may_have_guest, migration_state
from instances.resolve import resolve

_GONE = "DELETED", "SHELVED_OFFLOADED"


def build_instance(
    snapshot: Snapshot,
    database: Database | None = None,
    aliases: Sequence[AliasSpec] = (),
    since: datetime | None = None,
) -> Instance:
    """With `since`, each server booted or deleted after that time is also a request."""
    with located("the imported cloud"):
        builder = _InstanceBuilder(
            snapshot, database or Database(), tuple(dict.fromkeys(aliases)), since
        )
        instance = parse_instance(builder.document())
        instance = with_notes(instance, [*snapshot.notes, *builder.notes(), *hints(instance.hosts)])
        if snapshot.microversion:
            release, doubt = implied_release(snapshot.microversion)
            instance = instance.model_copy(update={"release": release.label})
            instance = with_notes(instance, [doubt] if doubt else [])
        cloud = resolve(instance.model_copy(update={"history": None}))
    if assumed := [server for server in cloud.servers if server.assumed]:
        scope = assumption_scope(assumed)
        notes, known = (*instance.notes, scope.note), (*instance.note_scopes, scope)
        instance = instance.model_copy(update={"notes": notes, "note_scopes": known})
    instance = with_device_profiles(instance, cloud)
    text = "requests of the history lack what their servers hold beyond a flavor, such as bandwidth"
    richer = (s.name for s in cloud.servers if s.needs and s.spec and s.spec.request)
    return with_notes(instance, note_on(text, richer, scopes.HISTORY))


def _zones_of_hosts(aggregates: Sequence[Json]) -> dict[str, str]:
    return {
        host: zone
        for aggregate in aggregates
        if (zone := aggregate["metadata"].get("availability_zone"))
        for host in aggregate["hosts"]
    }


class _InstanceBuilder:
    def __init__(
        self,
        snapshot: Snapshot,
        database: Database,
        aliases: Sequence[AliasSpec],
        since: datetime | None,
    ) -> None:
        self._notes = notes = Notes()
        self.history = ServerHistory(snapshot, database, since) if since else None
        providers = [hosts.in_known_terms(provider, notes) for provider in snapshot.providers]
        self._snapshot = snapshot = replace(snapshot, providers=providers)
        self._database, self._aliases = database, aliases
        self._nodes, others = find_compute_nodes(snapshot, database, notes)
        if not self._nodes:
            raise InputError("it has no compute node")
        self._note_missing_topology()
        self._shared = hosts.find_sharing(others, self._nodes, notes)
        self._pools = {node: find_pools(node, database, aliases, notes) for node in self._nodes}
        self._children = {
            n: hosts.child_names(n, self._pools[n], self._shared) for n in self._nodes
        }
        self._node_named = {node.name: node for node in self._nodes}
        self._node_named |= {node.hostname: node for node in reversed(self._nodes)}
        self._servers = {server.id: server for server in snapshot.servers}
        self._node_of = {s.id: node for s in self._servers.values() if (node := self._find_node(s))}
        self._allocations = Allocations(
            self._children, self._pools, self._shared, self._node_of, notes
        )
        self._flavors = Flavors(snapshot.flavors, aliases, notes)

    def document(self) -> Json:
        snapshot, notes = self._snapshot, self._notes
        flavors = {uuid: self._flavor(uuid, node) for uuid, node in self._node_of.items()}
        self._allocations.apportion_usage(
            {uuid: flavor.demand.resources for uuid, flavor in flavors.items()}
        )
        self._allocations.add_devices()
        groups, group_of = self._groups()
        aggregates = list(hosts.aggregate_entries(snapshot, self._nodes, notes))
        zones = self._zones(aggregates)
        names = self._server_names()
        # A history also knows the groups that were deleted, which bind no server today.
        grouped = {uuid: group_of[uuid] for group in snapshot.groups for uuid in group.members}
        servers = [
            {"name": names[uuid], "group": grouped.get(uuid), "availability_zone": zones[uuid]}
            | self._server(uuid, flavor)
            for uuid, flavor in flavors.items()
        ]
        stored = self._database.history.hinted
        hinted = [uuid for uuid in flavors if self._servers[uuid].hinted or uuid in stored]
        of_hints = scopes.of_hints(scopes.OF_SERVERS, (flavors[uuid].name for uuid in hinted))
        for uuid in hinted:
            notes.add("a move obeys scheduler hints, which are dropped for", names[uuid], of_hints)
        flavors_today = len(self._flavors.specs)
        requests = self._requests(group_of, names, aggregates)
        boots = {request["name"]: request["arrive"] for request in requests}
        for server in (server for server in servers if server["name"] in boots):
            server |= {"request": server["name"], "arrive": boots[server["name"]]}
        past = [flavor.name for flavor in self._flavors.specs[flavors_today:]]
        others, moves = list(self._other_allocations()), snapshot.migrations
        going = [move for move in moves or () if not migration_state(move.status).ended]
        ended = explaining(moves or (), {held["consumer"] for held in others})
        return {
            "name": snapshot.name,
            "hosts": [
                hosts.host_entry(n, self._children[n], self._pools[n], notes) for n in self._nodes
            ],
            "shared_providers": list(map(hosts.shared_entry, self._shared)),
            "aggregates": aggregates,
            "pci_aliases": self._aliases,
            "flavors": self._flavors.specs,
            "server_groups": groups,
            "servers": servers,
            "allocations": others,
            "migrations": None if moves is None else self._migrations(going, names),
            "ended_migrations": self._migrations(ended, names),
            "incomplete_lists": sorted(self._incomplete_lists()),
            "requests": requests,
            "history": self.history
            and {"requests": len(requests), "end": self.history.end, "flavors": past},
        }

    def notes(self) -> list[str]:
        """They are complete once the document is made."""
        return [*(self.history.notes() if self.history else ()), *self._notes.lines()]

    def _requests(
        self, group_of: Mapping[str, str], names: Mapping[str, str], aggregates: Sequence[Json]
    ) -> list[Json]:
        if not self.history:
            return []
        zone_of = _zones_of_hosts(aggregates)
        zones = {zone_of.get(node.name) for node in self._nodes}
        requests = list(self.history.requests(self._flavors, group_of, names, zones))
        working = (s.host for s in self._snapshot.services if s.enabled and s.up)
        self.history.note_gaps({*working} or self._node_named, group_of)
        return requests

    def _note_missing_topology(self) -> None:
        for node in self._nodes:
            if node.record is None:
                self._notes.add(
                    "NUMA cells, huge pages, PCI devices outside Placement and failed builds are "
                    "only in Nova's database (see --print-query). Without them, it is unknown "
                    "whether a guest that needs any of the first three fits, and the order of "
                    "hosts may differ from Nova's, on",
                    node.name,
                    scopes.TOPOLOGY,
                )
        if any(node.record is None for node in self._nodes):
            for file in (file for file, rows in self._database.row_counts.items() if not rows):
                text = "files of --database are empty, so `mysql` may have failed for"
                self._notes.add(text, encodable(Path(file).name), scopes.REMARK)
        for name in sorted(self._database.nodes.keys() - {node.hostname for node in self._nodes}):
            self._notes.add(
                "the database output has nodes that the cloud does not list", name, scopes.REMARK
            )

    def _find_node(self, server: NovaServer) -> ComputeNode | None:
        if server.status.upper() in _GONE:
            return None
        stated = server.hypervisor_hostname or server.service_host
        found = self._node_named.get(server.hypervisor_hostname or "")
        found = found or self._node_named.get(server.service_host or "")
        if not found and (stated or server.status.upper() != "ERROR"):
            self._notes.add(
                "servers on no known host are left out, so what they hold has no owner",
                f"{server.name} ({server.status})",
                scopes.SERVERS if stated or server.status.upper() == "UNKNOWN" else None,
            )
        return found

    def _zones(self, aggregates: Sequence[Json]) -> dict[str, str | None]:
        """The zone that each server must stay in. Where that is unknown, it stays where it is."""
        zone_of = _zones_of_hosts(aggregates)
        several = len({zone_of.get(node.name) for node in self._nodes}) > 1
        zones = {}
        for uuid, node in self._node_of.items():
            server = self._servers[uuid]
            zones[uuid] = server.pinned_zone or None
            if server.pinned_zone is None and several and node.name in zone_of:
                zones[uuid] = zone_of[node.name]
                self._notes.add(
                    "Nova tells which servers are pinned to a zone only from microversion 2.96, "
                    "so these are taken to be pinned to their present zone, and may have more "
                    "hosts to move to",
                    server.name,
                    scopes.OF_SERVERS,
                )
        return zones

    def _incomplete_lists(self) -> set[NovaList]:
        """Those that the source names, and the servers if a known one is not among them."""
        found = set(self._snapshot.incomplete_lists)
        consumers = {c for held in self._allocations.held.values() for c in held}
        members = {member for group in self._snapshot.groups for member in group.members}
        for uuid in sorted(consumers & {*members, *self._database.guests} - self._servers.keys()):
            found.add("servers")
            self._notes.add(
                "the list of servers is incomplete, since it lacks these, which a server group "
                "or the database has",
                uuid,
                scopes.SERVERS,
            )
        unplaced = (
            self._servers[c] for c in consumers & self._servers.keys() - self._node_of.keys()
        )
        if any(
            may_have_guest(s.status, bool(s.hypervisor_hostname or s.service_host))
            for s in unplaced
        ):
            found.add("servers")
        return found

    def _flavor(self, uuid: str, node: ComputeNode) -> ServerFlavor:
        held, guest = self._allocations.held[node][uuid].totals(), self._database.guests.get(uuid)
        return self._flavors.of_server(self._servers[uuid], held, guest, len(node.cell_ids))

    def _server_names(self) -> dict[str, str]:
        servers = [self._servers[uuid] for uuid in self._node_of]
        uses, names = Counter(server.name for server in servers), UniqueNames()
        found = {s.id: names.unique(s.name, s.id) for s in servers if uses[s.name] == 1}
        for server in (server for server in servers if server.id not in found):
            self._notes.add(
                "servers that share a name have their ids appended", server.name, scopes.REMARK
            )
            found[server.id] = names.unique(f"{server.name[:200]}-{server.id[:8]}", server.id)
        return found

    def _server(self, uuid: str, flavor: ServerFlavor) -> Json:
        server, node, demand = self._servers[uuid], self._node_of[uuid], flavor.demand
        held = self._allocations.held[node].pop(uuid, HeldResources())
        implied = own_resources(demand, held.providers)
        devices = dict(held.pci) or None
        if devices and held.pci.total() < sum(request.count for request in demand.devices):
            self._notes.add("devices are assumed for servers that hold too few", server.name)
            devices = None
        topology, guest = demand.topology, self._database.guests.get(uuid)
        placed = guest.cells if guest and topology else ()
        known = node.cell_ids.intersection(cell.host_cell for cell in placed)
        if topology and not len(known) == len(placed) == len(topology.cells):
            placed = ()  # the database does not fit the host or the flavor, so cells are assumed
        sizes = [cell.page_kb or SMALL_PAGE_KB for cell in placed] or None
        return {
            "id": uuid,
            "flavor": flavor.name,
            "host": node.name,
            "status": server.status,
            "project": server.project or "default",
            "image_properties": demand.image_properties,
            "boot_from_volume": server.boot_from_volume,
            "ports": flavor.ports,
            "resources": None if implied == Counter(held.resources) else held.resources,
            "providers": held.providers if self._children[node] or self._shared else None,
            "pci": devices,
            "cells": [cell.host_cell for cell in placed] or None,
            "page_sizes_kb": sizes if topology and isinstance(topology.page_size, str) else None,
        }

    def _other_allocations(self) -> Iterator[Json]:
        """The allocations that are left once the servers have taken their own."""
        for node, consumers in self._allocations.held.items():
            for consumer, held in sorted(consumers.items()):
                if held.resources or held.providers or held.pci:
                    yield {"consumer": consumer, "host": node.name} | vars(held)

    def _groups(self) -> tuple[list[Json], dict[str, str]]:
        names, entries, group_of = UniqueNames(), [], dict[str, str]()
        for group in self.history.groups() if self.history else self._snapshot.groups:
            name = names.unique(group.name, group.id[:8])
            most = group.max_server_per_host if group.policy == "anti-affinity" else None
            entries.append({"name": name, "policy": group.policy, "max_server_per_host": most})
            group_of |= dict.fromkeys(group.members, name)
        return entries, group_of

    def _migrations(self, moves: Sequence[Migration], names: Mapping[str, str]) -> list[Json]:
        def host(written: str | None) -> str | None:
            return self._node_named[written].name if written in self._node_named else written

        return [
            {
                "id": move.id,
                "server": names.get(move.server, move.server),
                "source": host(move.source),
                "destination": host(move.destination),
                "type": move.type or None,
                "status": move.status or None,
            }
            for move in moves
        ]
