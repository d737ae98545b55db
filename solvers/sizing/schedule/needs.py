"""What each period's fleet must add up to: room for its guests, the reserve, and measured load."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import cache, cached_property
from math import ceil
from typing import NamedTuple

import numpy as np

from instances.formats.fields import exact
from instances.formats.schema import ServerSpec
from instances.model.cloud import DEFAULT_ZONE, Host, Request
from instances.model.demand import Demand
from instances.model.holdings import devices, held, offered
from instances.model.measurements import physical
from instances.purchases import Cause, Outlook
from solvers.model.fits import Ints
from solvers.sizing.free_capacity import FreeCapacity
from solvers.sizing.schedule.problem import Fleet, Schedule, ScheduleProblem


class FleetNeed(NamedTuple):
    """The least that a period's fleet must have in total."""

    period: int
    amount: int
    room: Ints
    """What one unit of each entry of a `Fleet` adds."""
    lost: int | None = None
    """Under N+1, the size of the largest host that stays. It or any new host may be lost."""

    def is_met(self, fleet: Fleet, offers: int) -> bool:
        bought = (room for room, n in zip(self.room[:offers], fleet, strict=False) if n)
        lost = 0 if self.lost is None else max(self.lost, *bought, 0)
        return bool(self.room @ fleet - lost >= self.amount)


class Margin(NamedTuple):
    """What a period's fleet should have to spare. A plan keeps as much of it as can be had."""

    cause: Cause
    zone: str | None
    period: int
    amounts: Sequence[int]
    """By month of the period."""
    room: Ints

    def within(self, fleet: Fleet) -> FleetNeed:
        """As much of it as this fleet has."""
        return FleetNeed(self.period, min(self.amounts[-1], int(self.room @ fleet)), self.room)


class Needs:
    """The `essential` needs, without which no packing exists, and the `margins` to keep."""

    def __init__(self, problem: ScheduleProblem) -> None:
        self._problem, cloud = problem, problem.owned
        # A leaked allocation goes with its host, so it needs no room elsewhere.
        self._held, self._footprint = held(replace(cloud, allocations=())), cache(self._takes)
        retiring = {host.name for hosts in problem.retiring for host in hosts}
        self._staying = [host for host in cloud.hosts if host.name not in retiring]
        self._rooms = {host: self._room(host) for host in problem.offered.hosts}
        used = defaultdict[str | None, Counter[str]](Counter)
        for host in cloud.hosts:
            for zone in None, host.zone or DEFAULT_ZONE:
                used[zone] += self._held[host.name]
        self._today = {zone: +amounts for zone, amounts in used.items()}
        self._used: list[dict[str | None, Counter[str]]] = []
        """By month and zone. The zone None is the whole pool."""
        for guests in problem.terms.arrivals:
            for zone, amounts in self._by_zone(guests).items():
                used[zone].update(amounts)
            self._used.append({zone: +amounts for zone, amounts in used.items()})
        # A shared provider serves these classes too, and no purchase makes it larger.
        self._left_out = {
            name for provider in cloud.shared_providers for name in provider.inventories
        }
        self.essential = [*self._volumes(), *self._counts()]
        self.margins = [*self._reserve(), *self._quorum()]

    def all(self, within: Schedule) -> list[FleetNeed]:
        """The essential ones, and as much of each margin as this schedule has."""
        return self.essential + [margin.within(within[margin.period]) for margin in self.margins]

    def missed(self, schedule: Schedule) -> Iterator[tuple[int, Margin]]:
        """Of each cause, the margin that this schedule first lacks, with that month."""
        lacks = [
            (month, margin)
            for margin in self.margins
            for month, amount in zip(
                self._problem.periods[margin.period], margin.amounts, strict=True
            )
            if amount > margin.room @ schedule[margin.period]
        ]
        for cause in dict.fromkeys(margin.cause for _, margin in lacks):
            yield min((lack for lack in lacks if lack[1].cause == cause), key=lambda lack: lack[0])

    def outlook(self, schedule: Schedule | None) -> Outlook | None:
        """Of the resource that would be fullest at the horizon with no purchase."""
        problem, last = self._problem, self._used[-1].get(None, Counter())
        unbought = tuple(
            (0,) * len(problem.offers)
            + tuple(n for _, n in problem.bounds(p)[len(problem.offers) :])
            for p in range(len(problem.periods))
        )

        def capacity(resource: str, fleets: Schedule) -> tuple[int, ...]:
            fixed, room = self._capacity(None, lambda host: self._rooms[host][resource])
            periods = zip(problem.periods, fleets, strict=True)
            return tuple(fixed + int(room @ fleet) for months, fleet in periods for _ in months)

        if not (names := sorted(last.keys() - self._left_out)):
            return None
        name = max(names, key=lambda name: last[name] / max(1, capacity(name, unbought)[-1]))
        demand = tuple(used.get(None, Counter())[name] for used in self._used)
        return Outlook(name, demand, capacity(name, schedule or unbought), capacity(name, unbought))

    def _volumes(self) -> Iterator[FleetNeed]:
        """Whatever the packing, the hosts must hold the guests, and then also without any one."""
        problem, unsure = self._problem, set(self._left_out)
        if any(host.hardware.pins_on_vcpu for host in problem.offered.hosts):
            unsure |= {"VCPU", "PCPU"}
        for period, months in enumerate(problem.periods):
            for name, amount in self._used[months[-1]].get(None, Counter()).items():
                if name not in unsure:
                    sizes = {host: room[name] for host, room in self._rooms.items()}
                    yield from self._room_for({period: amount}, sizes)

    def _counts(self) -> Iterator[FleetNeed]:
        """The hosts must fit the guests of each kind, which totals miss if room is fragmented."""
        problem, cloud = self._problem, self._problem.offered

        def kind_of(guest: Request) -> Hashable:
            return guest.demand, guest.zone, cloud.rules.guest_key(guest)

        guests: dict[Hashable, Request] = {}
        on_host = defaultdict[Hashable, Counter[str]](Counter)
        for server in cloud.servers:
            guests.setdefault(kind := kind_of(guest := server.as_request()), guest)
            on_host[kind][server.placement.host] += 1
        arrived, by_period = Counter[Hashable](), list[Counter[Hashable]]()
        for months in problem.periods:
            for guest in problem.arrivals(months):
                guests.setdefault(kind := kind_of(guest), guest)
                arrived[kind] += 1
            by_period.append(arrived.copy())
        plain = {kind: replace(g, group=None, only_hosts=None) for kind, g in guests.items()}
        free = FreeCapacity(replace(cloud, allocations=()).with_requests(plain.values()))
        for kind, guest in plain.items():
            most = dict(zip(cloud.hosts, free.most(guest).tolist(), strict=True))
            sizes = {host: n + on_host[kind][host.name] for host, n in most.items()}
            counts = {p: on_host[kind].total() + new[kind] for p, new in enumerate(by_period)}
            yield from self._room_for(counts, sizes)

    def _room_for(
        self, amounts: Mapping[int, int], sizes: Mapping[Host, int]
    ) -> Iterator[FleetNeed]:
        """Hosts of these sizes must hold each period's amount, and under N+1 without any one."""
        fixed, room = self._capacity(None, sizes.__getitem__)
        largest = max(map(sizes.__getitem__, self._staying), default=0)
        for period, amount in amounts.items():
            lost = largest if self._problem.must_survive(period) else None
            yield FleetNeed(period, amount - fixed, room, lost)

    def _quorum(self) -> Iterator[Margin]:
        if least := self._problem.terms.least_majority:
            fixed, room = self._capacity(None, lambda host: 1 if host.up else -1)
            for period, months in enumerate(self._problem.periods):
                yield Margin("quorum", None, period, [least - fixed] * len(months), room)

    def _reserve(self) -> Iterator[Margin]:
        """Each zone keeps the reserve free, or the share that it has free today if that is less."""
        problem, terms = self._problem, self._problem.terms
        for zone in self._used[-1]:
            today = self._today.get(zone, Counter())
            names = sorted(self._used[-1][zone].keys() - self._left_out)
            for name in names if terms.reserve is not None else ():
                sizes = {host: room[name] for host, room in self._rooms.items()}
                used = [own.get(zone, Counter())[name] for own in self._used]
                yield from self._within(
                    1 - exact(terms.reserve or 0), zone, sizes, today[name], used
                )
            if (measured := problem.owned.measured) and terms.ceiling and today["VCPU"]:
                hosts = [host.name for host in problem.owned.hosts if _is_in(host, zone)]
                peak = int(measured.total(problem.owned.only_hosts(hosts).servers).max())
                grown = [Fraction(peak * own[zone]["VCPU"], today["VCPU"]) for own in self._used]
                sizes = {host: physical(host, "cpu") * host.in_service for host in self._rooms}
                yield from self._within(exact(terms.ceiling), zone, sizes, peak, grown)

    def _within(
        self,
        share: int | Fraction,
        zone: str | None,
        sizes: Mapping[Host, int],
        today: int,
        used: Sequence[int | Fraction],
    ) -> Iterator[Margin]:
        """What is used stays within this share of the hosts, or within today's if that is more."""
        problem = self._problem
        size = sum(sizes[host] for host in problem.owned.hosts if _is_in(host, zone))
        share = max(share, Fraction(today, size)) if size else share
        fixed, room = self._capacity(zone, sizes.__getitem__)
        for period, months in enumerate(problem.periods):
            wanted = [ceil(used[month] / share) - fixed for month in months]
            yield Margin("reserve", zone, period, wanted, room)

    def _capacity(self, zone: str | None, size: Callable[[Host], int]) -> tuple[int, Ints]:
        """What the zone's hosts that stay have, and what each entry of a fleet adds."""

        def total(hosts: Sequence[Host]) -> int:
            return sum(size(host) for host in hosts if _is_in(host, zone))

        places = *([host] for host in self._problem.samples), *self._problem.retiring
        return total(self._staying), np.array(list(map(total, places)), np.int64)

    def _room(self, host: Host) -> Counter[str]:
        """What is held today may stay, even on a host that is overfull or takes no guest."""
        return self._held[host.name] | (offered(host) if host.in_service else Counter())

    def _by_zone(self, guests: Sequence[Request]) -> dict[str | None, Counter[str]]:
        """What they take. Growth that asks for no zone is shared out as today's like guests are."""
        taken = defaultdict[str | None, Counter[str]](Counter)
        for guest in guests:
            footprint = self._footprint(guest.demand)
            taken[None].update(footprint)
            if guest.zone:
                taken[guest.zone].update(footprint)
            elif isinstance(guest.spec, ServerSpec) and (turns := self._turns.get(guest.demand)):
                taken[next(turns)].update(footprint)
        return taken

    @cached_property
    def _turns(self) -> dict[Demand, Iterator[str]]:
        """By demand, the zones of today's servers that asked for none, evenly mixed."""
        cloud = self._problem.owned
        zones = defaultdict[Demand, Counter[str]](Counter)
        for server in (server for server in cloud.servers if not server.zone):
            zones[server.demand][cloud.host_named[server.placement.host].zone or DEFAULT_ZONE] += 1
        return {demand: _in_proportion(counts) for demand, counts in zones.items()}

    def _takes(self, demand: Demand) -> Counter[str]:
        """Its resources and devices, as the first host that has them all counts them."""
        for host in self._problem.offered.hosts:
            pools = [next(filter(d.matches, host.hardware.pools), None) for d in demand.devices]
            resources = Counter(demand.on(host.hardware).resources)
            if all(pools) and resources.keys() - {"DISK_GB"} <= offered(host).keys():
                counts = Counter[str]()
                for pool, request in zip(filter(None, pools), demand.devices, strict=True):
                    counts[pool.name] += request.count
                return resources + devices(host, counts)
        return Counter(demand.resources)


def _in_proportion(shares: Mapping[str, int]) -> Iterator[str]:
    """The zones without end, each time the one that is furthest behind its share."""
    given = Counter[str]()
    while True:
        yield (zone := min(shares, key=lambda zone: (given[zone] + 0.5) / shares[zone]))
        given[zone] += 1


def _is_in(host: Host, zone: str | None) -> bool:
    return zone in (None, host.zone or DEFAULT_ZONE)
