"""Compiles a guest and a host to their fit, once for each distinct pair."""

from collections.abc import Hashable, Iterator, Sequence
from functools import partial

from instances.formats.result import LoadWeights
from instances.model.cloud import Host, Request
from instances.model.demand import Demand
from instances.model.rules import Rules
from solvers.model.fits import Fit, build_fit
from solvers.model.load import LOAD_ROW, Gauge, gauge
from solvers.model.modes import Choice, FromProvider, Ledger, Misfit, Mode, Option
from solvers.model.numa import cell_choices, device_choice
from solvers.model.plain import PlainFits
from solvers.model.providers import provider_modes
from solvers.model.rows import Limit, Row
from solvers.model.twins import Twins


class Compiler:
    def __init__(self, weights: LoadWeights | None = None, rules: Rules | None = None) -> None:
        self.ledger = Ledger()
        self.weights, self.rules = weights, rules or Rules()
        self._by_pair: dict[Hashable, Fit | None] = {}
        self._by_modes: dict[tuple[Mode, ...], Fit] = {}

    def host_key(self, host: Host) -> Hashable:
        """Hosts with the same key take the same guests in the same ways."""
        return (
            host.hardware,
            host.shared_providers,
            host.enabled,
            host.up,
            host.zone,
            self.rules.host_key(host),
        )

    def guest_key(self, request: Request) -> Hashable:
        """Guests with the same key fit the same hosts in the same ways."""
        return request.demand, request.zone, self.rules.guest_key(request)

    def check_eligible(self, request: Request, host: Host) -> None:
        if request.zone not in (None, host.zone):
            raise Misfit("placement", f"the host is not in zone {request.zone}")
        if not host.enabled:
            raise Misfit("placement", "the host is disabled")
        if not host.up:
            raise Misfit("ComputeFilter", "the host is down")
        if refusal := self.rules.refusal(request, host):
            raise Misfit(*refusal)

    def fits(
        self, requests: Sequence[Request], hosts: Sequence[Host]
    ) -> Iterator[tuple[Fit | None, ...]]:
        """For each host, the fit of each request. Hosts that compile alike get the same tuple."""
        twins, plain = Twins(r.demand for r in requests), PlainFits(requests, self.ledger)
        unfiltered = self.rules == Rules()
        known: dict[Hashable, tuple[Fit | None, ...]] = {}
        for host in hosts:
            # A gauge reads a host's exact size, and so may a filter.
            twin = host if self.weights else twins.first_like(host)
            key = self.host_key(host), twin.hardware
            if unfiltered:
                key = (host.shared_providers, host.in_service, host.zone), twin.hardware
            if key not in known:
                meter = gauge(host.hardware, self.weights) if self.weights else None
                general = partial(self.fit, host=host, twin=twin)
                fits = plain.on(host, meter, bool(self.rules.guest_limit(host)), general)
                known[key] = tuple(
                    fit if fit and self._eligible(request, host, unfiltered) else None
                    for request, fit in zip(requests, fits, strict=True)
                )
            yield known[key]

    def _eligible(self, request: Request, host: Host, unfiltered: bool = False) -> bool:
        if request.zone not in (None, host.zone) or not host.in_service:
            return False
        return unfiltered or not self.rules.refusal(request, host)

    def fit(self, request: Request, host: Host, twin: Host | None = None) -> Fit | None:
        """A `twin` is a host known to compile alike, whose fits may be at hand."""
        if not self._eligible(request, host):
            return None
        hardware = (twin or host).hardware
        key = request.demand, hardware, host.shared_providers, not self.rules.guest_limit(host)
        if key not in self._by_pair:
            try:
                self._by_pair[key] = self.fit_of(self.modes(request.demand, host))
            except Misfit:
                self._by_pair[key] = None
        return self._by_pair[key]

    def fit_of(self, modes: tuple[Mode, ...]) -> Fit | None:
        if modes not in self._by_modes:
            self._by_modes[modes] = build_fit(modes, self.ledger)
        return self._by_modes[modes] if self._by_modes[modes].modes else None

    def modes(
        self, demand: Demand, host: Host, cells: bool = True, devices: bool = True
    ) -> tuple[Mode, ...]:
        """Raises Misfit. Leaving out cells or devices shows at which stage a guest fails."""
        hardware, ledger = host.hardware, self.ledger
        modes = provider_modes(demand, host.providers, ledger)
        if self.weights:
            modes = [self._gauged(mode, gauge(hardware, self.weights)) for mode in modes]
        more: list[Choice] = []
        if devices and self.rules.guest_limit(host):
            more.append(Choice(1, (Option(ledger.way([], {Row(Limit.GUESTS): 1})),)))
        if cells and demand.topology:
            more += cell_choices(demand.topology, hardware, ledger)
        if devices:
            has_cells = demand.topology is not None
            more += [device_choice(d, has_cells, hardware, ledger) for d in demand.devices]
        return tuple(mode._replace(choices=(*mode.choices, *more)) for mode in modes)

    def _gauged(self, mode: Mode, meter: Gauge) -> Mode:
        def loaded(option: Option) -> Option:
            [pick] = option.way.picks
            assert isinstance(pick, FromProvider)
            reading = meter.reading(dict(pick.resources)) if pick.provider == 0 else 0
            load = self.ledger.way([], {LOAD_ROW: reading})
            return option._replace(way=self.ledger.join([option.way, load]))

        choices = (Choice(c.picks, tuple(map(loaded, c.options))) for c in mode.choices)
        return mode._replace(choices=tuple(choices))
