"""The times of samples: reading them, and putting samples on the common intervals."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from instances.errors import InputError
from instances.importers.usage.spool import Times, Values

FINEST_STEP = 300
LAST_TIME = 2**32 - 1
_STEPS = 60 * np.array([5, 10, 15, 20, 30, 60, 120, 180, 240, 360, 720, 1440, 10_080])
_USUAL_SPACINGS = np.array([5, 10, 15, 20, 30, 60, 120, *_STEPS])
_JITTER = 0.15
_LONGEST_HOLD = 3 * 3600
"""The most seconds for which a sample stands among finer ones."""
_FEW_SAMPLES, _STEP_OF_FEW = 7, 3600
"""A few samples that lie far apart are not averages over all the time between them."""
_NUMBER = re.compile(r"[0-9]{1,30}([.,][0-9]*)?([eE][+-]?[0-9]{1,2})?")
_SPREADSHEET_DAYS = 30_000, 80_000


def is_unix_time(seconds: Values) -> np.ndarray:
    """A spreadsheet counts days, with the time of day as a fraction."""
    is_day = (seconds > _SPREADSHEET_DAYS[0]) & (seconds < _SPREADSHEET_DAYS[1])
    is_day[is_day] = seconds[is_day] % 1 > 0
    return np.asarray((seconds >= 0) & (seconds <= LAST_TIME) & ~is_day)


def parse_time(text: str) -> float:
    """Unix seconds, from a Unix time or an ISO date. A date without a zone is in UTC."""
    if _NUMBER.fullmatch(text):
        seconds = float(text.replace(",", "."))
        if seconds > LAST_TIME:
            raise InputError(f"{text} is too large for Unix seconds; is it in milliseconds?")
        if seconds < _SPREADSHEET_DAYS[1] and not is_unix_time(np.array([seconds]))[0]:
            raise InputError(f"{text} looks like a spreadsheet's day number; write an ISO date")
        return seconds
    try:
        moment = datetime.fromisoformat(text.upper().removesuffix("UTC").rstrip())
    except ValueError:
        cause = "should be Unix seconds or an ISO date such as 2026-03-01T14:05:00Z"
        raise InputError(f"{cause}; got {text[:60]!r}") from None
    seconds = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    if not 0 <= seconds <= LAST_TIME:
        raise InputError(f"should be between 1970 and 2105; got {text[:60]!r}")
    return seconds


def date_text(seconds: int) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M}"


def spacing_of(times: Times, quantile: float = 0.5) -> int:
    """The usual seconds from one sample to the next, without their jitter."""
    if len(times) < 2:
        return FINEST_STEP
    gaps, rank = np.diff(times), int((len(times) - 2) * quantile)
    gap = int(np.partition(gaps, rank)[rank])
    nearest = int(_USUAL_SPACINGS[np.abs(_USUAL_SPACINGS - gap).argmin()])
    return nearest if abs(nearest - gap) <= _JITTER * nearest else gap


def step_for(series: Iterable[Times]) -> int:
    """The length of an interval. It suits the finest series, apart from a tenth of them."""
    spacings = [
        min(spacing_of(times, 0.25), _STEP_OF_FEW if len(times) < _FEW_SAMPLES else LAST_TIME)
        for times in series
        if len(times) > 1
    ]
    fine = sorted(spacings)[len(spacings) // 10] if spacings else FINEST_STEP
    return int(_STEPS[fine >= _STEPS].max(initial=FINEST_STEP))


@dataclass(frozen=True)
class Spans:
    """The intervals, counted from 1970, for which each sample of a series stands."""

    firsts: Times
    lengths: Times

    @classmethod
    def of(cls, times: Times, step: int) -> "Spans":
        """A sample lasts until the next one, unless that is much later than is usual around it."""
        spacing = spacing_of(times)
        firsts = _without_jitter(times, min(spacing, step)) // step
        lengths = np.ones(len(times), dtype=np.int64)
        gaps = np.diff(firsts)
        if len(wide := np.flatnonzero(gaps > 1)):
            padded = np.pad(np.diff(times), 2, constant_values=spacing)
            usual = np.median(sliding_window_view(padded, 5)[wide], axis=1)
            is_gap = padded[wide + 2] > 1.75 * usual
            lengths[wide] = np.where(is_gap, np.maximum(1, np.rint(usual / step)), gaps[wide])
        if len(gaps):
            lengths[-1] = max(1, min(round(spacing / step), gaps[-1]))
        return cls(firsts, np.minimum(lengths, max(1, _LONGEST_HOLD // step)))

    @property
    def end(self) -> int:
        return int(self.firsts[-1] + self.lengths[-1])

    def means(self, values: Values, first: int, count: int) -> Values:
        """The mean in each of `count` intervals from `first` on, or NaN where there is none."""
        begins = np.clip(self.firsts - first, 0, count)
        lengths = np.clip(self.firsts + self.lengths - first, 0, count) - begins
        places = begins
        if (lengths != 1).any():
            before = np.cumsum(lengths) - lengths
            places = np.repeat(begins - before, lengths) + np.arange(lengths.sum())
            values = np.repeat(values, lengths)
        sums, samples = np.bincount(places, values, count), np.bincount(places, minlength=count)
        return np.asarray(np.divide(sums, samples, out=np.full(count, np.nan), where=samples > 0))


def _without_jitter(times: Times, unit: int) -> Times:
    """Each time as a multiple of the unit. Their common offset goes first, or else samples that
    lie halfway between two multiples would fall now to one and now to the other.
    """
    offsets = times[:: 1 + len(times) // 200] % unit
    offset = round(np.angle(np.exp(2j * np.pi * offsets / unit).sum()) * unit / (2 * np.pi))
    return np.asarray(np.maximum(0, (times - offset + unit // 2) // unit * unit))
