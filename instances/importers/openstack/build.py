"""From a snapshot, and what the database and nova.conf add to it, to an instance that loads."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from instances.errors import InputError, located
from instances.formats.schema import AliasSpec, Instance, parse_instance
from instances.importers.notes import Names, Notes
from instances.importers.openstack import hosts
from instances.importers.openstack.allocations import Books, Holding
from instances.importers.openstack.compute_nodes import Site, find_sites
from instances.importers.openstack.database import Database, Guest
from instances.importers.openstack.flavors import Flavors, Shape
from instances.importers.openstack.hosts import Json
from instances.importers.openstack.pools import find_pools
from instances.importers.openstack.snapshot import Server, Snapshot
from instances.model.pages import SMALL_PAGE_KB
from instances.resolve import resolve

_GONE = "DELETED", "SHELVED_OFFLOADED"


def build_instance(
    snapshot: Snapshot, database: Database | None = None, aliases: Sequence[AliasSpec] = ()
) -> Instance:
    with located("the imported cloud"):
        builder = _Builder(snapshot, database or Database(), tuple(dict.fromkeys(aliases)))
        instance = parse_instance(builder.document())
        resolve(instance)
    return instance


class _Builder:
    def __init__(
        self, snapshot: Snapshot, database: Database, aliases: Sequence[AliasSpec]
    ) -> None:
        self._notes = notes = Notes()
        providers = [hosts.in_known_terms(provider, notes) for provider in snapshot.providers]
        self._snapshot = snapshot = replace(snapshot, providers=providers)
        self._database, self._aliases = database, aliases
        self._sites, others = find_sites(snapshot, database, notes)
        if not self._sites:
            raise InputError("it has no compute node")
        self._note_missing_topology()
        self._shared = hosts.find_sharing(others, self._sites, notes)
        self._pools = {site: find_pools(site, database, aliases, notes) for site in self._sites}
        self._children = {
            s: hosts.child_names(s, self._pools[s], self._shared) for s in self._sites
        }
        self._site_named = {site.name: site for site in self._sites}
        self._site_named |= {site.node: site for site in reversed(self._sites)}
        self._servers = {server.id: server for server in snapshot.servers}
        self._homes = {s.id: site for s in self._servers.values() if (site := self._home(s))}
        self._books = Books(self._children, self._pools, self._shared, self._homes, notes)
        self._flavors = Flavors(snapshot.flavors, aliases, notes)

    def document(self) -> Json:
        snapshot, notes = self._snapshot, self._notes
        shapes = {uuid: self._shape(uuid, site) for uuid, site in self._homes.items()}
        self._books.share_out({uuid: shape.demand.resources for uuid, shape in shapes.items()})
        self._books.add_devices()
        groups, group_of = self._groups()
        names = self._server_names()
        servers = [
            {"name": names[uuid], "group": group_of.get(uuid)} | self._server(uuid, shape)
            for uuid, shape in shapes.items()
        ]
        document = {
            "name": snapshot.name,
            "hosts": [
                hosts.host_entry(s, self._children[s], self._pools[s], self._database, notes)
                for s in self._sites
            ],
            "shared_providers": list(map(hosts.shared_entry, self._shared)),
            "aggregates": list(hosts.aggregate_entries(snapshot, self._sites, notes)),
            "pci_aliases": self._aliases,
            "flavors": self._flavors.specs,
            "server_groups": groups,
            "servers": servers,
            "allocations": list(self._allocations()),
            "migrations": self._migrations(names),
        }
        return document | {"notes": [*snapshot.notes, *notes.lines()]}

    def _note_missing_topology(self) -> None:
        for site in self._sites:
            if site.node not in self._database.nodes:
                self._notes.add(
                    "NUMA cells, huge pages, PCI devices outside Placement and failed builds are "
                    "only in Nova's database (see --print-query). Without them, no guest that "
                    "needs any of the first three fits, and the order of hosts may differ from "
                    "Nova's, on",
                    site.name,
                )
        for node in sorted(self._database.nodes.keys() - {site.node for site in self._sites}):
            self._notes.add("the database output has nodes that the cloud does not list", node)

    def _home(self, server: Server) -> Site | None:
        if server.status.upper() in _GONE:
            return None
        stated = server.hypervisor_hostname or server.service_host
        found = self._site_named.get(server.hypervisor_hostname or "")
        found = found or self._site_named.get(server.service_host or "")
        if not found and (stated or server.status.upper() != "ERROR"):
            self._notes.add(
                "servers on no known host are left out, so what they hold looks leaked",
                f"{server.name} ({server.status})",
            )
        return found

    def _cell_ids(self, site: Site) -> set[int]:
        node = self._database.nodes.get(site.node)
        return {cell.id for cell in node.cells} if node else set()

    def _shape(self, uuid: str, site: Site) -> Shape:
        held, guest = self._books.held[site][uuid].totals(), self._database.guests.get(uuid)
        return self._flavors.shape(self._servers[uuid], held, guest, len(self._cell_ids(site)))

    def _server_names(self) -> dict[str, str]:
        servers = [self._servers[uuid] for uuid in self._homes]
        uses, names = Counter(server.name for server in servers), Names()
        found = {s.id: names.unique(s.name, s.id) for s in servers if uses[s.name] == 1}
        for server in (server for server in servers if server.id not in found):
            self._notes.add("servers that share a name have their ids appended", server.name)
            found[server.id] = names.unique(f"{server.name[:200]}-{server.id[:8]}", server.id)
        return found

    def _server(self, uuid: str, shape: Shape) -> Json:
        server, site, demand = self._servers[uuid], self._homes[uuid], shape.demand
        held = self._books.held[site].pop(uuid, Holding())
        implied = Counter(demand.resources)
        for amounts in held.providers.values():
            implied.subtract(amounts)
        devices = dict(held.pci) or None
        if devices and held.pci.total() < sum(request.count for request in demand.devices):
            self._notes.add("devices are assumed for servers that hold too few", server.name)
            devices = None
        return {
            "id": uuid,
            "flavor": shape.flavor,
            "host": site.name,
            "status": server.status,
            "project": server.project or "default",
            "image_properties": demand.image_properties,
            "boot_from_volume": server.boot_from_volume,
            "ports": shape.ports,
            "resources": None if +implied == Counter(held.resources) else held.resources,
            "providers": held.providers if self._children[site] or self._shared else None,
            "pci": devices,
            **self._seat(site, shape, self._database.guests.get(uuid)),
        }

    def _seat(self, site: Site, shape: Shape, guest: Guest | None) -> Json:
        topology = shape.demand.topology
        if not (topology and guest):
            return {}
        cells = [cell.host_cell for cell in guest.cells]
        if not len(self._cell_ids(site).intersection(cells)) == len(cells) == len(topology.cells):
            return {}
        sizes = [cell.page_kb or SMALL_PAGE_KB for cell in guest.cells]
        return {
            "cells": cells,
            "page_sizes_kb": sizes if isinstance(topology.page_size, str) else None,
        }

    def _allocations(self) -> Iterator[Json]:
        """What is left in the books once the servers have taken their own."""
        for site, consumers in self._books.held.items():
            for consumer, held in sorted(consumers.items()):
                if held.resources or held.providers or held.pci:
                    yield {"consumer": consumer, "host": site.name} | vars(held)

    def _groups(self) -> tuple[list[Json], dict[str, str]]:
        names, entries, group_of = Names(), [], dict[str, str]()
        for group in self._snapshot.groups:
            name = names.unique(group.name, group.id[:8])
            most = group.max_server_per_host if group.policy == "anti-affinity" else None
            entries.append({"name": name, "policy": group.policy, "max_server_per_host": most})
            group_of |= dict.fromkeys(group.members, name)
        return entries, group_of

    def _migrations(self, names: Mapping[str, str]) -> list[Json] | None:
        def host(written: str | None) -> str | None:
            return self._site_named[written].name if written in self._site_named else written

        if self._snapshot.migrations is None:
            return None
        return [
            {
                "id": move.id,
                "server": names.get(move.server, move.server),
                "source": host(move.source),
                "destination": host(move.destination),
            }
            for move in self._snapshot.migrations
        ]
