"""Optuna's search, a final among its best trials, and the dropping of idle changes."""

from collections.abc import Callable, Mapping, Sequence
from statistics import fmean

import optuna

from planner.commands.tune.replays import replay_all
from planner.commands.tune.space import Settings, Space
from planner.commands.tune.split import Split
from planner.workers.pool import Pool
from solvers import Budget

Loss = tuple[float, ...]

_AT_ONCE = 4  # not the number of workers, or the answer would depend on the machine
_FINALISTS = 4
_SHARE_FOR_TRIALS = 0.6
_IDLE_SHARE_OF_GAIN = 0.05
_RANK_STEP = 1e6


def loss_of(figures: Mapping[str, float], objectives: Sequence[str]) -> Loss:
    return tuple(-figures[name] if name == "admitted" else figures[name] for name in objectives)


class Tuner:
    """It never replays a held-out order."""

    def __init__(
        self, space: Space, split: Split, objectives: Sequence[str], pool: Pool, seed: int
    ) -> None:
        self._space, self._objectives, self._pool, self._seed = space, objectives, pool, seed
        self._orders, self._in_a_trial = split.training, split.in_a_trial
        self._known: dict[tuple[tuple[object, ...], int], Loss] = {}
        self.trials = 0
        self.cut_short = False

    def best(self, trials: int, budget: Budget, tell: Callable[[str], None]) -> Settings:
        ranked = self._explore(trials, budget.part(_SHARE_FOR_TRIALS), tell)
        if not ranked or self._out_of(budget):
            return ranked[0] if ranked else self._space.present
        tell("replaying the best trials on more orders")
        finalists = [self._space.present, *ranked[:_FINALISTS]]
        losses = self._losses(finalists, len(self._orders))
        tell("dropping changes that do not matter")
        return self._pruned(finalists[losses.index(min(losses))], losses[0], min(losses), budget)

    def _explore(self, trials: int, budget: Budget, tell: Callable[[str], None]) -> list[Settings]:
        """The settings tried, best first."""
        study, ladders = self._seeded_study(), self._space.ladders
        tried: dict[tuple[object, ...], tuple[Loss, Settings]] = {}
        while self.trials < trials and not self._out_of(budget):
            tell(f"trial {self.trials + 1:,} of {trials:,}")
            asked = []
            for _ in range(min(_AT_ONCE, trials - self.trials)):
                trial = study.ask()
                settings = {n: v[trial.suggest_int(n, 0, len(v) - 1)] for n, v in ladders.items()}
                self.trials += 1
                if self._space.allows(settings):
                    asked.append((trial, settings))
                else:
                    study.tell(trial, state=optuna.trial.TrialState.PRUNED)
            losses = self._losses([settings for _, settings in asked], self._in_a_trial)
            for (trial, settings), loss in zip(asked, losses, strict=True):
                study.tell(trial, sum(part / _RANK_STEP**rank for rank, part in enumerate(loss)))
                tried[tuple(settings.values())] = loss, settings
        return [settings for _, settings in sorted(tried.values(), key=lambda pair: pair[0])]

    def _seeded_study(self) -> optuna.Study:
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=self._seed))
        space = self._space
        for hunch in ({}, *space.hunches):
            steps = {n: v.index(hunch.get(n, space.present[n])) for n, v in space.ladders.items()}
            study.enqueue_trial(steps, skip_if_exists=True)
        return study

    def _pruned(self, best: Settings, before: Loss, after: Loss, budget: Budget) -> Settings:
        """Undo changes, the idlest first, while nearly all of the gain is kept."""
        *above, last = after
        tolerated = (*above, last + _IDLE_SHARE_OF_GAIN * max(0, before[-1] - last))
        present = self._space.present
        while not self._out_of(budget):
            undone = [{**best, name: present[name]} for name in self._space.changes(best)]
            simpler = list(filter(self._space.allows, undone))
            losses = self._losses(simpler, len(self._orders))
            if not losses or min(losses) > tolerated:
                break
            best = simpler[losses.index(min(losses))]
        return best

    def _losses(self, candidates: Sequence[Settings], orders: int) -> list[Loss]:
        """Each one's mean over the first so many training orders."""
        keys = [tuple(settings.values()) for settings in candidates]
        jobs = {
            (key, turn): (self._orders[turn], self._space.policy_with(settings), self._seed + turn)
            for key, settings in zip(keys, candidates, strict=True)
            for turn in range(orders)
            if (key, turn) not in self._known
        }
        for job, replay in zip(jobs, replay_all(self._pool, list(jobs.values())), strict=True):
            self._known[job] = loss_of(replay.figures, self._objectives)
        runs = ([self._known[key, turn] for turn in range(orders)] for key in keys)
        return [tuple(map(fmean, zip(*losses, strict=True))) for losses in runs]

    def _out_of(self, budget: Budget) -> bool:
        self.cut_short |= not budget.remaining
        return not budget.remaining
