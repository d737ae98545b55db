"""Which nodes and guests of a cloud the rebalancer counts, and which it may move."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from instances.errors import InputError
from instances.formats.caveats import PACKINGS, Caveat
from instances.mobility.rule import Mobility
from instances.model.cloud import Cloud
from instances.model.demand import Demand
from instances.model.groups import Group
from instances.model.guests import Server
from instances.model.ha import AUTO_REBALANCE, OVERLAPPING_RULES, apart_rules, ha_state, is_running
from instances.model.names import some_of
from instances.model.node_affinity import strict_refusal
from instances.model.present_load import PresentLoad, Use
from instances.model.units import size
from solvers.greedy.proxmox.cluster import Cluster, Unit
from solvers.greedy.proxmox.nodes import Nodes, Size, guest_size, is_unlimited, node_size

# Every step ranks all pairs of a guest and a node. Real clusters are far below these limits.
MOST_NODES = 1_000
MOST_CANDIDATES = 2_000_000

_STARTED = "started", "enabled"
_MOVING = "migrate", "relocate"


@dataclass(frozen=True)
class Overfill:
    """A node whose guests have more memory than it has, or in dynamic mode use more."""

    node: str
    used_mb: int
    memory_mb: int

    def __str__(self) -> str:
        return f"{self.node} ({size(self.used_mb)} of {size(self.memory_mb)})"


class RunningCluster:
    """A cloud's hosts and servers, and the `cluster` of nodes and units that stands for them."""

    def __init__(self, cloud: Cloud, dynamic: bool) -> None:
        self._cloud = cloud
        self._load = PresentLoad(cloud) if dynamic else None
        online = (host for host in cloud.hosts if host.in_service and all(node_size(host)))
        self.hosts = sorted(online, key=lambda host: host.name)
        self._node_of = {host.name: node for node, host in enumerate(self.hosts)}
        self._running = [s for s in cloud.servers if is_running(s)]
        self.guests = [s for s in self._running if s.placement.host in self._node_of]
        self._check_size()
        self._marked = any(map(ha_state, cloud.servers))
        self._stuck: list[str] = []
        self._pinned: list[str] = []
        self._confined: list[str] = []
        self._mobility = Mobility(cloud, leaving=cloud.host_index)
        self.members = sorted(self._movable(), key=lambda members: _id(members[0]))
        self.cluster = self._cluster()

    def overfilled(self) -> tuple[Overfill, ...]:
        """As the cluster stands now."""
        nodes = self.cluster.nodes
        return tuple(
            Overfill(host.name, int(used), int(total))
            for host, used, total in zip(self.hosts, nodes.used_mb, nodes.memory_mb, strict=True)
            if used > total
        )

    def caveats(self) -> Iterator[Caveat]:
        cloud, guests = self._cloud, self.guests
        if self._load:
            yield from self._load.caveats({server for unit in self.members for server in unit})
        if not self._marked:
            yield Caveat("no guest is marked as HA-managed, so all guests count as movable")
        found = {
            "nodes that are out of service, or have no CPUs or no memory, are left out with their "
            "guests": [host.name for host in cloud.hosts if host.name not in self._node_of],
            "stopped guests do not count": sorted(
                s.name for s in set(cloud.servers).difference(self._running)
            ),
            "requests are not running, and do not count": [r.name for r in cloud.requests],
            "units that are moving, or split over nodes, stay where they are": self._stuck,
            "units with a guest that has auto-rebalance 0 stay where they are": self._pinned,
            "moves that would fail for a disk or a device are left out, though the rebalancer may "
            "try them": self._confined,
            "some or all moves of these guests need downtime": [
                _id(server)
                for unit in self.members
                for server in unit
                if self._mobility.targets(server, "live")
                is not self._mobility.targets(server, "move")
            ],
            "Proxmox predicts that a guest with no CPU limit moves no CPU, though its charge of a "
            "whole node follows it": [
                _id(s) for unit in self.members for s in unit if is_unlimited(self._charge(s))
            ],
        }
        yield from (Caveat(f"{text}: {some_of(names)}") for text, names in found.items() if names)
        omitted = {
            "soft groups, which Proxmox lacks": sorted(
                {s.group.name for s in guests if s.group and s.group.is_soft}
            ),
            OVERLAPPING_RULES: [server.name for server in guests if apart_rules(server)],
            "the zones of guests": [server.name for server in cloud.servers if server.zone],
            "the cells and devices of guests": [
                s.name
                for s in guests
                if s.demand.topology or s.demand.devices or s.placement.providers
            ],
        }
        for what, names in omitted.items():
            if names:
                yield Caveat(f"not modelled: {what}: {some_of(names)}", PACKINGS, what)

    def _check_size(self) -> None:
        nodes, source = len(self.hosts), self._cloud.source
        if not self.guests:
            cause = "no server runs on a node that is in service, so there is nothing to rebalance"
            raise InputError(cause, file=source)
        if nodes > MOST_NODES or nodes * len(self.guests) > MOST_CANDIDATES:
            most = f"{MOST_NODES:,} nodes, and {MOST_CANDIDATES:,} pairs of a guest and a node"
            raise InputError(f"a cluster to rebalance has at most {most}", file=source)

    def _movable(self) -> Iterator[list[Server]]:
        """The members of each unit, its leader first."""
        in_flight = {migration.server for migration in self._cloud.migrations or ()}
        units: dict[Group | Server, list[Server]] = {}
        for server in sorted(self._running, key=_id):
            if not self._marked or ha_state(server) in (*_STARTED, *_MOVING):
                together = server.group if server.group and server.group.must_be_together else None
                units.setdefault(together or server, []).append(server)
        for members in units.values():
            moving = any(ha_state(s) in _MOVING or in_flight & {s.name, s.id} for s in members)
            if moving or len({server.placement.host for server in members}) > 1:
                self._stuck.append(_id(members[0]))
            elif any(s.demand.image_properties.get(AUTO_REBALANCE) == "0" for s in members):
                self._pinned.append(_id(members[0]))
            elif members[0].placement.host in self._node_of:
                yield members

    def _cluster(self) -> Cluster:
        nodes = Nodes([node_size(host) for host in self.hosts])
        apart = dict.fromkeys(s.group for s in self.guests if s.group and s.group.must_be_apart)
        rows: dict[Group | None, int] = {group: row for row, group in enumerate(apart)}
        limits = np.array([group.max_per_host for group in apart], dtype=np.int64)
        room = np.repeat(limits[:, None], len(self.hosts), axis=1)
        for server in self.guests:
            node = self._node_of[server.placement.host]
            if not self._load:
                nodes.add(node, guest_size(server.demand))
            if server.group in rows:
                room[rows[server.group], node] -= 1
        if self._load:
            for node, host in enumerate(self.hosts):
                nodes.add(node, self._load.of_host(host))
        allowed = cache(self._allowed)

        def unit(members: Sequence[Server]) -> Unit:
            leader, sizes = members[0], tuple(map(self._charge, members))
            node = self._node_of[leader.placement.host]
            return Unit(
                _id(leader),
                node,
                sizes,
                self._reached(members, allowed(leader.demand)),
                rows.get(leader.group),
            )

        return Cluster(nodes, [unit(members) for members in self.members], room, bool(self._load))

    def _charge(self, server: Server) -> Size | Use:
        return self._load.of_server(server) if self._load else guest_size(server.demand)

    def _reached(self, members: Sequence[Server], nodes: frozenset[int]) -> frozenset[int]:
        """Those of the nodes to which every member can migrate."""
        for server in members:
            if (targets := self._mobility.targets(server, "move")) is not None:
                reached = frozenset(node for node in nodes if self.hosts[node].name in targets)
                self._confined += [_id(server)] * (reached != nodes)
                nodes = reached
        return nodes

    def _allowed(self, demand: Demand) -> frozenset[int]:
        """The nodes of the highest priority. An older import states a rule as a trait."""
        wishes = demand.groups[0]
        return frozenset(
            node
            for node, host in enumerate(self.hosts)
            if all(any(t in p.traits for p in host.providers) for t in wishes.required)
            and not wishes.forbidden & host.hardware.root.traits
            and not strict_refusal(demand, host)
            and not self._cloud.prefers_elsewhere(demand, host)
        )


def _id(server: Server) -> str:
    return server.id or server.name
