"""The hosts of one or more packings side by side, in a size that does not grow with the cloud."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from math import ceil
from statistics import fmean

from instances.formats.result import Result
from instances.model.cloud import Cloud
from instances.model.hardware import Hardware
from instances.model.host import Host
from instances.model.names import some_of
from instances.model.over_time import alive_at_peak
from instances.model.units import size
from planner.report.host_cards import CPU_CLASSES, Occupant, ResourceBar, bars, fullness
from planner.report.words import counted, number

# These bound the size of the page. The style sheet has as many colours and shades.
MOST_KINDS = 12
MOST_SQUARES = 1200
MOST_BARS = 24
FLAVOR_COLOURS = 12
SHADES = 5


@dataclass(frozen=True)
class Card:
    """Hosts that have the same hardware and hold the same guests, drawn once."""

    hosts: Sequence[str]
    guests: str
    bars: Sequence[ResourceBar]
    hidden_bars: int

    @property
    def title(self) -> str:
        return some_of(self.hosts, 2)


@dataclass(frozen=True)
class Side:
    """One kind of host in one packing: a square shaded by load for each host, and some cards."""

    used: int
    empty: Sequence[str]
    squares: Sequence[tuple[int, str]]
    """The shade and the caption of each, the fullest first."""
    cards: Sequence[Card]
    hidden_hosts: int


@dataclass(frozen=True)
class HostKindRow:
    """One kind of host, with a side for each packing."""

    title: str
    hardware: str
    count: int
    sides: Sequence[Side]


class HostDrawing:
    """Groups the hosts of a cloud by kind, and gives each flavor a colour."""

    def __init__(self, cloud: Cloud) -> None:
        self.cloud = cloud
        self.timed = any(request.depart is not None for request in cloud.requests)
        self.hosts_per_square = max(1, ceil(len(cloud.hosts) / MOST_SQUARES))
        self._present = set(cloud.requests)
        if self.timed:  # All packings are drawn at one moment, when most CPUs are asked for.
            self._present = alive_at_peak(cloud, lambda request: request.demand.flavor.vcpus)
        self._kinds = _kinds(cloud.hosts)
        asked = Counter(request.demand.flavor.name for request in cloud.requests)
        self.colours = {name: i for i, (name, _) in enumerate(asked.most_common(FLAVOR_COLOURS))}
        self.other_flavors = len(asked) > FLAVOR_COLOURS

    def compare(self, results: Sequence[Result], most_cards: int) -> list[HostKindRow]:
        occupied = [self._occupants(result) for result in results]
        each = max(1, most_cards // max(1, len(results) * len(self._kinds)))
        return [
            HostKindRow(
                some_of((host.name for host in hosts), 1),
                hardware,
                len(hosts),
                [self._side(hosts, occupants, each) for occupants in occupied],
            )
            for hardware, hosts in self._kinds.items()
        ]

    def _occupants(self, result: Result) -> Mapping[str, Counter[Occupant]]:
        occupants: defaultdict[str, Counter[Occupant]] = defaultdict(Counter)
        for server in self.cloud.servers:
            occupants[server.placement.host][
                Occupant.of(server.demand, True, server.placement)
            ] += 1
        for placement in result.placements:
            request = self.cloud.request_named[placement.request]
            if request in self._present:
                occupants[placement.host][Occupant.of(request.demand, False, placement)] += 1
        return occupants

    def _side(
        self, hosts: Sequence[Host], occupants: Mapping[str, Counter[Occupant]], most: int
    ) -> Side:
        alike: defaultdict[object, list[Host]] = defaultdict(list)
        for host in hosts:
            if host.name in occupants:
                alike[host.hardware, frozenset(occupants[host.name].items())].append(host)
        groups = sorted(alike.values(), key=len, reverse=True)
        shares = {}
        for group in groups:
            share = fullness(group[0].hardware, occupants[group[0].name])
            shares.update({host.name: share for host in group})
        empty = [host.name for host in hosts if host.name not in occupants]
        return Side(
            len(shares),
            empty,
            self._squares(sorted(shares, key=lambda name: -shares[name]), shares)
            + self._squares(empty, shares),
            [_card(group, occupants[group[0].name]) for group in groups[:most]],
            sum(map(len, groups[most:])),
        )

    def _squares(self, names: Sequence[str], shares: Mapping[str, float]) -> list[tuple[int, str]]:
        squares = []
        for start in range(0, len(names), self.hosts_per_square):
            batch = names[start : start + self.hosts_per_square]
            if batch[0] in shares:
                share = fmean(shares[name] for name in batch)
                shade = min(SHADES, max(1, ceil(share * SHADES)))
                squares.append((shade, f"{some_of(batch, 1)}: {share:.0%}"))
            else:
                squares.append((0, f"{some_of(batch, 1)}: empty"))
        return squares


def _card(hosts: Sequence[Host], occupants: Counter[Occupant]) -> Card:
    flavors: Counter[str] = Counter()
    for occupant, count in occupants.items():
        flavors[occupant.flavor or "running"] += count
    guests = some_of((f"{count:,} x {name}" for name, count in flavors.most_common()), 6)
    drawn = bars(hosts[0].hardware, occupants)
    return Card([host.name for host in hosts], guests, drawn[:MOST_BARS], len(drawn[MOST_BARS:]))


def _kinds(hosts: Sequence[Host]) -> dict[str, list[Host]]:
    describe = cache(_description)
    kinds: defaultdict[str, list[Host]] = defaultdict(list)
    for host in hosts:
        state = "" if host.in_service else ", down" if host.enabled else ", disabled"
        kinds[f"{describe(host.hardware)}cost {number(float(host.cost))}{state}"].append(host)
    if len(kinds) > MOST_KINDS:
        rare = sorted(kinds, key=lambda kind: -len(kinds[kind]))[MOST_KINDS - 1 :]
        kinds[f"of {len(rare):,} other kinds"] = [host for kind in rare for host in kinds.pop(kind)]
    return kinds


def _description(hardware: Hardware) -> str:
    parts = [f"{hardware.capacity(c):,} {c}" for c in CPU_CLASSES if hardware.capacity(c)]
    if memory_mb := hardware.capacity("MEMORY_MB"):
        parts.append(size(memory_mb))
    counts = {
        "cell": len(hardware.cells),
        "PCI device": sum(pool.count for pool in hardware.pools),
        "child provider": len(hardware.children),
    }
    parts += [counted(count, noun) for noun, count in counts.items() if count]
    return "".join(f"{part}, " for part in parts)
