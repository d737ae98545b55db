"""Flavors that can never boot, and those that are slow to."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice

from instances.errors import InputError, suggestion
from instances.formats.schema import FlavorSpec, GuestSpec
from instances.model.cloud import Cloud
from instances.model.demand import Demand
from instances.model.names import some_of
from instances.nova import commands, metadata
from instances.nova.config import NovaConfig
from instances.nova.host_filters import aggregate_specs
from instances.nova.operators import satisfies
from instances.resolve import Catalogue
from planner.commands.audit.bench import Bench
from planner.commands.audit.lacking import lacking_hardware
from planner.commands.audit.report import Finding
from solvers.greedy.decision import Blocker

_AGGREGATE_FILTER = "AggregateInstanceExtraSpecsFilter"
_HOSTS_DESCRIBED = 50
_MANY_CANDIDATES = 1000
_CANDIDATES_WALKED = 500


class FlavorAudit:
    def __init__(self, cloud: Cloud, config: NovaConfig, config_known: bool) -> None:
        self.findings: list[Finding] = []
        self.demands: list[Demand] = []
        """Of the flavors that Nova accepts, those with the most servers first."""
        self.unchecked: dict[str, list[str]] = {}
        """The flavors that cannot be judged, by what the instance lacks."""
        self._cloud, self._config, self._config_known = cloud, config, config_known
        self._catalogue = Catalogue(cloud.instance, cloud.hosts)
        self._bench = Bench.emptied(cloud, config)
        kinds = {
            (host.hardware, host.hypervisor_version, *map(id, host.aggregates)): index
            for index, host in reversed(list(enumerate(cloud.hosts)))
        }
        self._samples = sorted(kinds.values())
        self._offered: dict[str, set[str]] = {}
        for aggregate in cloud.aggregates:
            for key, text in aggregate.metadata.items() if aggregate.hosts else ():
                self._offered.setdefault(key, set()).update(metadata.split(text))
        servers = Counter(server.demand.flavor.name for server in cloud.servers)
        for flavor in sorted(cloud.flavors, key=lambda flavor: -servers[flavor.name]):
            self.findings += self._judge(flavor)

    def _demand(self, flavor: FlavorSpec, from_volume: bool = False) -> Demand:
        guest = GuestSpec(name=flavor.name, flavor=flavor.name, boot_from_volume=from_volume)
        return self._catalogue.demand(guest)

    def _judge(self, flavor: FlavorSpec) -> Iterator[Finding]:
        if "pci_passthrough:alias" in flavor.extra_specs and not self._cloud.pci_aliases:
            self.unchecked.setdefault("PCI aliases", []).append(flavor.name)
            return
        try:
            demand = self._demand(flavor)
        except InputError as error:
            spec = error.place.rpartition(".extra_specs")[2].lstrip(".")
            yield _finding("invalid-flavor", flavor, ": ".join(filter(None, (spec, error.cause))))
            return
        self.demands.append(demand)
        unmatched = list(self._unmatched(flavor))
        yield from unmatched
        if lacking := lacking_hardware(self._cloud, demand) if self._cloud.hosts else "hosts":
            self.unchecked.setdefault(lacking, []).append(flavor.name)
        elif (home := self._home(demand)) is not None:
            yield from self._explosion(demand, home)
        elif flavor.disk and self._home(self._demand(flavor, from_volume=True)) is not None:
            yield _finding("volume-only-flavor", flavor, self._nearest(demand))
        elif not (unmatched and self._config_known):
            yield _finding("impossible-flavor", flavor, self._nearest(demand))

    def _home(self, demand: Demand) -> int | None:
        """All hosts are tried, since a capability may name one."""
        bench = self._bench
        hosts = range(len(bench.cloud.hosts))
        return next(
            (i for i in hosts if bench.holding(demand, i) and bench.admits(demand, i)), None
        )

    def _nearest(self, demand: Demand) -> str:
        bench = self._bench
        likely = sorted(self._samples, key=lambda index: not bench.admits(demand, index))
        tried = {index: bench.blockers(demand, index) for index in likely[:_HOSTS_DESCRIBED]}
        index = min(tried, key=lambda index: sum(map(_distance, tried[index])))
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
            message = (
                f"{flavor.name}: {_AGGREGATE_FILTER} passes no host for {spec}={wanted}: {why}"
            )
            look = commands.show_flavor(flavor.name), commands.list_aggregates()
            yield Finding(
                "unmatched-extra-spec", flavor.name, message, commands=look, suspected=not enabled
            )

    def _explosion(self, demand: Demand, index: int) -> Iterator[Finding]:
        manager, host = self._bench.manager, self._cloud.hosts[index].name
        state = manager.states[index]
        found = self._bench.fitter.candidates(
            demand, state, manager.shared_room(state.layout, demand)
        )
        walked = [candidate.listed for candidate in islice(found, _CANDIDATES_WALKED)]
        if (count := sum(walked)) >= _MANY_CANDIDATES:
            figure = f"{'at least ' * (len(walked) == _CANDIDATES_WALKED)}{count:,}"
            name = demand.flavor.name
            message = f"{name}: {host} alone, when empty, gives {figure} allocation candidates"
            yield Finding("candidate-explosion", name, message, host, {"candidates": count})


def _finding(code: str, flavor: FlavorSpec, why: str) -> Finding:
    look = (commands.show_flavor(flavor.name),)
    return Finding(code, flavor.name, f"{flavor.name}: {why}", commands=look)


def _distance(blocker: Blocker) -> float:
    """1 for each blocker, and up to 1 more for how much is lacking."""
    if blocker.needed and blocker.available is not None:
        return 2 - min(blocker.available / blocker.needed, 1)
    return 2
