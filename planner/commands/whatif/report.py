"""A study's results as data. docs/studies.md defines each figure."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from instances.formats.caveats import Caveat, texts
from instances.formats.fields import exact, plain
from instances.formats.result import Interval
from instances.model.names import some_of
from instances.studies.reader import BASELINE
from instances.studies.sweeps import Point, point_label

SIDES = ("policy", "optimum")
HEADROOM = "headroom:"


@dataclass(frozen=True)
class Run:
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

    @property
    def label(self) -> str:
        return f"{self.scenario} ({point_label(self.point)})" if self.point else self.scenario

    @property
    def warnings(self) -> tuple[str, ...]:
        told = self.result["warnings"] if self.result else ()
        return (*self.notes, *(w for w in told if w not in texts(self.new_faults)))

    def figures(self, side: str) -> dict[str, Interval]:
        """Between what was found and its bound. A finished replay's figures are exact."""
        if self.result is None:
            return {}
        result, ends = self.result, {}
        for name, value in result["objectives"].items():
            ends[name] = [value] if side == "policy" else list(result["optimum"][name].values())
        for flavor, counts in result["headroom"].items():
            found = counts["policy_fits" if side == "policy" else "fits"]
            complete = side == "policy" and counts["policy_complete"]
            ends[HEADROOM + flavor] = [found, found if complete else counts["bound"]]
        return {name: Interval(min(pair), max(pair)) for name, pair in ends.items()}

    def settled(self, side: str, name: str) -> bool:
        """Whether the figure's interval holds: an objective's needs those above it proven."""
        figures = self.figures(side)
        if name not in figures:
            return False
        above = [] if name.startswith(HEADROOM) else list(figures)[: list(figures).index(name)]
        return all(figures[other].low == figures[other].high for other in above)


@dataclass(frozen=True)
class Difference:
    """From the baseline. The ends are None where nothing is known."""

    low: float | None = None
    high: float | None = None

    @property
    def verdict(self) -> str:
        if self.low is None or self.high is None:
            return "unclear"
        if self.low > 0 or self.high < 0:
            return "more" if self.low > 0 else "less"
        return "same" if self.low == self.high else "unclear"


def difference(run: Run, baseline: Run, side: str, name: str) -> Difference:
    if not (run.settled(side, name) and baseline.settled(side, name)):
        return Difference()
    if run.displaced and name.startswith(HEADROOM):  # it leaves the displaced servers out
        return Difference()
    ours, theirs = run.figures(side)[name], baseline.figures(side)[name]
    # A displaced server that finds a host is no gain, and one that finds none is a loss.
    owed = exact(run.displaced) if name == "admitted" else 0
    pairs = (ours.low, theirs.high), (ours.high, theirs.low)
    return Difference(*(plain(exact(one) - exact(other) - owed) for one, other in pairs))


@dataclass(frozen=True)
class StudyReport:
    name: str
    description: str
    runs: tuple[Run, ...]
    """The baseline's first, and then in the order of the file."""

    @cached_property
    def baselines(self) -> dict[int, Run]:
        return {run.seed: run for run in self.runs if run.scenario == BASELINE}

    @property
    def failed(self) -> tuple[Run, ...]:
        return tuple(run for run in self.runs if run.result is None)

    @property
    def warnings(self) -> tuple[str, ...]:
        """Each once, with the scenarios that it concerns unless it concerns all."""
        concerned: defaultdict[str, dict[str, None]] = defaultdict(dict)
        for run in self.runs:
            for warning in (*run.warnings, *([f"no result: {run.error}"] if run.error else [])):
                concerned[warning][run.label] = None
        everyone = len({run.label for run in self.runs})
        return tuple(
            warning if len(labels) == everyone else f"{some_of(labels)}: {warning}"
            for warning, labels in concerned.items()
        )

    def differences(self, run: Run, side: str) -> dict[str, Difference]:
        """From the baseline with the same seed."""
        names = () if run.scenario == BASELINE else run.figures(side)
        return {name: difference(run, self.baselines[run.seed], side, name) for name in names}

    def to_dict(self) -> dict[str, Any]:
        runs = [self._entry(run) for run in self.runs]
        return {"name": self.name, "runs": runs, "warnings": list(self.warnings)}

    def _entry(self, run: Run) -> dict[str, Any]:
        entry = {"scenario": run.scenario, "point": dict(run.point), "seed": run.seed}
        entry |= {"policy": run.policy, "displaced": run.displaced, "reused": run.reused}
        against = {
            side: {
                name: {"low": found.low, "high": found.high, "verdict": found.verdict}
                for name, found in self.differences(run, side).items()
            }
            for side in SIDES
        }
        measured = run.result or {"status": "failed", "error": run.error}
        return {**entry, **measured, "difference": against, "warnings": list(run.warnings)}
