"""What a plan may do: which servers stay, and where each of the others may go."""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from instances.formats.plan import Ceilings
from instances.mobility.rule import Mobility, Purpose
from instances.model.groups import Group
from instances.model.guests import Server


@dataclass(frozen=True)
class MoveLimits:
    """What a plan may do, and what it should do least of."""

    minimize: Literal["moves", "memory"] = "moves"
    max_moves: int | None = None
    max_fill: float = 1
    keep: frozenset[str] = frozenset()
    """The names of the servers that stay."""
    keep_hosts: frozenset[str] = frozenset()
    """These hosts stay on, and neither lose nor gain a server."""
    live_only: bool = False
    keep_soft: bool = False
    """Whether no move may be a soft miss, or part the members of a soft affinity group."""
    regions: tuple[frozenset[str], ...] = ()
    """Sets of hosts that no server leaves."""
    most_vcpus: Mapping[str, int] = field(default_factory=dict)
    """By host, the vCPUs past which no arrival takes it."""
    ceilings: Ceilings = field(default_factory=Ceilings)
    """They bind only where load is measured."""

    @property
    def purpose(self) -> Purpose:
        return "live" if self.live_only else "move"


class Leeway:
    """The limits and the rule of mobility, applied to each server."""

    def __init__(self, mobility: Mobility, limits: MoveLimits) -> None:
        self._mobility, self._cloud, self._limits = mobility, mobility.cloud, limits
        self._region_of = {host: region for region in limits.regions for host in region}
        self._targets: dict[Hashable, frozenset[str] | None] = {}
        self._sets: dict[frozenset[str], frozenset[str]] = {}
        self._groups: dict[Hashable, Group] = {}

    def targets(self, server: Server) -> frozenset[str] | None:
        """The hosts that it may end up on, or None for all."""
        cloud, limits = self._cloud, self._limits
        possible = self._mobility.targets(server, limits.purpose)
        region = self._region_of.get(server.placement.host)
        rule = server.demand.flavor.node_affinity if limits.keep_soft else None
        if (key := (possible, region, rule)) not in self._targets:
            hosts = frozenset(
                name
                for name in region or cloud.host_index
                if (possible is None or name in possible) and name not in limits.keep_hosts
                if not (rule and cloud.prefers_elsewhere(server.demand, cloud.host_named[name]))
            )
            everywhere = len(hosts) == len(cloud.hosts)
            self._targets[key] = None if everywhere else self._sets.setdefault(hosts, hosts)
        return self._targets[key]

    def group(self, server: Server) -> Group | None:
        """Under `keep_soft`, a hard group stands in for a soft one."""
        group = server.group
        if not (group and group.is_soft and self._limits.keep_soft):
            return group
        host = server.placement.host if group.wants_together else ""
        stand_in = Group(group.name, "affinity" if host else "anti-affinity", 1)
        return self._groups.setdefault((group, host), stand_in)

    def reasons_to_stay(self) -> dict[Server, str]:
        """The servers that no plan moves, each with the reason."""
        cloud, reasons = self._cloud, dict[Server, str]()
        busy = {move.server for move in cloud.migrations or ()}
        busy |= {held.consumer for held in cloud.allocations}
        confined: dict[Hashable, str] = {}
        together = defaultdict[Group, list[Server]](list)
        for server in cloud.servers:
            home, targets = cloud.host_named[server.placement.host], self.targets(server)
            if server.name in self._limits.keep or home.name in self._limits.keep_hosts:
                reasons[server] = "it is kept"
            elif not home.up:
                reasons[server] = "its host is down"
            elif not busy.isdisjoint((server.name, server.id)):
                reasons[server] = "it is being moved, or holds an allocation elsewhere"
            elif targets is not None and targets <= {home.name}:
                key = self._mobility.ties(server), self._mobility.platform(home)
                reasons[server] = confined.get(key) or confined.setdefault(key, self.why(server))
            if (group := self.group(server)) and group.must_be_together:
                together[group].append(server)
        for group, members in together.items():
            if len({s.placement.host for s in members}) > 1:
                split = f"its affinity group {group.name} is already split"
                reasons |= dict.fromkeys(members, split)
            elif not reasons.keys().isdisjoint(members):
                reasons = (
                    dict.fromkeys(members, f"a member of its group {group.name} stays") | reasons
                )
        return reasons

    def why(self, server: Server) -> str:
        """What keeps it from the hosts that are not among its targets."""
        others = (name for name in self._cloud.host_index if name != server.placement.host)
        why = self._mobility.why_confined(server, self._limits.purpose, others)
        return why or "the other hosts are kept out of the plan"
