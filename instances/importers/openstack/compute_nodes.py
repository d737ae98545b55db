"""Links each provider tree to its hypervisor and its compute service."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from instances.importers.notes import Notes, UniqueNames
from instances.importers.openstack import scopes
from instances.importers.openstack.database import Database, NodeRecord
from instances.importers.openstack.snapshot import Hypervisor, ResourceProvider, Service, Snapshot

_COMPUTE_CLASSES = {"VCPU", "PCPU", "MEMORY_MB"}
DISABLED = "COMPUTE_STATUS_DISABLED"


@dataclass(frozen=True, eq=False)
class ComputeNode:
    """A compute node, which becomes one host."""

    name: str
    """The service host, unless that has several nodes."""
    hostname: str
    """The hypervisor hostname."""
    service_host: str | None
    zone: str | None
    enabled: bool
    up: bool
    type: str | None
    version: int
    database_cell: str | None
    root: ResourceProvider
    children: Sequence[ResourceProvider]
    record: NodeRecord | None
    """Its row of the database, if that was given."""

    @property
    def cell_ids(self) -> set[int]:
        return {cell.id for cell in self.record.cells} if self.record else set()


def find_compute_nodes(
    snapshot: Snapshot, database: Database, notes: Notes
) -> tuple[list[ComputeNode], list[ResourceProvider]]:
    """The compute nodes, and every provider outside their trees."""
    below: defaultdict[str | None, list[ResourceProvider]] = defaultdict(list)
    uuids = {provider.uuid for provider in snapshot.providers}
    for provider in sorted(snapshot.providers, key=lambda provider: provider.name):
        below[provider.parent if provider.parent in uuids else None].append(provider)
    pairs = list(_nodes(snapshot, below[None], notes))
    links = _service_hosts([hv.hostname for hv, _ in pairs], snapshot, database)
    services = {service.host: service for service in snapshot.services}
    cells = database.database_cells  # A node that no file lists may be in yet another cell.
    several = len({cells.get(hv.hostname) for hv, _ in pairs}) > 1
    nodes_of, names, nodes = Counter(links.values()), UniqueNames(), []
    for hv, root in pairs:
        host = links.get(hv.hostname)
        if host is None and (services or snapshot.aggregates):
            notes.add(
                "no compute service is known, so aggregates may be missing, for",
                root.name,
                scopes.ZONES,
            )
        name = names.unique(host if host and nodes_of[host] == 1 else hv.hostname)
        if hv.type and hv.type.lower() not in ("qemu", "kvm"):
            if hv.type.lower() != "ironic":  # Bare metal has rules of its own.
                notes.add("these are planned as KVM hosts, which they are not", hv.hostname)
            if hv.hostname not in database.nodes:
                text = (
                    "capabilities such as boot_mode are only in Nova's database (--database), for"
                )
                notes.add(text, name, scopes.CAPABILITIES)
        service = services.get(host or "", Service(""))
        nodes.append(
            ComputeNode(
                name,
                hv.hostname,
                host,
                service.zone,
                service.enabled and hv.enabled is not False and DISABLED not in root.traits,
                service.up and hv.up is not False,
                hv.type,
                hv.version or 0,
                cells.get(hv.hostname) if several else None,
                root,
                _descendants(root, below),
                database.nodes.get(hv.hostname),
            )
        )
    inside = {provider.uuid for node in nodes for provider in (node.root, *node.children)}
    return nodes, [provider for provider in snapshot.providers if provider.uuid not in inside]


def _nodes(
    snapshot: Snapshot, roots: Sequence[ResourceProvider], notes: Notes
) -> Iterator[tuple[Hypervisor, ResourceProvider]]:
    """Each hypervisor with its provider, in Nova's order, which settles ties between hosts."""
    left = {root.uuid: root for root in roots}
    named = {root.name: root.uuid for root in roots}
    owned = {hv.id for hv in snapshot.hypervisors} & left.keys()
    for hv in snapshot.hypervisors:
        by_name = named.get(hv.hostname)
        uuid = hv.id if hv.id in owned else None if by_name in owned else by_name
        if uuid and hv.id and len(hv.id) == len(uuid) and hv.id != uuid:
            notes.add("the provider's uuid is not the hypervisor's, so Nova skips", hv.hostname)
        root = left.pop(uuid or "", None)
        if root is None:
            notes.add("Placement has no provider, and so no capacity, for", hv.hostname)
        yield hv, root or ResourceProvider("", hv.hostname, allocations={})
    all_listed = bool(snapshot.hypervisors) and "hypervisors" not in snapshot.incomplete_lists
    for root in left.values():
        if _COMPUTE_CLASSES & root.inventories.keys():
            if all_listed:
                notes.add("providers with no hypervisor are hosts that are down", root.name)
            yield Hypervisor(root.name, up=not all_listed), root


def _service_hosts(nodes: Sequence[str], snapshot: Snapshot, database: Database) -> dict[str, str]:
    """Where no source states the link, a service host has the node's name or its first label."""
    stated = {name: node.service_host for name, node in database.nodes.items()}
    stated |= {s.hypervisor_hostname or "": s.service_host or "" for s in snapshot.servers}
    stated |= {h.hostname: h.service_host for h in snapshot.hypervisors if h.service_host}
    hosts = {service.host for service in snapshot.services}
    hosts |= {host for aggregate in snapshot.aggregates for host in aggregate.hosts}
    links = {}
    for node in nodes:
        recorded = database.nodes[node].service_host if node in database.nodes else ""
        if host := stated.get(node) or recorded or (node in hosts and node):
            links[node] = host
    spare: defaultdict[str, list[str]] = defaultdict(list)
    for host in hosts - set(links.values()):
        spare[_label(host)].append(host)
    unlinked = [node for node in nodes if node not in links]
    labels = Counter(map(_label, unlinked))
    for node in unlinked:
        if len(spare[_label(node)]) == labels[_label(node)] == 1:
            links[node] = spare[_label(node)][0]
    return links


def _label(hostname: str) -> str:
    return hostname.partition(".")[0].lower()


def _descendants(
    root: ResourceProvider, below: Mapping[str | None, list[ResourceProvider]]
) -> list[ResourceProvider]:
    waiting = [root]
    for provider in waiting:
        waiting += below.get(provider.uuid, ())
    return waiting[1:]
