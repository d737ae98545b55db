"""Finds a loss of a policy, shrinks it, and names the decision at fault."""

from dataclasses import replace

from instances.export import as_instance
from instances.formats.caveats import REPLAY, Caveat, merged
from instances.formats.fields import plain
from instances.model.cloud import Cloud
from instances.resolve import resolve
from planner.commands.counterexample.blame import blame
from planner.commands.counterexample.booting import booted_servers
from planner.commands.counterexample.comparison import OBJECTIVES, PolicyComparison, compare
from planner.commands.counterexample.conf import conf_text, without_auto
from planner.commands.counterexample.report import CounterexampleReport, Loss
from planner.commands.counterexample.shrinker import Shrinker
from planner.commands.counterexample.turning_point import OutOfTimeError, TurningPointSearch
from planner.policies.lookup import PolicySpec, find_policy
from planner.report.words import objective_label
from planner.run import run, start_budget
from planner.sources import InstanceSource, load
from solvers import Budget, Policy, check

_SHARE_FOR_SHRINKING = 0.8  # The rest of the time is for the turning point.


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
    return run(budget, lambda: _first_loss(cloud, chosen, budget))


def _first_loss(cloud: Cloud, policy: Policy, budget: Budget) -> CounterexampleReport:
    notes: list[Caveat] = []
    found = None
    for objective in OBJECTIVES:
        if found is None or budget.remaining:
            found = compare(cloud, policy, objective, budget)
            if found.better is not None:
                return _shrunk(found, policy, objective, budget, notes)
            if found.decided:
                continue
        label = objective_label(objective).lower()
        notes.append(Caveat(f"regret in {label} was neither proven nor ruled out in the time"))
    assert found is not None
    caveats = merged(notes, found.outcome.caveats)
    return CounterexampleReport(
        "undecided" if notes else "no_regret", policy.name, cloud, None, caveats
    )


def _shrunk(
    whole: PolicyComparison, policy: Policy, objective: str, budget: Budget, notes: list[Caveat]
) -> CounterexampleReport:
    shrinker = Shrinker(whole, policy, objective, budget.part(_SHARE_FOR_SHRINKING))
    minimal, lost = shrinker.run(), shrinker.smallest
    if policy.nova_config:
        policy, again = _for_real_nova(lost, policy, objective, budget, notes)
        if again is None and minimal:
            again = _as_booted(lost, policy, objective, budget, notes)
        if again:
            return replace(_shrunk(again, policy, objective, budget, notes), original=whole.cloud)
    return CounterexampleReport(
        "minimal" if minimal else "unfinished",
        policy.name,
        whole.cloud,
        _loss(lost, policy, objective, budget),
        merged(notes, lost.outcome.caveats),
    )


def _for_real_nova(
    lost: PolicyComparison, policy: Policy, objective: str, budget: Budget, notes: list[Caveat]
) -> tuple[Policy, PolicyComparison | None]:
    """The policy that a nova.conf can state, and its loss if that is not the same one."""
    if policy.extra_weighers:
        notes.append(Caveat("the nova.conf lines leave out the policy's own weighers"))
    real, same = without_auto(policy, lost, budget)
    if same:
        return real, None
    if budget.remaining and (again := compare(lost.cloud, real, objective, budget)).better:
        text = "pci_in_placement = auto decides otherwise; this is for the lines shown"
        notes.append(Caveat(text))
        return real, again
    text = (
        "the loss was proven only with pci_in_placement = auto, which Nova does not have; "
        "shrink again with a policy that sets it to true or false"
    )
    notes.append(Caveat(text, REPLAY))
    return policy, None


def _as_booted(
    lost: PolicyComparison, policy: Policy, objective: str, budget: Budget, notes: list[Caveat]
) -> PolicyComparison | None:
    """The loss with the running servers where booting them would put them, if that differs."""
    if (booted := booted_servers(lost.cloud, policy)) is not None:
        if [s.placement for s in booted] == [s.placement for s in lost.cloud.servers]:
            return None
        moved = resolve(as_instance(replace(lost.cloud, servers=tuple(booted)), ["servers"]))
        if (again := compare(moved, policy, objective, budget)).better:
            text = "running servers were moved to the cells and devices that booting gives them"
            notes.append(Caveat(text))
            return again
    text = "booting the running servers in file order would not place them as they are here"
    notes.append(Caveat(text))
    return None


def _loss(lost: PolicyComparison, policy: Policy, objective: str, budget: Budget) -> Loss:
    search = TurningPointSearch(lost, objective, budget)
    try:
        turning_point = blame(lost, policy, search.run(), search.better, budget.seed)
    except OutOfTimeError:
        turning_point = None
    return Loss(
        lost.cloud,
        objective,
        lost.outcome.objectives[objective].value or 0,
        plain(getattr(check(lost.cloud, search.better), objective)),
        search.optimal,
        lost.outcome,
        search.better,
        turning_point,
        conf_text(policy.nova_config) if policy.nova_config else None,
    )
