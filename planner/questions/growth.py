"""Growth as requests, and the month in which the present fleet runs out."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from itertools import accumulate, count
from math import ceil
from numbers import Real
from typing import Self

from instances.errors import InputError
from instances.formats import limits
from instances.formats.caveats import Caveat
from instances.model.cloud import Cloud
from instances.model.guests import Request
from planner.mix import interleaved
from planner.questions.forecast import Forecast, forecast_pools
from planner.questions.usage import Usage, in_service
from planner.run import whole_number
from solvers import (
    Budget,
    HostPool,
    Policy,
    Standing,
)

MOST_MONTHS = 600  # Fifty years are beyond any plan.
_USUAL_HORIZON = 36
_USUALLY_STATED_FOR = 12  # A forecast's percentages are for this many months ahead.


@dataclass(frozen=True)
class RunOut:
    """The first month whose guests do not all fit, or None if the fleet lasts all `months`."""

    months: int
    scheduler: int | None
    best: int | None
    bound: int | None
    """Proven: no packing lasts longer."""
    scheduler_complete: bool = True
    """False if the replay was cut short, so that the fleet may last longer under the scheduler."""

    @property
    def lasts(self) -> int | None:
        """The whole months that fit under the scheduler, or None if the replay was cut short."""
        fitting = self.months if self.scheduler is None else self.scheduler - 1
        return fitting if self.scheduler_complete else None


@dataclass(frozen=True)
class PoolGrowth:
    """A pool's forecast, and when it runs out at each end of the interval. None is undecided."""

    pool: str
    forecast: Forecast
    earliest: RunOut | None
    latest: RunOut | None


@dataclass(frozen=True)
class Growth:
    """How the guests grow, and the months of that for which a plan keeps room."""

    percent: float | None
    """Compound growth a month. None if each pool follows its own forecast."""
    months: int | None
    forecasts: Mapping[str, Forecast] = field(default_factory=dict)
    caveats: tuple[Caveat, ...] = ()
    end: str = "high"
    """The end of each forecast's interval that is followed."""

    @classmethod
    def asked(
        cls, percent: float | None, months: int | None, start: Cloud, today: Standing
    ) -> Self | None:
        """The given growth, or else that of the history, if the cloud was loaded with one."""
        if months is not None:
            months = whole_number("the months", months, 1, MOST_MONTHS)
        if percent is not None:
            growth_rate(percent)
            return cls(percent, months)
        if not start.history_file:
            if months is not None:
                raise InputError("--months says how much of --growth a plan keeps room for")
            return None
        growth = cls.from_history(start, today, months)
        if months is not None:
            growth.require_estimate()
        return growth

    @classmethod
    def from_history(cls, start: Cloud, today: Standing, months: int | None) -> Self:
        ahead = months or _USUAL_HORIZON, months or _USUALLY_STATED_FOR
        return cls(None, months, *forecast_pools(start, today, *ahead))

    @property
    def horizon(self) -> int:
        """For how many months it is followed."""
        return self.months or _USUAL_HORIZON

    @property
    def is_known(self) -> bool:
        """Whether it is given, or estimated for some pool."""
        return bool(self.percent) or any(map(self.covers, self.forecasts))

    def covers(self, pool: str) -> bool:
        return bool(self.percent or (pool in self.forecasts and self.forecasts[pool].by_month))

    def require_estimate(self) -> None:
        if not self.is_known:
            reasons = (forecast.reason for forecast in self.forecasts.values())
            reason = next(reasons, "no server runs")
            raise InputError(f"--months needs --growth, since none can be estimated: {reason}")

    def factors(self, pool: str, months: int) -> Sequence[Fraction | float]:
        """The most guests that the pool has had by each month, as multiples of today's."""
        if self.percent:
            return [growth_rate(self.percent) ** month for month in range(months + 1)]
        path = self.forecasts[pool].by_month[self.end] if self.covers(pool) else [1] * (months + 1)
        return list(accumulate(path[: months + 1], max))

    def share_taken(self, pool: str = "") -> float:
        """The share of the pool that must be free today, if it is to hold the months of growth."""
        return min(round(1 - float(1 / self.factors(pool, self.months or 0)[-1]), 4), 0.9999)


def growth_rate(percent: object) -> Fraction:
    """The factor by which the guests grow in a month."""
    if not isinstance(percent, Real) or not 0 < float(percent) <= 1000:
        raise InputError(f"the growth must be above 0 and at most 1,000 percent; got {percent!r}")
    return 1 + Fraction(str(float(percent))) / 100


def grown(
    cloud: Cloud, growth: Growth, months: int, pools: Sequence[HostPool] = (), confined: bool = True
) -> list[list[Request]]:
    """The requests of each month. Month 0 has the instance's own.

    A forecast needs the `pools`. If `confined`, a new guest may take only the hosts of its pool.
    """
    pool_of = {h: hosts for hosts in (frozenset(p.hosts) for p in pools if confined) for h in hosts}
    running = [s.as_request(0, pool_of.get(s.placement.host)) for s in cloud.servers]
    # Each entry has a mix of guests, and how many more of them there are by each month.
    parts: list[tuple[Sequence[Request], list[int]]] = []
    if growth.percent:
        if not (mix := _mix((*running, *cloud.requests))):
            cause = "there are no servers or lasting requests to grow from"
            raise InputError(cause, file=cloud.source)
        parts.append((mix, [int(len(mix) * (f - 1)) for f in growth.factors("", months)]))
    for pool in () if growth.percent else pools:
        mix = _mix(running[index] for host in pool.hosts for index in cloud.server_indices[host])
        parts.append((mix, [ceil(len(mix) * (f - 1)) for f in growth.factors(pool.name, months)]))
    if sum(totals[-1] for _, totals in parts) + len(cloud.requests) > limits.GUESTS:
        raise InputError(f"that growth is past the limit of {limits.GUESTS:,} requests")
    prefix = "month-"
    while any(request.name.startswith(prefix) for request in cloud.requests):
        prefix = f"new-{prefix}"
    now = max((time for r in cloud.requests for time in (r.arrive, r.depart or 0)), default=0)
    by_month, numbers = [list(cloud.requests)], count(1)
    for month in range(1, months + 1):
        new = (own[n % len(own)] for own, by in parts for n in range(by[month - 1], by[month]))
        by_month.append(
            [
                replace(g, name=f"{prefix}{month}-{next(numbers)}", group=None, arrive=now)
                for g in new
            ]
        )
    return by_month


def _mix(guests: Iterable[Request]) -> Sequence[Request]:
    """The guests that stay, in an order of which every part has the same mix."""
    kinds: dict[object, list[Request]] = {}
    for guest in guests:
        if guest.depart is None:
            key = guest.demand, guest.zone, guest.project, guest.only_hosts
            kinds.setdefault(key, []).append(guest)
    return interleaved(kinds.values())


def run_out(
    cloud: Cloud,
    by_month: Sequence[Sequence[Request]],
    policy: Policy,
    budget: Budget,
    at_best: bool = True,
) -> RunOut:
    """The month in which the present fleet runs out. Up to 60% of the budget goes on this.

    Without `at_best`, the best packing is only known to last as long as the scheduler's.
    """
    standing = Standing(cloud, policy, budget.seed)
    *months, complete = standing.first_unplaced(by_month, budget, at_best)
    scheduler, best, latest = (None if month == len(by_month) else month for month in months)
    return RunOut(len(by_month) - 1, scheduler, best, latest, complete)


def pool_run_out(
    cloud: Cloud, pool: HostPool, policy: Policy, growth: Growth, budget: Budget, at_best: bool
) -> RunOut | None:
    """When the pool is full, if its servers alone grow. None without servers, growth or time."""
    if not growth.covers(pool.name):
        return None
    own, found = cloud.with_requests(()).only_hosts(pool.hosts), None
    usage = Usage(own)
    capacity, used = usage.capacity(in_service(own, pool.hosts)), usage.used(own.hosts)
    # Growth is first tried only up to the month in which the scarcest resource must be gone.
    room = min((max(1, capacity[name] / amount) for name, amount in used.items()), default=1)
    horizon = sum(factor < room for factor in growth.factors(pool.name, growth.horizon)) + 1
    while own.servers and budget.remaining:
        by_month = grown(own, growth, min(horizon, growth.horizon), [pool])
        found, horizon = run_out(cloud, by_month, policy, budget, at_best), 2 * horizon
        if found.best or found.months == growth.horizon:
            break
    return found


def pool_growth(
    cloud: Cloud, pool: HostPool, policy: Policy, growth: Growth, budget: Budget, at_best: bool
) -> PoolGrowth:
    """The pool's forecast, with the range of months in which it runs out."""
    earliest = pool_run_out(cloud, pool, policy, growth, budget, at_best)
    latest = pool_run_out(cloud, pool, policy, replace(growth, end="low"), budget, at_best=False)
    return PoolGrowth(pool.name, growth.forecasts[pool.name], earliest, latest)
