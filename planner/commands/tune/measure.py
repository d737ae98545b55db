"""Finds cures on some arrivals, and judges them on the others."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from instances.formats.caveats import EVERY_FIGURE, Caveat, merged
from instances.formats.result import Result
from instances.model.cloud import Cloud
from instances.model.relevance import judge_caveats
from planner.commands.tune.cures import Cure
from planner.commands.tune.held_out import HeldOut, Judged, Replays
from planner.commands.tune.load_check import LoadChecker
from planner.commands.tune.objections import Checked, check_risks
from planner.commands.tune.replays import Replayer, ReplaySummary
from planner.commands.tune.report import FEWEST_PAIRS, HeldOutFigures, PairedTest, TuningReport
from planner.commands.tune.risk import ComparedSide, RiskFinder
from planner.commands.tune.search import Tuner
from planner.commands.tune.searches import CureSearches, Effort
from planner.commands.tune.space import Space
from planner.commands.tune.split import Split
from planner.questions.regret.optimum import find_optimum, loss_of
from planner.questions.replay import GRACE_SECONDS, OBJECTIVES, figures_of, is_small
from planner.workers.pool import WorkerPool
from solvers import Budget

_SHARE_FOR_THE_PRESENT = 0.3  # With more, no time would be left to replay any cure as often.
_SHARE_FOR_THE_OPTIMUM = 0.1
_SHARE_FOR_JUDGING, _SHARE_FOR_RISKS = 0.4, 0.15  # The searches get the rest of what is then left.
_SECONDS_TO_REPORT = 2


def measure_tuning(
    whole: Cloud, space: Space, split: Split, effort: Effort, pool: WorkerPool, budget: Budget
) -> TuningReport:
    budget = budget.part(least=budget.remaining - _SECONDS_TO_REPORT, share=0.9)
    replayer, present = Replayer(pool, budget), space.cure(space.present)
    held_out = HeldOut(present, split, replayer, budget.part(_SHARE_FOR_THE_PRESENT))
    checker = LoadChecker(whole, space, budget)
    cloud, before = split.held_out[0].under(space.policy.rules), held_out.present
    optimum = _optimum(cloud, before, budget.part(_SHARE_FOR_THE_OPTIMUM))
    ranks = OBJECTIVES[:1] if split.periods else _ranks(cloud, before, optimum)
    # The earlier half may have no rejections to learn from, so there the lower ranks break ties.
    objectives = OBJECTIVES if split.periods else ranks
    tuner = Tuner(space, split, objectives, replayer, checker, budget.seed)
    bound = optimum.objectives["admitted"].bound or 0
    loses = any(replay.figures["admitted"] < bound for replay in before)
    for_judging, each = _SHARE_FOR_JUDGING * budget.remaining, replayer.seconds_for(1)
    searches = CureSearches(whole, space, split, effort, loses, for_judging / each if each else 0)
    # The cures are replayed as often as the present settings, and the weighers more slowly.
    judging = replayer.seconds_for(len(before)) * searches.replays_to_judge
    kept_back = min(judging + 4 * checker.seconds_each, for_judging)
    searching = budget.part(most=(1 - _SHARE_FOR_RISKS) * budget.remaining - kept_back)
    cures = searches.run(tuner, replayer, searching)
    # If judging is slow, it still leaves the risks their part of the rest.
    judging_share = _SHARE_FOR_JUDGING / (_SHARE_FOR_JUDGING + _SHARE_FOR_RISKS)
    judged = held_out.judge(cures, ranks, budget.part(judging_share))

    best_known = _best_known(optimum, [*before, *(r for one in judged for r in one.replays)], ranks)
    target = replace(optimum.objectives[ranks[-1]], value=best_known.figures[ranks[-1]])
    present_risk, optimum_risk, checked = None, None, list[Checked]()
    if before:
        with_grace = replace(budget, time_limit=budget.time_limit + GRACE_SECONDS)
        finder = RiskFinder(cloud, pool, with_grace)
        side = ComparedSide(present, [replay.valid for replay in before])
        present_risk, checked = check_risks(side, judged, finder, checker, budget)
        [optimum_risk] = finder.risks([ComparedSide(present, [best_known.valid])])
    candidates = [one.candidate(ranks[-1], target, effort.max_changes) for one in checked]

    def simplest(among: Iterable[Judged]) -> int | None:
        found = held_out.simplest(list(among), ranks)
        return judged.index(found) if found else None

    sound = [one for one, seen in zip(judged, candidates, strict=True) if not seen.objection]
    advice = simplest(sound)
    pasted = simplest(one for one in sound if one.cure.kind != "weigher")
    weighers = [one for one in judged if one.cure.kind == "weigher"]
    sound_weighers = [one for one in sound if one.cure.kind == "weigher"]
    shown = candidates[advice or 0] if candidates else None
    figures = HeldOutFigures.of([replay.figures for replay in before], ranks[-1], target)
    replays = before if advice is None else judged[advice].replays
    unjudged = [cure for cure in cures if all(one.cure is not cure for one in judged)]
    caveats = [*space.caveats(), *split.caveats, *searches.caveats]
    caveats += _time_caveats(split, len(before), judged, unjudged)
    risks = present_risk, optimum_risk, *(one.risk for one in checked)
    if any(risk and risk.losses_not_survived is None for risk in risks):
        caveats.append(Caveat("some of the risks are unknown, since time ran out"))
    of_replays = judge_caveats(cloud, replays[0].caveats if replays else cloud.caveats)
    unchecked = any(candidate.objection == "unchecked" for candidate in candidates)
    return TuningReport(
        name=cloud.name,
        policy=space.policy.name,
        objective=ranks[-1],
        improved=advice is not None,
        changes=shown.cure.changes if shown else {},
        lines=(present if pasted is None else judged[pasted].cure).lines,
        tuned=(present if advice is None else judged[advice].cure).policy,
        optimum=target,
        before=figures,
        after=shown.figures if shown else figures,
        test=shown.test if shown else PairedTest.of([]),
        split="time" if split.periods else "order",
        trials=tuner.trials,
        training_orders=len(split.training),
        complete=len(before) == len(split.held_out)
        and not (unjudged or unchecked or budget.stopped),
        caveats=merged(caveats, of_replays, optimum.caveats, checker.caveats()),
        tried_a_change=tuner.tried_a_change or bool(judged),
        candidates=tuple(candidates),
        advice=advice,
        stock_advice=simplest(one for one in sound if not one.cure.is_proposal),
        without_weigher=pasted,
        best_weigher=simplest(sound_weighers or weighers),
        present_risk=present_risk,
        optimum_risk=optimum_risk,
        load=checker.report([one.load for one in checked]),
    )


def _time_caveats(
    split: Split, orders: int, judged: Sequence[Judged], unjudged: Sequence[Cure]
) -> Iterator[Caveat]:
    if orders < len(split.held_out):
        done = f"{orders:,} of {len(split.held_out):,}"
        yield Caveat(f"there was time for only {done} held-out replays", EVERY_FIGURE)
    for one in judged:
        if len(one.replays) < orders:
            done = f"{len(one.replays):,} of the {orders:,} held-out orders"
            yield Caveat(f"there was time to judge the {one.cure.name} on only {done}")
    for cure in unjudged:
        named = ", ".join(f"{name} = {new['after']}" for name, new in cure.changes.items())
        what = named if cure.kind == "multipliers" else f"the {cure.name}"
        yield Caveat(f"no time was left to judge {what}")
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


def _best_known(optimum: Result, replays: Replays, ranks: Sequence[str]) -> ReplaySummary:
    """A replay may have beaten a solve that ran out of time."""
    solved = ReplaySummary(figures_of(optimum), optimum.valid_placements, ())
    return min([solved, *replays], key=lambda found: loss_of(found.figures, ranks))
