"""Grades Proxmox's rebalancer on a cloud, against the best that as many moves can reach."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from instances.model.cloud import Cloud
from solvers.budget import Budget
from solvers.greedy.proxmox.best_moves import MoveSearch
from solvers.greedy.proxmox.cluster import Move
from solvers.greedy.proxmox.rebalancer import RankedMove, RebalanceMethod, RebalanceSettings, ranked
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
        """What the HA manager would do, round after round. `reachable` is no worse than this."""
        cluster, settings = self._cluster, self._settings
        path: list[Move] = []
        made: list[UnitMove] = []

        def report(stop: str, refused: UnitMove | None = None) -> MethodReport:
            left, overfilled = self.imbalance, self.running.overfilled()
            self._paths.append(path)
            cluster.undo(path)
            candidates = tuple(map(self._tried, ranked(cluster, method, settings, top)))
            return MethodReport(method, candidates, tuple(made), left, stop, refused, overfilled)

        while (before := self.imbalance) > settings.threshold:
            if len(path) == moves:
                return report("moves")
            if path and not budget.remaining:
                return report("time")
            if not (best := next(iter(ranked(cluster, method, settings, 1)), None)):
                return report("no_candidates")
            if not settings.meets_margin(before, best.predicted):
                return report("margin", self._tried(best))
            path.append(best.move)
            made.append(self._played(*best))
        return report("threshold")

    def reachable(self, most: int, budget: Budget) -> Iterator[Reachable]:
        """The best within one move, two moves, and so on up to `most`."""
        previous: Sequence[Move] = ()
        for k in range(1, most + 1):
            budget.count("moves", k, most, "searching")
            part, weights = budget.part(1 / (most - k + 1)), self._settings.load_weights
            search = MoveSearch(self._cluster, weights, part)
            proven = search.run(k, [previous, *self._paths])
            made, overfilled = tuple(map(self._played, search.best)), self.running.overfilled()
            self._cluster.undo(previous := search.best)
            bound = search.least if proven else search.bound
            yield Reachable(k, search.least, bound, proven, made, overfilled)

    def _played(
        self, move: Move, predicted: float | None = None, score: float | None = None
    ) -> UnitMove:
        self._cluster.move(move.unit, move.target)
        guests = tuple(server.name for server in self.running.members[move.unit])
        source, target = (self.running.hosts[node].name for node in (move.source, move.target))
        name = self._cluster.units[move.unit].name
        return UnitMove(name, guests, source, target, self.imbalance, predicted, score)

    def _tried(self, candidate: RankedMove) -> UnitMove:
        played = self._played(*candidate)
        self._cluster.undo([candidate.move])
        return played
