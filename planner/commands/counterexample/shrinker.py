"""Delta debugging over an instance's parts, from a start near the policy's first rejections."""

from collections.abc import Sequence
from itertools import combinations, takewhile

from instances.resolve import resolve
from planner.commands.counterexample.judge import ALL_FIT, Trial, judge
from planner.commands.counterexample.parts import KINDS, Parts, Selection
from planner.commands.counterexample.scenes import Scene, scenes_of
from solvers import Budget, Policy

_SECONDS_A_TRIAL = 1.0
_HOSTS_FOR_A_RIVAL = 8
_REQUESTS_FOR_PAIRS = 16


class Shrinker:
    """`trial` is always a proven loss, and the smallest so far."""

    def __init__(self, lost: Trial, policy: Policy, objective: str, budget: Budget) -> None:
        self.trial, self._policy, self._objective, self._budget = lost, policy, objective, budget
        self._parts = Parts(lost.cloud)
        self._kept = self._parts.everything
        self._no_loss: dict[tuple[Selection, str], bool] = {}  # to whether that is proven

    def run(self) -> bool:
        """Whether it is proven that no single part can be dropped."""
        objective, whole = self._objective, self.trial
        scenes = scenes_of(whole, objective)
        plainest = [ALL_FIT, objective] if objective == "admitted" else [objective]
        if not any(self._best_start(scenes, goal) for goal in plainest):
            self._adopt(self._kept, objective, self._budget.part(0.3))  # to have it tidy
        seconds = _SECONDS_A_TRIAL
        while self._budget.remaining:
            self._reduce(objective, seconds)
            if self._is_minimal():
                return True
            self._no_loss = {key: True for key, proven in self._no_loss.items() if proven}
            seconds *= 4
        return False

    def _is_minimal(self) -> bool:
        smaller = (self._parts.without(self._kept, [part]) for part in self._kept)
        return all(self._no_loss.get((selection, self._objective)) for selection in smaller)

    def _best_start(self, scenes: Sequence[Scene], objective: str) -> bool:
        """Scenes shrink to very different sizes, so several are tried and the smallest stays."""
        budget = self._budget.part(0.4)
        found: list[tuple[Selection, Trial]] = []
        for scene in scenes:
            for hosts, requests in takewhile(lambda _: budget.remaining, scene.neighbourhoods()):
                if found and len(hosts) > _HOSTS_FOR_A_RIVAL:
                    break
                selection = self._parts.only(hosts, requests)
                if self._adopt(selection, objective, budget.part(most=_SECONDS_A_TRIAL)):
                    self._reduce(objective, _SECONDS_A_TRIAL)
                    self._drop_pairs(objective, budget)
                    found.append((self._kept, self.trial))
                    break
        if found:
            self._kept, self.trial = min(found, key=lambda entry: len(entry[0]))
        return bool(found)

    def _drop_pairs(self, objective: str, budget: Budget) -> None:
        """Under a policy that spreads, guests balance each other and can only go together."""
        requests = self._parts.of_kind(self._kept, "request")
        if len(requests) > _REQUESTS_FOR_PAIRS:
            return
        for pair in takewhile(lambda _: budget.remaining, combinations(requests, 2)):
            if self._kept.issuperset(pair):
                self._adopt(
                    self._kept.difference(pair), objective, budget.part(most=_SECONDS_A_TRIAL)
                )
        self._reduce(objective, _SECONDS_A_TRIAL)

    def _reduce(self, objective: str, seconds: float) -> None:
        """Drop halves, then quarters, down to single parts, until nothing more goes."""
        before = None
        while before != self._kept:
            before = self._kept
            for kind in KINDS:
                size = len(self._parts.of_kind(self._kept, kind))
                while size:
                    size = (size + 1) // 2
                    listed = self._parts.of_kind(self._kept, kind)
                    for first in reversed(range(0, len(listed), size)):
                        if not self._budget.remaining:
                            return
                        rest = self._parts.without(self._kept, listed[first : first + size])
                        self._adopt(rest, objective, self._budget.part(most=seconds))
                    size *= size > 1

    def _adopt(self, selection: Selection, objective: str, budget: Budget) -> bool:
        if (selection, objective) in self._no_loss:
            return False
        if not {"host", "request"} <= {part.kind for part in selection}:
            self._no_loss[selection, objective] = True
            return False
        trial = judge(resolve(self._parts.instance(selection)), self._policy, objective, budget)
        if trial.better is None:
            self._no_loss[selection, objective] = trial.decided
            return False
        self._kept, self.trial = selection, trial
        return True
