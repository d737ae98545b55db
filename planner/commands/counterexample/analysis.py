"""Finds a loss of a policy, shrinks it, and names the decision at fault."""

from dataclasses import replace
from typing import Final

from instances.formats.caveats import Caveat, doubt_of, merged
from instances.formats.fields import plain
from instances.model.cloud import Cloud
from instances.model.relevance import judge_caveats
from instances.model.values import ValueSpec, valued
from instances.nova.releases import LATEST
from planner.commands.counterexample.blame import blame
from planner.commands.counterexample.real_nova import as_booted, conf_text, without_auto
from planner.commands.counterexample.report import Counterexample, CounterexampleReport
from planner.commands.counterexample.shrinker import Shrinker
from planner.commands.counterexample.turning_point import OutOfTimeError, TurningPointSearch
from planner.policies.lookup import PolicySpec, policy_for
from planner.questions.regret.proof import PolicyComparison, compare
from planner.questions.replay import OBJECTIVES
from planner.report.words import objective_label
from planner.run import run, start_budget
from planner.sources import InstanceSource, load
from solvers import Budget, Policy, check


def counterexample(
    instance: InstanceSource,
    policy: PolicySpec | None = None,
    *,
    release: str | None = None,
    value: ValueSpec | None = None,
    time_limit: float = 60,
    workers: int | None = None,
    seed: int = 0,
) -> CounterexampleReport:
    """Shrink an instance to a few hosts and requests on which the policy still provably loses."""
    budget = start_budget(time_limit, workers, seed)
    cloud = valued(load(instance), value)
    chosen = policy_for(cloud, policy, release)
    if (config := chosen.nova_config) and (cloud.release or config.release != LATEST):
        # The small instance must show the same loss when it is run with no --release.
        recorded = cloud.file_remainder.model_copy(update={"release": config.release.label})
        cloud = replace(cloud, file_remainder=recorded)
    report = run(budget, lambda: _first_loss(cloud, chosen, budget))
    return replace(report, status="undecided") if report.doubt else report


def _first_loss(cloud: Cloud, policy: Policy, budget: Budget) -> CounterexampleReport:
    notes: list[Caveat] = []
    found = None
    for objective in OBJECTIVES:
        if found is None or budget.remaining:
            found = compare(cloud, policy, objective, budget)
            if found.better is not None:
                return _shrunk(found, objective, budget, notes)
            if found.decided or doubt_of(judge_caveats(cloud, cloud.caveats)):
                continue
        label = objective_label(objective).lower()
        notes.append(
            Caveat(f"regret in {label} was neither proven nor ruled out within the time limit")
        )
    assert found is not None
    caveats = merged(notes, found.outcome.caveats, judge_caveats(cloud, cloud.caveats))
    status: Final = "undecided" if notes else "no_regret"
    return CounterexampleReport(status, policy.name, cloud, None, caveats)


def _shrunk(
    whole: PolicyComparison, objective: str, budget: Budget, notes: list[Caveat]
) -> CounterexampleReport:
    shrinker = Shrinker(whole, objective, budget.timetable(shrinking=4, blaming=1)["shrinking"])
    minimal, lost = shrinker.run(), shrinker.smallest
    if lost.policy.nova_config:
        if lost.policy.extra_weighers:
            notes.append(Caveat("the nova.conf lines leave out the policy's own weighers"))
        lost, changed = without_auto(lost, objective, budget, notes)
        if minimal and not changed:
            lost, changed = as_booted(lost, objective, budget, notes)
        if changed:
            return replace(_shrunk(lost, objective, budget, notes), original=whole.cloud)
    status: Final = "minimal" if minimal else "unfinished"
    loss, caveats = _loss(lost, objective, budget), merged(notes, lost.outcome.caveats)
    return CounterexampleReport(status, lost.policy.name, whole.cloud, loss, caveats)


def _loss(lost: PolicyComparison, objective: str, budget: Budget) -> Counterexample:
    search, config = TurningPointSearch(lost, objective, budget), lost.policy.nova_config
    try:
        turning_point = blame(lost, search.run(), search.better, budget.seed)
    except OutOfTimeError:
        turning_point = None
    return Counterexample(
        lost.cloud,
        objective,
        lost.outcome.objectives[objective].value or 0,
        plain(getattr(check(lost.cloud, search.better), objective)),
        search.optimal,
        lost.outcome,
        search.better,
        turning_point,
        conf_text(config) if config else None,
    )
