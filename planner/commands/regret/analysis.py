"""`planner.regret`: how far each policy falls short of the optimum."""

from collections.abc import Callable, Iterable
from os import PathLike

from instances import Cloud, InputError
from planner.commands.regret.measure import measure_regret
from planner.commands.regret.report import RegretReport
from planner.policies.lookup import PolicySpec, policy_for
from planner.run import run, start_budget, whole_number
from planner.sources import InstanceSource, load
from solvers import Policy, Progress

CLASSICS = ("first-fit", "best-fit", "worst-fit", "dot-product")
MOST_SHUFFLES = 1000


def regret(
    instance: InstanceSource,
    policies: PolicySpec | Iterable[PolicySpec] | None = None,
    *,
    release: str | None = None,
    time_limit: float = 60,
    workers: int | None = None,
    seed: int = 0,
    shuffles: int = 0,
    on_progress: Callable[[Progress], None] | None = None,
) -> RegretReport:
    """How far each policy falls short of the optimum under its own filters."""
    budget = start_budget(time_limit, workers, seed, on_progress)
    shuffles = whole_number("the number of shuffles", shuffles, 0, MOST_SHUFFLES)
    cloud = load(instance)
    chosen = _find_policies(cloud, policies, release)
    return run(budget, lambda: measure_regret(cloud, chosen, budget, shuffles))


def _find_policies(
    cloud: Cloud, specs: PolicySpec | Iterable[PolicySpec] | None, release: str | None
) -> list[Policy]:
    if specs is None:
        own = policy_for(cloud, None, release)
        specs = [own, *(name for name in CLASSICS if name != own.name)]
    elif isinstance(specs, str | PathLike) or not isinstance(specs, Iterable):
        specs = [specs]
    listed = list(specs)
    if not listed:
        raise InputError("give at least one policy")
    return [
        policy_for(cloud, spec, release) for i, spec in enumerate(listed) if spec not in listed[:i]
    ]
