"""A study's results as data. docs/operators/studies.md explains the figures."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import Any

from instances.formats.caveats import Caveat, WithCaveats, caveat_fields, merged
from instances.formats.doubt import Doubt
from instances.formats.fields import exact, plain
from instances.formats.json_fields import json_fields, json_value
from instances.model.names import some_of
from instances.studies.reader import BASELINE
from instances.studies.sweeps import Point
from planner.commands.whatif.ranking import ScenarioComparison, compare, rank
from planner.commands.whatif.runs import HEADROOM, SIDES, STAGES, Run
from planner.estimates import Bracket, Estimate
from planner.questions.load import TOLERATED


@dataclass(frozen=True)
class Difference:
    """How far a figure lies from the baseline's. The ends are None where nothing is known."""

    low: float | None = None
    high: float | None = None

    @property
    def verdict(self) -> str:
        if self.low is None or self.high is None:
            return "unclear"
        return Bracket.of([self.low], [self.high]).verdict

    def to_dict(self) -> dict[str, Any]:
        return json_fields(self) | {"verdict": self.verdict}


def difference(run: Run, baseline: Run, side: str, name: str) -> Difference:
    if not (run.settled(side, name) and baseline.settled(side, name)):
        return Difference()
    if run.displaced and name.startswith(HEADROOM) and not run.losses:
        return Difference()  # It leaves the displaced servers out.
    ours, theirs = run.figures(side)[name], baseline.figures(side)[name]
    # A displaced server that finds a host is no gain, and one that finds none is a loss.
    owed = exact(run.displaced) if name == "admitted" else 0
    pairs = (ours.low, theirs.high), (ours.high, theirs.low)
    return Difference(*(plain(exact(one) - exact(other) - owed) for one, other in pairs))


@dataclass(frozen=True)
class Average:
    """One figure of one side of a scenario, over the seeds that have a result."""

    scenario: str
    point: Point
    label: str
    side: str
    figure: str
    mean: Estimate
    difference: Estimate | None
    """None for the baseline, and where some seed's difference is unknown."""
    differences: tuple[float, ...]
    """For each seed, the middle of what its difference can be."""

    def to_dict(self) -> dict[str, Any]:
        own = json_fields(self, omit={"label", "mean", "difference", "differences"})
        difference = self.difference and self.difference.as_difference()
        return own | json_fields(self.mean) | {"difference": difference}


@dataclass(frozen=True)
class StudyReport(WithCaveats):
    """Every run of a study."""

    name: str
    description: str
    runs: tuple[Run, ...]
    """The baseline's come first, and the others in the order of the file."""
    interrupted: bool = False
    """Whether a stop left some runs with the status `not_run`."""
    flavors: tuple[str, ...] = ()
    """Those that the study lists under `headroom`. If it lists none, all count in the ranking."""

    @cached_property
    def by_room(self) -> bool:
        """Whether the base has no requests, so that room and lost hosts decide."""
        return any(run.losses for run in self.runs)

    @cached_property
    def ranking(self) -> tuple[ScenarioComparison, ...]:
        """The scenarios from best to worst. It lacks those with a run that has no `losses`."""
        pairs = [(run, self.baselines[run.seed]) for run in self.runs if run.scenario != BASELINE]
        lacking = {run.label for run, baseline in pairs if not (run.losses and baseline.losses)}
        return rank(
            compare(run, baseline, self.flavors, bool(self.overloaded_stage(run)))
            for run, baseline in pairs
            if run.label not in lacking
        )

    @cached_property
    def baselines(self) -> dict[int, Run]:
        return {run.seed: run for run in self.runs if run.scenario == BASELINE}

    @property
    def doubt(self) -> Doubt:
        """It is in doubt only if every comparison is. Otherwise each run has its own doubt."""
        others = [run for run in self.runs if run.scenario != BASELINE]
        if any(not (run.doubt or self.baselines[run.seed].doubt) for run in others):
            return Doubt()
        return super().doubt

    @property
    def failed(self) -> tuple[Run, ...]:
        return tuple(run for run in self.runs if run.error)

    @cached_property
    def caveats(self) -> tuple[Caveat, ...]:  # type: ignore[override]
        """Each comes once, with the scenarios that it concerns unless it concerns all."""
        concerned: defaultdict[Caveat, dict[str, None]] = defaultdict(dict)
        for run in self.runs:
            cause = run.error or (self.interrupted and not run.result and "it was not run")
            for caveat in (*run.caveats, *([Caveat(f"no result: {cause}")] if cause else [])):
                concerned[caveat][run.label] = None
        everyone = len({run.label for run in self.runs})
        return merged(
            c if len(labels) == everyone else replace(c, text=f"{some_of(labels)}: {c.text}")
            for c, labels in concerned.items()
        )

    @cached_property
    def averages(self) -> tuple[Average, ...]:
        """There are none unless the study has several seeds."""
        return tuple(_averages(self))

    @cached_property
    def averages_of(self) -> dict[str, list[Average]]:
        """They are listed by the label of their runs."""
        return {label: list(own) for label, own in groupby(self.averages, lambda a: a.label)}

    def differences(self, run: Run, side: str) -> dict[str, Difference]:
        """How each figure differs from that of the baseline with the same seed."""
        names = () if run.scenario == BASELINE else run.figures(side)
        return {name: difference(run, self.baselines[run.seed], side, name) for name in names}

    def overloaded_stage(self, run: Run) -> str | None:
        """The first stage with more overload than is tolerated, and than the baseline has."""
        baseline = self.baselines[run.seed]
        for stage in STAGES:
            before = baseline.overloaded(stage)
            # Filling is random, so it takes a clear lead over a baseline that overloads too.
            lead = TOLERATED if stage == "filled" and before > TOLERATED else 0
            if run.overloaded(stage) > max(TOLERATED, before + lead):
                return stage
        return None

    @cached_property
    def unsafe(self) -> set[str]:
        """The labels of the runs that overload hosts with some seed, or whose load is unknown."""
        measured = (run for run in self.runs if run.load)
        return {r.label for r in measured if self.overloaded_stage(r) or not r.overload("filled")}

    def to_dict(self) -> dict[str, Any]:
        runs = [self._entry(run) for run in self.runs]
        own = {"name": self.name, "runs": runs, "interrupted": self.interrupted}
        own["averages"] = json_value(self.averages)
        own["ranking"] = json_value(self.ranking)
        return own | caveat_fields(self.caveats, self.doubt)

    def _entry(self, run: Run) -> dict[str, Any]:
        own = json_fields(run, omit={"notes", "result", "error", "new_faults"})
        measured = dict(run.result or {"status": run.status, "error": run.error})
        if measured.pop("load_curves", None):
            overloads = bool(self.overloaded_stage(run))
            known = overloads or run.overload("filled")
            measured["load"] = {**run.load, "overloads": overloads if known else None}
        against = {side: self.differences(run, side) for side in SIDES}
        derived = {"difference": against, "warnings": run.warnings, "caveats": run.caveats}
        return {**own, **measured, **json_value(derived)}


def _averages(report: StudyReport) -> Iterator[Average]:
    """A figure that some run leaves unsettled has none, since the rest would be a biased few."""
    by_label: defaultdict[str, list[Run]] = defaultdict(list)
    for run in report.runs:
        if run.result and len(report.baselines) > 1:
            by_label[run.label].append(run)
    for label, runs in by_label.items():
        for side in SIDES:
            over_seeds = Estimate.of if side == "policy" else Bracket.of
            first, paired = runs[0], [run for run in runs if report.baselines[run.seed].result]
            against = [found for run in paired if (found := report.differences(run, side))]
            for name in first.figures(side):
                if not all(run.settled(side, name) for run in runs):
                    continue
                figures = [run.figures(side)[name] for run in runs]
                mean = over_seeds([f.low for f in figures], [f.high for f in figures])
                ends = [(found[name].low, found[name].high) for found in against]
                known = [(low, high) for low, high in ends if low is not None and high is not None]
                gap = over_seeds(*zip(*known, strict=True)) if known and known == ends else None
                middles = tuple((low + high) / 2 for low, high in known)
                yield Average(first.scenario, first.point, label, side, name, mean, gap, middles)
