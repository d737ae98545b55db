"""A running cluster as the rebalancer sees it: nodes, and units of guests that move as one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from instances.model.present_load import Use
from solvers.greedy.classic.vacancies import Mask
from solvers.greedy.proxmox.nodes import Nodes, Size, is_unlimited
from solvers.greedy.proxmox.scoring import Weights, imbalance, node_loads
from solvers.model.fits import Floats, Ints


@dataclass(frozen=True)
class Unit:
    """Guests that move as one: a single guest, or an affinity group."""

    name: str
    node: int
    sizes: tuple[Size | Use, ...]
    """The size of each member, or in dynamic mode its use."""
    allowed: frozenset[int]
    apart: int | None = None
    """Its anti-affinity group, as a row of `Cluster.room`."""


class Transfer(NamedTuple):
    """The migration of one unit from one node to another."""

    unit: int
    source: int
    target: int


class Cluster:
    """Nodes and units come in string order of their names, which settles ties.

    `nodes` is charged with every guest, movable or not. `room` says how many more members of
    each anti-affinity group each node may take. `move` changes both.
    """

    def __init__(self, nodes: Nodes, units: Sequence[Unit], room: Ints, dynamic: bool) -> None:
        self.dynamic = dynamic
        self.nodes, self.units, self.room = nodes, units, room
        self.where = np.array([unit.node for unit in units], dtype=np.int64)
        self.allowed = np.zeros((len(units), len(nodes.cpus)), dtype=bool)
        for index, unit in enumerate(units):
            self.allowed[index, list(unit.allowed)] = True
        self._kept_apart = [index for index, unit in enumerate(units) if unit.apart is not None]
        self._groups = [unit.apart for unit in units if unit.apart is not None]
        cpus = np.array([sum(size.cpus for size in unit.sizes) for unit in units])
        memory = np.array([sum(size.memory_mb for size in unit.sizes) for unit in units])
        self._unlimited = np.array([sum(map(is_unlimited, unit.sizes)) for unit in units])
        # By unit and node: the fraction of the node that the unit is predicted to take.
        self.cpu_share: Floats = cpus[:, None] / nodes.cpus
        self.memory_share: Floats = memory[:, None] / nodes.memory_mb

    def loads(self, weights: Weights) -> Floats:
        return node_loads(self.nodes.cpu_fraction, self.nodes.memory_fraction, weights)

    def imbalance(self, weights: Weights) -> float:
        return imbalance(self.loads(weights))

    def unit_loads(self, weights: Weights, predicted: bool = False) -> Floats:
        """By unit and node. Proxmox predicts that a guest with no CPU limit moves no CPU."""
        cpu = self.cpu_share if predicted else self.cpu_share + self._unlimited[:, None]
        return (weights.cpu * cpu + weights.memory * self.memory_share) / sum(weights)

    def candidates(self) -> Mask:
        """By unit and node: the moves that the rules allow now. Capacity has no say."""
        possible = self.allowed.copy()
        possible[self._kept_apart] &= self.room[self._groups] > 0
        possible[np.arange(len(self.units)), self.where] = False
        return possible

    def move(self, unit: int, target: int) -> Transfer:
        source, moved = int(self.where[unit]), self.units[unit]
        for node, times in (source, -1), (target, 1):
            for size in moved.sizes:
                self.nodes.add(node, size, times)
            if moved.apart is not None:
                self.room[moved.apart, node] -= times
        self.where[unit] = target
        return Transfer(unit, source, target)

    def undo(self, moves: Sequence[Transfer]) -> None:
        for move in reversed(moves):
            self.move(move.unit, move.source)
