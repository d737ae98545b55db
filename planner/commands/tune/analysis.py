"""`planner.tune`."""

from collections.abc import Callable
from importlib.util import find_spec

from instances.errors import InputError
from planner.commands.regret.analysis import MOST_SHUFFLES
from planner.commands.tune.report import TuningReport
from planner.commands.tune.space import space_of
from planner.commands.tune.split import split
from planner.policies.lookup import PolicySpec, find_policy
from planner.run import start_budget
from planner.sources import InstanceSource, load
from planner.workers import open_pool

MOST_TRIALS = 10_000
FEWEST_ORDERS = 5  # with fewer, no sign test reaches 5%


def tune(
    instance: InstanceSource,
    policy: PolicySpec = "nova",
    *,
    trials: int = 60,
    orders: int = 20,
    proposals: bool = False,
    time_limit: float = 120,
    workers: int | None = None,
    cluster: str | None = None,
    seed: int = 0,
    on_progress: Callable[[str], None] | None = None,
) -> TuningReport:
    """The settings with the least regret, judged on `orders` arrival orders that were held out."""
    budget = start_budget(time_limit, workers, seed)
    _check_count("trials", trials, 1, MOST_TRIALS)
    _check_count("orders", orders, FEWEST_ORDERS, MOST_SHUFFLES)
    if find_spec("optuna") is None:
        raise InputError("tuning needs Optuna; install planner's extra `tune`")
    present, cloud = find_policy(policy), load(instance)
    space = space_of(cloud, present, proposals)
    if not cloud.requests:
        cause = "it has no requests to tune on; `planner reshape` can make some"
        raise InputError(cause, file=cloud.source)

    from planner.commands.tune.measure import measure_tuning

    arrivals, tell = split(cloud, orders, budget.seed), on_progress or (lambda _: None)
    with open_pool(budget, cluster) as pool:
        return measure_tuning(space, arrivals, trials, pool, budget, tell)


def _check_count(what: str, given: int, least: int, most: int) -> None:
    if not isinstance(given, int) or not least <= given <= most:
        expected = f"a whole number from {least} to {most:,}"
        raise InputError(f"the number of {what} must be {expected}; got {given!r}")
