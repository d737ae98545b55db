"""`planner.rebalance`: Proxmox's rebalancer, beside the best moves."""

from collections.abc import Iterator, Mapping, Sequence

from instances.formats.caveats import Caveat, merged
from instances.model.cloud import Cloud
from planner.commands.rebalance.report import RebalanceReport
from planner.commands.rebalance.settings import (
    chosen_methods,
    chosen_settings,
    configured_method,
    crs_of,
)
from planner.run import run, start_budget, whole_number
from planner.sources import InstanceSource, load_running
from solvers import Budget, RebalanceGrader, RebalanceMethod, RebalanceSettings

MOST_MOVES = 100
MOST_LISTED = 10_000
_SHARE_FOR_A_METHOD = 0.3  # Both methods together leave half of the time for the best moves.
_GRACE_SECONDS = 1  # However short the limit, a small cluster is graded in full.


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
    moves = whole_number("the number of moves", moves, 1, MOST_MOVES)
    top = whole_number("the number of top candidates", top, 1, MOST_LISTED)
    methods, cloud = chosen_methods(method), load_running(instance)
    settings = chosen_settings(crs_of(cloud), threshold, margin, cpu_weight, memory_weight)
    return run(budget, lambda: _grade(cloud, settings, methods, moves, top, budget))


def _grade(
    cloud: Cloud,
    settings: RebalanceSettings,
    methods: Sequence[RebalanceMethod],
    moves: int,
    top: int,
    budget: Budget,
) -> RebalanceReport:
    grader, crs = RebalanceGrader(cloud, settings), crs_of(cloud)
    followed, reachable = [], []
    for method in methods:
        budget.announce(f"following {method}")
        part = budget.part(_SHARE_FOR_A_METHOD, least=_GRACE_SECONDS)
        followed.append(grader.follow(method, moves, top, part))
    comparable = min((len(m.moves) for m in followed if m.stop == "time"), default=moves)
    with_grace = budget.part(least=budget.remaining + _GRACE_SECONDS)
    for best in grader.reachable(comparable, budget):
        reachable.append(best)
        if not with_grace.remaining:
            break
    remarks = list(_crs_warnings(crs))
    if len(reachable) < moves:
        remarks.insert(0, f"there was time to compare only {len(reachable)} of {moves} moves")
    running = grader.running
    return RebalanceReport(
        name=cloud.name,
        nodes=len(running.hosts),
        guests=len(running.guests),
        units=len(running.members),
        candidate_count=int(running.cluster.candidates().sum()),
        threshold_percent=round(100 * settings.threshold, 10),
        margin_percent=round(100 * settings.margin, 10),
        load_weights=settings.load_weights._asdict(),
        topsis_weights=settings.topsis_weights._asdict(),
        configured_method=configured_method(crs),
        imbalance=grader.imbalance,
        overfilled=running.overfilled(),
        methods=tuple(followed),
        reachable=tuple(reachable),
        caveats=merged(running.caveats(), map(Caveat, remarks), cloud.caveats),
    )


def _crs_warnings(crs: Mapping[str, str]) -> Iterator[str]:
    if not crs:
        return
    if crs.get("ha", "basic") == "basic":
        yield "crs mode basic never rebalances; this shows what static mode would do"
    elif crs.get("ha-auto-rebalance", "0") in ("0", "no", "off", "false"):
        yield "ha-auto-rebalance is off; this shows what it would do if it were on"
