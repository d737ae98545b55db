"""Flavors that can never boot, and those that are slow to."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

from instances.errors import suggestion
from instances.formats.caveats import Figure, doubt_of
from instances.formats.schema import FlavorSpec
from instances.mobility.ties import is_bare_metal
from instances.model import capabilities
from instances.model.cloud import Cloud
from instances.model.demand import Demand, build_demand
from instances.model.devices import group_aliases
from instances.model.guests import Request
from instances.model.likeness import configuration_key
from instances.model.names import some_of
from instances.model.relevance import Relevance
from instances.nova import commands, metadata
from instances.nova.config import NovaConfig
from instances.nova.host_filters import aggregate_specs
from instances.nova.operators import satisfies
from planner.questions.audit.findings import Finding
from planner.questions.probing import guest_of, lacking_hardware, probe_of
from planner.questions.usage import Usage
from solvers import Blocker, Budget, NovaProbe

_AGGREGATE_FILTER = "AggregateInstanceExtraSpecsFilter"
_HOSTS_DESCRIBED = 50  # kinds of host among which the closest one is sought
_MANY_CANDIDATES = 1000  # Nova's default max_placement_results, here reached by one host alone
_CANDIDATES_WALKED = 500  # beyond these the count is only a lower bound, to save time


class FlavorAudit:
    """Tries every flavor on the hosts, as if each were empty and in service."""

    def __init__(self, cloud: Cloud, config: NovaConfig, config_known: bool) -> None:
        self._cloud, self._config, self._config_known = cloud, config, config_known
        self._invalid: list[Finding] = []
        self.demands: list[Demand] = []
        """The demands of the flavors that Nova accepts, those with the most servers first."""
        self.unchecked = defaultdict[str, list[str]](list)
        """The flavors that cannot be judged, by what the instance lacks."""
        self.untried: list[str] = []
        """The flavors for which there was no time."""
        self._offered: dict[str, set[str]] = {}
        for aggregate in cloud.aggregates:
            for key, text in aggregate.metadata.items() if aggregate.hosts else ():
                self._offered.setdefault(key, set()).update(metadata.split(text))
        guests, refused = cloud.try_flavors(boot_from_volume=False)
        servers = Counter(server.demand.flavor.name for server in cloud.servers)
        for flavor in sorted(cloud.flavors, key=lambda flavor: -servers[flavor.name]):
            if "pci_passthrough:alias" in flavor.extra_specs and not cloud.pci_aliases:
                self.unchecked["has no PCI aliases"].append(flavor.name)
            elif error := refused.get(flavor.name):
                self._invalid.append(_finding("invalid-flavor", flavor, error.cause))
            else:
                self.demands.append(guests[flavor.name].demand)

    def findings(self, budget: Budget) -> Iterator[Finding]:
        yield from self._invalid
        for done, demand in enumerate(self.demands):
            budget.count("flavors", done, len(self.demands), demand.flavor.name)
            if budget.remaining:
                yield from self._judge(guest_of(demand))
            else:
                self.untried.append(demand.flavor.name)

    @cached_property
    def _empty(self) -> Cloud:
        hosts = tuple(replace(host, enabled=True, up=True) for host in self._cloud.hosts)
        return replace(self._cloud.emptied(), hosts=hosts)

    @cached_property
    def _probe(self) -> NovaProbe:
        return probe_of(self._empty, self._config)

    @cached_property
    def _samples(self) -> list[int]:
        """The first host of each kind."""
        hosts = reversed(list(enumerate(self._cloud.hosts)))
        return sorted({configuration_key(host): index for index, host in hosts}.values())

    def _judge(self, guest: Request) -> Iterator[Finding]:
        flavor, cloud = guest.demand.flavor, self._cloud
        unmatched = list(self._unmatched(flavor))
        yield from unmatched
        on_volume = cloud.guest(flavor.name, boot_from_volume=True)
        if lacking := lacking_hardware(cloud, guest.demand) if cloud.hosts else "hosts":
            self.unchecked[f"has no {lacking}"].append(flavor.name)
        elif (home := self._home(guest)) is not None:
            yield from self._explosion(guest, home)
        elif facts := self._missing_facts(guest):
            self.unchecked[f"lacks {some_of(facts)}"].append(flavor.name)
        elif flavor.disk and self._home(on_volume) is not None:
            yield _finding("volume-only-flavor", flavor, self._nearest(guest))
        elif self._awaits_capabilities(flavor):
            self.unchecked["has no capabilities of the nodes"].append(flavor.name)
        elif not (unmatched and self._config_known):
            yield _finding("impossible-flavor", flavor, self._nearest(guest))

    def _home(self, guest: Request) -> int | None:
        """The first host that takes it. All are tried, since a capability may name one."""
        return next((n for n in range(len(self._cloud.hosts)) if self._probe.takes(guest, n)), None)

    def _missing_facts(self, guest: Request) -> tuple[str, ...]:
        """Those that may give it a home. `_awaits_capabilities` judges capabilities exactly."""
        cloud = self._empty
        caveats = Relevance(cloud).on(cloud.caveats, [guest])
        missing = [
            c for c in caveats if Figure.BOUND in c.bears_on and "capabilities" not in c.needs
        ]
        too_large = Usage(cloud).ceiling({guest: 1}, cloud.hosts, missing) == 0
        return () if too_large else doubt_of(missing).facts

    def _awaits_capabilities(self, flavor: FlavorSpec) -> bool:
        """Whether a node whose capabilities are not known meets all the rest of the flavor."""
        if not (asked := capabilities.from_driver(flavor.extra_specs)):
            return False
        cloud = self._cloud
        rest = {key: value for key, value in flavor.extra_specs.items() if key not in asked}
        plain = flavor.model_copy(update={"extra_specs": rest})
        aliases = group_aliases(cloud.pci_aliases)
        guest = guest_of(build_demand(plain, aliases, {}, False, (), cloud.listing))
        noted = {host for c in cloud.caveats if "capabilities" in c.needs for host in c.hosts}
        return any(
            self._probe.takes(guest, index)
            for index, host in enumerate(cloud.hosts)
            if not host.spec.capabilities and (host.name in noted or is_bare_metal(host))
        )

    def _nearest(self, guest: Request) -> str:
        likely = sorted(self._samples, key=lambda index: not self._probe.admits(guest, index))
        tried = {index: self._probe.blockers(guest, index) for index in likely[:_HOSTS_DESCRIBED]}
        index = min(tried, key=lambda index: Blocker.distance(tried[index]))
        limited = {b.subject for b in tried[index] if b.kind == "max_unit"}
        reasons = (
            b.reason for b in tried[index] if b.kind != "capacity" or b.subject not in limited
        )
        host = self._cloud.hosts[index].name
        return f"on {host}, for example: {'; '.join(list(dict.fromkeys(reasons))[:3])}"

    def _unmatched(self, flavor: FlavorSpec) -> Iterator[Finding]:
        """Without a nova.conf, a spec with the filter's own scope suggests that it is on."""
        enabled = _AGGREGATE_FILTER in self._config.filters
        for spec, key in aggregate_specs(flavor.extra_specs):
            wanted, values = flavor.extra_specs[spec], self._offered.get(key, set())
            if not (enabled or (spec != key and not self._config_known)):
                continue
            if any(satisfies(value, wanted) for value in values):
                continue
            if values:
                why = f"aggregates give {key} only as {some_of(map(repr, sorted(values)))}"
            else:
                why = f"no aggregate with hosts has {key!r}{suggestion(key, self._offered, 0.75)}"
            why = f"{_AGGREGATE_FILTER} passes no host for {spec}={wanted}: {why}"
            found = _finding("unmatched-extra-spec", flavor, why, commands.list_aggregates())
            yield replace(found, suspected=not enabled)

    def _explosion(self, guest: Request, index: int) -> Iterator[Finding]:
        name, host = guest.name, self._cloud.hosts[index].name
        walked = self._probe.candidates(guest, index, _CANDIDATES_WALKED)
        if (count := sum(walked)) >= _MANY_CANDIDATES:
            figure = f"{'at least ' * (len(walked) == _CANDIDATES_WALKED)}{count:,}"
            message = f"{name}: {host} alone, when empty, gives {figure} allocation candidates"
            yield Finding("candidate-explosion", name, message, host, {"candidates": count})


def _finding(code: str, flavor: FlavorSpec, why: str, *more: commands.Command) -> Finding:
    look = commands.show_flavor(flavor.name), *more
    return Finding(code, flavor.name, f"{flavor.name}: {why}", commands=look)
