"""Narrower problems than `solve`'s: one objective alone, or every request placed."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from instances.formats.fields import plain
from instances.formats.result import Objective, Placement
from instances.model.cloud import Cloud
from instances.model.guests import Request
from solvers.budget import Budget
from solvers.exact.driver import in_own_units, verified
from solvers.exact.packing import ANY, Rank, Score
from solvers.exact.search import LexicographicSearch
from solvers.exact.warm_start import as_packing, first_packing, problem_of
from solvers.verify import check

EVERYTHING = Score(lost=0, misses=ANY, cost=ANY)
"""The goal of placing every request, in any way at all."""


@dataclass(frozen=True)
class Feasibility:
    """Whether some requests can all be placed."""

    all_fit: bool | None
    """None if time ran out with neither a packing nor a proof."""
    placements: tuple[Placement, ...]
    """They are verified, and hold as many requests as room was found for."""


@dataclass(frozen=True)
class Repacking:
    """The least soft misses and host cost at which the guests of a packing can be placed."""

    soft_misses: Objective
    host_cost: Objective
    """It allows no more soft misses than the packing that it started from has."""
    packings: tuple[tuple[Placement, ...], ...]


def requiring(cloud: Cloud, requests: Iterable[Request]) -> Cloud:
    """The cloud with just these requests, all of equal value."""
    return cloud.with_requests(r if r.value == 1 else replace(r, value=1) for r in requests)


def place_all(
    cloud: Cloud,
    requests: Iterable[Request],
    budget: Budget,
    starts: Iterable[Iterable[Placement]] = (),
) -> Feasibility:
    start = first_packing(requiring(cloud, requests), budget, starts)
    solver = LexicographicSearch(start, budget.seed)
    all_fit = solver.reach(EVERYTHING, budget)
    return Feasibility(all_fit, verified(solver.best)[0])


def admit_most(
    cloud: Cloud, valid: Sequence[Placement], budget: Budget, any_gain: bool = False
) -> tuple[tuple[Placement, ...], bool]:
    """The packing that admits the most value, and whether the question was settled.

    With `any_gain`, it is the first that admits more than `valid`, and empty if none was found.
    """
    solver = LexicographicSearch(first_packing(cloud, budget, [valid]), budget.seed)
    if not any_gain:
        solver.run([Rank.LOST], budget)
        return verified(solver.best)[0], solver.bound(Rank.LOST) >= solver.score.lost
    admitted = sum(cloud.request_named[placement.request].value for placement in valid)
    lost = solver.problem.total_value - int(admitted / solver.problem.value_unit)
    reached = lost > 0 and solver.reach(EVERYTHING._replace(lost=lost - 1), budget)
    return verified(solver.best)[0] if reached else (), reached is not None


def repack(cloud: Cloud, valid: Sequence[Placement], budget: Budget) -> Repacking:
    """How much better the guests of a valid packing could have been placed."""
    names = {placement.request for placement in valid}
    subset = requiring(cloud, (request for request in cloud.requests if request.name in names))
    problem = problem_of(subset)
    start = as_packing(problem, valid)
    allowed = check(subset, valid).soft_misses

    solvers = {
        Rank.MISSES: LexicographicSearch(start, budget.seed),
        Rank.COST: LexicographicSearch(start, budget.seed, tolerated_misses=allowed),
    }
    # Each has a second turn, with the time that the other did not need.
    for rank, share in ((Rank.MISSES, 0.4), (Rank.COST, 0.7), (Rank.MISSES, 0.5), (Rank.COST, 1)):
        solvers[rank].run(list(Rank)[: rank + 1], budget.part(share))
    found = []
    for rank, solver in solvers.items():
        placements, scored = verified(solver.best)
        if solver.score.lost or scored.soft_misses > allowed:
            placements, scored = tuple(valid), check(subset, valid)
        value = scored.soft_misses if rank == Rank.MISSES else scored.host_cost
        bound = in_own_units(problem, rank, solver.bound(rank))
        found.append((Objective(plain(value), plain(bound)), placements))
    (misses, fewest), (cost, cheapest) = found
    return Repacking(misses, cost, (fewest, cheapest))
