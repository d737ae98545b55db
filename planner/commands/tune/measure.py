"""Tunes on some arrivals, and judges the winner once on the others."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from instances.formats.result import Objective, Result
from instances.model.cloud import Cloud
from planner.commands.tune.replays import Replay, replay_all
from planner.commands.tune.report import PairedTest, Score, TuningReport
from planner.commands.tune.search import Tuner, loss_of
from planner.commands.tune.space import Space
from planner.commands.tune.split import Split
from planner.run import run
from planner.workers.pool import Pool
from solvers import Budget, Policy, solve

_OBJECTIVES = "admitted", "soft_misses", "host_cost"
_SHARE_FOR_THE_OPTIMUM = 0.15
_FEWEST_FOR_A_VERDICT = 5


def measure_tuning(
    space: Space, split: Split, trials: int, pool: Pool, budget: Budget, tell: Callable[[str], None]
) -> TuningReport:
    def held_out(policy: Policy) -> list[Replay]:
        tell("replaying the held-out arrivals")
        first = budget.seed + len(split.training)
        return replay_all(pool, [(c, policy, seed) for seed, c in enumerate(split.held_out, first)])

    started = time.monotonic()
    before = held_out(space.policy)
    budget = replace(budget, time_limit=budget.time_limit - (time.monotonic() - started))
    tell("solving for the optimum")
    cloud = split.held_out[0].under(space.policy.rules)
    optimum = _optimum(cloud, before, budget.part(_SHARE_FOR_THE_OPTIMUM))
    ranks = _OBJECTIVES[:1] if split.periods else _ranks(cloud, before, optimum)
    # The earlier half may have no rejections to learn from, so there the lower ranks break ties.
    tuner = Tuner(space, split, _OBJECTIVES if split.periods else ranks, pool, budget.seed)
    best = tuner.best(trials, budget, tell)
    changes = space.changes(best)
    after = held_out(space.policy_with(best)) if changes else before
    test = PairedTest.of(list(_gains(split, before, after, ranks)))
    improved = test.passed and _total_loss(after, ranks) <= _total_loss(before, ranks)
    advised, replays = (best, after) if improved else (space.present, before)
    target = _best_known(optimum, [*before, *after], ranks)
    warnings = [*space.warnings(), *split.warnings, *replays[0].warnings, *optimum.warnings]
    if tuner.cut_short:
        warnings.append(f"the time limit cut the search short, after {tuner.trials:,} trials")
    if 0 < len(split.periods) < _FEWEST_FOR_A_VERDICT:
        warnings.append("too few requests are held out to tell any gain from noise")
    return TuningReport(
        name=cloud.name,
        policy=space.policy.name,
        objective=ranks[-1],
        improved=improved,
        changes={n: {"before": space.present[n], "after": value} for n, value in changes.items()},
        lines=tuple(space.lines(advised)),
        tuned=space.policy_with(advised),
        optimum=target,
        before=Score.of([replay.figures for replay in before], ranks[-1], target),
        after=Score.of([replay.figures for replay in after], ranks[-1], target),
        test=test,
        split="time" if split.periods else "order",
        trials=tuner.trials,
        training_orders=len(split.training),
        warnings=tuple(dict.fromkeys(warnings)),
        not_modelled=tuple(dict.fromkeys((*replays[0].not_modelled, *optimum.not_modelled))),
    )


def _total_loss(replays: Sequence[Replay], ranks: Sequence[str]) -> tuple[float, ...]:
    return loss_of({name: sum(r.figures[name] for r in replays) for name in ranks}, ranks)


def _optimum(cloud: Cloud, replays: Sequence[Replay], budget: Budget) -> Result:
    start = min(replays, key=lambda replay: loss_of(replay.figures, _OBJECTIVES))
    return run(budget, lambda: solve(cloud, budget, starts=[start.valid]))


def _ranks(cloud: Cloud, before: Sequence[Replay], optimum: Result) -> tuple[str, ...]:
    """The objectives down to the one to tune. Lower ones compare only where all is admitted."""
    if any(len(replay.valid) < len(cloud.requests) for replay in before):
        return _OBJECTIVES[:1]
    fewest = optimum.objectives["soft_misses"].value
    return _OBJECTIVES[: 3 if all(r.figures["soft_misses"] == fewest for r in before) else 2]


def _best_known(optimum: Result, replays: Sequence[Replay], ranks: Sequence[str]) -> Objective:
    """A replay may have beaten a solve that ran out of time."""
    solved = {name: objective.value or 0 for name, objective in optimum.objectives.items()}
    best = min(solved, *(r.figures for r in replays), key=lambda found: loss_of(found, ranks))
    return replace(optimum.objectives[ranks[-1]], value=best[ranks[-1]])


def _gains(
    split: Split, before: Sequence[Replay], after: Sequence[Replay], ranks: Sequence[str]
) -> Iterator[float]:
    """By period, or by order in the highest objective that differs."""
    if split.periods:
        named = split.held_out[0].request_named
        old, new = ({p.request for p in side[0].valid} for side in (before, after))
        for period in split.periods:
            yield float(sum(named[n].value * ((n in new) - (n in old)) for n in period))
        return
    for pair in zip(before, after, strict=True):
        losses = zip(*(loss_of(replay.figures, ranks) for replay in pair), strict=True)
        yield next((was - now for was, now in losses if was != now), 0)
