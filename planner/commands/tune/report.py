"""What tuning found, as data. docs/tuning.md defines each figure."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from math import comb
from statistics import fmean
from typing import Any, Self

from instances.formats.result import Interval, Objective
from solvers import Policy

SIGNIFICANCE = 0.05


@dataclass(frozen=True)
class PairedTest:
    """A one-sided sign test of the best candidate against the present settings."""

    better: int
    worse: int
    same: int
    mean_gain: float
    p_value: float

    @classmethod
    def of(cls, gains: Sequence[float]) -> Self:
        better, worse = sum(gain > 0 for gain in gains), sum(gain < 0 for gain in gains)
        as_lucky = sum(comb(better + worse, losses) for losses in range(worse + 1))
        same = len(gains) - better - worse
        return cls(better, worse, same, fmean(gains), as_lucky / 2 ** (better + worse))

    @property
    def passed(self) -> bool:
        return self.p_value <= SIGNIFICANCE and self.mean_gain > 0


@dataclass(frozen=True)
class Score:
    """One set of settings on the held-out arrivals."""

    regret: Interval
    """The mean."""
    least_regret: Interval
    most_regret: Interval
    means: Mapping[str, float]

    @classmethod
    def of(cls, runs: Sequence[Mapping[str, float]], objective: str, optimum: Objective) -> Self:
        sign = 1 if objective == "admitted" else -1
        low, high = (
            [max(0, sign * ((end or 0) - run[objective])) for run in runs]
            for end in (optimum.value, optimum.bound)
        )
        means = {name: fmean(run[name] for run in runs) for name in runs[0]}
        mean, least, most = (Interval(pick(low), pick(high)) for pick in (fmean, min, max))
        return cls(mean, least, most, means)


@dataclass(frozen=True)
class TuningReport:
    name: str
    policy: str
    objective: str
    improved: bool
    changes: Mapping[str, Mapping[str, Any]]
    """The best candidate's options, each with `before` and `after`. Advice only if `improved`."""
    lines: tuple[str, ...]
    """Of the settings to use: the present ones unless `improved`."""
    tuned: Policy
    """The policy that the lines describe."""
    optimum: Objective
    before: Score
    after: Score
    """Of the best candidate."""
    test: PairedTest
    split: str
    """By `order` or by `time`."""
    trials: int
    training_orders: int
    warnings: tuple[str, ...]
    not_modelled: tuple[str, ...]

    @property
    def share_removed(self) -> Interval | None:
        """Of the mean regret, wherever in its interval the optimum lies."""
        before, after = self.before.regret, self.after.regret
        if not self.improved or not before.low:
            return None
        return Interval(1 - after.high / before.high, 1 - after.low / before.low)

    def to_dict(self) -> dict[str, Any]:
        share = self.share_removed
        plain = "name", "policy", "objective", "improved", "changes", "split", "trials"
        return {
            **{name: getattr(self, name) for name in (*plain, "training_orders")},
            **{
                name: asdict(getattr(self, name)) for name in ("optimum", "before", "after", "test")
            },
            "share_removed": asdict(share) if share else None,
            **{name: list(getattr(self, name)) for name in ("lines", "warnings", "not_modelled")},
        }
