"""`planner.counterexample`."""

from dataclasses import replace

from instances.formats.fields import plain
from instances.model.cloud import Cloud
from instances.resolve import resolve
from planner.commands.counterexample.blame import blame
from planner.commands.counterexample.booting import as_booted
from planner.commands.counterexample.conf import conf_text, explicit
from planner.commands.counterexample.judge import OBJECTIVES, Trial, judge
from planner.commands.counterexample.report import CounterexampleReport, Loss
from planner.commands.counterexample.shrinker import Shrinker
from planner.commands.counterexample.turning import Hindsight, OutOfTimeError
from planner.policies.lookup import PolicySpec, find_policy
from planner.report.words import objective_label
from planner.run import run, start_budget
from planner.sources import InstanceSource, load
from solvers import Budget, NovaPolicy, Policy, check

_SHARE_FOR_SHRINKING = 0.8


def counterexample(
    instance: InstanceSource,
    policy: PolicySpec = "nova",
    *,
    time_limit: float = 60,
    workers: int | None = None,
    seed: int = 0,
) -> CounterexampleReport:
    """Shrink an instance to a few hosts and requests on which the policy still provably loses."""
    budget = start_budget(time_limit, workers, seed)
    chosen, cloud = find_policy(policy), load(instance)
    return run(budget, lambda: find_counterexample(cloud, chosen, budget))


def find_counterexample(cloud: Cloud, policy: Policy, budget: Budget) -> CounterexampleReport:
    notes: list[str] = []
    for objective in OBJECTIVES:
        trial = judge(cloud, policy, objective, budget.part(0.3))
        if trial.better is not None:
            return _shrunk(trial, policy, objective, budget, notes)
        if not trial.decided:
            label = objective_label(objective).lower()
            notes.append(f"regret in {label} was neither proven nor ruled out in the time")
    return CounterexampleReport(
        "undecided" if notes else "no_regret",
        policy.name,
        cloud,
        None,
        (*notes, *trial.outcome.warnings),
        trial.outcome.not_modelled,
    )


def _shrunk(
    whole: Trial, policy: Policy, objective: str, budget: Budget, notes: list[str]
) -> CounterexampleReport:
    shrinker = Shrinker(whole, policy, objective, budget.part(_SHARE_FOR_SHRINKING))
    minimal, trial = shrinker.run(), shrinker.trial
    if isinstance(policy, NovaPolicy):
        policy, again = _for_real_nova(trial, policy, objective, budget, notes)
        if again is None and minimal:
            again = _reseated(trial, policy, objective, budget, notes)
        if again:
            return replace(_shrunk(again, policy, objective, budget, notes), original=whole.cloud)
    return CounterexampleReport(
        "minimal" if minimal else "unfinished",
        policy.name,
        whole.cloud,
        _loss(trial, policy, objective, budget),
        (*dict.fromkeys(notes), *trial.outcome.warnings),
        trial.outcome.not_modelled,
    )


def _for_real_nova(
    trial: Trial, policy: NovaPolicy, objective: str, budget: Budget, notes: list[str]
) -> tuple[NovaPolicy, Trial | None]:
    """The policy that a nova.conf can state, and its loss if that is not the same one."""
    if policy.extra_weighers:
        notes.append("the nova.conf lines leave out the policy's own weighers")
    real, same = explicit(policy, trial, budget.seed)
    if same:
        return real, None
    if (again := judge(trial.cloud, real, objective, budget.part(0.3))).better is not None:
        notes.append("pci_in_placement = auto decides otherwise; this is for the lines shown")
        return real, again
    notes.append(
        "the loss was proven only with pci_in_placement = auto, which Nova does not have; "
        "shrink again with a policy that sets it to true or false"
    )
    return policy, None


def _reseated(
    trial: Trial, policy: NovaPolicy, objective: str, budget: Budget, notes: list[str]
) -> Trial | None:
    """The loss with the running servers where booting them would put them, if that differs."""
    if any(spec.count is not None for spec in trial.cloud.instance.servers):
        return None
    booted = as_booted(trial.cloud, policy)
    if booted == trial.cloud.instance:
        return None
    again = booted and judge(resolve(booted), policy, objective, budget.part(0.3))
    if again and again.better is not None:
        notes.append("running servers were moved to the cells and devices that booting gives them")
        return again
    notes.append("booting the running servers in file order would not seat them as they are here")
    return None


def _loss(trial: Trial, policy: Policy, objective: str, budget: Budget) -> Loss:
    hindsight = Hindsight(trial, objective, budget)
    try:
        request = hindsight.turning_point()
    except OutOfTimeError:
        turn = None
    else:
        turn = blame(trial, policy, request, hindsight.better, budget.seed)
    return Loss(
        trial.cloud,
        objective,
        trial.outcome.objectives[objective].value or 0,
        plain(getattr(check(trial.cloud, hindsight.better), objective)),
        hindsight.optimal,
        trial.outcome,
        hindsight.better,
        turn,
        conf_text(policy) if isinstance(policy, NovaPolicy) else None,
    )
