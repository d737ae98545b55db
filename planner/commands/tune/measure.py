"""Tunes on some arrivals, and judges the result on the others."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from statistics import fmean

from instances.formats.caveats import EVERY_FIGURE, Caveat, merged
from instances.formats.result import Objective, Result
from instances.model.cloud import Cloud
from instances.model.relevance import judge_caveats
from planner.commands.tune.few_changes import shortlist
from planner.commands.tune.held_out import HeldOut, Judged, Replays, best_first
from planner.commands.tune.load_check import LoadChecker
from planner.commands.tune.replays import Replayer, ReplaySummary
from planner.commands.tune.report import (
    FEWEST_PAIRS,
    HeldOutFigures,
    JudgedChanges,
    Risk,
    TuningReport,
)
from planner.commands.tune.risk import risks
from planner.commands.tune.search import Tuner
from planner.commands.tune.space import Space
from planner.commands.tune.split import Split
from planner.questions.regret.optimum import find_optimum, loss_of
from planner.questions.replay import OBJECTIVES, figures_of, is_small
from planner.workers.pool import WorkerPool
from solvers import Budget


def measure_tuning(
    whole: Cloud,
    space: Space,
    split: Split,
    trials: int,
    max_changes: int | None,
    pool: WorkerPool,
    budget: Budget,
) -> TuningReport:
    replayer = Replayer(pool, budget)
    held_out = HeldOut(space, split, replayer, budget)
    checker = LoadChecker(whole, space, budget)
    cloud, before = split.held_out[0].under(space.policy.rules), held_out.present
    kept_back = replayer.seconds_for(len(before))  # The best candidate is replayed as often.
    kept_back += 2 * checker.seconds_each  # Its load is replayed too, with time to spare.
    # The optimum only scales the regret. The risks take several replays for each listed change.
    in_time = replace(budget, time_limit=budget.time_limit - kept_back)
    optimum_weight, risks_weight = (1, 9) if max_changes else (2, 0)
    times = in_time.timetable(optimum=optimum_weight, search=12, risks=risks_weight)
    optimum = _optimum(cloud, before, times["optimum"])
    ranks = OBJECTIVES[:1] if split.periods else _ranks(cloud, before, optimum)
    # The earlier half may have no rejections to learn from, so there the lower ranks break ties.
    objectives = OBJECTIVES if split.periods else ranks
    tuner = Tuner(space, split, objectives, replayer, checker, budget.seed)
    if max_changes:
        listed = shortlist(tuner, space, max_changes, trials, times["search"])
    else:
        listed = list(filter(space.changes, [tuner.best(trials, times["search"])]))
    judged = [checker.checked(one, budget) for one in held_out.judge(listed, ranks)]
    judged = best_first(sorted(judged, key=lambda one: len(space.changes(one.settings))))
    best = judged[0] if judged else held_out.no_change(ranks)
    unjudged = space.changes(listed[0]) if listed and not judged else {}
    finished = len(best.replays)
    complete = finished == len(split.held_out) and not (unjudged or budget.stopped)
    caveats = [*space.caveats(), *split.caveats, *_time_caveats(split, tuner, finished, unjudged)]
    present_risk, candidates = None, list[JudgedChanges]()
    if max_changes and before:
        sides = [(space.present, before), *((one.settings, one.replays) for one in judged)]
        replayed = [(space.policy_with(settings), found[0].valid) for settings, found in sides]
        present_risk, *others = found_risks = risks(cloud, replayed, pool, budget)
        pairs = zip(judged, others, strict=True)
        candidates = [_candidate(space, one, risk, present_risk) for one, risk in pairs]
        caveats += _risk_caveats(len(listed) - len(judged), found_risks, budget)
    before, after = before[: len(best.replays)], best.replays
    advised, replays = (best.settings, after) if best.improves else (space.present, before)
    target = _best_known(optimum, [*before, *(r for one in judged for r in one.replays)], ranks)
    of_replays = judge_caveats(cloud, replays[0].caveats if replays else cloud.caveats)
    return TuningReport(
        name=cloud.name,
        policy=space.policy.name,
        objective=ranks[-1],
        improved=best.improves,
        changes=space.described(best.settings),
        lines=tuple(space.lines(advised)),
        tuned=space.policy_with(advised),
        optimum=target,
        before=HeldOutFigures.of([replay.figures for replay in before], ranks[-1], target),
        after=HeldOutFigures.of([replay.figures for replay in after], ranks[-1], target),
        test=best.test,
        split="time" if split.periods else "order",
        trials=tuner.trials,
        training_orders=len(split.training),
        complete=complete,
        caveats=merged(caveats, of_replays, optimum.caveats, checker.caveats()),
        tried_a_change=tuner.tried_a_change,
        candidates=tuple(candidates),
        present_risk=present_risk,
        load=checker.report(judged),
    )


def _candidate(space: Space, judged: Judged, risk: Risk, present: Risk) -> JudgedChanges:
    old, new, replays = present.losses_not_survived, risk.losses_not_survived, judged.replays
    return JudgedChanges(
        space.described(judged.settings),
        {name: fmean(replay.figures[name] for replay in replays) for name in replays[0].figures},
        judged.test,
        risk,
        None if old is None or new is None else tuple(host for host in new if host not in old),
    )


def _risk_caveats(unjudged: int, found: Sequence[Risk], budget: Budget) -> Iterator[Caveat]:
    if unjudged:
        yield Caveat(f"no time was left to judge {unjudged:,} of the best changes")
    if any(None in (risk.fleet_hosts, risk.losses_not_survived) for risk in found):
        cause = "no number of clones serves every request" if budget.remaining else "time ran out"
        yield Caveat(f"some of the risks are unknown, since {cause}")


def _time_caveats(
    split: Split, tuner: Tuner, judged: int, unjudged: Mapping[str, object]
) -> Iterator[Caveat]:
    if tuner.cut_short:
        yield Caveat(f"the time limit cut the search short, after {tuner.trials:,} trials")
    if unjudged:
        named = ", ".join(f"{name} = {value}" for name, value in unjudged.items())
        yield Caveat(f"no time was left to judge the best candidate so far: {named}")
    elif judged < len(split.held_out):
        done = f"{judged:,} of {len(split.held_out):,}"
        yield Caveat(f"there was time for only {done} held-out replays", EVERY_FIGURE)
    if 0 < len(split.periods) < FEWEST_PAIRS:
        yield Caveat("too few requests are held out to tell any gain from noise")


def _optimum(cloud: Cloud, replays: Replays, budget: Budget) -> Result:
    budget.announce("solving for the optimum")
    empty = ReplaySummary(dict.fromkeys(OBJECTIVES, 0), (), ())
    start = min(replays, key=lambda replay: loss_of(replay.figures), default=empty)
    quiet = replace(budget, on_progress=None)
    return find_optimum(cloud, start.figures, [start.valid], quiet, is_small(cloud))


def _ranks(cloud: Cloud, before: Replays, optimum: Result) -> tuple[str, ...]:
    """The objectives down to the one to tune. Lower ones compare only where all is admitted."""
    if not before or any(len(replay.valid) < len(cloud.requests) for replay in before):
        return OBJECTIVES[:1]
    fewest = optimum.objectives["soft_misses"].value
    return OBJECTIVES[: 3 if all(r.figures["soft_misses"] == fewest for r in before) else 2]


def _best_known(optimum: Result, replays: Replays, ranks: Sequence[str]) -> Objective:
    """A replay may have beaten a solve that ran out of time."""
    solved = figures_of(optimum)
    best = min([solved, *(r.figures for r in replays)], key=lambda found: loss_of(found, ranks))
    return replace(optimum.objectives[ranks[-1]], value=best[ranks[-1]])
