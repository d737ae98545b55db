"""Replays each policy, solves for the optimum under its filters, and takes the distance."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import inf

from instances.formats.caveats import EVERY_FIGURE, Caveat, doubt_of, merged
from instances.formats.doubt import Doubt
from instances.formats.result import Interval, Objective, Placement, Result
from instances.model.cloud import Cloud
from instances.model.guests import Request
from instances.model.over_time import with_peak_hosts
from instances.model.rules import Rules
from planner.questions.regret.answer import PolicyReport, Regret, ShuffleRun, caveats_of
from planner.questions.regret.optimum import distance, find_optimum, loss_of
from planner.questions.regret.refusals import flavor_refusals, large_guests_refused
from planner.questions.regret.shuffles import replay_shuffles, summary
from planner.questions.replay import (
    GRACE_SECONDS,
    arrivals,
    figures_of,
    is_small,
    simulate,
    simulate_in_step,
)
from planner.workers.pool import WorkerPool
from solvers import Budget, Policy, StrandedFinder, has_time, largest, place_all, repack

_SHARE_FOR_REPLAYS = 0.75
# These steps cannot stop before this many passes over the cloud. Repacking leaves time to solve.
_PASSES_TO_REPLAY, _PASSES_TO_REPACK = 3, 5
_STRANDED_UNKNOWN = Caveat("no time was left to count stranded resources")
_ONE_ORDER = Caveat(
    "no two requests arrive together, so the shuffles vary only random choices, not the order"
)


@dataclass(eq=False)
class _Run:
    """What one policy did."""

    policy: Policy
    outcome: Result
    shuffles: Sequence[ShuffleRun]

    @cached_property
    def valid(self) -> tuple[Placement, ...]:
        return self.outcome.valid_placements

    @cached_property
    def loss(self) -> tuple[float, ...]:
        return loss_of(figures_of(self.outcome))


def measure_regret(
    cloud: Cloud,
    policies: Sequence[Policy],
    budget: Budget,
    shuffles: int = 0,
    whole: bool = False,
    pool: WorkerPool | None = None,
    extras: int = 0,
) -> Regret:
    """If time runs out in the replays, the answer is about the arrivals that they reached.

    With `whole`, the replays ignore the time limit, so that answers can be compared. The last
    `extras` policies are replayed after the others, and are left out unless they finish.
    """
    for_replays = budget.part(_SHARE_FOR_REPLAYS, least=inf if whole else GRACE_SECONDS)
    replayed, runs = _replay(cloud, policies, extras, shuffles, for_replays, pool or WorkerPool())
    # Equal rules leave different facts open if only one comes from the cloud's own nova.conf.
    by_rules: dict[tuple[Rules, Doubt], list[_Run]] = {}
    for run in runs:
        rules = run.policy.rules.on(replayed)
        by_rules.setdefault((rules, doubt_of(rules.unapplied(replayed))), []).append(run)
    reports: dict[_Run, PolicyReport] = {}
    for ((rules, _), alike), turn in budget.each(by_rules.items()):
        reports.update(_compare(replayed.under(rules), alike, turn, whole or is_small(cloud)))
    entries = tuple(replace(reports[r], rank=1 + sum(o.loss < r.loss for o in runs)) for r in runs)
    skipped = tuple(policy.name for policy in policies[len(runs) :])
    reached, total = len(replayed.requests), len(cloud.requests)
    cuts = _time_caveats(reached, total, skipped, len(runs[0].shuffles), shuffles, extras)
    return Regret(replayed, entries, merged(cuts, caveats_of(entries)), total - reached, skipped)


def _replay(
    cloud: Cloud,
    policies: Sequence[Policy],
    extras: int,
    shuffles: int,
    budget: Budget,
    pool: WorkerPool,
) -> tuple[Cloud, list[_Run]]:
    """The cloud with only the requests that were reached, and the runs of those that started."""
    in_step = len(policies) - (0 if is_small(cloud) else extras)
    outcomes = simulate_in_step(cloud, policies[:in_step], budget)
    for policy in policies[in_step:]:
        if not budget.remaining or not has_time(budget, cloud, _PASSES_TO_REPLAY):
            break
        if (outcome := simulate(cloud, policy, budget.seed, budget)).undecided:
            break
        outcomes.append(outcome)
    reached = {p.request for p in outcomes[0].placements} | {
        r.request for r in outcomes[0].rejected
    }
    if len(reached) < len(cloud.requests):
        cloud, shuffles = cloud.with_requests(r for r in cloud.requests if r.name in reached), 0
    outcomes = [with_peak_hosts(cloud, outcome) for outcome in outcomes]
    if shuffles and len({request.arrive for request in cloud.requests}) == len(cloud.requests):
        outcomes = [replace(found, caveats=(*found.caveats, _ONE_ORDER)) for found in outcomes]
    shuffled = replay_shuffles(cloud, policies[: len(outcomes)], shuffles, budget, pool)
    return cloud, list(map(_Run, policies, outcomes, shuffled))


def _time_caveats(
    reached: int, total: int, skipped: Sequence[str], shuffled: int, shuffles: int, extras: int
) -> Iterator[Caveat]:
    if reached < total:
        text = f"every figure is about the first {reached:,} of {total:,} arrivals"
        yield Caveat(f"the replays were cut short, so {text}", EVERY_FIGURE)
    if skipped:
        text = f"no time was left to replay {', '.join(skipped)}"
        yield Caveat(text, EVERY_FIGURE) if len(skipped) > extras else Caveat(text)
    if shuffled < shuffles:
        yield Caveat(f"there was time for only {shuffled:,} of {shuffles:,} shuffles")


def _compare(
    cloud: Cloud, runs: Sequence[_Run], budget: Budget, always: bool
) -> Iterator[tuple[_Run, PolicyReport]]:
    """Compare policies that have the same rules with their optimum.

    Each step first compiles the cloud, which cannot be stopped. So a step whose time is up is
    left out, unless `always` is set.
    """
    # Without requests, every flavor is taken to be in demand.
    asked = cloud if cloud.requests else cloud.with_requests(cloud.usual_guests())
    finder = (
        StrandedFinder(asked.under(runs[0].policy.rules)) if always or budget.remaining else None
    )
    stranded = {
        r: finder.stranded(r.valid) for r in runs if finder and (always or budget.remaining)
    }
    times = budget.timetable(repacking=45, optimum=39, prefix=16)
    least, starts = _repackings(cloud, runs, times["repacking"], always)
    leader = min(runs, key=lambda run: run.loss)
    figures, starts = figures_of(leader.outcome), [leader.valid, *starts]
    optimum = with_peak_hosts(cloud, find_optimum(cloud, figures, starts, times["optimum"], always))
    order, best = arrivals(cloud), optimum.objectives["admitted"]
    prefixes = {run: _placed_prefix(order, run.valid) for run in runs}
    known = max(*prefixes.values(), _placed_prefix(order, optimum.placements))
    longest = largest(
        known, len(order), lambda n, t: place_all(cloud, order[:n], t).all_fit, times["prefix"]
    )
    for run, prefix in prefixes.items():
        outcome, figures = run.outcome, figures_of(run.outcome)
        if run not in stranded:
            outcome = replace(outcome, caveats=(*outcome.caveats, _STRANDED_UNKNOWN))
        targets = {"admitted": best, **_tightened(least[run], run, optimum)}
        regret = {name: distance(name, figures[name], target) for name, target in targets.items()}
        lost = [distance("admitted", each.objectives["admitted"], best) for each in run.shuffles]
        if doubt := doubt_of((*outcome.caveats, *optimum.caveats)):
            # With a fact missing, the replay may be wrong either way, so no regret is proven.
            most = figures | {"admitted": best.bound or 0}
            regret = {name: Interval(0, high) for name, high in most.items()}
            lost = [regret["admitted"]]
        possible = doubt.best(*longest, len(order))
        report = PolicyReport(
            policy=run.policy.name,
            rank=0,
            outcome=outcome,
            optimum=optimum,
            regret=regret,
            first_rejection=order[prefix].name if prefix < len(order) else None,
            placed_prefix=prefix,
            longest_prefix=Interval(possible.low, possible.high or 0),
            stranded=stranded.get(run, ()),
            refusals=flavor_refusals(cloud, run.valid, optimum.placements),
            large_guests_refused=large_guests_refused(cloud, run.valid, optimum.placements),
            shuffles=summary(run.shuffles, lost) if run.shuffles else None,
        )
        yield run, report


def _repackings(
    cloud: Cloud, runs: Sequence[_Run], budget: Budget, always: bool
) -> tuple[dict[_Run, dict[str, Objective]], list[tuple[Placement, ...]]]:
    """The least soft misses and host cost for each run's guests, and the best run's repackings.

    Runs with the same requests and soft misses share one repacking, of the cheapest run.
    """
    alike: dict[tuple[frozenset[str], float], list[_Run]] = {}
    for run in sorted(runs, key=lambda run: run.loss):
        alike.setdefault((frozenset(p.request for p in run.valid), run.loss[1]), []).append(run)
    least: dict[_Run, dict[str, Objective]] = {}
    packings: list[tuple[Placement, ...]] = []
    # The best run comes last, so that it gets the time that the others leave.
    for group, turn in budget.each(list(alike.values())[::-1]):
        misses, cost = (Objective(figure, 0) for figure in group[0].loss[1:])
        packings = []
        if always or (budget.remaining and has_time(budget, cloud, _PASSES_TO_REPACK)):
            found = repack(cloud, group[0].valid, turn)
            misses, cost, packings = found.soft_misses, found.host_cost, list(found.packings)
        least |= {run: {"soft_misses": misses, "host_cost": cost} for run in group}
    return least, packings


def _placed_prefix(order: Sequence[Request], placements: Sequence[Placement]) -> int:
    placed = {placement.request for placement in placements}
    return next((n for n, request in enumerate(order) if request.name not in placed), len(order))


def _tightened(
    least: Mapping[str, Objective], run: _Run, optimum: Result
) -> Mapping[str, Objective]:
    """An optimum that holds the policy's very requests may have packed them better."""
    same = {p.request for p in optimum.placements} == {p.request for p in run.valid}
    solved = figures_of(optimum)
    if not same or solved["soft_misses"] > figures_of(run.outcome)["soft_misses"]:
        return least
    return {n: replace(own, value=min(own.value or 0, solved[n])) for n, own in least.items()}
