"""Placement's allocations, by host and consumer."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from instances.importers.notes import Notes
from instances.importers.openstack.compute_nodes import Site
from instances.importers.openstack.hosts import Sharing
from instances.importers.openstack.pools import Pools
from instances.importers.openstack.snapshot import Amounts, Provider

UNEXPLAINED = "unexplained"


@dataclass
class Holding:
    """What one consumer has on one host."""

    resources: dict[str, int] = field(default_factory=dict)
    providers: dict[str, dict[str, int]] = field(default_factory=dict)
    pci: Counter[str] = field(default_factory=Counter)

    def totals(self) -> Counter[str]:
        return sum(map(Counter, self.providers.values()), Counter(self.resources))


class Books:
    def __init__(
        self,
        children: Mapping[Site, Mapping[str, str]],
        pools: Mapping[Site, Pools],
        shared: Sequence[Sharing],
        homes: Mapping[str, Site],
        notes: Notes,
    ) -> None:
        self.held: dict[Site, defaultdict[str, Holding]] = {s: defaultdict(Holding) for s in pools}
        self._children, self._pools, self._shared = children, pools, shared
        self._homes, self._notes = homes, notes
        self._shared_names = {sharing.provider.uuid: sharing.name for sharing in shared}
        self._seen_on: dict[str, Site] = {}
        for provider, sites in self._providers():
            self._enter(provider, sites, provider.allocations or {})

    def share_out(self, asked: Mapping[str, Amounts]) -> None:
        """Where only a provider's total usage is known, servers get what their flavors ask."""
        wanted: defaultdict[Site, dict[str, Counter[str]]] = defaultdict(dict)
        for server, amounts in asked.items():
            site = self._homes[server]
            wanted[site][server] = Counter(amounts) - self.held[site][server].totals()
        for provider, sites in self._providers():
            if provider.allocations is None:
                self._notes.add(
                    "leaks cannot be told from running servers, for want of the allocations of",
                    provider.name,
                )
                guests = {s: rest for site in sites for s, rest in wanted[site].items()}
                self._enter(provider, sites, _dealt(provider, guests))

    def add_devices(self) -> None:
        """The database also knows devices that Placement does not. None counts twice."""
        for site, pools in self._pools.items():
            unclaimed: Counter[str] = Counter()
            for consumer, holding in self.held[site].items():
                if self._homes.get(consumer) is not site:
                    unclaimed += holding.pci
            for server, devices in pools.held.items():
                if self._homes.get(server) is site:
                    self.held[site][server].pci |= devices
                elif extra := devices - unclaimed:
                    self.held[site][server].pci += extra
                if self._homes.get(server) is not site:
                    unclaimed -= devices

    def _providers(self) -> Iterator[tuple[Provider, Sequence[Site]]]:
        for site in self.held:
            yield from ((provider, [site]) for provider in (site.root, *site.children))
        yield from ((sharing.provider, sharing.sites) for sharing in self._shared)

    def _enter(
        self, provider: Provider, sites: Sequence[Site], allocations: Mapping[str, Amounts]
    ) -> None:
        served = set(sites)
        for consumer, listed in allocations.items():
            amounts = {r: n for r, n in sorted(listed.items()) if n and r in provider.inventories}
            if any(n and r not in amounts for r, n in listed.items()):
                self._notes.add("usage of a class with no inventory is left out on", provider.name)
            if not amounts:
                continue
            near = self._homes.get(consumer), self._seen_on.get(consumer)
            site = self._seen_on[consumer] = next((s for s in near if s and s in served), sites[0])
            holding = self.held[site][consumer]
            if provider is site.root:
                holding.resources = amounts
            elif pool := self._pools[site].of_provider.get(provider.uuid):
                holding.pci[pool] += sum(amounts.values())
            else:
                name = self._shared_names.get(provider.uuid) or self._children[site][provider.uuid]
                holding.providers[name] = amounts


def _dealt(provider: Provider, wanted: Mapping[str, Counter[str]]) -> dict[str, Amounts]:
    """With no usage to go by either, every server gets all that it asks."""
    left = None if provider.usages is None else Counter(provider.usages)
    dealt: dict[str, Amounts] = {}
    for server, rest in wanted.items():
        taken = Counter({r: n for r, n in rest.items() if r in provider.inventories})
        if left is not None:
            taken &= left
            left -= taken
        rest.subtract(taken)
        dealt[server] = +taken
    return dealt | {UNEXPLAINED: left or {}}
