"""The optimum that replays are compared with, and their distance from it."""

from collections.abc import Mapping, Sequence

from instances.formats.caveats import Caveat, Figure
from instances.formats.fields import exact, plain
from instances.formats.result import Interval, Objective, Placement, Rejection, Result
from instances.model.cloud import Cloud
from planner.questions.replay import OBJECTIVES
from solvers import Budget, has_time, solve

Loss = tuple[float, ...]

_UNSOLVED = Caveat(
    "no time was left to search for the optimum, so the best replay stands in for it",
    (Figure.BEST, Figure.BOUND),
)


def loss_of(figures: Mapping[str, float], objectives: Sequence[str] = OBJECTIVES) -> Loss:
    """A key that sorts figures by these objectives in rank order, the best first."""
    return tuple(-figures[name] if name == "admitted" else figures[name] for name in objectives)


def find_optimum(
    cloud: Cloud,
    figures: Mapping[str, float],
    starts: Sequence[Sequence[Placement]],
    budget: Budget,
    always: bool,
) -> Result:
    """The first of `starts` is the best replay, with these `figures`.

    A search first compiles the cloud, which cannot be stopped. So that replay stands in for the
    optimum if the time is up, unless `always` is set.
    """
    if always or (budget.remaining and has_time(budget, cloud, passes=2)):
        return solve(cloud, budget, starts=starts)
    placed = {placement.request for placement in starts[0]}
    left_out = (request.name for request in cloud.requests if request.name not in placed)
    rejected = tuple(Rejection(name, "capacity", _UNSOLVED.text) for name in left_out)
    total = plain(sum(request.value for request in cloud.requests))
    objectives = {n: Objective(figures[n], total if n == "admitted" else 0) for n in OBJECTIVES}
    return Result("feasible", objectives, tuple(starts[0]), rejected, caveats=(_UNSOLVED,))


def distance(objective: str, achieved: float, best: Objective) -> Interval:
    """From what was achieved to the best found, and to the bound."""
    sign = -1 if objective == "admitted" else 1
    gaps = (sign * (exact(achieved) - exact(end or 0)) for end in (best.value, best.bound))
    return Interval(*(plain(max(0, gap)) for gap in gaps))
