"""What hosts have, hold and keep free in Placement's totals, and what those alone allow."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import accumulate

from instances.formats.caveats import Caveat
from instances.model.cloud import Cloud
from instances.model.guests import Request
from instances.model.holdings import held, offered
from instances.model.host import Host


def in_service(cloud: Cloud, names: Iterable[str]) -> list[Host]:
    return [host for name in names if (host := cloud.host_named[name]).in_service]


def least_hosts(offers: Sequence[Counter[str]], needed: Mapping[str, int]) -> int | None:
    """A bound on how many of these hosts hold the totals. None if all of them are too few."""
    least = 0
    for name, amount in needed.items():
        largest_first = sorted((offer[name] for offer in offers), reverse=True)
        least = max(least, bisect_left([0, *accumulate(largest_first)], amount))
    return least if least <= len(offers) else None


class Usage:
    """The totals of one cloud by resource class. Shared providers belong to no host."""

    def __init__(self, cloud: Cloud) -> None:
        self._cloud = cloud

    @cached_property
    def held(self) -> Mapping[str, Counter[str]]:
        return held(self._cloud)

    def capacity(self, hosts: Iterable[Host]) -> Counter[str]:
        return sum(map(offered, hosts), Counter[str]())

    def used(self, hosts: Iterable[Host]) -> Counter[str]:
        return sum((self.held[host.name] for host in hosts), Counter[str]())

    def free(self, host: Host) -> Counter[str]:
        return offered(host) - self.held[host.name]

    def ceiling(
        self, mix: Mapping[Request, int], hosts: Iterable[Host], missing: Iterable[Caveat]
    ) -> int | None:
        """How many sets these hosts take at most, whatever the `missing` facts are.

        Cells, devices, traits and filters are all left out. It is None if even the inventories are
        in doubt, or if a guest asks for nothing.
        """
        if not all(caveat.needs or caveat.flavors for caveat in missing):
            return None
        most = dict.fromkeys(mix, 0)
        for host in (host for host in hosts if host.in_service):
            free = self.free(host)
            for provider in host.shared_providers:
                free.update({name: entry.capacity for name, entry in provider.inventories.items()})
            has_pcpu = any("PCPU" in provider.inventories for provider in host.providers)
            for guest in mix:
                asked = (guest.demand if has_pcpu else guest.demand.without_pcpu()).resources
                if not asked:
                    return None
                most[guest] += min(free[name] // amount for name, amount in asked.items())
        return min(most[guest] // count for guest, count in mix.items())
