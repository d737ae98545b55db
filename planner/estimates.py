"""Means over seeded runs, with confidence intervals, for `regret` and `whatif` alike."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import sqrt
from statistics import fmean, stdev
from typing import Any, Literal, Self

from instances.formats.json_fields import json_fields

CONFIDENCE = 0.95
# Equal differences have no variance to judge by. Chance gives this many one sign in 3% of trials.
FEWEST_EQUAL = 6
_DECIMALS = 6

Verdict = Literal["more", "less", "same", "noise", "too_few", "unclear"]
VERDICT_WORDS: dict[Verdict, str] = {
    "more": "more",
    "less": "less",
    "same": "the same",
    "noise": "within noise",
    "too_few": "too few runs to tell",
    "unclear": "unclear",
}


@dataclass(frozen=True)
class Estimate:
    """A mean, and Student's t interval for it. A single run has no interval."""

    runs: int
    mean: float
    low: float | None
    high: float | None

    @classmethod
    def of(cls, values: Sequence[float], highs: Sequence[float] | None = None) -> Self:
        """With `highs`, each run lies from its value to its high, and the interval covers both."""
        highs = values if highs is None else highs
        mean = round(fmean([*values, *highs]), _DECIMALS)
        if len(values) < 2:
            return cls(len(values), mean, None, None)
        ends = fmean(values) - _margin(values), fmean(highs) + _margin(highs)
        return cls(len(values), mean, *(round(end, _DECIMALS) for end in ends))

    @property
    def verdict(self) -> Verdict:
        """What the estimate shows, if it is of differences between paired runs."""
        if self.low is None or self.high is None:
            return "too_few"
        if self.low == self.high == 0:
            return "same"
        if self.low == self.high and self.runs < FEWEST_EQUAL:
            return "too_few"
        return "more" if self.low > 0 else "less" if self.high < 0 else "noise"

    def as_difference(self) -> dict[str, Any]:
        return json_fields(self) | {"verdict": self.verdict}

    def text(self, signed: bool = False) -> str:
        """Such as `+1.5 (-0.25 to +3.25)`. An interval of no width is left out."""
        mean = _written(self.mean, signed)
        if self.low is None or self.high is None or self.low == self.high:
            return mean
        return f"{mean} ({_written(self.low, signed)} to {_written(self.high, signed)})"


@dataclass(frozen=True)
class Bracket(Estimate):
    """A figure that no seed changes, such as the optimum. Only its open gap makes an interval."""

    low: float
    high: float

    @classmethod
    def of(cls, values: Sequence[float], highs: Sequence[float] | None = None) -> Self:
        ends = [*values, *(highs or values)]
        return cls(len(values), round(fmean(ends), _DECIMALS), min(ends), max(ends))

    @property
    def verdict(self) -> Verdict:
        if self.low == self.high == 0:
            return "same"
        return "more" if self.low > 0 else "less" if self.high < 0 else "unclear"

    def text(self, signed: bool = False) -> str:
        """The middle of a gap says nothing, so only the ends are written."""
        return " to ".join(_written(end, signed) for end in sorted({self.low, self.high}))


def _written(figure: float, signed: bool) -> str:
    digits = f"{figure:,.0f}" if abs(figure) >= 1000 else f"{round(figure, 2) or figure:.4g}"
    return f"+{digits}" if signed and figure > 0 else digits


def _margin(values: Sequence[float]) -> float:
    if not (deviation := stdev(values)):
        return 0
    from scipy.special import stdtrit  # SciPy is slow to load.

    return float(stdtrit(len(values) - 1, (1 + CONFIDENCE) / 2)) * deviation / sqrt(len(values))
