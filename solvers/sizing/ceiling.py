"""A bound on headroom from Placement's totals alone, for when the rest of a host is unknown."""

from collections import Counter
from collections.abc import Mapping, Sequence

from instances.model.cloud import Cloud
from instances.model.guests import Request


def placement_ceiling(
    cloud: Cloud, mix: Mapping[Request, int], hosts: Sequence[int] | None = None
) -> int | None:
    """How many sets these hosts take at most; None if a guest asks them for nothing.

    Cells, devices, traits, filters and shared providers are all left out.
    """
    used: dict[str, Counter[str]] = {host.name: Counter() for host in cloud.hosts}
    held = [(s.placement.host, s.resources, s.placement.providers) for s in cloud.servers]
    held += [(entry.host, entry.resources, entry.providers) for entry in cloud.allocations]
    for name, own, providers in held:
        for amounts in (own, *providers.values()):
            used[name].update(amounts)
    most = dict.fromkeys(mix, 0)
    for host in cloud.hosts if hosts is None else (cloud.hosts[index] for index in hosts):
        total: Counter[str] = Counter()
        for provider in host.providers:
            total.update({name: entry.capacity for name, entry in provider.inventories.items()})
        free = total - used[host.name]
        for guest in mix if host.in_service else ():
            asked = guest.demand.resources
            if "PCPU" not in total:
                asked = guest.demand.without_pcpu().resources
            if not asked:
                return None
            most[guest] += min(free[name] // amount for name, amount in asked.items())
    return min(most[guest] // count for guest, count in mix.items())
