"""The problem without its server groups and times, with like requests and like hosts merged."""

from collections.abc import Collection, Hashable, Iterable
from dataclasses import dataclass

import numpy as np

from solvers.exact.bounds.volume import distinct_lines
from solvers.exact.packing import Packing
from solvers.model.fits import Fit, Ints
from solvers.model.problem import HostKind


@dataclass(frozen=True, slots=True)
class Product:
    """Items of one shape."""

    shape: int
    items: list[int]
    supply: dict[int, int]
    """How many requests have each value."""
    per_host: int

    @property
    def count(self) -> int:
        return sum(self.supply.values())


@dataclass(frozen=True, eq=False)
class HostClasses:
    """The hosts of one kind, in classes that have the same room and cost."""

    fits: dict[int, Fit]
    """By product."""
    rows: list[int]
    hosts: list[list[int]]
    free: Ints
    cost: Ints
    most: Ints
    """By class and product: a number of guests that one host cannot exceed."""

    @property
    def sizes(self) -> Ints:
        return np.array([len(hosts) for hosts in self.hosts], dtype=np.int64)


class Relaxation:
    """What is left to do after `base`, for `items` that are all alive together.

    An item in `apart` stays a product of its own, which keeps its group's limit for each host.
    """

    def __init__(self, base: Packing, items: Iterable[int], apart: Collection[int] = ()) -> None:
        self.base, self.problem = base, base.problem
        self.shared_free = base.shared_free()
        self.products = self._products([item for item in items if base.left[item]], apart)
        self.value = sum(v * n for product in self.products for v, n in product.supply.items())
        free = base.free() if base.loads else self.problem.fillable
        cost = self.problem.cost.copy()
        cost[list(base.loads)] = 0
        kinds = (self._classes(kind, free, cost) for kind in self.problem.kinds)
        self.kinds = [kind for kind in kinds if kind.most.any()]

    @property
    def product_of(self) -> dict[int, int]:
        """The number of each item's product."""
        return {item: n for n, product in enumerate(self.products) for item in product.items}

    def _products(self, items: list[int], apart: Collection[int]) -> list[Product]:
        specs, left = self.problem.items, self.base.left
        merged: dict[Hashable, list[int]] = {}
        for item in items:
            merged.setdefault((specs[item].shape, item if item in apart else None), []).append(item)
        products = []
        for members in merged.values():
            supply: dict[int, int] = {}
            per_host = 0
            for item in members:
                spec = specs[item]
                supply[spec.value] = supply.get(spec.value, 0) + left[item]
                per_host += min(left[item], spec.per_host)
            products.append(Product(specs[members[0]].shape, members, supply, per_host))
        return products

    def _classes(self, kind: HostKind, free: Ints, cost: Ints) -> HostClasses:
        fits = {n: kind.fits[p.shape] for n, p in enumerate(self.products) if p.shape in kind.fits}
        states = np.column_stack([free[kind.hosts][:, kind.rows], cost[kind.hosts]])
        distinct, class_of = distinct_lines(states)
        classes: list[list[int]] = [[] for _ in distinct]
        for host, number in zip(kind.hosts.tolist(), class_of.tolist(), strict=True):
            classes[number].append(host)
        room = free[[hosts[0] for hosts in classes]]
        most = np.zeros((len(classes), len(self.products)), dtype=np.int64)
        by_fit = {fit: fit.most(room) for fit in set(fits.values())}
        for product, fit in fits.items():
            most[:, product] = np.minimum(by_fit[fit], self.products[product].per_host)
        useful = np.flatnonzero(most.any(axis=1))
        classes = [classes[index] for index in useful]
        firsts = [hosts[0] for hosts in classes]
        return HostClasses(fits, kind.rows, classes, room[useful], cost[firsts], most[useful])
