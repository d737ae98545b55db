"""Optuna's search, a final among its best trials, and the dropping of idle changes."""

from collections.abc import Sequence
from statistics import fmean

import optuna

from planner.commands.tune.load_check import LoadChecker
from planner.commands.tune.replays import Replayer, ReplayJob
from planner.commands.tune.space import Settings, Space
from planner.commands.tune.split import Split
from planner.questions.regret.optimum import Loss, loss_of
from solvers import Budget

_AT_ONCE = 4  # It is not the number of workers, or the answer would depend on the machine.
_FINALISTS = 4  # A trial sees few orders, so the best one is often only lucky.
_IDLE_SHARE_OF_GAIN = 0.05  # This share of the gain is given up for fewer changes.
_RANK_STEP = 1e6  # Optuna takes one number, in which each objective outweighs the next by this.


class Tuner:
    """The search for the best settings. It never replays a held-out order."""

    def __init__(
        self,
        space: Space,
        split: Split,
        objectives: Sequence[str],
        replayer: Replayer,
        checker: LoadChecker,
        seed: int,
    ) -> None:
        self.checker = checker
        self._space, self._objectives, self._seed = space, objectives, seed
        self._replayer, self._orders, self._in_a_trial = replayer, split.training, split.in_a_trial
        self._known: dict[tuple[tuple[object, ...], int], Loss] = {}
        self.trials = 0
        self.cut_short = False

    def best(self, trials: int, budget: Budget) -> Settings:
        # The finalists need no replays of their own where a trial sees every order.
        later = 2 if len(self._orders) > self._in_a_trial else 1
        ranked = self._explore(trials, budget.timetable(trials=3, finalists=later)["trials"])
        if not (ranked := self.checker.first_safe(ranked, _FINALISTS, budget.part(0.5))):
            return self._space.present
        budget.announce("replaying the best trials on more orders")
        finalists = [self._space.present, *ranked]
        if (losses := self._losses(finalists, len(self._orders), budget)) is None:
            return ranked[0]
        budget.announce("dropping changes that do not matter")
        return self._pruned(finalists[losses.index(min(losses))], losses[0], min(losses), budget)

    @property
    def tried_a_change(self) -> bool:
        return any(key != tuple(self._space.present.values()) for key, _ in self._known)

    def ranked(self, candidates: Sequence[Settings], budget: Budget) -> list[Settings]:
        """Those for which there is time, each as one trial, best first."""
        losses: list[Loss] = []
        while (done := len(losses)) < len(candidates):
            budget.announce(f"change {done + 1:,} of {len(candidates):,}")
            # The first batch is short: it also replays the present settings, and sets the pace.
            batch = [self._space.present, *candidates[done : done + (_AT_ONCE if done else 1)]]
            if (found := self._losses(batch, self._in_a_trial, budget)) is None:
                break
            losses += found[1:]
        self.trials += len(losses)
        return [candidates[n] for n in sorted(range(len(losses)), key=losses.__getitem__)]

    def better(self, tried: Sequence[Settings], rival: Settings, budget: Budget) -> list[Settings]:
        """Those that beat the rival, best first, on all the training orders if there is time."""
        everyone = [rival, *tried]
        for orders in (len(self._orders), self._in_a_trial) if tried else ():
            if losses := self._losses(everyone, orders, budget):
                order = sorted(range(len(losses)), key=losses.__getitem__)
                return [everyone[n] for n in order[: order.index(0)]]
        return []

    def _explore(self, trials: int, budget: Budget) -> list[Settings]:
        """The settings tried, best first."""
        study, values = self._seeded_study(), self._space.values
        tried: dict[tuple[object, ...], tuple[Loss, Settings]] = {}
        while batch := min(_AT_ONCE, trials - self.trials):
            budget.announce(f"trial {self.trials + 1:,} of {trials:,}")
            asked = []
            for trial in (study.ask() for _ in range(batch)):
                settings = {n: v[trial.suggest_int(n, 0, len(v) - 1)] for n, v in values.items()}
                if self._space.allows(settings):
                    asked.append((trial, settings))
                else:
                    study.tell(trial, state=optuna.trial.TrialState.PRUNED)
            if (losses := self._losses([s for _, s in asked], self._in_a_trial, budget)) is None:
                break
            self.trials += batch
            for (trial, settings), loss in zip(asked, losses, strict=True):
                study.tell(trial, sum(part / _RANK_STEP**rank for rank, part in enumerate(loss)))
                tried[tuple(settings.values())] = loss, settings
        return [settings for _, settings in sorted(tried.values(), key=lambda pair: pair[0])]

    def _seeded_study(self) -> optuna.Study:
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=self._seed))
        space = self._space
        for guess in ({}, *space.first_guesses):
            steps = {n: v.index(guess.get(n, space.present[n])) for n, v in space.values.items()}
            study.enqueue_trial(steps, skip_if_exists=True)
        return study

    def _pruned(self, best: Settings, before: Loss, after: Loss, budget: Budget) -> Settings:
        """Undo changes, the idlest first, while nearly all of the gain is kept."""
        *above, last = after
        tolerated = (*above, last + _IDLE_SHARE_OF_GAIN * max(0, before[-1] - last))
        present = self._space.present
        while undone := [{**best, name: present[name]} for name in self._space.changes(best)]:
            simpler = list(filter(self._space.allows, undone))
            losses = self._losses(simpler, len(self._orders), budget)
            ranked = sorted(zip(losses or (), simpler, strict=False), key=lambda pair: pair[0])
            as_good = (settings for loss, settings in ranked if loss <= tolerated)
            if not (safe := self.checker.first_safe(as_good, 1, budget)):
                break
            [best] = safe
        return best

    def _losses(
        self, candidates: Sequence[Settings], orders: int, budget: Budget
    ) -> list[Loss] | None:
        """Each one's mean over this many training orders, or None for lack of time."""
        keys = [tuple(settings.values()) for settings in candidates]
        jobs = {
            (key, turn): ReplayJob(self._orders[turn], policy, self._seed + turn)
            for key, policy in zip(keys, map(self._space.policy_with, candidates), strict=True)
            for turn in range(orders)
            if (key, turn) not in self._known
        }
        in_time = not jobs or budget.remaining > self._replayer.seconds_for(len(jobs))
        started = list(jobs.values()) if in_time else []
        replays = self._replayer.finished(started, budget, in_full=False)
        if not in_time or len(replays) < len(jobs):
            self.cut_short = True
            return None
        for job, replay in zip(jobs, replays, strict=True):
            self._known[job] = loss_of(replay.figures, self._objectives)
        runs = ([self._known[key, turn] for turn in range(orders)] for key in keys)
        return [tuple(map(fmean, zip(*losses, strict=True))) for losses in runs]
