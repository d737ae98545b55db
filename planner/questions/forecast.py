"""Each pool's growth and its interval, estimated from what ran during the history.

Demand is taken to be a random walk with a drift, whose noise grows with its square root, as that
of independent guests does. The drift may be steady in guests or in percent. A short history cannot
tell the two apart, so the interval covers each that the history does not rule out.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from instances.formats.caveats import Caveat
from instances.formats.json_fields import json_fields
from instances.model.cloud import Cloud
from instances.model.names import some_of
from planner.questions.past_demand import Floats, PastDemand, Stays
from solvers import Standing

CONFIDENCE = 0.9
_WEEK = 7  # Samples a week apart do not see the cycles of the day and the week.
_WEEKS_IN_A_MONTH = 365.25 / 12 / _WEEK
_LEAST_WEEKS, _MOST_WEEKS = 8, 104
_LEAST_SERVERS = 5
_NEARLY_EMPTY = 0.25  # A history ramps up if it starts below this share of its median.
_RAMP_UP = 1 / 3  # This share of such a history is left out.
_WEEKS_FOR_A_LAG = 8  # The longer the history, the more weeks apart changes may be related.
_RULED_OUT = 6  # A drift is dropped if its AIC is this much worse than the other's.


@dataclass(frozen=True)
class Forecast:
    """One pool's growth. Without an estimate it has only a `reason`."""

    days: int
    """The days of history that could be used."""
    reason: str | None = None
    resource: str | None = None
    months: int | None = None
    """The months ahead over which the percentages compound."""
    percent: float | None = None
    low: float | None = None
    high: float | None = None
    by_month: Mapping[str, tuple[float, ...]] = field(default_factory=dict)
    """The `low`, `expected` and `high` demand from month 0 on, as multiples of today's."""

    def to_dict(self) -> dict[str, Any]:
        return json_fields(self) | {"confidence": CONFIDENCE}


class _Fit(NamedTuple):
    """One kind of drift, with the demand that it expects in each month and the margin of that."""

    aic: float
    expected: Floats
    margin: Floats


def forecast_pools(
    start: Cloud, today: Standing, horizon: int, stated_for: int
) -> tuple[dict[str, Forecast], tuple[Caveat, ...]]:
    """By pool, for those with servers. The percentages are for `stated_for` months ahead."""
    past, found = PastDemand(start, today), {}
    for pool in today.pools:
        if any(today.cloud.server_indices[host] for host in pool.hosts):
            stays = past.stays(pool)
            found[pool.name] = forecast(stays, past.first_day, past.end, horizon, stated_for)
    return found, tuple(_caveats(found, past))


def forecast(stays: Stays, first: float, end: float, horizon: int, stated_for: int) -> Forecast:
    """From the guests that ran between the days `first` and `end`."""
    begins = _after_ramp_up(stays, first, end)
    weeks = min(int((end - begins) / _WEEK), _MOST_WEEKS)
    days = int(min(end - begins, _MOST_WEEKS * _WEEK))
    sizes = stays.size[np.isinf(stays.depart) & (stays.size > 0)]
    if weeks < _LEAST_WEEKS:
        usable = f"{days} usable day{'s' * (days != 1)}"
        return Forecast(days, f"the history is too short, with {usable} of {_LEAST_WEEKS * _WEEK}")
    if len(sizes) < _LEAST_SERVERS:
        return Forecast(days, f"fewer than {_LEAST_SERVERS} servers run there")
    # The unit is the guest that a typical part of the resource belongs to.
    unit = (sizes**2).sum() / sizes.sum()
    levels = np.append(stays.running(end - _WEEK * np.arange(weeks, 0, -1.0)), sizes.sum()) / unit
    ahead = np.arange(horizon + 1, dtype=np.float64) * _WEEKS_IN_A_MONTH
    steady, compound = (_fit(levels, ahead, compounds) for compounds in (False, True))
    fits = [
        fit for fit in (steady, compound) if fit.aic <= min(steady.aic, compound.aic) + _RULED_OUT
    ]
    if begins > first and fits[0] is steady:
        fits = [steady]  # A pool that was nearly empty has grown by many percent at any pace.
    paths = {
        "low": np.min([fit.expected - fit.margin for fit in fits], axis=0),
        "expected": np.mean([fit.expected for fit in fits], axis=0),
        "high": np.max([fit.expected + fit.margin for fit in fits], axis=0),
    }
    by_month = {
        name: tuple((path.clip(0) / levels[-1]).round(4).tolist()) for name, path in paths.items()
    }
    low, percent, high = (
        round(100 * (path[stated_for] ** (1 / stated_for) - 1), 2) for path in by_month.values()
    )
    return Forecast(days, None, stays.resource, stated_for, percent, low, high, by_month)


def _after_ramp_up(stays: Stays, first: float, end: float) -> float:
    """A pool that starts empty, or without its short-lived guests, fills faster than it grows."""
    for _ in range(2):  # A pool that is newer than the history has its own first day.
        days = np.linspace(first, end, 21)
        series = stays.running(days), stays.running(days, only_departed=True)
        if not any(own[0] < _NEARLY_EMPTY * np.median(own) or not series[0][0] for own in series):
            return first
        if series[0][0] or not stays.size.any():
            break
        first = min(stays.arrive[stays.size > 0].clip(first).min(), end)
    return first + _RAMP_UP * (end - first)


def _fit(levels: Floats, ahead: Floats, compounds: bool) -> _Fit:
    """Regress the weekly changes on a constant, or on the level, and predict the weeks `ahead`."""
    # These are imported here, so that a run without a history stays quick.
    from scipy.stats import t
    from statsmodels.regression.linear_model import WLS

    changes, now = np.diff(levels), levels[-1]
    weeks, during = len(changes), np.maximum((levels[:-1] + levels[1:]) / 2, 1)
    cause, lags = during if compounds else np.ones(weeks), weeks // _WEEKS_FOR_A_LAG
    # Newey and West's errors allow for guests that soon leave again, and for lasting surges.
    robust = {"maxlags": lags, "use_correction": True}
    found = WLS(changes, cause, weights=1 / during).fit(cov_type="HAC", cov_kwds=robust)
    drift, information = found.params[0], (cause**2 / during).sum()
    # A quiet history does not prove that no guest will ever come or go.
    noise = max(found.cov_params()[0, 0] * information, 1 / during.sum())
    if compounds:
        # Growth compounds for as long as it was seen to, and until demand has doubled at most.
        compounding = ahead.clip(max=min(weeks, np.log(2) / drift)) if drift > 0 else ahead
        reached = now * np.exp(drift * compounding)
        expected = reached * (1 + drift * (ahead - compounding))
    else:
        expected = np.maximum(now + drift * ahead, 0)
    guest_weeks = ahead * (now + expected) / 2
    exposure = guest_weeks if compounds else ahead
    spread = np.sqrt(noise * (guest_weeks + exposure**2 / information))
    freedom = min(weeks - 1, 1.5 * weeks / (lags + 1))
    aic = weeks * np.log(max(found.ssr, 1e-9))
    return _Fit(aic, expected, t.ppf((1 + CONFIDENCE) / 2, freedom) * spread)


def _caveats(forecasts: Mapping[str, Forecast], past: PastDemand) -> Iterator[Caveat]:
    for reason in dict.fromkeys(found.reason for found in forecasts.values() if found.reason):
        pools = some_of((name for name, found in forecasts.items() if found.reason == reason), 12)
        yield Caveat(f"no growth is estimated or planned for {pools}: {reason}; give --growth")
    if not past.has_deletions and any(found.by_month for found in forecasts.values()):
        yield Caveat("the history has no deleted server; if some are missing, growth is overstated")
