"""Compound growth as requests, and the month in which the present fleet runs out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from math import ceil, log, log1p
from numbers import Real

from instances.errors import InputError
from instances.formats import limits
from instances.model.cloud import Cloud
from instances.model.guests import Request
from planner.mix import interleaved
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
class Growth:
    """Compound growth in percent a month, and the months of it for which a plan keeps room."""

    percent: float
    months: int | None

    @classmethod
    def asked(cls, percent: float | None, months: int | None) -> "Growth | None":
        if months is not None:
            months = whole_number("the months", months, 1, MOST_MONTHS)
        if percent is None and months is not None:
            raise InputError("--months says how much of --growth a plan keeps room for")
        if percent is None:
            return None
        growth_rate(percent)
        return cls(percent, months)

    @property
    def horizon(self) -> int:
        """For how many months it is followed."""
        return self.months or _USUAL_HORIZON


def growth_rate(percent: object) -> Fraction:
    """The factor by which the guests grow in a month."""
    if not isinstance(percent, Real) or not 0 < float(percent) <= 1000:
        raise InputError(f"the growth must be above 0 and at most 1,000 percent; got {percent!r}")
    return 1 + Fraction(str(float(percent))) / 100


def grown(
    cloud: Cloud, percent: object, months: object, pools: Sequence[HostPool] = ()
) -> list[list[Request]]:
    """The requests of each month. Month 0 has the instance's own. Servers grow in their `pools`."""
    rate = growth_rate(percent)
    months = whole_number("the months", months, 1, MOST_MONTHS)
    kinds: dict[object, list[Request]] = {}
    pool_of = {host: hosts for hosts in (frozenset(p.hosts) for p in pools) for host in hosts}
    running = (s.as_request(0, pool_of.get(s.placement.host)) for s in cloud.servers)
    for guest in (*running, *cloud.requests):
        if guest.depart is None:
            key = guest.demand, guest.zone, guest.project, guest.only_hosts
            kinds.setdefault(key, []).append(guest)
    if not (mix := interleaved(kinds.values())):
        raise InputError("there are no servers or lasting requests to grow from", file=cloud.source)
    totals = [int(len(mix) * (rate**month - 1)) for month in range(months + 1)]
    if totals[-1] + len(cloud.requests) > limits.GUESTS:
        raise InputError(f"that growth is past the limit of {limits.GUESTS:,} requests")
    prefix = "month-"
    while any(request.name.startswith(prefix) for request in cloud.requests):
        prefix = f"new-{prefix}"
    now = max((time for r in cloud.requests for time in (r.arrive, r.depart or 0)), default=0)
    return [list(cloud.requests)] + [
        [
            replace(mix[n % len(mix)], name=f"{prefix}{month}-{n + 1}", group=None, arrive=now)
            for n in range(totals[month - 1], totals[month])
        ]
        for month in range(1, len(totals))
    ]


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
    """When the pool is full, if its servers alone grow. None without servers or time."""
    own, found = cloud.with_requests(()).only_hosts(pool.hosts), None
    usage = Usage(own)
    capacity, used = usage.capacity(in_service(own, pool.hosts)), usage.used(own.hosts)
    # Growth is first tried only up to the month in which the scarcest resource must be gone.
    room = min((max(1, capacity[name] / amount) for name, amount in used.items()), default=1)
    horizon = ceil(min(growth.horizon, log(room) / log1p(growth.percent / 100))) + 1
    while own.servers and budget.remaining:
        by_month = grown(own, growth.percent, min(horizon, growth.horizon), [pool])
        found, horizon = run_out(cloud, by_month, policy, budget, at_best), 2 * horizon
        if found.best or found.months == growth.horizon:
            break
    return found
