"""Delta debugging over an instance's parts, from a start near the policy's first rejections."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations, takewhile
from math import inf

from planner.commands.counterexample.parts import KINDS, CloudParts, Selection, of_kind
from planner.commands.counterexample.starts import Neighbourhoods, starts_of
from planner.questions.regret.proof import ALL_FIT, PolicyComparison, compare
from solvers import Budget

_FIRST_SECONDS = 1.0  # The solver's time for one selection. It grows if some stay undecided.
_MOST_HOSTS_IN_LATER_START = 8  # Once one start has shrunk, a larger one is unlikely to beat it.
_MOST_REQUESTS_FOR_PAIRS = 16  # Trying every pair takes quadratic time.


class Shrinker:
    """Drops elements while the policy still loses. `smallest` is always a proven loss."""

    def __init__(self, lost: PolicyComparison, objective: str, budget: Budget) -> None:
        self.smallest, self._objective, self._budget = lost, objective, budget
        self._parts = CloudParts(lost.cloud)
        self._kept = self._parts.everything
        self._no_loss: dict[tuple[Selection, str], bool] = {}  # The value says if that is proven.

    def run(self) -> bool:
        """Shrink, and return whether it is proven that no single part can be dropped."""
        objective, whole = self._objective, self.smallest
        goals = [ALL_FIT, objective] if objective == "admitted" else [objective]
        if not any(self._best_start(starts_of(whole, objective), goal) for goal in goals):
            self._adopt(self._kept, objective, inf)  # It drops the unused flavors and the like.
        seconds = _FIRST_SECONDS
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

    def _best_start(self, starts: Sequence[Neighbourhoods], objective: str) -> bool:
        """Starts shrink to very different sizes, so several are tried and the smallest stays."""
        budget = self._budget.timetable(starts=2, reducing=3)["starts"]
        found: list[tuple[Selection, PolicyComparison]] = []
        for neighbourhoods in starts:
            for hosts, requests in takewhile(lambda _: budget.remaining, neighbourhoods):
                if found and len(hosts) > _MOST_HOSTS_IN_LATER_START:
                    break
                selection = self._parts.only(hosts, requests)
                if self._adopt(selection, objective, min(_FIRST_SECONDS, budget.remaining)):
                    self._reduce(objective, _FIRST_SECONDS)
                    self._drop_pairs(objective, budget)
                    found.append((self._kept, self.smallest))
                    break
        if found:
            self._kept, self.smallest = min(found, key=lambda entry: len(entry[0]))
        return bool(found)

    def _drop_pairs(self, objective: str, budget: Budget) -> None:
        """Under a policy that spreads, guests balance each other and can only go together."""
        requests = of_kind(self._kept, "requests")
        if len(requests) > _MOST_REQUESTS_FOR_PAIRS:
            return
        for pair in takewhile(lambda _: budget.remaining, combinations(requests, 2)):
            if self._kept.issuperset(pair):
                rest = self._kept.difference(pair)
                self._adopt(rest, objective, min(_FIRST_SECONDS, budget.remaining))
        self._reduce(objective, _FIRST_SECONDS)

    def _reduce(self, objective: str, seconds: float) -> None:
        """Drop halves, then quarters, down to single parts, until nothing more goes."""
        before = None
        while before != self._kept:
            before = self._kept
            for kind in KINDS:
                size = len(of_kind(self._kept, kind))
                while size:
                    size = (size + 1) // 2
                    listed = of_kind(self._kept, kind)
                    for first in reversed(range(0, len(listed), size)):
                        if not self._budget.remaining:
                            return
                        rest = self._parts.without(self._kept, listed[first : first + size])
                        self._adopt(rest, objective, seconds)
                    size *= size > 1

    def _adopt(self, selection: Selection, objective: str, seconds: float) -> bool:
        """Keep this selection if the policy loses on it."""
        if (selection, objective) in self._no_loss or not self._budget.remaining:
            return False
        if not {"hosts", "requests"} <= {part.kind for part in selection}:
            self._no_loss[selection, objective] = True
            return False
        total = len(self._parts.everything)
        self._budget.count("parts dropped", total - len(self._kept), total, "shrinking")
        cloud, quiet = self._parts.cloud(selection), replace(self._budget, on_progress=None)
        comparison = compare(cloud, self.smallest.policy, objective, quiet, seconds)
        if comparison.better is None:
            self._no_loss[selection, objective] = comparison.decided
            return False
        self._kept, self.smallest = selection, comparison
        return True
