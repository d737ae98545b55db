"""A study's results as data. docs/operators/studies.md explains the figures."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby
from typing import Any

from instances.formats.caveats import Caveat, WithCaveats, caveat_fields, merged, texts
from instances.formats.doubt import Doubt
from instances.formats.fields import exact, plain
from instances.formats.json_fields import json_fields, json_value
from instances.formats.result import Interval
from instances.model.names import some_of
from instances.model.overload import Overload
from instances.studies.reader import BASELINE
from instances.studies.sweeps import Point, point_label
from planner.commands.whatif.ranking import Comparison, rank
from planner.estimates import Bracket, Estimate
from planner.questions.load import TOLERATED

SIDES = ("policy", "optimum")
HEADROOM = "headroom:"
FATAL = "fatal_losses"
STAGES = ("placed", "filled")
"""Load is replayed after the requests are placed, and again once the room is filled."""


@dataclass(frozen=True)
class Run(WithCaveats):
    """One scenario at one point of its sweep, with one seed."""

    scenario: str
    point: Point
    seed: int
    policy: str
    displaced: float
    """The value of the servers that lost their host, and count as requests."""
    notes: tuple[str, ...]
    result: Mapping[str, Any] | None = None
    error: str | None = None
    reused: bool = False
    new_faults: tuple[Caveat, ...] = ()
    """What the running servers break only after the change. The notes tell of these."""
    misplaced: Mapping[str, str] = field(default_factory=dict)
    """Each running server that the changed aggregates would refuse on its host, and why."""
    removed_hosts: tuple[str, ...] = ()

    @property
    def label(self) -> str:
        return f"{self.scenario} ({point_label(self.point)})" if self.point else self.scenario

    @property
    def status(self) -> str:
        """That of its best packing, or `failed`, or `not_run`."""
        return self.result["status"] if self.result else "failed" if self.error else "not_run"

    @cached_property
    def caveats(self) -> tuple[Caveat, ...]:  # type: ignore[override]
        saved = map(Caveat.from_dict, self.result["caveats"] if self.result else ())
        noted = texts(self.new_faults)
        return (*map(Caveat, self.notes), *(c for c in saved if c.text not in noted))

    @property
    def load(self) -> Mapping[str, Any]:
        """It is empty unless the base is measured."""
        return self.result.get("load", {}) if self.result else {}

    @property
    def losses(self) -> Mapping[str, Any]:
        """What the loss of each host does. It is empty if the base has requests."""
        return self.result.get("losses", {}) if self.result else {}

    @property
    def unplaced(self) -> int:
        """How many of the guests that it adds or displaces are refused, if the base has none."""
        return self.result.get("unplaced", 0) if self.result else 0

    @property
    def flavors(self) -> list[str]:
        """Those whose room was counted."""
        return list(self.result["headroom"]) if self.result else []

    def room(self, flavor: str, side: str = "policy") -> Interval | None:
        """None if a missing fact bears on it."""
        name = HEADROOM + flavor
        return self.figures(side)[name] if self.settled(side, name) else None

    def overload(self, stage: str, when: str = "running") -> Overload | None:
        """None if it is unknown. `when` is `running` or `one_host_lost`."""
        state = self.load.get(stage)
        return Overload(**state[when]) if state and state[when] else None

    def overloaded(self, stage: str) -> float:
        """The share of time that hosts are known to be overloaded."""
        return overload.share if (overload := self.overload(stage)) else 0

    def unknown_on(self, side: str) -> Sequence[str]:
        """The names of the figures that a missing fact bears on.

        A fact that only the scheduler reads, such as a weigher's, leaves the optimum known.
        """
        key = "unknown" if side == "policy" else "unknown_at_best"
        return self.result[key] if self.result else ()

    def figures(self, side: str) -> dict[str, Interval]:
        """Each lies between what was found and its bound. A finished replay's figures are exact."""
        if self.result is None:
            return {}
        result, ends = self.result, {}
        for name, value in result["objectives"].items():
            ends[name] = [value] if side == "policy" else list(result["optimum"][name].values())
        for flavor, counts in result["headroom"].items():
            found = counts["policy_fits" if side == "policy" else "fits"]
            complete = side == "policy" and counts["policy_complete"]
            ends[HEADROOM + flavor] = [found, found if complete else counts["bound"] or found]
        if self.losses:
            fatal = len(self.losses[side]["fatal"])
            ends[FATAL] = [fatal, fatal + len(self.losses[side]["open"])]
        return {name: Interval(min(pair), max(pair)) for name, pair in ends.items()}

    def settled(self, side: str, name: str) -> bool:
        """Whether the figure's interval holds: an objective's needs those above it proven."""
        figures = self.figures(side)
        if name not in figures or name in self.unknown_on(side):
            return False
        alone = name == FATAL or name.startswith(HEADROOM)
        above = [] if alone else list(figures)[: list(figures).index(name)]
        return all(figures[other].low == figures[other].high for other in above)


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
    def ranking(self) -> tuple[Comparison, ...]:
        """The scenarios from best to worst. It is empty if the base has requests."""
        return rank(self)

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
        """The first in which hosts are overloaded beyond what is tolerated and the baseline."""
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
