"""`planner.tune`: the scheduler settings with the least regret."""

from collections.abc import Callable
from importlib.util import find_spec
from threading import Timer

from instances.errors import InputError
from instances.model.values import ValueSpec, valued
from planner.commands.regret.analysis import MOST_SHUFFLES
from planner.commands.regret.replays import GRACE_SECONDS
from planner.commands.tune.replays import Replayer
from planner.commands.tune.report import FEWEST_PAIRS, TuningReport
from planner.commands.tune.space import space_of
from planner.commands.tune.split import split
from planner.policies.lookup import PolicySpec, policy_for
from planner.run import run, start_budget, whole_number
from planner.sources import InstanceSource, load
from planner.workers import open_pool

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
    on_progress: Callable[[str], None] | None = None,
) -> TuningReport:
    """The settings with the least regret, judged on `orders` arrival orders that were held out."""
    tell = on_progress or (lambda _: None)
    budget = start_budget(time_limit, workers, seed, lambda progress: tell(progress.step))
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
        arrivals = split(cloud, orders, budget.seed)
        with budget.child() as limited, open_pool(limited, cluster) as pool:
            # A worker does not watch the clock, so replays that outlast the grace are abandoned.
            deadline = Timer(budget.remaining + GRACE_SECONDS, limited.stop)
            deadline.start()
            try:
                return measure_tuning(space, arrivals, trials, max_changes, Replayer(pool), limited)
            finally:
                deadline.cancel()

    return run(budget, work)
