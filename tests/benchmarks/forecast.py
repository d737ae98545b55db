"""Forecasts made in month 8 of generated years, against the real demand of month 12."""

from statistics import median

import planner
from instances.resolve import as_it_runs
from planner.policies.lookup import policy_for
from planner.questions.growth import Growth
from solvers import Standing
from tests.growing_years import POOLS, growing_year

COLUMNS = "Year", "Record", *(f"`{pool}`: interval, real" for pool in POOLS)
UNSEEN_YEARS, MORE_YEARS = range(1001, 1011), range(1011, 1071)


def outcomes(year):
    """By pool, the interval's ends and the real demand, as multiples of that of month 8."""
    start = planner.load(year.imported(8))
    today = as_it_runs(start)
    forecasts = Growth.from_history(start, Standing(today, policy_for(today)), 4).forecasts
    found = {}
    for pool, own in forecasts.items():
        if own.by_month:
            real = year.demand(pool, own.resource, 12) / year.demand(pool, own.resource, 8)
            found[pool] = own.by_month["low"][4], own.by_month["high"][4], real
    return found


def totals(years):
    for pool in POOLS:
        own = [year[pool] for year in years if pool in year]
        within = sum(low <= real <= high for low, high, real in own)
        above = sum(real > high for _, high, real in own)
        width = median(high - low for low, high, _ in own)
        yield f"{within} of {len(years)} within, {above} above; {100 * width:.0f} points wide"


def cell(low, high, real):
    missed = " (missed)" * (not low <= real <= high)
    return f"{low - 1:+.0%} to {high - 1:+.0%}, {real - 1:+.0%}{missed}"


def rows(data, scratch):
    found = []
    for year in map(growing_year, UNSEEN_YEARS):
        found.append(own := outcomes(year))
        yield year.shape, year.record, *(cell(*own[p]) if p in own else "none" for p in POOLS)
    yield "These ten", "", *totals(found)
    yield "Sixty more", "", *totals([outcomes(growing_year(seed)) for seed in MORE_YEARS])
