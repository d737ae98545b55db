"""Proxmox's two rankings of migrations, and the loop that follows the top one."""

from dataclasses import dataclass
from math import sqrt
from typing import Literal, NamedTuple

import numpy as np

from solvers.budget import Budget
from solvers.greedy.proxmox.cluster import Cluster, Move
from solvers.greedy.proxmox.scoring import (
    LOAD_WEIGHTS,
    TOPSIS_WEIGHTS,
    ClusterUse,
    Weights,
    cluster_scores,
    imbalance,
)
from solvers.model.fits import Floats, Ints

RebalanceMethod = Literal["bruteforce", "topsis"]
Stop = Literal["threshold", "margin", "no_candidates", "moves", "time"]

_TIE_DECIMALS = 12  # past these, the order of summation decides


@dataclass(frozen=True)
class RebalanceSettings:
    """The imbalance at which Proxmox acts, the gain that it asks of a move, and its weights."""

    threshold: float = 0.3
    margin: float = 0.1
    load_weights: Weights = LOAD_WEIGHTS
    topsis_weights: Weights = TOPSIS_WEIGHTS


class RankedMove(NamedTuple):
    """A migration as Proxmox ranks it."""

    move: Move
    predicted: float
    """The imbalance that Proxmox expects it to leave."""
    score: float | None
    """Its TOPSIS score, if that is the method."""


class Moves(NamedTuple):
    """Every candidate, as columns, by unit and then by target."""

    units: Ints
    sources: Ints
    targets: Ints

    @classmethod
    def of(cls, cluster: Cluster) -> "Moves":
        units, targets = cluster.candidates().nonzero()
        return cls(units, cluster.where[units], targets)

    def at(self, row: int) -> Move:
        return Move(*(int(column[row]) for column in self))

    def ends(self, before: Floats, shares: Floats) -> tuple[Floats, Floats]:
        """What each move leaves on its source and on its target."""
        left = np.maximum(before[self.sources] - shares[self.units, self.sources], 0)
        return left, before[self.targets] + shares[self.units, self.targets]

    def imbalances(self, loads: Floats, unit_loads: Floats) -> Floats:
        """Only two nodes change, so each move costs the same whatever the cluster's size."""
        count, mean = len(loads), loads.mean()
        offsets = loads - mean
        old_source, old_target = offsets[self.sources], offsets[self.targets]
        source, target = (end - mean for end in self.ends(loads, unit_loads))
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
    cluster: Cluster, method: RebalanceMethod, settings: RebalanceSettings, most: int
) -> list[RankedMove]:
    """The best first. Staying put is no alternative, so even the first may make things worse."""
    moves, nodes = Moves.of(cluster), cluster.nodes
    if not len(moves.units):
        return []
    loads = cluster.loads(settings.load_weights)
    unit_loads = cluster.unit_loads(settings.load_weights, predicted=True)
    scores = None
    if method == "topsis":
        cpu = moves.use(nodes.cpu_fraction, cluster.cpu_share)
        memory = moves.use(nodes.memory_fraction, cluster.memory_share)
        scores = cluster_scores(cpu, memory, settings.topsis_weights)
    costs = moves.imbalances(loads, unit_loads) if scores is None else -scores
    found = []
    for row in np.argsort(costs.round(_TIE_DECIMALS), kind="stable")[:most]:
        move, after = moves.at(row), loads.copy()
        after[move.source] -= unit_loads[move.unit, move.source]
        after[move.target] += unit_loads[move.unit, move.target]
        score = None if scores is None else float(scores[row])
        found.append(RankedMove(move, imbalance(after), score))
    return found


class Rebalancing(NamedTuple):
    """The moves that Proxmox makes, and why it stops."""

    steps: list[tuple[RankedMove, float]]
    """Each move that is made, and the imbalance that it really leaves."""
    stop: Stop
    refused: RankedMove | None
    """The top move, if it missed the margin."""


def follow(
    cluster: Cluster,
    method: RebalanceMethod,
    settings: RebalanceSettings,
    most_moves: int,
    budget: Budget | None = None,
) -> Rebalancing:
    """What the HA manager would do, round after round. The cluster is left as it was."""
    steps: list[tuple[RankedMove, float]] = []
    try:
        while (before := cluster.imbalance(settings.load_weights)) > settings.threshold:
            if len(steps) == most_moves:
                return Rebalancing(steps, "moves", None)
            if steps and budget and not budget.remaining:
                return Rebalancing(steps, "time", None)
            if not (top := next(iter(ranked(cluster, method, settings, 1)), None)):
                return Rebalancing(steps, "no_candidates", None)
            if round((before - top.predicted) / before - settings.margin, _TIE_DECIMALS) < 0:
                return Rebalancing(steps, "margin", top)
            cluster.play([top.move])
            steps.append((top, cluster.imbalance(settings.load_weights)))
        return Rebalancing(steps, "threshold", None)
    finally:
        cluster.undo([candidate.move for candidate, _ in steps])
