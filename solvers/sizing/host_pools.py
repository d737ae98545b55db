"""Pools: the sets of hosts between which no guest can move."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace

from instances.mobility.rule import Mobility
from instances.model.cloud import Cloud
from instances.model.guests import Server
from instances.model.host import DEFAULT_ZONE
from instances.model.names import FreeNames
from solvers.greedy.policy import Policy
from solvers.sizing.free_capacity import FreeCapacity

_MOST_IN_A_NAME = 3  # A pool is named after no more aggregates than this.


@dataclass(frozen=True)
class HostPool:
    """Hosts that are linked, directly or through others, by a guest that could run on both."""

    name: str
    hosts: tuple[str, ...]
    flavors: tuple[str, ...]
    """Those that one of its hosts could take when empty and in service."""
    family: int
    """Pools of different families share no guest, even if the rule of mobility is left aside."""

    def zones(self, cloud: Cloud) -> dict[str, frozenset[str]]:
        """Its hosts, by zone."""
        found = defaultdict[str, set[str]](set)
        for name in self.hosts:
            found[cloud.host_named[name].zone or DEFAULT_ZONE].add(name)
        return {zone: frozenset(hosts) for zone, hosts in found.items()}


def host_pools(cloud: Cloud, policy: Policy) -> list[HostPool]:
    """Every host is in one pool. The largest comes first; hosts that suit no guest share one."""
    new, mobility = cloud.usual_guests(), Mobility(cloud, policy.nova_config)
    alike = defaultdict[Hashable, list[Server]](list)
    for server in cloud.servers:
        alike[server.needs or server.demand, server.zone, server.project].append(server)
    running = [servers[-1] for servers in alike.values()]
    guests = [*new, *(server.as_request() for server in running)]
    guests = [replace(guest, name=str(n), group=None) for n, guest in enumerate(guests)]
    hosts = tuple(replace(host, enabled=True, up=True) for host in cloud.hosts)
    empty = replace(cloud.emptied(), hosts=hosts).with_requests(guests)
    free = FreeCapacity(empty.under(policy.rules))
    homes = [tuple(free.most(guest).nonzero()[0].tolist()) for guest in guests]
    platforms = [mobility.platform(host) for host in cloud.hosts]
    linked = [set(range(len(hosts))).difference(*set(homes))]
    on_disks = ("DISK_GB" in guest.demand.resources for guest in guests)
    for suited, has_disk in set(zip(homes, on_disks, strict=True)):
        # Once it runs, a guest keeps to the hosts that are like its own in these respects.
        parts = defaultdict[Hashable, set[int]](set)
        for index in suited:
            own = platforms[index]
            for disk in own.disks if has_disk else [None]:
                parts[own.domain, own.segments, disk].add(index)
        linked += parts.values()
    held = ({cloud.host_index[s.placement.host] for s in servers} for servers in alike.values())
    families = linked_sets([*linked, *set(homes), *map(set.union, held, homes[len(new) :])])
    pools, names = [], FreeNames(())
    for members in linked_sets(linked):
        flavors = [g.name for g, on in zip(new, homes, strict=False) if not members.isdisjoint(on)]
        alone = [g.name for g, on in zip(new, homes, strict=False) if on and members.issuperset(on)]
        own_hosts = tuple(hosts[index].name for index in sorted(members))
        name = names.take(pool_name(cloud, members, alone))
        family = next(n for n, own in enumerate(families) if members <= own)
        pools.append(HostPool(name, own_hosts, tuple(flavors), family))
    return pools


def linked_sets(sets: Iterable[Iterable[int]]) -> list[set[int]]:
    """The unions of the sets that overlap, directly or through others. The largest comes first."""
    linked: list[set[int]] = []
    for together in map(set, set(map(frozenset, sets))):
        joined = together.union(*(members for members in linked if members & together))
        linked = [*(members for members in linked if members.isdisjoint(together)), joined]
    return sorted(filter(None, linked), key=lambda members: (-len(members), min(members)))


def pool_name(cloud: Cloud, members: set[int], flavors: Sequence[str]) -> str:
    """The few aggregates that make up the pool, or else a flavor or a host of it."""
    inside = [(n, set(h)) for n, h in cloud.aggregate_members.items() if members.issuperset(h)]
    inside.sort(key=lambda entry: -len(entry[1]))
    left, parts = set(members), []
    for name, hosts in inside:
        if hosts and hosts <= left:
            left -= hosts
            parts.append(name)
    whole = len(members) == len(cloud.hosts)
    if not left and len(parts) <= (1 if whole else _MOST_IN_A_NAME):
        return "+".join(parts)
    if whole:
        return "all hosts"
    return f"hosts for {flavors[0]}" if flavors else f"hosts like {cloud.hosts[min(members)].name}"
