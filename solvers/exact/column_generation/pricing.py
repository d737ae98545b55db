"""Exact pricing: the single-host CP-SAT model, which proves how much one host can earn."""

from concurrent.futures import ThreadPoolExecutor

from ortools.sat.python import cp_model

from solvers.budget import Budget
from solvers.exact.bounds.relaxation import Relaxation
from solvers.exact.column_generation.master import Pattern, Prices
from solvers.exact.cpsat.engine import QUICK, CpSatRun, total
from solvers.exact.cpsat.guests import Guests, limit_rows


def price_all(
    relaxation: Relaxation, prices: Prices, budget: Budget
) -> list[list[tuple[int, Pattern | None]]]:
    """`best_pattern` by kind and class."""
    kinds = relaxation.kinds
    jobs = [(n, c) for n, kind in enumerate(kinds) for c in range(len(kind.hosts))]
    each = max(0.1, budget.remaining * budget.cores / max(len(jobs), 1) / 2)

    def price(job: tuple[int, int]) -> tuple[int, Pattern | None]:
        return best_pattern(relaxation, *job, prices, budget.part(most=each))

    with ThreadPoolExecutor(budget.cores) as pool:
        priced = pool.map(price, jobs)
        return [[next(priced) for _ in kind.hosts] for kind in kinds]


def best_pattern(
    relaxation: Relaxation, kind_index: int, host_class: int, prices: Prices, budget: Budget
) -> tuple[int, Pattern | None]:
    """A proven limit on the profit of a host of the class, and the best pattern found."""
    kind = relaxation.kinds[kind_index]
    most = kind.most[host_class].tolist()
    limit = sum(price * count for price, count in zip(prices.products, most, strict=True))
    if not limit or not budget.remaining:
        return limit, None
    model, free = cp_model.CpModel(), kind.free[host_class].tolist()
    present = {
        product: Guests(model, fit, free, most[product])
        for product, fit in kind.fits.items()
        if most[product] and prices.products[product]
    }
    limit_rows(model, present.values(), free)
    model.maximize(sum(profit(guests, product, prices) for product, guests in present.items()))
    outcome = CpSatRun(model, budget, **QUICK)
    if not outcome.found:
        return limit, None
    registry = relaxation.problem.compiler.registry
    found = frozenset(
        (product, way, count)
        for product, guests in present.items()
        for way, count in guests.ways(outcome.solver, registry).items()
    )
    return min(limit, outcome.bound), Pattern(kind_index, host_class, found)


def profit(guests: Guests, product: int, prices: Prices) -> cp_model.LinearExpr:
    charges = [(times, -charge) for way, times in guests.parts if (charge := prices.charge(way))]
    return total([(guests.count, prices.products[product]), *charges])
