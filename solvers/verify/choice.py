"""Settles what a placement leaves open: one option for each item, within common ceilings."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

Alternative = Mapping[Any, int]
"""What one option adds to each key."""


class Ceiling(NamedTuple):
    """The options chosen for these items may add only a limited amount to the key."""

    items: Sequence[int]
    key: Hashable
    most: int


def choose(
    items: Sequence[Sequence[Alternative]], ceilings: Sequence[Ceiling]
) -> list[Alternative] | None:
    """An option for each item, or None if there is provably no way."""
    lightest = (
        sum(min(option.get(key, 0) for option in items[item]) for item in members) <= most
        for members, key, most in ceilings
    )
    if not all(items) or not all(lightest):
        return None
    if all(len(options) == 1 for options in items):
        return [options[0] for options in items]
    chosen = _first_fit(items, ceilings)
    return _search(items, ceilings) if chosen is None else chosen


def _first_fit(
    items: Sequence[Sequence[Alternative]], ceilings: Sequence[Ceiling]
) -> list[Alternative] | None:
    room = [ceiling.most for ceiling in ceilings]
    binding: list[list[tuple[int, Hashable]]] = [[] for _ in items]
    for index, (members, key, _) in enumerate(ceilings):
        for item in members:
            binding[item].append((index, key))
    chosen = []
    for options, bounds in zip(items, binding, strict=True):
        fitting = (o for o in options if all(o.get(k, 0) <= max(room[i], 0) for i, k in bounds))
        chosen.append(next(fitting, options[0]))
        for index, key in bounds:
            room[index] -= chosen[-1].get(key, 0)
    return chosen if min(room, default=0) >= 0 else None


def _search(
    items: Sequence[Sequence[Alternative]], ceilings: Sequence[Ceiling]
) -> list[Alternative] | None:
    """This is bin packing, so it is left to CP-SAT, which is slow to import and seldom needed."""
    from ortools.sat.python import cp_model

    model = cp_model.CpModel()
    picks = [[(option, model.new_bool_var("")) for option in options] for options in items]
    for pairs in picks:
        model.add_exactly_one(picked for _, picked in pairs)
    for members, key, most in ceilings:
        terms = [o[key] * picked for item in members for o, picked in picks[item] if key in o]
        model.add(cp_model.LinearExpr.sum(terms) <= most)
    solver = cp_model.CpSolver()
    solver.parameters.num_workers = 1
    solver.parameters.linearization_level = 2  # the LP refutes pigeonholes at once
    solver.parameters.catch_sigint_signal = False
    if solver.solve(model) == cp_model.INFEASIBLE:
        return None
    return [next(o for o, picked in pairs if solver.value(picked)) for pairs in picks]
