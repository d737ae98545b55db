"""Placement's allocations, by host and consumer."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from instances.importers.notes import Notes
from instances.importers.openstack.compute_nodes import ComputeNode
from instances.importers.openstack.hosts import SharingProvider
from instances.importers.openstack.pools import UNEXPLAINED, Pools
from instances.importers.openstack.snapshot import Amounts, Migration, ResourceProvider
from instances.nova.states import migration_state


@dataclass
class HeldResources:
    """What one consumer has on one host."""

    resources: dict[str, int] = field(default_factory=dict)
    providers: dict[str, dict[str, int]] = field(default_factory=dict)
    pci: Counter[str] = field(default_factory=Counter)

    def totals(self) -> Counter[str]:
        return sum(map(Counter, self.providers.values()), Counter(self.resources))


class Allocations:
    """What each consumer holds on each compute node, from Placement and the database."""

    def __init__(
        self,
        children: Mapping[ComputeNode, Mapping[str, str]],
        pools: Mapping[ComputeNode, Pools],
        shared: Sequence[SharingProvider],
        node_of: Mapping[str, ComputeNode],
        notes: Notes,
    ) -> None:
        self.held = {node: defaultdict[str, HeldResources](HeldResources) for node in pools}
        self._children, self._pools, self._shared = children, pools, shared
        self._node_of, self._notes = node_of, notes
        self._shared_names = {sharing.provider.uuid: sharing.name for sharing in shared}
        self._seen_on: dict[str, ComputeNode] = {}
        for provider, nodes in self._providers():
            self._record(provider, nodes, provider.allocations or {})

    def apportion_usage(self, asked: Mapping[str, Amounts]) -> None:
        """Where only a provider's total usage is known, servers get what their flavors ask."""
        wanted: defaultdict[ComputeNode, dict[str, Counter[str]]] = defaultdict(dict)
        for server, amounts in asked.items():
            node = self._node_of[server]
            wanted[node][server] = Counter(amounts) - self.held[node][server].totals()
        for provider, nodes in self._providers():
            if provider.allocations is None:
                self._notes.add(
                    "leaks cannot be told from running servers, for want of the allocations of",
                    provider.name,
                )
                guests = {s: rest for node in nodes for s, rest in wanted[node].items()}
                self._record(provider, nodes, _apportioned(provider, guests))

    def add_devices(self) -> None:
        """The database also knows devices that Placement does not. None counts twice."""
        for node, pools in self._pools.items():
            unclaimed: Counter[str] = Counter()
            for consumer, held in self.held[node].items():
                if self._node_of.get(consumer) is not node:
                    unclaimed += held.pci
            for server, devices in pools.held.items():
                if self._node_of.get(server) is node:
                    self.held[node][server].pci |= devices
                else:
                    if extra := devices - unclaimed:
                        self.held[node][server].pci += extra
                    unclaimed -= devices

    def _providers(self) -> Iterator[tuple[ResourceProvider, Sequence[ComputeNode]]]:
        for node in self.held:
            yield from ((provider, [node]) for provider in (node.root, *node.children))
        yield from ((sharing.provider, sharing.nodes) for sharing in self._shared)

    def _record(
        self,
        provider: ResourceProvider,
        nodes: Sequence[ComputeNode],
        allocations: Mapping[str, Amounts],
    ) -> None:
        served = set(nodes)
        for consumer, listed in allocations.items():
            amounts = {r: n for r, n in sorted(listed.items()) if n and r in provider.inventories}
            if any(n and r not in amounts for r, n in listed.items()):
                self._notes.add("usage of a class with no inventory is left out on", provider.name)
            if not amounts:
                continue
            near = self._node_of.get(consumer), self._seen_on.get(consumer)
            node = self._seen_on[consumer] = next((n for n in near if n and n in served), nodes[0])
            held = self.held[node][consumer]
            if provider is node.root:
                held.resources = amounts
            elif pool := self._pools[node].of_provider.get(provider.uuid):
                held.pci[pool] += sum(amounts.values())
            else:
                name = self._shared_names.get(provider.uuid) or self._children[node][provider.uuid]
                held.providers[name] = amounts


def explaining(migrations: Sequence[Migration], consumers: Collection[str]) -> list[Migration]:
    """The ended migrations that are among these consumers, and the last of each server concerned.

    The newest comes first, in what is given as in what is returned.
    """
    ended = [move for move in migrations if migration_state(move.status).ended]
    servers = {*consumers, *(move.server for move in ended if move.id in consumers)}
    last = {move.server: move for move in reversed(ended) if move.server in servers}
    return [move for move in ended if move.id in consumers or move is last.get(move.server)]


def _apportioned(
    provider: ResourceProvider, wanted: Mapping[str, Counter[str]]
) -> dict[str, Amounts]:
    """Each server's share of the usage. If that is unknown too, each gets all that it asks."""
    left = None if provider.usages is None else Counter(provider.usages)
    shares: dict[str, Amounts] = {}
    for server, rest in wanted.items():
        taken = Counter({r: n for r, n in rest.items() if r in provider.inventories})
        if left is not None:
            taken &= left
            left -= taken
        rest.subtract(taken)
        shares[server] = +taken
    return shares | {UNEXPLAINED: left or {}}
