"""`planner.rebalance`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from instances.errors import InputError
from planner.commands.rebalance.report import MethodReport, Migration, Reachable, RebalanceReport
from planner.commands.rebalance.scene import Scene
from planner.commands.rebalance.settings import (
    chosen_methods,
    chosen_settings,
    configured_method,
    crs_of,
)
from planner.run import start_budget
from planner.sources import InstanceSource, load
from solvers import Budget
from solvers.greedy.proxmox.best_moves import best_moves
from solvers.greedy.proxmox.cluster import Move
from solvers.greedy.proxmox.rebalancer import (
    Method,
    RankedMove,
    Rebalancing,
    Settings,
    follow,
    ranked,
)

MOST_MOVES = 100
MOST_LISTED = 10_000


def rebalance(
    instance: InstanceSource,
    *,
    method: str | None = None,
    moves: int = 3,
    threshold: float | None = None,
    margin: float | None = None,
    cpu_weight: float | None = None,
    memory_weight: float | None = None,
    top: int = 5,
    time_limit: float = 5,
) -> RebalanceReport:
    """What Proxmox's rebalancer would do, beside the best that as many moves can reach.

    `threshold` and `margin` are in percent. What is None comes from the cluster's `crs` setting,
    or else is Proxmox's default; with no `method`, both are graded.
    """
    budget = start_budget(time_limit, 1, 0)
    for what, count, most in ("moves", moves, MOST_MOVES), ("top candidates", top, MOST_LISTED):
        if not isinstance(count, int) or not 1 <= count <= most:
            raise InputError(f"the number of {what} must be from 1 to {most:,}; got {count!r}")
    methods, cloud = chosen_methods(method), load(instance)
    crs, scene = crs_of(cloud), Scene(cloud)
    settings = chosen_settings(crs, threshold, margin, cpu_weight, memory_weight)
    cluster, grader = scene.cluster, _Grader(scene, settings)
    runs = {name: follow(cluster, name, settings, moves) for name in methods}
    paths = [[candidate.move for candidate, _ in run.steps] for run in runs.values()]
    return RebalanceReport(
        name=cloud.name,
        nodes=len(scene.hosts),
        guests=len(scene.guests),
        units=len(cluster.units),
        candidate_count=int(cluster.candidates().sum()),
        threshold_percent=round(100 * settings.threshold, 10),
        margin_percent=round(100 * settings.margin, 10),
        load_weights=settings.load_weights._asdict(),
        topsis_weights=settings.topsis_weights._asdict(),
        configured_method=configured_method(crs),
        imbalance=cluster.imbalance(settings.load_weights),
        overfilled=scene.overfilled(),
        methods=tuple(grader.method(name, run, top) for name, run in runs.items()),
        reachable=tuple(grader.reachable(moves, paths, budget)),
        warnings=(*scene.warnings(), *_crs_warnings(crs), *cloud.warnings),
    )


def _crs_warnings(crs: Mapping[str, str]) -> Iterator[str]:
    if not crs:
        return
    if crs.get("ha", "basic") == "basic":
        yield "crs mode basic never rebalances; this shows what static mode would do"
    elif crs.get("ha-auto-rebalance", "0") in ("0", "no", "off", "false"):
        yield "ha-auto-rebalance is off; this shows what it would do if it were on"


class _Grader:
    """Each method leaves the cluster as it found it."""

    def __init__(self, scene: Scene, settings: Settings) -> None:
        self._scene, self._cluster, self._settings = scene, scene.cluster, settings

    def method(self, method: Method, run: Rebalancing, top: int) -> MethodReport:
        cluster = self._cluster
        candidates = tuple(map(self._tried, ranked(cluster, method, self._settings, top)))
        made = tuple(self._made(candidate) for candidate, _ in run.steps)
        refused = self._tried(run.refused) if run.refused else None
        left, overfilled = cluster.imbalance(self._settings.load_weights), self._scene.overfilled()
        cluster.undo([candidate.move for candidate, _ in run.steps])
        return MethodReport(method, candidates, made, left, run.stop, refused, overfilled)

    def reachable(
        self, most: int, paths: Sequence[Sequence[Move]], budget: Budget
    ) -> Iterator[Reachable]:
        previous: Sequence[Move] = ()
        for k in range(1, most + 1):
            part = budget.part(1 / (most - k + 1))
            weights = self._settings.load_weights
            best = best_moves(self._cluster, weights, k, part, [previous, *paths])
            made, overfilled = tuple(map(self._played, best.moves)), self._scene.overfilled()
            self._cluster.undo(previous := best.moves)
            yield Reachable(k, best.imbalance, best.bound, best.proven, made, overfilled)

    def _played(self, move: Move) -> Migration:
        cluster, hosts = self._cluster, self._scene.hosts
        cluster.play([move])
        return Migration(
            cluster.units[move.unit].name,
            tuple(server.name for server in self._scene.members[move.unit]),
            hosts[move.source].name,
            hosts[move.target].name,
            cluster.imbalance(self._settings.load_weights),
        )

    def _made(self, candidate: RankedMove) -> Migration:
        move, predicted, score = candidate
        return replace(self._played(move), predicted=predicted, score=score)

    def _tried(self, candidate: RankedMove) -> Migration:
        migration = self._made(candidate)
        self._cluster.undo([candidate.move])
        return migration
