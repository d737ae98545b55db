"""`planner.counterexample`."""

import time
from dataclasses import replace

from instances.cloud import Cloud
from instances.fields import plain
from instances.resolve import resolve
from planner.api import Document, PolicySpec, chosen_policy, load
from planner.settings import start_search
from planner.shrinking.blame import blame
from planner.shrinking.booting import as_booted
from planner.shrinking.conf import conf_text, explicit
from planner.shrinking.judge import OBJECTIVES, Trial, judge
from planner.shrinking.report import CounterexampleReport, Loss
from planner.shrinking.shrinker import Shrinker
from planner.shrinking.turning import Hindsight, OutOfTimeError
from planner.solving import in_thread
from planner.terminal.words import objective_label
from solvers.greedy.nova import NovaPolicy
from solvers.greedy.policy import Policy
from solvers.search import Search
from solvers.verify import check

_SHARE_FOR_SHRINKING = 0.8


def counterexample(
    instance: Document | Cloud,
    policy: PolicySpec = "nova",
    *,
    time_limit: float = 60,
    workers: int | None = None,
    seed: int = 0,
) -> CounterexampleReport:
    """Shrink an instance to a few hosts and requests on which the policy still provably loses."""
    search = start_search(time_limit, workers, seed, time.monotonic())
    chosen, cloud = chosen_policy(policy), load(instance)
    return in_thread(search, lambda: find_counterexample(cloud, chosen, search))


def find_counterexample(cloud: Cloud, policy: Policy, search: Search) -> CounterexampleReport:
    notes: list[str] = []
    for objective in OBJECTIVES:
        trial = judge(cloud, policy, objective, search.part(0.3))
        if trial.better is not None:
            return _shrunk(trial, policy, objective, search, notes)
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
    whole: Trial, policy: Policy, objective: str, search: Search, notes: list[str]
) -> CounterexampleReport:
    shrinker = Shrinker(whole, policy, objective, search.part(_SHARE_FOR_SHRINKING))
    minimal, trial = shrinker.run(), shrinker.trial
    if isinstance(policy, NovaPolicy):
        policy, again = _for_real_nova(trial, policy, objective, search, notes)
        if again is None and minimal:
            again = _reseated(trial, policy, objective, search, notes)
        if again:
            return replace(_shrunk(again, policy, objective, search, notes), original=whole.cloud)
    return CounterexampleReport(
        "minimal" if minimal else "unfinished",
        policy.name,
        whole.cloud,
        _loss(trial, policy, objective, search),
        (*dict.fromkeys(notes), *trial.outcome.warnings),
        trial.outcome.not_modelled,
    )


def _for_real_nova(
    trial: Trial, policy: NovaPolicy, objective: str, search: Search, notes: list[str]
) -> tuple[NovaPolicy, Trial | None]:
    """The policy that a nova.conf can state, and its loss if that is not the same one."""
    if policy.extra_weighers:
        notes.append("the nova.conf lines leave out the policy's own weighers")
    real, same = explicit(policy, trial, search.seed)
    if same:
        return real, None
    if (again := judge(trial.cloud, real, objective, search.part(0.3))).better is not None:
        notes.append("pci_in_placement = auto decides otherwise; this is for the lines shown")
        return real, again
    notes.append(
        "the loss was proven only with pci_in_placement = auto, which Nova does not have; "
        "shrink again with a policy that sets it to true or false"
    )
    return policy, None


def _reseated(
    trial: Trial, policy: NovaPolicy, objective: str, search: Search, notes: list[str]
) -> Trial | None:
    """The loss with the running servers where booting them would put them, if that differs."""
    if any(spec.count is not None for spec in trial.cloud.instance.servers):
        return None
    booted = as_booted(trial.cloud, policy)
    if booted == trial.cloud.instance:
        return None
    again = booted and judge(resolve(booted), policy, objective, search.part(0.3))
    if again and again.better is not None:
        notes.append("running servers were moved to the cells and devices that booting gives them")
        return again
    notes.append("booting the running servers in file order would not seat them as they are here")
    return None


def _loss(trial: Trial, policy: Policy, objective: str, search: Search) -> Loss:
    hindsight = Hindsight(trial, objective, search)
    try:
        request = hindsight.turning_point()
    except OutOfTimeError:
        turn = None
    else:
        turn = blame(trial, policy, request, hindsight.better, search.seed)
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
