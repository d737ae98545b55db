"""The packing problem in integers: like requests as items, like hosts as kinds."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from itertools import pairwise
from math import gcd, lcm

import numpy as np

from instances.cloud import Cloud, Group, Request
from instances.errors import InputError
from instances.result import LOAD_STEPS
from solvers.model.compiler import Compiler
from solvers.model.fits import Fit, Floats, Ints
from solvers.model.load import LOAD_ROW, Gauge, gauge
from solvers.model.rows import Limit, Row, capacities, standing_usage
from solvers.model.twins import Twins

_EXACT_IN_A_FLOAT = 2**53


@dataclass(frozen=True, slots=True)
class Item:
    """Requests that are interchangeable."""

    shape: int
    value: int
    group: Group | None
    first: int
    last: int
    """It is alive from moment `first` to moment `last`. See `moments`."""
    requests: list[Request]

    @property
    def together(self) -> bool:
        """Whether its group wants to share a host."""
        return bool(self.group and self.group.policy in ("affinity", "soft-affinity"))

    @property
    def movable(self) -> bool:
        """Whether moving it concerns only the hosts that it leaves and joins."""
        return not self.group or self.group.policy == "anti-affinity"

    @property
    def per_host(self) -> int:
        """The most that one host may have."""
        if self.group and self.group.policy == "anti-affinity":
            return min(self.group.max_per_host, len(self.requests))
        return len(self.requests)


@dataclass(frozen=True, eq=False)
class Kind:
    """Hosts that take the same shapes in the same ways, however much room each has left."""

    fits: dict[int, Fit]
    hosts: Ints
    rows: list[int]


@dataclass(frozen=True, eq=False)
class Problem:
    cloud: Cloud
    compiler: Compiler
    items: list[Item]
    """In order of arrival."""
    shapes: list[Request]
    """One request of each shape."""
    kinds: list[Kind]
    kind_of: Ints
    free: Ints
    """By host and row: what the running servers leave."""
    shared_free: list[int]
    cost: Ints
    """Of bringing each host into use, in `cost_unit`s: 0 if servers run there."""
    fixed_cost: Fraction
    cost_unit: Fraction
    value_unit: Fraction
    running: dict[Group, Counter[int]]
    """The hosts of each group's running members."""
    gauges: list[tuple[Gauge, int]]
    """Each host's gauge and its reading with only the running servers, if load counts."""

    @cached_property
    def timed(self) -> bool:
        """Whether some two requests are never alive together."""
        return any(item.first for item in self.items)

    @cached_property
    def total_value(self) -> int:
        return sum(item.value * len(item.requests) for item in self.items)

    @cached_property
    def row_prices(self) -> Floats:
        """A rough worth of one unit of each row: higher where supply is short of demand."""
        supply = np.maximum(self.free.sum(axis=0, dtype=float), 1)
        wanted = np.zeros(len(supply))
        counts: Counter[int] = Counter()
        for item in self.items:
            counts[item.shape] += len(item.requests)
        for shape, fits in enumerate(self.fits_of_shape):
            ways = [way for fit in fits for way in fit.ways]
            for row, amount in (use for way in ways for use in way.usage):
                wanted[row] += amount * counts[shape] / len(ways)
        prices: Floats = wanted / supply**2
        return prices

    @cached_property
    def sizes(self) -> Floats:
        """A rough size of each shape."""
        prices = self.row_prices.tolist()
        by_shape = [
            [sum(prices[row] * n for row, n in way.usage) for fit in fits for way in fit.ways]
            for fits in self.fits_of_shape
        ]
        return np.array([sum(sizes) / max(len(sizes), 1) + 1e-12 for sizes in by_shape])

    @cached_property
    def fits_of_shape(self) -> list[dict[Fit, list[int]]]:
        """Each shape's fits, with the kinds on which each holds."""
        found: list[dict[Fit, list[int]]] = [{} for _ in self.shapes]
        for index, kind in enumerate(self.kinds):
            for shape, fit in kind.fits.items():
                found[shape].setdefault(fit, []).append(index)
        return found

    @cached_property
    def placeable(self) -> list[bool]:
        """By shape; false only if no host has room for one."""
        return [
            any(
                fit.most(self.free[self.kinds[k].hosts]).any()
                for fit, ks in fits.items()
                for k in ks
            )
            for fits in self.fits_of_shape
        ]

    def capped(self, peak: int) -> "Problem":
        """The same problem with no host's load above so many LOAD_STEPS."""
        free, rows = self.free.copy(), self.compiler.ledger.rows
        for host, (meter, reading) in enumerate(self.gauges):
            if LOAD_ROW in rows:
                free[host, rows[LOAD_ROW]] = max(0, peak * meter.full // LOAD_STEPS - reading)
        return replace(self, free=free)


def moments(spans: Iterable[tuple[float, float]]) -> list[float]:
    """The times at which a set of spans is alive that no other time's set contains.

    Spans include both ends. Checking capacity at these times checks it at all times.
    """
    events = sorted((time, is_end) for span in spans for is_end, time in enumerate(span))
    return [now[0] for now, then in pairwise(events) if then[1] > now[1]]


def build_problem(cloud: Cloud, compiler: Compiler) -> Problem:
    value_unit = _unit((request.value for request in cloud.requests), "requests", "values")
    items, shapes = _items(cloud, compiler, value_unit)
    kinds, kind_of = _kinds(cloud, compiler, shapes)
    in_use: set[int] = set()
    running: dict[Group, Counter[int]] = {group: Counter() for group in cloud.groups.values()}
    for server in cloud.servers:
        host = cloud.host_index[server.placement.host]
        in_use.add(host)
        if server.group:
            running[server.group][host] += 1
    costs = [0 if index in in_use else host.cost for index, host in enumerate(cloud.hosts)]
    cost_unit = _unit(costs, "hosts", "costs")
    in_units = {cost: int(cost / cost_unit) for cost in set(costs)}
    free, shared_free = _free(cloud, compiler)
    gauges = _gauges(cloud, compiler)
    for host, (meter, _) in enumerate(gauges):
        if LOAD_ROW in compiler.ledger.rows:
            free[host, compiler.ledger.rows[LOAD_ROW]] = meter.full
    return Problem(
        cloud,
        compiler,
        items,
        shapes,
        kinds,
        kind_of,
        free,
        shared_free,
        np.array([in_units[cost] for cost in costs], dtype=np.int64),
        Fraction(sum(cloud.hosts[host].cost for host in in_use)),
        cost_unit,
        value_unit,
        running,
        gauges,
    )


def _unit(amounts: Iterable[int | Fraction], place: str, what: str) -> Fraction:
    """The largest unit of which every amount is a whole multiple."""
    counts = Counter(amounts)
    numerator = gcd(*(amount.numerator for amount in counts)) or 1
    unit = Fraction(numerator, lcm(*(amount.denominator for amount in counts)))
    if sum(amount * count for amount, count in counts.items()) / unit >= _EXACT_IN_A_FLOAT:
        cause = f"the {what} add up to more than 2^53 steps of {float(unit):g}; round them"
        raise InputError(cause, place)
    return unit


def _items(cloud: Cloud, compiler: Compiler, unit: Fraction) -> tuple[list[Item], list[Request]]:
    arrivals: list[Request] = []
    first: dict[Request, int] = {}
    last: dict[Request, int] = {}
    moment, departed = 0, False
    for arrives, request in cloud.timeline():
        if arrives:
            moment += departed
            first[request] = moment
            arrivals.append(request)
        else:
            last[request] = moment
        departed = not arrives

    shape_of: dict[Hashable, int] = {}
    shapes: list[Request] = []
    items: dict[Hashable, Item] = {}
    for request in arrivals:
        shape = shape_of.setdefault(compiler.guest_key(request), len(shapes))
        if shape == len(shapes):
            shapes.append(request)
        group, span = request.group, (first[request], last.get(request, moment))
        # With departures, these policies depend on who came before, so members are not alike.
        ordered = moment and group and group.policy != "anti-affinity"
        key = request if ordered else (shape, request.value, group, span)
        if key not in items:
            items[key] = Item(shape, int(request.value / unit), group, *span, [])
        items[key].requests.append(request)
    return list(items.values()), shapes


def _kinds(cloud: Cloud, compiler: Compiler, shapes: Sequence[Request]) -> tuple[list[Kind], Ints]:
    twins = Twins(request.demand for request in shapes)
    by_host_key: dict[Hashable, int] = {}
    by_fits: dict[tuple[Fit | None, ...], int] = {}
    kind_of, members = [], dict[int, list[int]]()
    for index, host in enumerate(cloud.hosts):
        key = compiler.host_key(host)
        if key not in by_host_key:
            twin = twins.first_like(host)
            fits = tuple(compiler.fit(request, host, twin) for request in shapes)
            by_host_key[key] = by_fits.setdefault(fits, len(by_fits))
        kind_of.append(by_host_key[key])
        members.setdefault(kind_of[-1], []).append(index)
    kinds = []
    for fits, kind in by_fits.items():
        fitting = {shape: fit for shape, fit in enumerate(fits) if fit}
        rows = sorted({row for fit in fitting.values() for row in fit.rows})
        kinds.append(Kind(fitting, np.array(members[kind], dtype=np.int64), rows))
    return kinds, np.array(kind_of, dtype=np.int64)


def _free(cloud: Cloud, compiler: Compiler) -> tuple[Ints, list[int]]:
    rows, shared_rows = compiler.ledger.rows, compiler.ledger.shared_rows
    empty = {}
    for hardware in {host.hardware for host in cloud.hosts}:
        offered = capacities(hardware)
        empty[hardware] = np.array([offered.get(row, 0) for row in rows], dtype=np.int64)
    free = np.array([empty[host.hardware] for host in cloud.hosts], dtype=np.int64)
    free = free.reshape(len(cloud.hosts), len(rows))
    if (guests := rows.get(Row(Limit.GUESTS))) is not None:
        limits = map(compiler.rules.guest_limit, cloud.hosts)
        free[:, guests] = [limit[1] if limit else 0 for limit in limits]
    providers = {provider.name: provider for provider in cloud.shared_providers}
    shared = [providers[str(r.place)].inventories[str(r.detail)].capacity for r in shared_rows]
    for host, used in standing_usage(cloud).items():
        for row, amount in used.items():
            if row in rows:
                free[host, rows[row]] -= amount
            elif row.limit is Limit.SHARED and row in shared_rows:
                shared[shared_rows[row]] -= amount
    return np.maximum(free, 0), [max(amount, 0) for amount in shared]


def _gauges(cloud: Cloud, compiler: Compiler) -> list[tuple[Gauge, int]]:
    if not compiler.weights:
        return []
    meters = [gauge(host.hardware, compiler.weights) for host in cloud.hosts]
    held = [(server.placement.host, server.resources) for server in cloud.servers]
    held += [(allocation.host, allocation.resources) for allocation in cloud.allocations]
    readings = [0] * len(meters)
    for name, resources in held:
        host = cloud.host_index[name]
        readings[host] += meters[host].reading(resources)
    return list(zip(meters, readings, strict=True))
