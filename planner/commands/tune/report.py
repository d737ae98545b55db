"""What tuning found, as data. docs/developers/tuning.md explains the figures."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import comb
from statistics import fmean
from typing import Any, Literal, NamedTuple, Self

from instances.formats.caveats import Caveat, WithCaveats, caveat_fields
from instances.formats.doubt import Figure
from instances.formats.json_fields import json_fields, json_value
from instances.formats.result import Interval, Objective
from planner.commands.tune.cures import Cure
from planner.commands.tune.load import PolicyLoad
from planner.questions.load import Coverage
from planner.questions.regret.optimum import distance
from solvers import Policy

SIGNIFICANCE = 0.05
FEWEST_PAIRS = 5  # With fewer, no sign test reaches that level.

Objection = Literal["noise", "too_many_changes", "overloads", "fatal_losses", "unchecked"]


@dataclass(frozen=True)
class PairedTest:
    """A one-sided sign test of a candidate against the present settings."""

    better: int
    worse: int
    same: int
    mean_gain: float
    p_value: float
    level: float = SIGNIFICANCE
    """The greatest p-value that passes. It is lower where several candidates are tested."""

    @classmethod
    def of(cls, gains: Sequence[float], level: float = SIGNIFICANCE) -> Self:
        better, worse = sum(gain > 0 for gain in gains), sum(gain < 0 for gain in gains)
        as_lucky = sum(comb(better + worse, losses) for losses in range(worse + 1))
        same, p_value = len(gains) - better - worse, as_lucky / 2 ** (better + worse)
        return cls(better, worse, same, fmean(gains or [0]), p_value, level)

    @property
    def passed(self) -> bool:
        return self.p_value <= self.level and self.mean_gain > 0


@dataclass(frozen=True)
class HeldOutFigures:
    """One set of settings on the held-out arrivals."""

    regret: Interval
    """The mean over the held-out orders."""
    least_regret: Interval
    most_regret: Interval
    means: Mapping[str, float]

    @classmethod
    def of(cls, runs: Sequence[Mapping[str, float]], objective: str, optimum: Objective) -> Self:
        if not runs:
            unknown = Interval(0, optimum.bound or 0)
            return cls(unknown, unknown, unknown, {})
        regrets = [distance(objective, run[objective], optimum) for run in runs]
        low, high = [regret.low for regret in regrets], [regret.high for regret in regrets]
        means = {name: fmean(run[name] for run in runs) for name in runs[0]}
        mean, least, most = (Interval(pick(low), pick(high)) for pick in (fmean, min, max))
        return cls(mean, least, most, means)


@dataclass(frozen=True)
class Risk:
    """What a policy or the optimum does on the held-out arrivals. None is what was not found."""

    refusals: Mapping[str, float]
    """The mean by flavor, the most refused first. The other fields are of the first order."""
    hottest_host: str | None
    peak_load: float
    losses_not_survived: tuple[str, ...] | None
    """The hosts whose loss at the busiest moment leaves a guest that the scheduler cannot move."""

    def to_dict(self) -> dict[str, Any]:
        return {
            "refusals": [{"flavor": name, "refused": n} for name, n in self.refusals.items()],
            "hottest_host": {"host": self.hottest_host, "load": self.peak_load},
            "losses_not_survived": json_value(self.losses_not_survived),
        }


class FatalLosses(NamedTuple):
    """How many host losses are not survived, if only the guests run that both sides admit."""

    present: int
    candidate: int


@dataclass(frozen=True)
class CandidateCure:
    """A cure, as the held-out arrivals judge it."""

    cure: Cure
    figures: HeldOutFigures
    orders: int
    """The number of held-out orders on which there was time to replay it."""
    test: PairedTest
    risk: Risk
    losses_no_longer_survived: tuple[str, ...] | None
    """Those of its `losses_not_survived` that the present settings survive."""
    with_same_guests: FatalLosses | None
    """Worked out only where it passes the test, and adds to fatal losses that there are today."""
    objection: Objection | None
    """Why it cannot be the advice."""

    def to_dict(self) -> dict[str, Any]:
        return {
            **self.cure.to_dict(),
            **json_fields(self.figures),
            **json_fields(self, omit={"cure", "figures", "risk"}),
            **self.risk.to_dict(),
            "with_same_guests": self.with_same_guests and self.with_same_guests._asdict(),
        }


@dataclass(frozen=True)
class WeigherFolder:
    """The folder of `--weigher`."""

    path: str
    stock_path: str | None
    """If it holds a proposal, the folder of the weigher that stock Nova can run."""


@dataclass(frozen=True)
class SettingsLoad:
    """The measured load under some settings. None is what there was no time for."""

    changes: Mapping[str, Mapping[str, Any]]
    load: PolicyLoad | None
    overloads: bool | None


@dataclass(frozen=True)
class TuningLoad:
    """The measured load under the present settings and under the others."""

    coverage: Coverage
    present: PolicyLoad | None
    candidates: tuple[SettingsLoad, ...]
    """One for each of the report's candidates."""
    ruled_out: int
    """How many the search dropped, since they overload hosts on the earlier days."""
    first_ruled_out: SettingsLoad | None


@dataclass(frozen=True)
class TuningReport(WithCaveats):
    """The settings to use, and the evidence for them."""

    name: str
    policy: str
    objective: str
    improved: bool
    changes: Mapping[str, Mapping[str, Any]]
    """The options of the advice, or else of the best candidate, with `before` and `after`."""
    lines: tuple[str, ...]
    """Those of `without_weigher`, or else of the present settings."""
    tuned: Policy
    """The policy of the advice, or else the present one."""
    optimum: Objective
    before: HeldOutFigures
    after: HeldOutFigures
    """The figures of the advice, or else of the best candidate."""
    test: PairedTest
    split: str
    """It is `order` or `time`."""
    trials: int
    training_orders: int
    complete: bool
    """It is false if a stop or the time limit ended replays before they were done."""
    caveats: tuple[Caveat, ...]
    tried_a_change: bool = True
    """If not, the lines rest on no evidence, and `--conf` writes nothing."""
    candidates: tuple[CandidateCure, ...] = ()
    """The best on the held-out arrivals first."""
    advice: int | None = None
    """The index of the simplest candidate that does as well as the best, and has no objection."""
    stock_advice: int | None = None
    """The same among those that stock Nova can run."""
    without_weigher: int | None = None
    """The same among those for which nothing has to be installed."""
    best_weigher: int | None = None
    """The index of the stock weigher, or of the proposal if that is better beyond noise.

    If only one of them can be advised, it is that one.
    """
    present_risk: Risk | None = None
    optimum_risk: Risk | None = None
    """That of the best packing found, if the present scheduler evacuates its hosts."""
    folder: WeigherFolder | None = None
    load: TuningLoad | None = None
    """None unless the cloud is measured."""

    @property
    def share_removed(self) -> Interval | None:
        """The share of the mean regret, wherever in its interval the optimum lies."""
        before, after = self.before.regret, self.after.regret
        if not self.improved or not before.low or self.doubt:
            return None
        return Interval(1 - after.high / before.high, 1 - after.low / before.low)

    def to_dict(self) -> dict[str, Any]:
        return json_fields(self, omit={"tuned", "caveats", "load"}) | {
            **({"load": json_value(self.load)} if self.load else {}),
            "improved": None if Figure.SCHEDULER in self.doubt else self.improved,
            "share_removed": json_value(self.share_removed),
            **caveat_fields(self.caveats),
        }
