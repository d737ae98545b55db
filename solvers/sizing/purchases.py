"""The cheapest hosts to buy so that a cloud's requests fit."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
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
from solvers.sizing.overheads import has_time, keeping_back

Quantities = tuple[int, ...]
"""How many of each host type."""

_MOST_CANDIDATES = 200_000  # No more purchases than this are listed in order of price.


@dataclass(frozen=True)
class PurchaseProblem:
    """A cloud whose requests must all be placed, and the host types that are on sale."""

    cloud: Cloud
    types: Sequence[HostType]
    rules: Rules

    def price(self, bought: Quantities) -> Fraction:
        return Fraction(sum(kind.price * n for kind, n in zip(self.types, bought, strict=True)))

    def up_to(self, count: int) -> Quantities:
        return tuple(count if t.limit is None else min(count, t.limit) for t in self.types)

    def after_buying(self, bought: Quantities) -> Cloud:
        """The cloud after the purchase. Only what is bought has a cost."""
        new = (host for kind, n in zip(self.types, bought, strict=True) for host in kind.copies(n))
        return self._owned.add_hosts(new).under(self.rules)

    def serving(self, requests: Iterable[Request]) -> "PurchaseProblem":
        return replace(self, cloud=requiring(self.cloud, requests))

    def beyond_help(self, budget: Budget) -> list[Rejection]:
        """The requests that fit nowhere even alone, whatever is bought."""
        if not has_time(budget, self.cloud):
            return []
        causes = RejectionCauses(problem_of(self.after_buying(self.up_to(1))), budget)
        return [r for r in causes.rejections(self.cloud.requests) if r.stage != "capacity"]

    @cached_property
    def _owned(self) -> Cloud:
        return self.cloud.without_costs()


@dataclass(frozen=True)
class Purchase:
    """Hosts to buy, and where the requests then go."""

    quantities: Quantities | None
    """None if none was found."""
    bound: Fraction | None
    """Nothing cheaper will do. None if it is proven that nothing will."""
    placements: tuple[Placement, ...] = ()
    homeless: tuple[Request, ...] = ()
    """If no purchase was found, the guests for which the last one tried had no room."""


@dataclass(frozen=True)
class PurchaseCheck:
    """Whether one purchase is enough."""

    passed: bool | None
    """None if time ran out."""
    placements: tuple[Placement, ...] = ()
    homeless: tuple[Request, ...] = ()


def cheapest(problem: PurchaseProblem, budget: Budget) -> tuple[Purchase, int]:
    """The cheapest purchase of those that place the most requests, and a bound on that number."""
    requests = problem.cloud.requests
    first = _quick_purchase(problem, budget)
    if first.quantities is None or not has_time(budget, problem.cloud, passes=3):
        return first, len(requests)
    most = problem.up_to(len(requests))
    if len(first.placements) == len(requests):
        if not (most_price := problem.price(first.quantities)) or not budget.remaining:
            return first, len(requests)
        affordable = (
            int(most_price / t.price) if t.price else len(requests) for t in problem.types
        )
        most = tuple(map(min, most, affordable))
    start = as_packing(problem_of(problem.after_buying(most)), first.placements)
    any_misses = sum(1 + sum(device.count for device in r.demand.devices) for r in requests)
    solver = LexicographicSearch(start, budget.seed, tolerated_misses=any_misses)
    solver.run(list(Rank), keeping_back(budget, problem.cloud))
    bound = in_own_units(start.problem, Rank.COST, solver.bound(Rank.COST))
    found = replace(_bought(problem, solver.best), bound=bound)
    return found, len(requests) - solver.bound(Rank.LOST)


def _quick_purchase(problem: PurchaseProblem, budget: Budget) -> Purchase:
    """First fit, on ever more hosts of each type. It finds none if time runs out first."""
    count, requests = 0, len(problem.cloud.requests)
    while has_time(budget, problem.cloud, passes=2):
        packing = first_packing(problem.after_buying(problem.up_to(count)), budget)
        if not packing.score().lost or problem.up_to(count) == problem.up_to(requests):
            return _bought(problem, packing)
        budget.count("requests", requests - packing.score().lost, requests, "adding hosts")
        count = min(requests, max(4, 4 * count))
    return Purchase(None, Fraction(0))


def _bought(problem: PurchaseProblem, packing: Packing) -> Purchase:
    """The new hosts that the packing uses, renumbered from 1."""
    placed, hosts = verified(packing)[0], packing.problem.cloud.hosts
    counts: Counter[str] = Counter()
    renamed = {}
    for index in sorted(packing.loads):
        if index >= len(problem.cloud.hosts):
            stem = hosts[index].name.rpartition("-")[0]
            counts[stem] += 1
            renamed[hosts[index].name] = f"{stem}-{counts[stem]}"
    bought = tuple(counts[kind.pattern.name] for kind in problem.types)
    moved = tuple(replace(p, host=renamed.get(p.host, p.host)) for p in placed)
    return Purchase(bought, Fraction(0), moved)


def cheapest_passing(
    problem: PurchaseProblem,
    test: Callable[[Quantities, Budget], PurchaseCheck],
    start: Quantities,
    floor: Fraction,
    budget: Budget,
) -> Purchase:
    """Grow `start` until it passes, trim it, and then try each cheaper purchase from `floor` up.

    A scheduler may fail with more hosts where it passed with fewer, so no purchase is skipped.
    """
    fullest = max(map(len, problem.cloud.server_indices.values()), default=0)
    most = problem.up_to(len(problem.cloud.requests) + fullest + 1)
    checks: dict[Quantities, PurchaseCheck] = {}

    def tried(bought: Quantities, share: float = 0.2) -> PurchaseCheck:
        if bought not in checks or checks[bought].passed is None:
            checks[bought] = test(bought, budget.part(share))
        return checks[bought]

    if not budget.remaining:
        return Purchase(None, floor)
    bought, last, rounds = start, tried(start, 1), 0
    while not last.passed and budget.remaining:
        if (larger := _grown(problem, bought, most, last.homeless, budget)) == bought:
            break
        # New hosts also draw guests that had a place, so the steps must widen to get ahead.
        steps = zip(bought, larger, most, strict=True)
        bought = tuple(min(old + (new - old) * 2 ** (rounds // 2), cap) for old, new, cap in steps)
        last, rounds = tried(bought, 1), rounds + 1
    best = _trimmed(problem, bought, floor, tried, budget) if last.passed else None
    if best is not None and problem.price(best) <= floor:
        return Purchase(best, floor, checks[best].placements)
    bound: Fraction | None = None
    for count, (price, cheaper) in enumerate(_by_price(problem, most)):
        if best is not None and price >= problem.price(best):
            bound = problem.price(best) if bound is None else bound
            break
        if not budget.remaining or count > _MOST_CANDIDATES:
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
    return Purchase(best, bound, checks[best].placements)


def _grown(
    problem: PurchaseProblem,
    bought: Quantities,
    most: Quantities,
    homeless: Sequence[Request],
    budget: Budget,
) -> Quantities:
    """With new hosts for the homeless, as far as any can be had."""
    left = [replace(t, limit=m - n) for t, m, n in zip(problem.types, most, bought, strict=True)]
    if not homeless or not any(kind.limit for kind in left):
        return bought
    rest = PurchaseProblem(problem.cloud.only_hosts(()), left, problem.rules).serving(homeless)
    more = _bought(rest, first_packing(rest.after_buying(rest.up_to(len(homeless))), budget))
    return tuple(n + extra for n, extra in zip(bought, more.quantities or (), strict=True))


def _trimmed(
    problem: PurchaseProblem,
    bought: Quantities,
    floor: Fraction,
    tried: Callable[[Quantities], PurchaseCheck],
    budget: Budget,
) -> Quantities:
    """With as many hosts taken off as still pass, the dearest type first."""
    for index in sorted(range(len(bought)), key=lambda index: -problem.types[index].price):
        step = (bought[index] + 1) // 2
        while step and budget.remaining:
            smaller = (*bought[:index], bought[index] - step, *bought[index + 1 :])
            if problem.price(smaller) >= floor and tried(smaller).passed:
                bought, step = smaller, min(step, smaller[index])
            else:
                step //= 2
    return bought


def _by_price(problem: PurchaseProblem, most: Quantities) -> Iterator[tuple[Fraction, Quantities]]:
    waiting = [(Fraction(0), 0, (0,) * len(most), 0)]
    while waiting:
        price, size, bought, first = heappop(waiting)
        yield price, bought
        for index in range(first, len(most)):
            if bought[index] < most[index]:
                larger = (*bought[:index], bought[index] + 1, *bought[index + 1 :])
                heappush(waiting, (price + problem.types[index].price, size + 1, larger, index))
