"""A running cloud as plain vector packing. It is a relaxation, for bounds and to guide plans."""

from collections.abc import Hashable

import numpy as np

from instances.model.ha import is_cluster, is_restarted
from solvers.exact.bounds.volume import distinct_lines
from solvers.model.fits import Ints, Mask
from solvers.moves.assignment import Assignment


class Volumes:
    """A host's cells and cards are added up, and only hard affinity is kept of the groups.

    A unit is a server, or an affinity group that moves as one. Units that look the same here are
    of one type. What breaks a rule today may stay, so capacity and eligibility allow for that.
    """

    def __init__(self, today: Assignment) -> None:
        problem, packing, table = today.problem, today.problem.packing, today.problem.packing.table
        fold = np.eye(table.resources, dtype=np.int64)[table.resource_of_row]
        shapes = np.array([problem.shape(guest) for guest in range(len(problem.guests))], int)
        held = np.array([h.rows for h in problem.at_home], int).reshape(len(shapes), len(fold))
        use = np.minimum(table.least_use[shapes], held @ fold) if len(shapes) else held @ fold
        step = np.gcd.reduce(use, axis=0)
        asked, taken = step > 0, problem.room - today.free
        self.guest_use: Ints = use[:, asked] // step[asked]
        """By guest and resource, the least that it takes on any host."""
        self.room, self.full_room = (
            (np.maximum(rows, taken) @ fold)[:, asked] // step[asked]
            for rows in (problem.room, packing.free)
        )
        """By host and resource: under the limit on fill, and without it."""
        self.units: list[list[list[int]]] = []
        """The units of each type."""
        self.type_of = np.zeros(len(shapes), dtype=np.int64)
        """By guest."""
        unit_types: dict[Hashable, int] = {}
        uses, weights, eligible = list[Ints](), list[int](), list[Mask]()
        refuges, by_ha = list[Mask](), is_cluster(problem.cloud)
        lines, line_of = distinct_lines(table.eligible)
        known: dict[Hashable, int] = {}
        kind_of, homes = packing.kind_of.tolist(), problem.home.tolist()
        for unit in problem.units_of(range(len(shapes))):
            # Servers that agree in these are of one type, unless one runs where it could not boot.
            first, restarts = (
                unit[0],
                not by_ha or all(is_restarted(problem.guests[g]) for g in unit),
            )
            reach = problem.mobility.targets(problem.servers[first], "restart", doubtful=True)
            like = problem.shape(first), id(problem.at_home[first]), kind_of[homes[first]], reach
            if len(unit) == 1 and (number := known.get((like, restarts))) is not None:
                self.units[number].append(unit)
                self.type_of[first] = number
                continue
            kinds = lines[line_of[shapes[unit]]].all(axis=0)
            home, weight = int(problem.home[unit[0]]), int(problem.weight[unit].sum())
            size = self.guest_use[unit].sum(axis=0)
            key: tuple[Hashable, ...]
            key = size.tobytes(), kinds.tobytes(), weight, kinds[packing.kind_of[home]] or -1 - home
            guests = [problem.guests[guest] for guest in unit]
            reach = reach if len(unit) == 1 else None
            key = *key, restarts, reach, *{problem.suitability(guest) for guest in guests}
            if key not in unit_types:
                suited = np.any([problem.suited(guest) for guest in guests], axis=0)
                refuges.append(suited & problem.cloud.mask(reach) & restarts)
                unit_types[key] = len(unit_types)
                self.units.append([])
                uses.append(size)
                weights.append(weight)
                eligible.append(kinds[packing.kind_of] & (size <= self.full_room).all(axis=1))
                eligible[-1][home] = True
            self.units[unit_types[key]].append(unit)
            self.type_of[unit] = unit_types[key]
            if len(unit) == 1 and kinds[kind_of[home]]:
                known[like, restarts] = unit_types[key]
        hosts = len(self.room)
        self.use: Ints = np.array(uses, int).reshape(len(unit_types), int(asked.sum()))
        self.weight: Ints = np.array(weights, int)
        """By unit type, what one move adds to the objective."""
        self.eligible: Mask = np.array(eligible, bool).reshape(len(unit_types), hosts)
        self.refuges: Mask = np.array(refuges, bool).reshape(len(unit_types), hosts)
        """By unit type and host, whether it might restart there after a loss."""
        self.today: Ints = np.zeros((hosts, len(unit_types)), dtype=np.int64)
        """By host and unit type, the units that run there."""
        for unit_type, units in enumerate(self.units):
            self.today[:, unit_type] = np.bincount(
                problem.home[[u[0] for u in units]], minlength=hosts
            )
