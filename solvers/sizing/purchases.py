"""The cheapest hosts to buy so that a cloud's requests fit."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from heapq import heappop, heappush
from math import inf

from instances.formats.result import Placement, Rejection
from instances.host_types import HostType
from instances.model.cloud import Cloud
from instances.model.guests import Request
from instances.model.rules import Rules
from solvers.budget import Budget
from solvers.exact.driver import in_own_units, verified
from solvers.exact.packing import Packing, Rank
from solvers.exact.rejections import RejectionCauses
from solvers.exact.search import LexicographicSearch
from solvers.exact.subproblems import requiring
from solvers.exact.warm_start import as_packing, first_packing, problem_of
from solvers.overheads import has_time, keeping_back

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
        """This many hosts of each type, or as many as can be had."""
        return tuple(count if t.limit is None else min(count, t.limit) for t in self.types)

    def after_buying(self, bought: Quantities) -> Cloud:
        """The cloud after the purchase. Only what is bought has a cost."""
        new = (host for kind, n in zip(self.types, bought, strict=True) for host in kind.copies(n))
        return self._owned.add_hosts(new).under(self.rules)

    def with_requests(self, requests: Iterable[Request]) -> "PurchaseProblem":
        return replace(self, cloud=requiring(self.cloud, requests))

    def unplaceable(self, budget: Budget) -> list[Rejection]:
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


PurchaseTest = Callable[[Quantities, Budget], PurchaseCheck]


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
        affordable = (most_price // t.price if t.price else len(requests) for t in problem.types)
        most = tuple(map(min, most, affordable))
    start = as_packing(problem_of(problem.after_buying(most)), first.placements)
    any_misses = sum(2 + sum(device.count for device in r.demand.devices) for r in requests)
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


class PurchaseSearch:
    """Finds the cheapest purchase that passes a test, given that none below `floor` does.

    A scheduler may fail with more hosts where it passed with fewer, so no purchase is skipped.
    """

    def __init__(
        self, problem: PurchaseProblem, test: PurchaseTest, floor: Fraction, budget: Budget
    ) -> None:
        self._problem, self._test, self._floor, self._budget = problem, test, floor, budget
        fullest = max(map(len, problem.cloud.server_indices.values()), default=0)
        self._most = problem.up_to(len(problem.cloud.requests) + fullest + 1)
        self._checks: dict[Quantities, PurchaseCheck] = {}

    def run(self, start: Quantities) -> Purchase:
        """Grow `start` until it passes, trim it, and then try each cheaper purchase in turn."""
        if not self._budget.remaining:
            return Purchase(None, self._floor)
        bought, last, rounds = start, self._check(start, 1), 0
        while not last.passed and self._budget.remaining:
            if not any(more := self._hosts_for(last.homeless, bought)):
                break
            # New hosts also draw guests that had a place, so the steps must widen to get ahead.
            steps = zip(bought, more, self._most, strict=True)
            bought = tuple(min(n + extra * 2 ** (rounds // 2), most) for n, extra, most in steps)
            last, rounds = self._check(bought, 1), rounds + 1
        best, bound = self._cheaper(self._trimmed(bought) if last.passed else None)
        if best is None:
            return Purchase(None, bound, homeless=last.homeless)
        return Purchase(best, bound, self._checks[best].placements)

    def _check(self, bought: Quantities, share: float = 0.2) -> PurchaseCheck:
        if bought not in self._checks or self._checks[bought].passed is None:
            self._checks[bought] = self._test(bought, self._budget.part(share))
        return self._checks[bought]

    def _hosts_for(self, homeless: Sequence[Request], bought: Quantities) -> Quantities:
        """The further hosts that first fit takes for these guests, as far as any can be had."""
        problem = self._problem
        limits = zip(problem.types, self._most, bought, strict=True)
        left = [replace(kind, limit=most - n) for kind, most, n in limits]
        if not homeless or not any(kind.limit for kind in left):
            return ()
        rest = replace(problem, cloud=problem.cloud.only_hosts(()), types=left)
        rest = rest.with_requests(homeless)
        packing = first_packing(rest.after_buying(rest.up_to(len(homeless))), self._budget)
        return _bought(rest, packing).quantities or ()

    def _trimmed(self, bought: Quantities) -> Quantities:
        """The purchase less as many hosts as it can spare, the dearest type first."""
        types = self._problem.types
        for index in sorted(range(len(bought)), key=lambda index: -types[index].price):
            step = (bought[index] + 1) // 2
            while step and self._budget.remaining:
                smaller = (*bought[:index], bought[index] - step, *bought[index + 1 :])
                if self._problem.price(smaller) >= self._floor and self._check(smaller).passed:
                    bought, step = smaller, min(step, smaller[index])
                else:
                    step //= 2
        return bought

    def _cheaper(self, best: Quantities | None) -> tuple[Quantities | None, Fraction | None]:
        """The cheapest purchase known to pass, and the least price that is not ruled out."""
        floor, open_prices = self._floor, [] if best is None else [self._problem.price(best)]
        ceiling = min(open_prices, default=inf)
        for count, (price, cheaper) in enumerate(_by_price(self._problem, self._most)):
            if max(price, floor) >= ceiling:
                break
            if not self._budget.remaining or count > _MOST_CANDIDATES:
                return best, min([*open_prices, max(price, floor)])
            if (passed := price >= floor and self._check(cheaper).passed) is not False:
                open_prices.append(price)
            if passed:
                return cheaper, min(open_prices)
        return best, min(open_prices, default=None)


def _by_price(problem: PurchaseProblem, most: Quantities) -> Iterator[tuple[Fraction, Quantities]]:
    waiting = [(Fraction(0), 0, (0,) * len(most), 0)]
    while waiting:
        price, size, bought, first = heappop(waiting)
        yield price, bought
        for index in range(first, len(most)):
            if bought[index] < most[index]:
                larger = (*bought[:index], bought[index] + 1, *bought[index + 1 :])
                heappush(waiting, (price + problem.types[index].price, size + 1, larger, index))
