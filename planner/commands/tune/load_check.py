"""Keeps settings that overload hosts from becoming the advice."""

import time
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from instances.formats.caveats import Caveat
from instances.model.cloud import Cloud
from instances.resolve import as_it_runs
from planner.commands.tune.cures import Cure
from planner.commands.tune.load import PolicyLoad, load_under
from planner.commands.tune.report import SettingsLoad, TuningLoad
from planner.commands.tune.space import Settings, Space
from planner.questions.load import coverage_of, unmeasured_caveats
from solvers import Budget

_SHARE_FOR_THE_PRESENT = 0.3  # A slower replay would leave no time to check any other settings.


class LoadChecker:
    """Compares the load under some settings with that under the present ones.

    All settings pass on a cloud that is not measured. On one that is, none passes unchecked.
    """

    def __init__(self, cloud: Cloud, space: Space, budget: Budget) -> None:
        self._cloud, self._space = cloud, space
        has_series = (cloud.history_file or cloud.file_remainder).usage
        self._today = as_it_runs(cloud) if has_series else cloud
        self._passed_earlier: dict[tuple[object, ...], bool] = {}
        self._first_ruled_out: SettingsLoad | None = None  # The others would take much memory.
        self._late, started = False, time.monotonic()
        self._present = self._load(space.cure(space.present), budget.part(_SHARE_FOR_THE_PRESENT))
        self.seconds_each = time.monotonic() - started if self._present else 0

    def first_safe(self, ranked: Iterable[Settings], most: int, budget: Budget) -> list[Settings]:
        """The first few that pass on the earlier days, which are all that the search may see."""
        return list(islice((s for s in ranked if self._passes_earlier(s, budget)), most))

    def checked(self, cure: Cure, budget: Budget) -> SettingsLoad:
        """The load under a cure on all days, and whether it overloads hosts."""
        load = self._present and self._load(cure, budget)
        overloads = load.overloads(self._present) if load and self._present else None
        return SettingsLoad(cure.changes, load, overloads if self._today.measured else False)

    def report(self, candidates: Sequence[SettingsLoad]) -> TuningLoad | None:
        if not (coverage := coverage_of(self._today)):
            return None
        ruled_out = sum(not passed for passed in self._passed_earlier.values())
        first = self._first_ruled_out
        return TuningLoad(coverage, self._present, tuple(candidates), ruled_out, first)

    def caveats(self) -> Iterator[Caveat]:
        yield from unmeasured_caveats(self._today)
        if self._late:
            yield Caveat("settings whose load there was no time to replay are not advised")

    def _passes_earlier(self, settings: Settings, budget: Budget) -> bool:
        if not (self._today.measured and self._space.changes(settings)):
            return True
        if (key := tuple(settings.values())) not in self._passed_earlier:
            cure = self._space.cure(settings)
            if not (self._present and (load := self._load(cure, budget, losses=False))):
                return False
            self._passed_earlier[key] = not load.overloads_earlier(self._present)
            if not (self._passed_earlier[key] or self._first_ruled_out):
                self._first_ruled_out = SettingsLoad(cure.changes, load, True)
        return self._passed_earlier[key]

    def _load(self, cure: Cure, budget: Budget, losses: bool = True) -> PolicyLoad | None:
        if not self._today.measured:
            return None
        budget.announce("replaying the measured load")
        start, today = (c.add_aggregates(cure.aggregates) for c in (self._cloud, self._today))
        load = load_under(start, cure.policy, budget, today, losses)
        self._late |= load is None
        return load
