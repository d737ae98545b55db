"""`planner.rebalance`: Proxmox's rebalancer, beside the best moves."""

from dataclasses import replace

from instances.formats.caveats import merged
from planner.commands.rebalance.overload import replay_moves
from planner.commands.rebalance.report import RebalanceReport
from planner.questions.load import unmeasured_caveats
from planner.run import run, start_budget, whole_number
from planner.sources import InstanceSource, load_running
from solvers import grade_rebalancer

MOST_MOVES = 100
MOST_LISTED = 10_000


def rebalance(
    instance: InstanceSource,
    *,
    mode: str | None = None,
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
    or else is Proxmox's default; with no `method`, both are graded. The `mode` is `static`, which
    balances the guests' sizes, or `dynamic`, which balances their present load.
    """
    budget = start_budget(time_limit, 1, 0)
    moves = whole_number("the number of moves", moves, 1, MOST_MOVES)
    top = whole_number("the number of top candidates", top, 1, MOST_LISTED)
    cloud = load_running(instance)
    given = {"threshold": threshold, "margin": margin}
    given |= {"cpu_weight": cpu_weight, "memory_weight": memory_weight}

    def grade() -> RebalanceReport:
        grading = grade_rebalancer(cloud, mode, method, moves, top, budget, **given)
        load = replay_moves(cloud, grading)
        caveats = merged(grading.caveats, unmeasured_caveats(cloud) if load else ())
        return RebalanceReport(**vars(replace(grading, caveats=caveats)), load=load)

    return run(budget, grade)
