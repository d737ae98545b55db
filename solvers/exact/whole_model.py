"""The count model over the whole problem, which closes small instances."""

from itertools import pairwise

from solvers.budget import Budget
from solvers.exact.column_generation.generation import Proof
from solvers.exact.column_generation.pricing import profit
from solvers.exact.cpsat.count_model import CountModel
from solvers.exact.cpsat.engine import CpSatRun
from solvers.exact.packing import Packing, Rank, Score
from solvers.model.problem import Problem


def solve_whole(
    problem: Problem, rank: Rank, score: Score, bound: int, proof: Proof | None, budget: Budget
) -> tuple[Packing | None, int]:
    """A packing that beats `score` at this rank, if one is found, and a proven bound."""
    packing = Packing(problem)
    whole = CountModel(packing, range(len(problem.cost)), dict(enumerate(packing.left)))
    for earlier in range(rank):
        whole.model.add(whole.objectives[earlier] <= score[earlier])
    whole.model.add_linear_constraint(whole.objectives[rank], bound, score[rank] - 1)
    whole.model.minimize(whole.objectives[rank])
    if rank == Rank.COST:
        _open_like_hosts_in_order(whole)
    if proof:
        _add_pricing_cuts(whole, proof)
    outcome = CpSatRun(whole.model, budget)
    if outcome.infeasible:
        return None, score[rank]
    if outcome.found:
        packing.put(whole.loads(outcome.solver))
    return packing if outcome.found else None, min(score[rank], outcome.bound)


def _open_like_hosts_in_order(whole: CountModel) -> None:
    """A host that costs anything has no running servers, so those of equal room are alike."""
    problem = whole.problem
    alike: dict[tuple[int, bytes], list[int]] = {}
    for host in sorted(whole.in_use, key=lambda host: problem.cost[host]):
        alike.setdefault((problem.kind_of[host], problem.free[host].tobytes()), []).append(host)
    for hosts in alike.values():
        for earlier, later in pairwise(hosts):
            whole.model.add_implication(whole.in_use[later], whole.in_use[earlier])


def _add_pricing_cuts(whole: CountModel, proof: Proof) -> None:
    """Give CP-SAT's own LP the strength of the pattern bound."""
    product_of = proof.relaxation.product_of
    for kind, limits in zip(proof.relaxation.kinds, proof.limits, strict=True):
        for hosts, limit in zip(kind.hosts, limits, strict=True):
            for host in hosts:
                earned = sum(
                    profit(guests, product_of[item], proof.prices)
                    for item, guests in whole.guests[host].items()
                    if item in product_of
                )
                whole.model.add(earned <= limit * whole.in_use.get(host, 1))
