"""The linear program of least weight moved, in fractions of guests and of hosts."""

from typing import NamedTuple

import numpy as np
from ortools.linear_solver import pywraplp

from solvers.budget import Budget
from solvers.exact.bounds.linear_program import new_solver, optimise
from solvers.model.fits import Floats, Ints, Mask
from solvers.moves.volumes import Volumes

UNPLACED = 30
"""A unit that has no host counts as this many moves of its own."""
_WHOLE = 1e-6


class Flow(NamedTuple):
    """A solution of the program."""

    counts: Floats
    """By host and unit type."""
    prices: Floats
    """By unit type: what it is worth that one more unit has a host."""
    on: Floats
    """By host."""
    weight: float


class FlowProgram:
    """The units of the `hosts` and of the `emptied` ones are to be placed on those `hosts`."""

    def __init__(self, volumes: Volumes, hosts: Mask, emptied: Mask) -> None:
        self._volumes, self._solver = volumes, new_solver()
        solver, objective = self._solver, self._solver.Objective()
        self.total: Ints = volumes.today[hosts | emptied].sum(axis=0)
        """By unit type, the units to place."""
        self._scale = float(volumes.weight.mean())
        weights, uses = (volumes.weight / self._scale).tolist(), volumes.use.tolist()
        objective.SetOffset(float(self.total @ volumes.weight) / self._scale)
        self._placed = [solver.Constraint(n, solver.infinity()) for n in self.total.tolist()]
        for placed, weight in zip(self._placed, weights, strict=True):
            placed.SetCoefficient(unplaced := solver.NumVar(0, solver.infinity(), ""), 1)
            objective.SetCoefficient(unplaced, UNPLACED * weight)
        self._on: dict[int, pywraplp.Variable] = {}
        entries = []
        for host in np.flatnonzero(hosts).tolist():
            on = self._on[host] = solver.NumVar(0, 1, "")
            room = np.maximum(volumes.room[host], 1).tolist()
            limits = [solver.Constraint(-solver.infinity(), 0) for _ in room]
            for limit in limits:
                limit.SetCoefficient(on, -1)
            for unit_type in np.flatnonzero(volumes.eligible[:, host] & (self.total > 0)).tolist():
                parts = [solver.NumVar(0, solver.infinity(), "")]
                if here := int(volumes.today[host, unit_type]):
                    parts.append(staying := solver.NumVar(0, here, ""))
                    objective.SetCoefficient(staying, -weights[unit_type])
                    solver.Add(staying <= here * on)
                for part in parts:
                    entries.append((part.index(), host, unit_type))
                    self._placed[unit_type].SetCoefficient(part, 1)
                    for limit, use, most in zip(limits, uses[unit_type], room, strict=True):
                        limit.SetCoefficient(part, use / most)
        self._entries = np.array(entries, dtype=np.int64).reshape(-1, 3).T

    def switch_off(self, wanted: Mask, classes: list[Ints], budget: Budget) -> Mask | None:
        """As many hosts of each class as `wanted` has, chosen by diving. Other hosts stay on."""
        hosts = np.array(list(self._on), dtype=np.int64)
        for members in (*classes, np.setdiff1d(hosts, np.concatenate([hosts[:0], *classes]))):
            members = np.intersect1d(members, hosts)
            count = int((~wanted[members]).sum())
            constraint = self._solver.Constraint(count, count)
            for host in members.tolist():
                constraint.SetCoefficient(self._on[host], 1)
        while flow := self.solve(budget):
            split = hosts[(flow.on[hosts] > _WHOLE) & (flow.on[hosts] < 1 - _WHOLE)]
            if not len(split):
                for host, on in self._on.items():
                    on.SetBounds(round(flow.on[host]), round(flow.on[host]))
                return np.isin(np.arange(len(wanted)), hosts[flow.on[hosts] < 0.5])
            host = int(split[abs(flow.on[split] - 0.5).argmax()])
            self._on[host].SetBounds(round(flow.on[host]), round(flow.on[host]))
        return None

    def fix(self, host: int, counts: Ints) -> None:
        """The host holds just these units, and leaves the program."""
        variables, hosts, _ = self._entries
        for index in variables[hosts == host].tolist():
            self._solver.variable(index).SetUb(0)
        for unit_type in np.flatnonzero(counts).tolist():
            self._placed[unit_type].SetLb(self._placed[unit_type].lb() - int(counts[unit_type]))

    def solve(self, budget: Budget) -> Flow | None:
        if not (solution := optimise(self._solver, budget)):
            return None
        values, (variables, hosts, unit_types) = np.array(solution.variable_value), self._entries
        counts, on = np.zeros(self._volumes.today.shape), np.zeros(len(self._volumes.today))
        np.add.at(counts, (hosts, unit_types), values[variables])
        on[list(self._on)] = values[[variable.index() for variable in self._on.values()]]
        prices = np.array(solution.dual_value[: len(self._placed)]) * self._scale
        return Flow(counts, prices, on, solution.objective_value * self._scale)
