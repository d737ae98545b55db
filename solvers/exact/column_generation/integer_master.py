"""The master problem in whole numbers, over the patterns that its LP finds most promising."""

from collections import Counter, defaultdict

import numpy as np
from ortools.sat.python import cp_model

from solvers.budget import Budget
from solvers.exact.column_generation.master import Master, Pattern
from solvers.exact.cpsat.engine import CpSatRun, Terms, total
from solvers.exact.packing import Rank

_MOST_PATTERNS = 2_000  # With more, CP-SAT seldom finds a solution in the time that it gets.


def recombine(master: Master, to_beat: int, budget: Budget) -> Counter[Pattern] | None:
    """Hosts for each pattern, with the master's objective below `to_beat`."""
    if not master.solve(budget):
        return None
    # A pattern that costs more than the gap, at the LP's prices, is in no better solution.
    useful = np.flatnonzero(master.reduced_costs <= to_beat - 1 - master.value + 1e-6)
    if not len(useful) or np.count_nonzero(master.levels) > _MOST_PATTERNS // 2:
        return None
    merit = master.reduced_costs[useful] - (master.levels[useful] > 0)
    relaxation, model = master.relaxation, cp_model.CpModel()
    hosts: dict[Pattern, cp_model.IntVar] = {}
    classes: defaultdict[tuple[int, int], Terms] = defaultdict(list)
    cover: defaultdict[int, Terms] = defaultdict(list)
    shared: defaultdict[int, Terms] = defaultdict(list)
    objectives: tuple[Terms, Terms, Terms] = [], [], []
    for column in useful[np.argsort(merit, kind="stable")[:_MOST_PATTERNS]]:
        pattern = master.patterns[column]
        kind, counts = relaxation.kinds[pattern.kind], pattern.contents()
        needed = max(-(-relaxation.products[product].count // n) for product, n in counts.items())
        taken = model.new_int_var(0, min(needed, len(kind.hosts[pattern.host_class])), "")
        hosts[pattern] = taken
        classes[pattern[:2]].append((taken, 1))
        objectives[Rank.COST].append((taken, int(kind.cost[pattern.host_class])))
        for product, way, count in pattern.guests:
            cover[product].append((taken, count))
            objectives[Rank.MISSES].append((taken, way.misses * count))
            for row, amount in way.shared_usage:
                shared[row].append((taken, amount * count))
    for (kind_index, host_class), terms in classes.items():
        model.add(total(terms) <= len(relaxation.kinds[kind_index].hosts[host_class]))
    for row, terms in shared.items():
        model.add(total(terms) <= relaxation.shared_free[row])
    for index, wanted in enumerate(relaxation.products):
        left_out = {value: model.new_int_var(0, n, "") for value, n in wanted.supply.items()}
        objectives[Rank.LOST].extend((n, value) for value, n in left_out.items())
        model.add(total(cover[index]) + sum(left_out.values()) >= wanted.count)
    for earlier in range(master.rank):
        model.add(total(objectives[earlier]) <= master.caps[earlier])
    model.add(total(objectives[master.rank]) < to_beat)
    model.minimize(total(objectives[master.rank]))
    if model.validate():  # sums too large for CP-SAT; the dive has no such limit
        return None
    outcome = CpSatRun(
        model, budget, linearization_level=2, cp_model_probing_level=0, symmetry_level=0
    )
    if not outcome.found:
        return None
    return +Counter({pattern: outcome.solver.value(taken) for pattern, taken in hosts.items()})
