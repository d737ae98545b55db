"""The cheapest hosts to buy so that a cloud's requests fit."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from heapq import heappop, heappush

from instances.formats.result import Placement, Rejection
from instances.host_types import HostType
from instances.model.cloud import Cloud, Request
from instances.model.rules import Rules
from solvers.budget import Budget
from solvers.exact.driver import in_own_units, verified
from solvers.exact.packing import Packing, Rank
from solvers.exact.rejections import RejectionCauses
from solvers.exact.search import LexicographicSearch
from solvers.exact.subproblems import requiring
from solvers.exact.warm_start import as_packing, first_packing, problem_of

Basket = tuple[int, ...]
"""How many of each host type."""

_MOST_BASKETS = 200_000


@dataclass(frozen=True)
class Shop:
    cloud: Cloud
    types: Sequence[HostType]
    rules: Rules

    def price(self, basket: Basket) -> Fraction:
        return Fraction(sum(kind.price * n for kind, n in zip(self.types, basket, strict=True)))

    def up_to(self, count: int) -> Basket:
        return tuple(count if t.limit is None else min(count, t.limit) for t in self.types)

    def stocked(self, basket: Basket) -> Cloud:
        """The cloud after the purchase. Only what is bought has a cost."""
        owned = (replace(host, cost=0) for host in self.cloud.hosts)
        new = (host for kind, n in zip(self.types, basket, strict=True) for host in kind.copies(n))
        return replace(self.cloud, hosts=(*owned, *new)).under(self.rules)

    def serving(self, requests: Sequence[Request]) -> "Shop":
        return replace(self, cloud=requiring(self.cloud, requests))


@dataclass(frozen=True)
class Purchase:
    basket: Basket | None
    """None if none was found."""
    bound: Fraction | None
    """Nothing cheaper will do. None if it is proven that nothing will."""
    placements: tuple[Placement, ...] = ()
    homeless: tuple[Request, ...] = ()
    """Without a basket: the guests for which the last one tried had no room."""


@dataclass(frozen=True)
class Trial:
    passed: bool | None
    """None if time ran out."""
    placements: tuple[Placement, ...] = ()
    homeless: tuple[Request, ...] = ()


def beyond_help(shop: Shop, budget: Budget) -> list[Rejection]:
    """The requests that fit nowhere even alone, whatever is bought."""
    problem = problem_of(shop.stocked(shop.up_to(1)))
    rejections = RejectionCauses(problem, budget).rejections(shop.cloud.requests)
    return [rejection for rejection in rejections if rejection.stage != "capacity"]


def cheapest(shop: Shop, budget: Budget) -> tuple[Purchase, int]:
    """Places as many requests as any purchase can. Also gives a bound on how many that is."""
    requests = shop.cloud.requests
    first = _quick_purchase(shop, budget)
    assert first.basket is not None
    most = shop.up_to(len(requests))
    if len(first.placements) == len(requests):
        if not (most_price := shop.price(first.basket)) or not budget.remaining:
            return first, len(requests)
        affordable = (int(most_price / t.price) if t.price else len(requests) for t in shop.types)
        most = tuple(map(min, most, affordable))
    start = as_packing(problem_of(shop.stocked(most)), first.placements)
    any_misses = sum(1 + sum(device.count for device in r.demand.devices) for r in requests)
    solver = LexicographicSearch(start, budget.seed, tolerated_misses=any_misses)
    solver.run(list(Rank), budget)
    bound = in_own_units(start.problem, Rank.COST, solver.bound(Rank.COST))
    found = replace(_bought(shop, solver.best), bound=bound)
    return found, len(requests) - solver.bound(Rank.LOST)


def _quick_purchase(shop: Shop, budget: Budget) -> Purchase:
    count, requests = 0, len(shop.cloud.requests)
    while True:
        packing = first_packing(shop.stocked(shop.up_to(count)), budget)
        if not packing.score().lost or shop.up_to(count) == shop.up_to(requests):
            return _bought(shop, packing)
        count = min(requests, max(4, 4 * count))


def _bought(shop: Shop, packing: Packing) -> Purchase:
    """The new hosts that the packing uses, renumbered from 1."""
    placed, hosts = verified(packing)[0], packing.problem.cloud.hosts
    counts: Counter[str] = Counter()
    renamed = {}
    for index in sorted(packing.loads):
        if index >= len(shop.cloud.hosts):
            stem = hosts[index].name.rpartition("-")[0]
            counts[stem] += 1
            renamed[hosts[index].name] = f"{stem}-{counts[stem]}"
    basket = tuple(counts[kind.pattern.name] for kind in shop.types)
    moved = tuple(replace(p, host=renamed.get(p.host, p.host)) for p in placed)
    return Purchase(basket, Fraction(0), moved)


def cheapest_passing(
    shop: Shop,
    test: Callable[[Basket, Budget], Trial],
    start: Basket,
    floor: Fraction,
    budget: Budget,
) -> Purchase:
    """Grow `start` until it passes, trim it, and then try each cheaper basket from `floor` up.

    A scheduler may fail with more hosts where it passed with fewer, so no basket is skipped.
    """
    running = Counter(server.placement.host for server in shop.cloud.servers)
    most = shop.up_to(len(shop.cloud.requests) + max(running.values(), default=0) + 1)
    trials: dict[Basket, Trial] = {}

    def tried(basket: Basket, share: float = 0.2) -> Trial:
        if basket not in trials or trials[basket].passed is None:
            trials[basket] = test(basket, budget.part(share))
        return trials[basket]

    if not budget.remaining:
        return Purchase(None, floor)
    basket, last, rounds = start, tried(start, 1), 0
    while not last.passed and budget.remaining:
        if (larger := _grown(shop, basket, most, last.homeless, budget)) == basket:
            break
        # New hosts also draw guests that had a place, so the steps must widen to get ahead.
        steps = zip(basket, larger, most, strict=True)
        basket = tuple(min(old + (new - old) * 2 ** (rounds // 2), cap) for old, new, cap in steps)
        last, rounds = tried(basket, 1), rounds + 1
    best = _trimmed(shop, basket, floor, tried, budget) if last.passed else None
    if best is not None and shop.price(best) <= floor:
        return Purchase(best, floor, trials[best].placements)
    bound: Fraction | None = None
    for count, (price, cheaper) in enumerate(_by_price(shop, most)):
        if best is not None and price >= shop.price(best):
            bound = shop.price(best) if bound is None else bound
            break
        if not budget.remaining or count > _MOST_BASKETS:
            bound = max(price, floor) if bound is None else bound
            break
        passed = price >= floor and tried(cheaper).passed
        if bound is None and passed is not False:
            bound = price
        if passed:
            best = cheaper
            break
    if best is None:
        return Purchase(None, bound, homeless=last.homeless)
    return Purchase(best, bound, trials[best].placements)


def _grown(
    shop: Shop, basket: Basket, most: Basket, homeless: Sequence[Request], budget: Budget
) -> Basket:
    """With new hosts for the homeless, as far as any can be had."""
    left = [replace(t, limit=m - n) for t, m, n in zip(shop.types, most, basket, strict=True)]
    empty = replace(shop.cloud.emptied(), hosts=())
    if not homeless or not any(kind.limit for kind in left):
        return basket
    seller = Shop(empty, left, shop.rules).serving(homeless)
    more = _bought(seller, first_packing(seller.stocked(seller.up_to(len(homeless))), budget))
    return tuple(n + extra for n, extra in zip(basket, more.basket or (), strict=True))


def _trimmed(
    shop: Shop, basket: Basket, floor: Fraction, tried: Callable[[Basket], Trial], budget: Budget
) -> Basket:
    for index in sorted(range(len(basket)), key=lambda index: -shop.types[index].price):
        step = (basket[index] + 1) // 2
        while step and budget.remaining:
            smaller = (*basket[:index], basket[index] - step, *basket[index + 1 :])
            if shop.price(smaller) >= floor and tried(smaller).passed:
                basket, step = smaller, min(step, smaller[index])
            else:
                step //= 2
    return basket


def _by_price(shop: Shop, most: Basket) -> Iterator[tuple[Fraction, Basket]]:
    waiting = [(Fraction(0), 0, (0,) * len(most), 0)]
    while waiting:
        price, size, basket, first = heappop(waiting)
        yield price, basket
        for index in range(first, len(most)):
            if basket[index] < most[index]:
                larger = (*basket[:index], basket[index] + 1, *basket[index + 1 :])
                heappush(waiting, (price + shop.types[index].price, size + 1, larger, index))
