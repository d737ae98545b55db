"""`planner.tune`: the scheduler settings with the least regret."""

from collections.abc import Callable
from importlib.util import find_spec

from instances.errors import InputError
from instances.model.values import ValueSpec, valued
from planner.commands.tune.report import FEWEST_PAIRS, TuningReport
from planner.commands.tune.space import space_of
from planner.commands.tune.split import split, without_series
from planner.policies.lookup import PolicySpec, policy_for
from planner.questions.regret.shuffles import MOST_SHUFFLES
from planner.run import run, start_budget, whole_number
from planner.sources import InstanceSource, load
from planner.workers import open_pool
from solvers import Progress

MOST_TRIALS = 10_000
MOST_CHANGES = 100


def tune(
    instance: InstanceSource,
    policy: PolicySpec | None = None,
    *,
    release: str | None = None,
    value: ValueSpec | None = None,
    trials: int = 60,
    orders: int = 20,
    max_changes: int | None = None,
    proposals: bool = False,
    time_limit: float = 120,
    workers: int | None = None,
    cluster: str | None = None,
    seed: int = 0,
    on_progress: Callable[[Progress], None] | None = None,
) -> TuningReport:
    """The settings with the least regret, judged on `orders` arrival orders that were held out."""
    budget = start_budget(time_limit, workers, seed, on_progress)
    whole_number("the number of trials", trials, 1, MOST_TRIALS)
    whole_number("the number of orders", orders, FEWEST_PAIRS, MOST_SHUFFLES)
    if max_changes is not None:
        whole_number("the most changes", max_changes, 1, MOST_CHANGES)
    if find_spec("optuna") is None:
        raise InputError("tuning needs Optuna; install planner's extra `tune`")
    cloud = valued(load(instance), value)
    present = policy_for(cloud, policy, release)
    space = space_of(cloud, present, proposals)
    if not cloud.requests:
        cause = "it has no requests to tune on; `planner reshape` can make some"
        raise InputError(cause, file=cloud.source)

    from planner.commands.tune.measure import measure_tuning  # It needs Optuna.

    def work() -> TuningReport:
        arrivals = split(
            cloud if present.reads_load else without_series(cloud), orders, budget.seed
        )
        with open_pool(budget, cluster) as pool:
            return measure_tuning(cloud, space, arrivals, trials, max_changes, pool, budget)

    return run(budget, work)
