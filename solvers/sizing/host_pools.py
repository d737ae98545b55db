"""Pools: the sets of hosts between which no guest can move."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from instances import Cloud, InputError, Request, Rules
from instances.model.names import FreeNames
from solvers.sizing.free_capacity import FreeCapacity

_MOST_IN_A_NAME = 3  # A pool is named after no more aggregates than this.


@dataclass(frozen=True)
class HostPool:
    """Hosts that are linked, directly or through others, by a guest that could run on both."""

    name: str
    hosts: tuple[str, ...]
    flavors: tuple[str, ...]
    """Those that one of its hosts could take when empty and in service."""


def host_pools(cloud: Cloud, rules: Rules) -> list[HostPool]:
    """Every host is in one pool. The largest comes first; hosts that suit no guest share one."""
    new = list(_one_of_each_flavor(cloud))
    running = {(s.needs or s.demand, s.zone, s.project): s for s in cloud.servers}.values()
    guests = [*new, *(server.as_request() for server in running)]
    guests = [replace(guest, name=str(n), group=None) for n, guest in enumerate(guests)]
    hosts = tuple(replace(host, enabled=True, up=True) for host in cloud.hosts)
    free = FreeCapacity(replace(cloud.emptied(), hosts=hosts).with_requests(guests).under(rules))
    homes = [tuple(free.most(guest).nonzero()[0].tolist()) for guest in guests]
    unsuited = set(range(len(hosts))).difference(*set(homes))
    pools, names = [], FreeNames(())
    for members in linked_sets([*homes, unsuited]):
        flavors = [g.name for g, on in zip(new, homes, strict=False) if on and on[0] in members]
        own = tuple(hosts[index].name for index in sorted(members))
        pools.append(HostPool(names.take(pool_name(cloud, members, flavors)), own, tuple(flavors)))
    return pools


def linked_sets(sets: Iterable[Iterable[int]]) -> list[set[int]]:
    """The unions of the sets that overlap, directly or through others. The largest comes first."""
    linked: list[set[int]] = []
    for together in map(set, set(map(frozenset, sets))):
        joined = together.union(*(members for members in linked if members & together))
        linked = [*(members for members in linked if members.isdisjoint(together)), joined]
    return sorted(filter(None, linked), key=lambda members: (-len(members), min(members)))


def _one_of_each_flavor(cloud: Cloud) -> Iterator[Request]:
    for flavor in cloud.flavors:
        with suppress(InputError):  # Nova refuses this flavor, so it runs nowhere.
            yield cloud.guest(flavor.name)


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
