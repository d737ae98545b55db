"""Compiles a guest and a host to their fit, once for each distinct pair."""

from collections.abc import Hashable, Iterator, Sequence
from functools import partial

from instances.formats.result import LoadWeights
from instances.model.demand import Demand
from instances.model.guests import Request
from instances.model.host import Host
from instances.model.likeness import fit_key, inventory_key
from instances.model.node_affinity import strict_refusal
from instances.model.rules import Rules
from solvers.model.fits import Fit, build_fit
from solvers.model.load import LOAD_ROW, LoadFormula, load_formula
from solvers.model.modes import Choice, FromProvider, Misfit, Mode, Option, WayRegistry
from solvers.model.numa import cell_choices, device_choice
from solvers.model.plain import PlainFits
from solvers.model.providers import provider_modes
from solvers.model.representatives import Representatives
from solvers.model.rows import Limit, Row


class Compiler:
    """The cache of fits for one cloud. With `weights`, guests also use a row for the load."""

    def __init__(self, weights: LoadWeights | None = None, rules: Rules | None = None) -> None:
        self.registry = WayRegistry()
        self.weights, self.rules = weights, rules or Rules()
        self._filtered = self.rules != Rules()
        self._by_pair: dict[Hashable, Fit | None] = {}
        self._by_modes: dict[tuple[Mode, ...], Fit] = {}

    def guest_key(self, request: Request) -> Hashable:
        """Guests with the same key fit the same hosts in the same ways."""
        return request.demand, request.zone, request.only_hosts, self.rules.guest_key(request)

    def check_eligible(self, request: Request, host: Host) -> None:
        if refusal := self._refusal(request, host):
            raise Misfit(*refusal)

    def _refusal(self, request: Request, host: Host) -> tuple[str, str] | None:
        """The stage and the reason, if the guest may not be there however much room there is."""
        if request.zone not in (None, host.zone):
            return "placement", f"the host is not in zone {request.zone}"
        if not host.enabled:
            return "placement", "the host is disabled"
        if not host.up:
            return "ComputeFilter", "the host is down"
        if reason := strict_refusal(request.demand, host):
            return "placement", reason
        return self.rules.refusal(request, host) if self._filtered else None

    def fits(
        self, requests: Sequence[Request], hosts: Sequence[Host]
    ) -> Iterator[tuple[Fit | None, ...]]:
        """For each host, the fit of each request. Hosts that compile alike get the same tuple.

        The requests' `only_hosts` are the caller's concern.
        """
        representatives = Representatives(request.demand for request in requests)
        plain = PlainFits(requests, self.registry)
        known: dict[Hashable, tuple[Fit | None, ...]] = {}
        for host in hosts:
            # The load depends on a host's exact size, and so may a filter.
            like = host if self.weights else representatives.of(host)
            key = fit_key(host, self.rules) if self._filtered else (host.in_service, host.zone)
            key = key, inventory_key(like)
            if key not in known:
                formula = load_formula(host.hardware, self.weights) if self.weights else None
                general = partial(self.fit, host=host, like=like)
                fits = plain.on(host, formula, bool(self.rules.guest_limit(host)), general)
                known[key] = tuple(
                    fit if fit and not self._refusal(request, host) else None
                    for request, fit in zip(requests, fits, strict=True)
                )
            yield known[key]

    def fit(self, request: Request, host: Host, like: Host | None = None) -> Fit | None:
        """`like` is a host known to compile alike, whose fits may be at hand."""
        if self._refusal(request, host):
            return None
        key = request.demand, inventory_key(like or host), not self.rules.guest_limit(host)
        if key not in self._by_pair:
            try:
                self._by_pair[key] = self.fit_of(self.modes(request.demand, host))
            except Misfit:
                self._by_pair[key] = None
        return self._by_pair[key]

    def fit_of(self, modes: tuple[Mode, ...]) -> Fit | None:
        if modes not in self._by_modes:
            self._by_modes[modes] = build_fit(modes, self.registry)
        return self._by_modes[modes] if self._by_modes[modes].modes else None

    def with_miss(self, fit: Fit) -> Fit | None:
        """The same fit, with one more soft miss in each of its ways."""
        miss = Choice(1, (Option(self.registry.way([], {}, misses=1)),))
        return self.fit_of(tuple(m._replace(choices=(*m.choices, miss)) for m in fit.modes))

    def modes(
        self, demand: Demand, host: Host, cells: bool = True, devices: bool = True
    ) -> tuple[Mode, ...]:
        """Raises Misfit. Leaving out cells or devices shows at which stage a guest fails."""
        hardware, registry = host.hardware, self.registry
        modes = provider_modes(demand.on(host.hardware), host.providers, registry)
        if self.weights:
            modes = [self._with_load(mode, load_formula(hardware, self.weights)) for mode in modes]
        more: list[Choice] = []
        if devices and self.rules.guest_limit(host):
            more.append(Choice(1, (Option(registry.way([], {Row(Limit.GUESTS): 1})),)))
        if cells and demand.topology:
            more += cell_choices(demand.topology, hardware, registry, self.rules)
        if devices:
            has_cells = demand.topology is not None
            more += [device_choice(d, has_cells, hardware, registry) for d in demand.devices]
        return tuple(mode._replace(choices=(*mode.choices, *more)) for mode in modes)

    def _with_load(self, mode: Mode, formula: LoadFormula) -> Mode:
        def loaded(option: Option) -> Option:
            [pick] = option.way.picks
            assert isinstance(pick, FromProvider)
            load = formula.load(dict(pick.resources)) if pick.provider == 0 else 0
            extra = self.registry.way([], {LOAD_ROW: load})
            return option._replace(way=self.registry.join([option.way, extra]))

        choices = (Choice(c.picks, tuple(map(loaded, c.options))) for c in mode.choices)
        return mode._replace(choices=tuple(choices))
