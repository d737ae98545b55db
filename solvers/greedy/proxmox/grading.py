"""Grades Proxmox's rebalancer on a cloud, against the best that as many moves can reach."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from instances.formats.caveats import Caveat, merged
from instances.model.cloud import Cloud
from solvers.budget import Budget
from solvers.greedy.proxmox.best_moves import MoveSearch
from solvers.greedy.proxmox.cluster import Transfer
from solvers.greedy.proxmox.rebalancer import TIE_DECIMALS, RankedMove, ranked
from solvers.greedy.proxmox.running_cluster import Overfill, RunningCluster
from solvers.greedy.proxmox.settings import RebalanceSettings

_GRACE_SECONDS = 1  # However short the limit, a small cluster is graded in full.
_SAME = 1e-9  # Imbalances that are closer than this count as equal.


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


@dataclass(frozen=True)
class FewestMoves:
    """How many moves it takes to bring the imbalance down to some level."""

    found: int | None
    """None if none of the searches got there."""
    bound: int
    """Fewer moves cannot."""


@dataclass(frozen=True)
class Grading:
    """Proxmox's moves beside the best ones. Imbalances are fractions of 1."""

    name: str
    mode: str
    """`static` or `dynamic`."""
    nodes: int
    guests: int
    units: int
    candidate_count: int
    threshold_percent: float
    margin_percent: float
    load_weights: Mapping[str, float]
    topsis_weights: Mapping[str, float]
    configured_method: str | None
    """The one that the cluster's `crs` setting selects, if it has that setting."""
    imbalance: float
    overfilled: tuple[Overfill, ...]
    methods: tuple[MethodReport, ...]
    reachable: tuple[Reachable, ...]
    """It ends before the number of moves that was asked for if time ran out."""
    fewest_moves: Mapping[str, FewestMoves]
    """To reach the `threshold`, and for each method, to leave no more imbalance than it does."""
    caveats: tuple[Caveat, ...]


def grade_rebalancer(
    cloud: Cloud,
    mode: str | None,
    method: str | None,
    moves: int,
    top: int,
    budget: Budget,
    **given: float | None,
) -> Grading:
    """Follow each method for up to `moves` moves, and search for the best ones.

    `given` has the threshold, the margin and the weights, as `RebalanceSettings` takes them.
    """
    settings = RebalanceSettings(cloud, mode, method, **given)
    grader = _Grader(cloud, settings)
    followed, reachable = [], []
    for name, turn in budget.timetable(methods=1, best_moves=1)["methods"].each(settings.methods):
        budget.announce(f"following {name}")
        followed.append(grader.follow(name, moves, top, turn.part(least=_GRACE_SECONDS)))
    comparable = min((len(m.moves) for m in followed if m.stop == "time"), default=moves)
    with_grace = budget.part(least=budget.remaining + _GRACE_SECONDS)
    for best in grader.reachable(comparable, budget):
        reachable.append(best)
        if not with_grace.remaining:
            break
    remarks, running = list(settings.remarks()), grader.running
    if len(reachable) < moves:
        remarks.insert(0, f"there was time to compare only {len(reachable)} of {moves} moves")
    levels = {"threshold": settings.threshold} | {m.method: m.imbalance for m in followed}
    return Grading(
        name=cloud.name,
        mode=settings.mode,
        nodes=len(running.hosts),
        guests=len(running.guests),
        units=len(running.members),
        candidate_count=int(running.cluster.candidates().sum()),
        threshold_percent=round(100 * settings.threshold, 10),
        margin_percent=round(100 * settings.margin, 10),
        load_weights=settings.load_weights._asdict(),
        topsis_weights=settings.topsis_weights._asdict(),
        configured_method=settings.configured_method,
        imbalance=grader.imbalance,
        overfilled=running.overfilled(),
        methods=tuple(followed),
        reachable=tuple(reachable),
        fewest_moves={
            name: _fewest_moves(level, grader.imbalance, reachable)
            for name, level in levels.items()
        },
        caveats=merged(running.caveats(), map(Caveat, remarks), cloud.caveats),
    )


def _fewest_moves(level: float, today: float, reachable: Sequence[Reachable]) -> FewestMoves:
    if today <= level + _SAME:
        return FewestMoves(0, 0)
    enough = (len(best.moves) for best in reachable if best.imbalance <= level + _SAME)
    too_few = (best.k for best in reachable if best.bound > level + _SAME)
    return FewestMoves(min(enough, default=None), max(too_few, default=0) + 1)


class _Grader:
    """Each of its methods leaves the cluster as it found it."""

    def __init__(self, cloud: Cloud, settings: RebalanceSettings) -> None:
        self.running, self._settings = RunningCluster(cloud, settings.mode == "dynamic"), settings
        self._cluster = self.running.cluster
        self._paths: list[Sequence[Transfer]] = []

    @property
    def imbalance(self) -> float:
        return self._cluster.imbalance(self._settings.load_weights)

    def follow(self, method: str, moves: int, top: int, budget: Budget) -> MethodReport:
        """What the HA manager would do, round after round. `reachable` is no worse than this."""
        cluster, settings = self._cluster, self._settings
        path: list[Transfer] = []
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
            if round((before - best.predicted) / before - settings.margin, TIE_DECIMALS) < 0:
                return report("margin", self._tried(best))
            path.append(best.move)
            made.append(self._played(*best))
        return report("threshold")

    def reachable(self, most: int, budget: Budget) -> Iterator[Reachable]:
        """The best within one move, two moves, and so on up to `most`."""
        previous: Sequence[Transfer] = ()
        for k, turn in budget.each(range(1, most + 1)):
            budget.count("moves", k, most, "searching")
            search = MoveSearch(self._cluster, self._settings.load_weights, turn)
            proven = search.run(k, [previous, *self._paths])
            made, overfilled = tuple(map(self._played, search.best)), self.running.overfilled()
            self._cluster.undo(previous := search.best)
            bound = search.least if proven else search.bound
            yield Reachable(k, search.least, bound, proven, made, overfilled)

    def _played(
        self, move: Transfer, predicted: float | None = None, score: float | None = None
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
