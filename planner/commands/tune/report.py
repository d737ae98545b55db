"""What tuning found, as data. docs/developers/tuning.md explains the figures."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import comb
from statistics import fmean
from typing import Any, Self

from instances.formats.caveats import Caveat, WithCaveats, caveat_fields
from instances.formats.doubt import Figure
from instances.formats.json_fields import json_fields, json_value
from instances.formats.result import Interval, Objective
from planner.commands.tune.load import PolicyLoad
from planner.questions.load import Coverage
from planner.questions.regret.optimum import distance
from solvers import Policy

SIGNIFICANCE = 0.05
FEWEST_PAIRS = 5  # With fewer, no sign test reaches that level.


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
    """What one set of settings does on the first held-out order. None is what was not found."""

    refusals: Mapping[str, int]
    """By flavor, the most refused first."""
    hottest_host: str | None
    peak_load: float
    fleet_hosts: int | None
    fleet_cost: float | None
    losses_not_survived: tuple[str, ...] | None
    """The hosts whose loss at the busiest moment leaves a guest that the scheduler cannot move."""

    def to_dict(self) -> dict[str, Any]:
        return {
            "refusals": [{"flavor": name, "refused": n} for name, n in self.refusals.items()],
            "fleet_needed": {"hosts": self.fleet_hosts, "cost": self.fleet_cost},
            "hottest_host": {"host": self.hottest_host, "load": self.peak_load},
            "losses_not_survived": json_value(self.losses_not_survived),
        }


@dataclass(frozen=True)
class JudgedChanges:
    """A few changes that did well in training, as the held-out arrivals judge them."""

    changes: Mapping[str, Mapping[str, Any]]
    means: Mapping[str, float]
    test: PairedTest
    risk: Risk
    losses_no_longer_survived: tuple[str, ...] | None
    """Those of its `losses_not_survived` that the present settings survive."""

    def to_dict(self) -> dict[str, Any]:
        return json_fields(self, omit={"risk"}) | self.risk.to_dict()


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
    """Those judged on the held-out arrivals, the best first."""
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
    """The best candidate's options, each with `before` and `after`. Advice only if `improved`."""
    lines: tuple[str, ...]
    """They give the settings to use, which are the present ones unless `improved`."""
    tuned: Policy
    """The policy that the lines describe."""
    optimum: Objective
    before: HeldOutFigures
    after: HeldOutFigures
    """The figures of the best candidate."""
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
    candidates: tuple[JudgedChanges, ...] = ()
    """With `max_changes`: those that did best in training, ranked on the held-out arrivals."""
    present_risk: Risk | None = None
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
