"""`planner.tune`: the scheduler settings with the least regret."""

from collections.abc import Callable
from dataclasses import replace
from importlib.util import find_spec

from instances.errors import InputError
from instances.formats.files import FilePath
from instances.model.values import ValueSpec, valued
from planner.commands.tune.report import FEWEST_PAIRS, TuningReport
from planner.commands.tune.saving import check_folder, save_weigher
from planner.commands.tune.space import space_of
from planner.commands.tune.split import split, without_series
from planner.policies.lookup import PolicySpec, policy_for
from planner.questions.regret.shuffles import MOST_SHUFFLES
from planner.run import run, start_budget, whole_number
from planner.sources import InstanceSource, load
from planner.workers import open_pool
from solvers import NovaPolicy, Progress

MOST_TRIALS = 10_000
MOST_CHANGES = 100
SECONDS, SECONDS_WITH_WEIGHER = 120, 600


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
    weigher: FilePath | None = None,
    time_limit: float | None = None,
    workers: int | None = None,
    cluster: str | None = None,
    seed: int = 0,
    on_progress: Callable[[Progress], None] | None = None,
) -> TuningReport:
    """The simplest cure with the least regret, judged on `orders` orders that were held out.

    The best fitted weigher is written to the folder `weigher`, whatever the advice.
    """
    if time_limit is None:
        time_limit = SECONDS if weigher is None else SECONDS_WITH_WEIGHER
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
    if weigher is not None:
        if not isinstance(present, NovaPolicy):
            raise InputError(f"the fitted weigher is for Nova, not for {present.name}")
        if not cloud.hosts:
            raise InputError("it has no hosts to fit a weigher to", file=cloud.source)
        check_folder(weigher, present.config.source)
    if not cloud.requests:
        cause = "it has no requests to tune on; `planner reshape` can make some"
        raise InputError(cause, file=cloud.source)

    # These need Optuna.
    from planner.commands.tune.measure import measure_tuning
    from planner.commands.tune.searches import Effort

    def work() -> TuningReport:
        arrivals = split(
            cloud if present.reads_load else without_series(cloud), orders, budget.seed
        )
        with open_pool(budget, cluster) as pool:
            effort = Effort(trials, max_changes, always_fit=weigher is not None)
            return measure_tuning(cloud, space, arrivals, effort, pool, budget)

    report = run(budget, work)
    if weigher is None or not present.nova_config:
        return report
    folder = save_weigher(weigher, report, present.nova_config, cloud.pci_aliases)
    return replace(report, folder=folder)
