"""The packing problem in integers: like requests as items, like hosts as kinds."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from itertools import accumulate, pairwise
from math import gcd, lcm
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from instances.errors import InputError
from instances.formats.result import LOAD_STEPS
from instances.model.cloud import Cloud
from instances.model.groups import Group
from instances.model.guests import Request
from solvers.model.compiler import Compiler
from solvers.model.fillable import fillable
from solvers.model.fits import Fit, Floats, Ints
from solvers.model.load import LOAD_ROW, LoadFormula, running_loads
from solvers.model.rows import Limit, Row, capacities, existing_usage
from solvers.model.table import WayTable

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
    def span(self) -> tuple[int, int]:
        return self.first, self.last

    @property
    def together(self) -> bool:
        """Whether its group wants to share a host."""
        return bool(self.group and self.group.wants_together)

    @property
    def movable(self) -> bool:
        """Whether moving it concerns only the hosts that it leaves and joins."""
        return not self.group or self.group.must_be_apart

    @property
    def per_host(self) -> int:
        """The most that one host may have."""
        if self.group and self.group.must_be_apart:
            return min(self.group.max_per_host, len(self.requests))
        return len(self.requests)


class ItemArrays(NamedTuple):
    """The fields of the items, each as an array."""

    shape: Ints
    value: Ints
    guests: Ints
    first: Ints
    last: Ints

    def load(self, weights: Floats | Ints) -> Floats:
        """By moment, the total weight of the live guests, given the weight of each item."""
        ends, amounts = self.last.max(initial=0) + 2, weights * self.guests.astype(float)
        change = np.bincount(self.first, amounts, ends) - np.bincount(self.last + 1, amounts, ends)
        return change.cumsum(dtype=float)[:-1]

    def alive_at_peak(self, weights: Floats | Ints) -> NDArray[np.bool_]:
        """Which items are alive when their total weight is highest."""
        moment = self.load(weights).argmax()
        return (self.first <= moment) & (moment <= self.last)


@dataclass(frozen=True, eq=False)
class HostKind:
    """Hosts that take the same shapes in the same ways, however much room each has left."""

    fits: dict[int, Fit]
    hosts: Ints
    rows: list[int]


@dataclass(frozen=True, eq=False)
class Problem:
    """All that the solver reads of a cloud. Hosts, items, shapes and rows go by position."""

    cloud: Cloud
    compiler: Compiler
    items: list[Item]
    """They are in order of arrival."""
    shapes: list[Request]
    """One request of each shape."""
    kinds: list[HostKind]
    kind_of: Ints
    table: WayTable
    free: Ints
    """By host and row: what the running servers leave."""
    shared_free: list[int]
    cost: Ints
    """What it costs to bring each host into use, in `cost_unit`s. It is 0 if servers run there."""
    fixed_cost: Fraction
    cost_unit: Fraction
    value_unit: Fraction
    running: dict[Group, Counter[int]]
    """The hosts of each group's running members."""
    formulas: list[tuple[LoadFormula, int]]
    """Each host's load formula and its load with only the running servers, if load counts."""

    @cached_property
    def timed(self) -> bool:
        """Whether some two requests are never alive together."""
        return any(item.first for item in self.items)

    @cached_property
    def total_value(self) -> int:
        return sum(item.value * len(item.requests) for item in self.items)

    @cached_property
    def arrays(self) -> ItemArrays:
        fields = [(i.shape, i.value, len(i.requests), i.first, i.last) for i in self.items]
        return ItemArrays(*np.array(fields, dtype=np.int64).reshape(-1, 5).T.copy())

    @cached_property
    def row_prices(self) -> Floats:
        """A rough worth of one unit of each row: higher where supply is short of demand."""
        supply = np.maximum(self.free.sum(axis=0, dtype=float), 1)
        guests = np.bincount(self.arrays.shape, self.arrays.guests, len(self.shapes))
        prices: Floats = self.table.mean_demand(guests) / supply**2
        return prices

    @cached_property
    def sizes(self) -> Floats:
        """A rough size of each shape."""
        return self.table.mean_price(self.row_prices) + 1e-12

    @cached_property
    def fillable(self) -> Ints:
        """`free`, with each amount cut to the most that the guests' sizes can add up to."""
        return fillable(self.free, [kind.hosts for kind in self.kinds], self.table)

    @cached_property
    def fits_of_shape(self) -> list[dict[Fit, list[int]]]:
        """Each shape's fits, with the kinds on which each holds."""
        found: list[dict[Fit, list[int]]] = [{} for _ in self.shapes]
        for index, kind in enumerate(self.kinds):
            for shape, fit in kind.fits.items():
                found[shape].setdefault(fit, []).append(index)
        return found

    @cached_property
    def placeable(self) -> NDArray[np.bool_]:
        """For each shape, false only if no host has room for one such guest."""
        table = self.table
        found = np.zeros(len(self.shapes), dtype=bool)
        for kind, fits in zip(self.kinds, table.fit_of.T, strict=True):
            free = self.free[kind.hosts]
            # The roomiest host settles most shapes at once. The rest are tried on every host.
            found |= table.fits_within(free[(free @ self.row_prices).argmax()])[fits]
            for fit in np.unique(fits[~found & (fits >= 0)]).tolist():
                if table.fits[fit].most(free).any():
                    found |= fits == fit
        return found

    @cached_property
    def _shape_numbers(self) -> dict[Hashable, int]:
        return {self.compiler.guest_key(request): n for n, request in enumerate(self.shapes)}

    def shape_of(self, request: Request) -> int:
        return self._shape_numbers[self.compiler.guest_key(request)]

    def hosts_by_fit(self, shape: int) -> Iterator[tuple[Fit, Ints]]:
        """Each of the shape's fits, with the hosts on which it holds."""
        for fit, kinds in self.fits_of_shape[shape].items():
            yield fit, np.concatenate([self.kinds[kind].hosts for kind in kinds])

    def capped(self, most: int) -> "Problem":
        """The same problem with no host's load above `most`, in LOAD_STEPS."""
        free, rows = self.free.copy(), self.compiler.registry.rows
        for host, (formula, load) in enumerate(self.formulas):
            if LOAD_ROW in rows:
                free[host, rows[LOAD_ROW]] = max(0, most * formula.full // LOAD_STEPS - load)
        return replace(self, free=free)


def moments(spans: Iterable[tuple[float, float]]) -> list[float]:
    """The times at which to check capacity, for spans that include both of their ends.

    Usage peaks just before a departure that follows an arrival. We call those times moments.
    """
    events = sorted((time, is_end) for span in spans for is_end, time in enumerate(span))
    return [now[0] for now, then in pairwise(events) if then[1] > now[1]]


def peak(amounts: Iterable[tuple[Item, int]]) -> int:
    """The highest total at any moment, where each item adds its amount while it is alive."""
    changes = (pair for item, n in amounts for pair in ((item.first, n), (item.last + 1, -n)))
    return max(accumulate(change for _, change in sorted(changes)), default=0)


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
    formulas = running_loads(cloud, compiler.weights) if compiler.weights else []
    if (row := compiler.registry.rows.get(LOAD_ROW)) is not None:
        free[:, row] = [formula.full for formula, _ in formulas]
    return Problem(
        cloud,
        compiler,
        items,
        shapes,
        kinds,
        kind_of,
        WayTable([kind.fits for kind in kinds], len(shapes), list(compiler.registry.rows)),
        free,
        shared_free,
        np.array([in_units[cost] for cost in costs], dtype=np.int64),
        Fraction(sum(cloud.hosts[host].cost for host in in_use)),
        cost_unit,
        value_unit,
        running,
        formulas,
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

    in_units = {value: int(value / unit) for value in {request.value for request in arrivals}}
    shape_of: dict[Hashable, int] = {}
    shapes: list[Request] = []
    items: dict[Hashable, Item] = {}
    for request in arrivals:
        shape = shape_of.setdefault(compiler.guest_key(request), len(shapes))
        if shape == len(shapes):
            shapes.append(request)
        group, span = request.group, (first[request], last.get(request, moment))
        # With departures, the other policies depend on who came before, so members are not alike.
        ordered = moment and group and not group.must_be_apart
        key = request if ordered else (shape, request.value, group, span)
        if key not in items:
            items[key] = Item(shape, in_units[request.value], group, *span, [])
        items[key].requests.append(request)
    return list(items.values()), shapes


def _fits(
    cloud: Cloud, compiler: Compiler, shapes: Sequence[Request]
) -> Iterator[tuple[Fit | None, ...]]:
    """For each host, the shapes' fits, with a miss where a node-affinity rule prefers another."""
    ruled = [n for n, shape in enumerate(shapes) if shape.demand.flavor.node_affinity]
    limits = {shape.only_hosts for shape in shapes if shape.only_hosts is not None}
    confined: dict[Hashable, tuple[Fit | None, ...]] = {}
    for host, fits in zip(cloud.hosts, compiler.fits(shapes, cloud.hosts), strict=True):
        if barring := frozenset(hosts for hosts in limits if host.name not in hosts):
            if (key := (id(fits), barring)) not in confined:
                pairs = zip(shapes, fits, strict=True)
                confined[key] = tuple(None if s.only_hosts in barring else f for s, f in pairs)
            fits = confined[key]
        if missed := {n for n in ruled if cloud.prefers_elsewhere(shapes[n].demand, host)}:
            yield tuple(
                compiler.with_miss(f) if f and n in missed else f for n, f in enumerate(fits)
            )
        else:
            yield fits


def _kinds(
    cloud: Cloud, compiler: Compiler, shapes: Sequence[Request]
) -> tuple[list[HostKind], Ints]:
    by_fits: dict[tuple[Fit | None, ...], int] = {}
    # Hashing a tuple of all the shapes' fits is slow, so each one is looked up only once.
    seen: dict[int, tuple[object, int]] = {}
    kind_of, members = [], dict[int, list[int]]()
    for index, fits in enumerate(_fits(cloud, compiler, shapes)):
        if id(fits) not in seen:
            seen[id(fits)] = fits, by_fits.setdefault(fits, len(by_fits))
        kind_of.append(seen[id(fits)][1])
        members.setdefault(kind_of[-1], []).append(index)
    kinds = []
    for fits, kind in by_fits.items():
        fitting = {shape: fit for shape, fit in enumerate(fits) if fit}
        rows = sorted(set[int]().union(*{fit.rows for fit in fitting.values()}))
        kinds.append(HostKind(fitting, np.array(members[kind], dtype=np.int64), rows))
    return kinds, np.array(kind_of, dtype=np.int64)


def _free(cloud: Cloud, compiler: Compiler) -> tuple[Ints, list[int]]:
    rows, shared_rows = compiler.registry.rows, compiler.registry.shared_rows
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
    for host, used in existing_usage(cloud).items():
        for row, amount in used.items():
            if row in rows:
                free[host, rows[row]] -= amount
            elif row.limit is Limit.SHARED and row in shared_rows:
                shared[shared_rows[row]] -= amount
    return np.maximum(free, 0), [max(amount, 0) for amount in shared]
