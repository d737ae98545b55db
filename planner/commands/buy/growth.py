"""Compound growth as requests, and the month in which the present fleet runs out."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from numbers import Real

from instances import Cloud, InputError, Request
from instances.formats import limits
from planner.commands.buy.report import RunOut
from planner.mix import interleaved
from planner.run import whole_number
from solvers import Budget, Policy, admit_by_policy, keeping_back, largest, place_all

MOST_MONTHS = 600  # Fifty years are beyond any plan.


def growth_rate(percent: object) -> Fraction:
    """The factor by which the guests grow in a month."""
    if not isinstance(percent, Real) or not 0 < float(percent) <= 1000:
        raise InputError(f"the growth must be above 0 and at most 1,000 percent; got {percent!r}")
    return 1 + Fraction(str(float(percent))) / 100


def grown(cloud: Cloud, percent: object, months: object) -> list[list[Request]]:
    """The requests of each month. Month 0 has the instance's own."""
    rate = growth_rate(percent)
    months = whole_number("the months", months, 1, MOST_MONTHS)
    kinds: dict[object, list[Request]] = {}
    for guest in (*(server.as_request() for server in cloud.servers), *cloud.requests):
        if guest.depart is None:
            kinds.setdefault((guest.demand, guest.zone, guest.project), []).append(guest)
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
    cloud: Cloud, by_month: Sequence[Sequence[Request]], policy: Policy, budget: Budget
) -> RunOut:
    """The month in which the present fleet runs out. Up to 60% of the budget goes on this."""
    month_of = {r.name: month for month, requests in enumerate(by_month) for r in requests}
    asked = cloud.with_requests(request for requests in by_month for request in requests)
    asked, beyond = asked.under(policy.rules), len(by_month)
    replay = admit_by_policy(asked, policy, budget.part(0.5))
    first = min((month_of[request.name] for request in replay.left_out), default=beyond)

    def fits(count: int, part: Budget) -> bool | None:
        return place_all(asked, (r for month in by_month[:count] for r in month), part).all_fit

    found, bound = largest(first, beyond, fits, keeping_back(budget.part(0.2), asked, passes=2))
    scheduler, best, latest = (
        None if month == beyond else month for month in (first, found, bound)
    )
    return RunOut(beyond - 1, scheduler, best, latest, replay.complete)
