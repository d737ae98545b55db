"""The figure that needs no choice among requests: how many arrivals in a row can be placed."""

from collections.abc import Iterable, Sequence

from instances.formats.result import Interval, Placement
from instances.model.cloud import Cloud, Request
from solvers import Budget, largest, place_all


def arrivals(cloud: Cloud) -> list[Request]:
    return [request for arrives, request in cloud.timeline() if arrives]


def placed_prefix(order: Sequence[Request], placements: Iterable[Placement]) -> int:
    placed = {placement.request for placement in placements}
    return next((n for n, request in enumerate(order) if request.name not in placed), len(order))


def longest_prefix(cloud: Cloud, known: int, budget: Budget) -> Interval:
    order = arrivals(cloud)

    def all_fit(length: int, trial: Budget) -> bool | None:
        return place_all(cloud, order[:length], trial).all_fit

    return Interval(*largest(known, len(order), all_fit, budget))
