"""Replays each policy, solves for the optimum under its filters, and takes the distance."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from os import PathLike

from instances.errors import InputError
from instances.formats.fields import exact, plain
from instances.formats.result import Interval, Objective, Placement, Result
from instances.model.cloud import Cloud
from instances.model.over_time import with_peak_hosts
from instances.model.rules import Rules
from planner.commands.regret.prefix import arrivals, longest_prefix, placed_prefix
from planner.commands.regret.report import PolicyReport, RegretReport, Shuffles, Spread
from planner.commands.regret.shuffles import shuffled, spread
from planner.policies.lookup import PolicySpec, find_policy
from planner.run import run, start_budget, whole_number
from planner.sources import InstanceSource, load
from solvers import Budget, Policy, Progress, Repacking, Survey, repack, simulate, solve

DEFAULT_POLICIES = ("nova", "first-fit", "best-fit", "worst-fit", "dot-product")
MOST_SHUFFLES = 1000
_SHARE_FOR_REPACKING = 0.45
_ONE_ORDER = (
    "no two requests arrive together, so the shuffles vary only random choices, not the order"
)


@dataclass
class _Entry:
    policy: Policy
    outcome: Result
    valid: tuple[Placement, ...]
    reshuffled: list[Mapping[str, Objective]]


def regret(
    instance: InstanceSource,
    policies: PolicySpec | Iterable[PolicySpec] | None = None,
    *,
    time_limit: float = 60,
    workers: int | None = None,
    seed: int = 0,
    shuffles: int = 0,
    on_progress: Callable[[Progress], None] | None = None,
) -> RegretReport:
    """How far each policy falls short of the optimum under its own filters."""

    budget = start_budget(time_limit, workers, seed, on_progress)
    shuffles, chosen = (
        whole_number("the number of shuffles", shuffles, 0, MOST_SHUFFLES),
        _find_policies(policies),
    )
    cloud = load(instance)
    return run(budget, lambda: measure_regret(cloud, chosen, budget, shuffles))


def _find_policies(specs: PolicySpec | Iterable[PolicySpec] | None) -> list[Policy]:
    if specs is None:
        specs = DEFAULT_POLICIES
    elif isinstance(specs, str | PathLike) or not isinstance(specs, Iterable):
        specs = [specs]
    listed = list(specs)
    if not listed:
        raise InputError("give at least one policy")
    return [find_policy(spec) for i, spec in enumerate(listed) if spec not in listed[:i]]


def measure_regret(
    cloud: Cloud, policies: Sequence[Policy], budget: Budget, shuffles: int = 0
) -> RegretReport:
    """Replays always run to their end; the time limit is shared among the solves."""
    entries = [_replay(cloud, policy, shuffles, budget) for policy in policies]
    by_rules: dict[Rules, list[int]] = {}
    for index, policy in enumerate(policies):
        by_rules.setdefault(policy.rules.on(cloud), []).append(index)
    standings = [_standing(entry.outcome) for entry in entries]
    reports: dict[int, PolicyReport] = {}
    for rules, indices in by_rules.items():
        share = len(indices) / (len(entries) - len(reports))
        alike = [entries[index] for index in indices]
        measured = _against_optimum(cloud.under(rules), alike, budget.part(share))
        for index, report in zip(indices, measured, strict=True):
            rank = 1 + sum(other < standings[index] for other in standings)
            reports[index] = replace(report, rank=rank)
    return RegretReport(cloud, tuple(reports[index] for index in sorted(reports)))


def distance(achieved: Objective, best: Objective, more_is_better: bool = False) -> Interval:
    """From what was achieved to the best found, and to the bound."""
    assert achieved.value is not None and best.value is not None and best.bound is not None
    sign = -1 if more_is_better else 1
    gaps = (sign * (exact(achieved.value) - exact(end)) for end in (best.value, best.bound))
    low, high = (plain(max(0, gap)) for gap in gaps)
    return Interval(low, high)


def _replay(cloud: Cloud, policy: Policy, shuffles: int, budget: Budget) -> _Entry:
    outcome, reshuffled = with_peak_hosts(cloud, simulate(cloud, policy, budget.seed)), []
    for turn in range(1, shuffles + 1):
        if budget.stopped:
            break
        if budget.on_progress:
            budget.on_progress(Progress("shuffles", turn, shuffles, policy.name))
        order = shuffled(cloud, budget.seed, turn)
        reshuffled.append(simulate(order, policy, budget.seed + turn).objectives)
    if shuffles and len({request.arrive for request in cloud.requests}) == len(cloud.requests):
        outcome = replace(outcome, warnings=(*outcome.warnings, _ONE_ORDER))
    return _Entry(policy, outcome, outcome.valid_placements, reshuffled)


def _standing(outcome: Result) -> tuple[float, ...]:
    admitted, *rest = (objective.value or 0 for objective in outcome.objectives.values())
    return -admitted, *rest


def _against_optimum(cloud: Cloud, entries: list[_Entry], budget: Budget) -> Iterator[PolicyReport]:
    repackings = _repackings(cloud, entries, budget.part(_SHARE_FOR_REPACKING))
    leader = min(range(len(entries)), key=lambda index: _standing(entries[index].outcome))
    starts = [entries[leader].valid, *repackings[leader].packings]
    optimum = with_peak_hosts(cloud, solve(cloud, budget.part(0.7), starts=starts))
    order = arrivals(cloud)
    prefixes = [placed_prefix(order, entry.valid) for entry in entries]
    longest = longest_prefix(
        cloud, max(*prefixes, placed_prefix(order, optimum.placements)), budget
    )
    survey = Survey(cloud)
    for entry, repacking, prefix in zip(entries, repackings, prefixes, strict=True):
        repacking = _tightened(repacking, entry, optimum)
        achieved, best = entry.outcome.objectives, optimum.objectives["admitted"]
        regret = {
            "admitted": distance(achieved["admitted"], best, more_is_better=True),
            "soft_misses": distance(achieved["soft_misses"], repacking.soft_misses),
            "host_cost": distance(achieved["host_cost"], repacking.host_cost),
        }
        yield PolicyReport(
            policy=entry.policy.name,
            rank=0,
            outcome=entry.outcome,
            optimum=optimum,
            regret=regret,
            first_rejection=order[prefix].name if prefix < len(order) else None,
            placed_prefix=prefix,
            longest_prefix=longest,
            stranded=survey.stranded(entry.valid),
            shuffles=_shuffles(entry.reshuffled, best) if entry.reshuffled else None,
        )


def _repackings(cloud: Cloud, entries: list[_Entry], budget: Budget) -> list[Repacking]:
    """Policies that admit the same requests with as many misses share one, from the cheapest."""
    keys = [
        (frozenset(p.request for p in entry.valid), entry.outcome.objectives["soft_misses"].value)
        for entry in entries
    ]
    best_first = sorted(
        zip(keys, entries, strict=True), key=lambda pair: _standing(pair[1].outcome)
    )
    starts = dict(reversed(best_first))
    found = {}
    for done, (key, entry) in enumerate(starts.items()):
        found[key] = repack(cloud, entry.valid, budget.part(1 / (len(starts) - done)))
    return [found[key] for key in keys]


def _tightened(repacking: Repacking, entry: _Entry, optimum: Result) -> Repacking:
    """An optimum that holds the policy's very requests may have packed them better."""
    same = {p.request for p in optimum.placements} == {p.request for p in entry.valid}
    if not same or _standing(optimum)[1] > _standing(entry.outcome)[1]:
        return repacking

    def better(name: str) -> Objective:
        own: Objective = getattr(repacking, name)
        return replace(own, value=min(own.value or 0, optimum.objectives[name].value or 0))

    return replace(repacking, soft_misses=better("soft_misses"), host_cost=better("host_cost"))


def _shuffles(runs: Sequence[Mapping[str, Objective]], best: Objective) -> Shuffles:
    regrets = [distance(run["admitted"], best, more_is_better=True) for run in runs]
    objectives: dict[str, Spread] = {
        name: spread([run[name].value or 0 for run in runs]) for name in runs[0]
    }
    ends = {"low": spread([r.low for r in regrets]), "high": spread([r.high for r in regrets])}
    return Shuffles(len(runs), objectives, ends)
