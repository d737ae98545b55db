"""Grades Proxmox's rebalancer on a cloud, against the best that as many moves can reach."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from instances.model.cloud import Cloud
from solvers.budget import Budget
from solvers.greedy.proxmox.best_moves import best_moves
from solvers.greedy.proxmox.cluster import Move
from solvers.greedy.proxmox.rebalancer import (
    RankedMove,
    RebalanceMethod,
    RebalanceSettings,
    follow,
    ranked,
)
from solvers.greedy.proxmox.running_cluster import Overfill, RunningCluster


@dataclass(frozen=True)
class UnitMove:
    """One move of a unit, which is a guest or an affinity group."""

    unit: str
    guests: tuple[str, ...]
    source: str
    target: str
    imbalance: float
    """What it really leaves."""
    predicted: float | None = None
    """What Proxmox expects it to leave."""
    score: float | None = None
    """Its score under TOPSIS."""


@dataclass(frozen=True)
class MethodReport:
    """What Proxmox would do under one of its two rankings."""

    method: str
    candidates: tuple[UnitMove, ...]
    """The alternatives for the first move, the best first."""
    moves: tuple[UnitMove, ...]
    imbalance: float
    stop: str
    """`threshold`, `margin`, `no_candidates`, `moves` or `time`."""
    refused: UnitMove | None
    """The top move, if it missed the margin."""
    overfilled: tuple[Overfill, ...]


@dataclass(frozen=True)
class Reachable:
    """The least imbalance found with at most `k` moves, and a bound on it."""

    k: int
    imbalance: float
    bound: float
    proven: bool
    moves: tuple[UnitMove, ...]
    overfilled: tuple[Overfill, ...]


class RebalanceGrader:
    """Each of its methods leaves the cluster as it found it."""

    def __init__(self, cloud: Cloud, settings: RebalanceSettings) -> None:
        self.running, self._settings = RunningCluster(cloud), settings
        self._cluster = self.running.cluster
        self._paths: list[Sequence[Move]] = []

    @property
    def imbalance(self) -> float:
        return self._cluster.imbalance(self._settings.load_weights)

    def follow(self, method: RebalanceMethod, moves: int, top: int, budget: Budget) -> MethodReport:
        """What Proxmox would do. The best moves found later are no worse than these."""
        cluster = self._cluster
        steps, stop, refused = follow(cluster, method, self._settings, moves, budget)
        candidates = tuple(map(self._tried, ranked(cluster, method, self._settings, top)))
        made = tuple(self._made(candidate) for candidate, _ in steps)
        missed = self._tried(refused) if refused else None
        left, overfilled = self.imbalance, self.running.overfilled()
        self._paths.append([candidate.move for candidate, _ in steps])
        cluster.undo(self._paths[-1])
        return MethodReport(method, candidates, made, left, stop, missed, overfilled)

    def reachable(self, most: int, budget: Budget) -> Iterator[Reachable]:
        """The best within one move, two moves, and so on up to `most`."""
        previous: Sequence[Move] = ()
        for k in range(1, most + 1):
            budget.count("moves", k, most, "searching")
            part, weights = budget.part(1 / (most - k + 1)), self._settings.load_weights
            best = best_moves(self._cluster, weights, k, part, [previous, *self._paths])
            made, overfilled = tuple(map(self._played, best.moves)), self.running.overfilled()
            self._cluster.undo(previous := best.moves)
            yield Reachable(k, best.imbalance, best.bound, best.proven, made, overfilled)

    def _played(self, move: Move) -> UnitMove:
        self._cluster.play([move])
        guests = tuple(server.name for server in self.running.members[move.unit])
        source, target = (self.running.hosts[node].name for node in (move.source, move.target))
        name = self._cluster.units[move.unit].name
        return UnitMove(name, guests, source, target, self.imbalance)

    def _made(self, candidate: RankedMove) -> UnitMove:
        move, predicted, score = candidate
        return replace(self._played(move), predicted=predicted, score=score)

    def _tried(self, candidate: RankedMove) -> UnitMove:
        migration = self._made(candidate)
        self._cluster.undo([candidate.move])
        return migration
