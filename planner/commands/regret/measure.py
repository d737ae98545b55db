"""Replays each policy, solves for the optimum under its filters, and takes the distance."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from math import inf
from statistics import median

from instances.formats.caveats import EVERY_FIGURE, Caveat, Figure, doubt_of, merged
from instances.formats.doubt import Doubt
from instances.formats.fields import exact, plain
from instances.formats.result import Interval, Objective, Placement, Rejection, Result
from instances.model.cloud import Cloud
from instances.model.guests import Request
from instances.model.names import some_of
from instances.model.over_time import with_peak_hosts
from instances.model.rules import Rules
from planner.commands.regret.refusals import flavor_refusals, large_guests_refused
from planner.commands.regret.replays import (
    GRACE_SECONDS,
    PolicyRun,
    arrivals,
    is_small,
    replay_policies,
)
from planner.commands.regret.report import PolicyReport, RegretReport, ShuffleRun, Shuffles, Spread
from planner.estimates import Estimate
from solvers import (
    Budget,
    Policy,
    Repacking,
    StrandedFinder,
    TaskRunner,
    in_turn,
    largest,
    place_all,
    repack,
    solve,
)

# Each is a share of the time that is left when its step starts. The longest prefix gets the rest.
_SHARE_FOR_REPLAYS, _SHARE_FOR_REPACKING, _SHARE_FOR_THE_OPTIMUM = 0.75, 0.45, 0.7
_UNSOLVED = Caveat(
    "no time was left to search for the optimum, so the best replay stands in for it",
    (Figure.BEST, Figure.BOUND),
)
_STRANDED_UNKNOWN = Caveat("no time was left to count stranded resources")


def measure_regret(
    cloud: Cloud,
    policies: Sequence[Policy],
    budget: Budget,
    shuffles: int = 0,
    whole: bool = False,
    runner: TaskRunner = in_turn,
) -> RegretReport:
    """If time runs out in the replays, the report is about the arrivals that they reached.

    With `whole`, the replays ignore the time limit, so that reports can be compared.
    """
    for_replays = budget.part(_SHARE_FOR_REPLAYS, least=inf if whole else GRACE_SECONDS)
    replayed, runs = replay_policies(cloud, policies, shuffles, for_replays, runner)
    # Equal rules leave different facts open if only one comes from the cloud's own nova.conf.
    by_rules: dict[tuple[Rules, Doubt], list[int]] = {}
    for index, run in enumerate(runs):
        rules = run.policy.rules.on(replayed)
        by_rules.setdefault((rules, doubt_of(rules.unapplied(replayed))), []).append(index)
    scores = [_score(run.outcome) for run in runs]
    reports: dict[int, PolicyReport] = {}
    for (rules, _), indices in by_rules.items():
        share = len(indices) / (len(runs) - len(reports))
        comparison = _Comparison(replayed.under(rules), whole or is_small(cloud))
        measured = comparison.reports([runs[index] for index in indices], budget.part(share))
        for index, report in zip(indices, measured, strict=True):
            reports[index] = replace(report, rank=1 + sum(s < scores[index] for s in scores))
    entries = tuple(reports[index] for index in sorted(reports))
    skipped = tuple(policy.name for policy in policies[len(runs) :])
    cuts = _time_caveats(len(replayed.requests), len(cloud.requests), skipped, runs[0], shuffles)
    caveats = merged(cuts, of_policies({e.policy: e.caveats for e in entries}))
    return RegretReport(
        replayed, entries, caveats, len(cloud.requests) - len(replayed.requests), skipped
    )


def of_policies(caveats: Mapping[str, Sequence[Caveat]]) -> tuple[Caveat, ...]:
    """A missing fact that does not bear on the first policy names those on which it does."""
    first = {c.not_modelled for c in next(iter(caveats.values()), ()) if c.is_missing_fact}

    def told(caveat: Caveat) -> Caveat:
        if not caveat.is_missing_fact or caveat.not_modelled in first:
            return caveat
        names = (name for name, own in caveats.items() if caveat in own)
        return replace(caveat, text=f"{some_of(names)}: {caveat.text}")

    return merged(*(map(told, own) for own in caveats.values()))


def unsolved(cloud: Cloud, achieved: Mapping[str, float]) -> dict[str, Objective]:
    """The objectives of a replay, with the bounds that need no search."""
    total = plain(sum(request.value for request in cloud.requests))
    return {n: Objective(value, total if n == "admitted" else 0) for n, value in achieved.items()}


def _time_caveats(
    replayed: int, total: int, skipped: Sequence[str], run: PolicyRun, shuffles: int
) -> Iterator[Caveat]:
    if replayed < total:
        text = f"every figure is about the first {replayed:,} of {total:,} arrivals"
        yield Caveat(f"the replays were cut short, so {text}", EVERY_FIGURE)
    if skipped:
        yield Caveat(f"no time was left to replay {', '.join(skipped)}", EVERY_FIGURE)
    if len(run.shuffled) < shuffles:
        yield Caveat(f"there was time for only {len(run.shuffled):,} of {shuffles:,} shuffles")


def _score(result: Result) -> tuple[float, ...]:
    """A key that sorts results by their objectives in rank order, the best first."""
    admitted, *rest = (objective.value or 0 for objective in result.objectives.values())
    return -admitted, *rest


class _Comparison:
    """Compares policies that have the same rules with their optimum.

    Each step first compiles the cloud, which cannot be stopped. So a step whose time is up is
    left out, unless `every_step` is set.
    """

    def __init__(self, cloud: Cloud, every_step: bool) -> None:
        self._cloud, self._every_step = cloud, every_step

    def reports(self, runs: list[PolicyRun], budget: Budget) -> Iterator[PolicyReport]:
        cloud = self._cloud
        # Without requests, every flavor is taken to be in demand.
        asked = cloud if cloud.requests else cloud.with_requests(cloud.usual_guests())
        finder = (
            StrandedFinder(asked.under(runs[0].policy.rules)) if self._may_start(budget) else None
        )
        stranded = [
            finder.stranded(run.valid) if finder and self._may_start(budget) else None
            for run in runs
        ]
        repackings = self._repackings(runs, budget.part(_SHARE_FOR_REPACKING))
        leader = min(range(len(runs)), key=lambda index: _score(runs[index].outcome))
        starts = repackings[leader].packings
        optimum = self._optimum(runs[leader], starts, budget.part(_SHARE_FOR_THE_OPTIMUM))
        order, best = arrivals(cloud), optimum.objectives["admitted"]
        prefixes = [_placed_prefix(order, run.valid) for run in runs]
        known = max(*prefixes, _placed_prefix(order, optimum.placements))
        longest = _longest_prefix(cloud, order, known, budget)
        for run, repacking, prefix, idle in zip(runs, repackings, prefixes, stranded, strict=True):
            outcome, repacking = run.outcome, _tightened(repacking, run, optimum)
            if idle is None:
                outcome = replace(outcome, caveats=(*outcome.caveats, _STRANDED_UNKNOWN))
            achieved = outcome.objectives
            regret = {
                "admitted": _distance(achieved["admitted"], best, more_is_better=True),
                "soft_misses": _distance(achieved["soft_misses"], repacking.soft_misses),
                "host_cost": _distance(achieved["host_cost"], repacking.host_cost),
            }
            doubt = doubt_of((*outcome.caveats, *optimum.caveats))
            if doubt:
                regret = _possible_regret(achieved, best)
            yield PolicyReport(
                policy=run.policy.name,
                rank=0,
                outcome=outcome,
                optimum=optimum,
                regret=regret,
                first_rejection=order[prefix].name if prefix < len(order) else None,
                placed_prefix=prefix,
                longest_prefix=_possible_prefix(longest, len(order), doubt),
                stranded=idle or (),
                refusals=flavor_refusals(cloud, run.valid, optimum.placements),
                large_guests_refused=large_guests_refused(cloud, run.valid, optimum.placements),
                shuffles=_shuffles(run.shuffled, best, doubt) if run.shuffled else None,
            )

    def _may_start(self, budget: Budget) -> bool:
        return self._every_step or budget.remaining > 0

    def _unsolved(self, run: PolicyRun) -> dict[str, Objective]:
        return unsolved(self._cloud, {n: o.value or 0 for n, o in run.outcome.objectives.items()})

    def _optimum(
        self, leader: PolicyRun, starts: Sequence[Sequence[Placement]], budget: Budget
    ) -> Result:
        cloud = self._cloud
        if self._may_start(budget):
            return with_peak_hosts(cloud, solve(cloud, budget, starts=[leader.valid, *starts]))
        placed = {placement.request for placement in leader.valid}
        left_out = (request.name for request in cloud.requests if request.name not in placed)
        rejected = tuple(Rejection(name, "capacity", _UNSOLVED.text) for name in left_out)
        objectives = self._unsolved(leader)
        found = Result("feasible", objectives, leader.valid, rejected, caveats=(_UNSOLVED,))
        return with_peak_hosts(cloud, found)

    def _repackings(self, runs: list[PolicyRun], budget: Budget) -> list[Repacking]:
        """Runs with the same requests and soft misses share one repacking, of the cheapest run."""
        keys = [(frozenset(p.request for p in run.valid), _score(run.outcome)[1]) for run in runs]
        best_first = sorted(zip(keys, runs, strict=True), key=lambda pair: _score(pair[1].outcome))
        cheapest, found = dict(reversed(best_first)), {}
        for done, (key, run) in enumerate(cheapest.items()):
            if self._may_start(budget):
                found[key] = repack(self._cloud, run.valid, budget.part(1 / (len(cheapest) - done)))
            else:
                _, misses, cost = self._unsolved(run).values()
                found[key] = Repacking(misses, cost, ())
        return [found[key] for key in keys]


def _placed_prefix(order: Sequence[Request], placements: Sequence[Placement]) -> int:
    placed = {placement.request for placement in placements}
    return next((n for n, request in enumerate(order) if request.name not in placed), len(order))


def _longest_prefix(cloud: Cloud, order: Sequence[Request], known: int, budget: Budget) -> Interval:
    def all_fit(length: int, trial: Budget) -> bool | None:
        return place_all(cloud, order[:length], trial).all_fit

    return Interval(*largest(known, len(order), all_fit, budget))


def _distance(achieved: Objective, best: Objective, more_is_better: bool = False) -> Interval:
    """From what was achieved to the best found, and to the bound."""
    assert achieved.value is not None and best.value is not None and best.bound is not None
    sign = -1 if more_is_better else 1
    gaps = (sign * (exact(achieved.value) - exact(end)) for end in (best.value, best.bound))
    return Interval(*(plain(max(0, gap)) for gap in gaps))


def _possible_regret(achieved: Mapping[str, Objective], best: Objective) -> dict[str, Interval]:
    """With a fact missing, the replay may be wrong either way, so no regret is proven."""
    most = {name: entry.value for name, entry in achieved.items()} | {"admitted": best.bound}
    return {name: Interval(0, high or 0) for name, high in most.items()}


def _possible_prefix(longest: Interval, arrivals: int, doubt: Doubt) -> Interval:
    known = doubt.best(longest.low, longest.high, arrivals)
    return Interval(known.low, known.high or 0)


def _tightened(repacking: Repacking, run: PolicyRun, optimum: Result) -> Repacking:
    """An optimum that holds the policy's very requests may have packed them better."""
    same = {p.request for p in optimum.placements} == {p.request for p in run.valid}
    if not same or _score(optimum)[1] > _score(run.outcome)[1]:
        return repacking

    def better(name: str) -> Objective:
        own: Objective = getattr(repacking, name)
        return replace(own, value=min(own.value or 0, optimum.objectives[name].value or 0))

    return replace(repacking, soft_misses=better("soft_misses"), host_cost=better("host_cost"))


def _shuffles(runs: Sequence[ShuffleRun], best: Objective, doubt: Doubt) -> Shuffles:
    values = {name: [run.objectives[name] for run in runs] for name in runs[0].objectives}
    regrets = [_distance(Objective(n), best, more_is_better=True) for n in values["admitted"]]
    if doubt:
        regrets = [_possible_regret({}, best)["admitted"]]
    objectives = {name: _spread(each) for name, each in values.items()}
    means = {name: Estimate.of(each) for name, each in values.items()}
    ends = {"low": _spread([r.low for r in regrets]), "high": _spread([r.high for r in regrets])}
    return Shuffles(len(runs), objectives, ends, means, list(runs))


def _spread(values: Sequence[float]) -> Spread:
    return Spread(min(values), median(values), max(values))
