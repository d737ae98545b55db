"""Proxmox's two rankings of migrations."""

from math import sqrt
from typing import NamedTuple

import numpy as np

from solvers.greedy.proxmox.cluster import Cluster, Transfer
from solvers.greedy.proxmox.scoring import (
    ClusterUse,
    Weights,
    cluster_scores,
    imbalance,
    node_loads,
)
from solvers.greedy.proxmox.settings import RebalanceSettings
from solvers.model.fits import Floats, Ints

TIE_DECIMALS = 12  # past these, the order of summation decides


class RankedMove(NamedTuple):
    """A migration as Proxmox ranks it."""

    move: Transfer
    predicted: float
    """The imbalance that Proxmox expects it to leave."""
    score: float | None
    """Its TOPSIS score, if that is the method."""


class Transfers(NamedTuple):
    """Every candidate, as columns, by unit and then by target."""

    units: Ints
    sources: Ints
    targets: Ints

    def at(self, row: int) -> Transfer:
        return Transfer(*(int(column[row]) for column in self))

    def ends(self, before: Floats, shares: Floats) -> tuple[Floats, Floats]:
        """What each move leaves on its source and on its target."""
        left = np.maximum(before[self.sources] - shares[self.units, self.sources], 0)
        return left, np.maximum(before[self.targets] + shares[self.units, self.targets], 0)

    def measured_ends(
        self, cluster: Cluster, cpu: Floats, memory: Floats, weights: Weights
    ) -> tuple[Floats, Floats]:
        """The same for the load in dynamic mode, where each resource stops at 0 by itself."""
        cpus, memories = self.ends(cpu, cluster.cpu_share), self.ends(memory, cluster.memory_share)
        return node_loads(cpus[0], memories[0], weights), node_loads(cpus[1], memories[1], weights)

    def imbalances(self, loads: Floats, ends: tuple[Floats, Floats]) -> Floats:
        """Only two nodes change, so each move costs the same whatever the cluster's size."""
        count, mean = len(loads), loads.mean()
        offsets = loads - mean
        old_source, old_target = offsets[self.sources], offsets[self.targets]
        source, target = (end - mean for end in ends)
        drift = (source + target - old_source - old_target) / count
        squares = offsets @ offsets + source**2 + target**2 - old_source**2 - old_target**2
        deviation = np.sqrt(np.maximum(squares / count - drift**2, 0))
        found: Floats = deviation / np.maximum(mean + drift, 1e-300) / sqrt(count - 1)
        return found

    def use(self, used: Floats, shares: Floats) -> ClusterUse:
        source, target = self.ends(used, shares)
        old = used[self.sources] ** 2 + used[self.targets] ** 2
        squares = np.maximum(used @ used - old + source**2 + target**2, 0)
        second, first = np.sort(used)[-2:]
        others = np.where(self.sources == used.argmax(), second, first)
        return ClusterUse(
            np.sqrt(squares / len(used)), np.maximum(others, np.maximum(source, target))
        )


def ranked(
    cluster: Cluster, method: str, settings: RebalanceSettings, most: int
) -> list[RankedMove]:
    """The best first. Staying put is no alternative, so even the first may make things worse."""
    units, targets = cluster.candidates().nonzero()
    if not len(units):
        return []
    moves, nodes = Transfers(units, cluster.where[units], targets), cluster.nodes
    loads = cluster.loads(settings.load_weights)
    if cluster.dynamic:
        used = nodes.cpu_fraction, nodes.memory_fraction
        ends = moves.measured_ends(cluster, *used, settings.load_weights)
    else:
        ends = moves.ends(loads, cluster.unit_loads(settings.load_weights, predicted=True))
    scores = None
    if method == "topsis":
        cpu = moves.use(nodes.cpu_fraction, cluster.cpu_share)
        memory = moves.use(nodes.memory_fraction, cluster.memory_share)
        scores = cluster_scores(cpu, memory, settings.topsis_weights)
    costs = moves.imbalances(loads, ends) if scores is None else -scores
    found = []
    for row in np.argsort(costs.round(TIE_DECIMALS), kind="stable")[:most]:
        move, after = moves.at(row), loads.copy()
        after[move.source], after[move.target] = (end[row] for end in ends)
        score = None if scores is None else float(scores[row])
        found.append(RankedMove(move, imbalance(after), score))
    return found
