"""`planner.buy`."""

import time
from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any

from instances.errors import InputError
from instances.host_types import own_host_types, parse_host_types, read_host_types
from instances.model.cloud import Cloud
from instances.reshape.orders import with_orders
from instances.resolve import resolve
from planner.api import Document, PolicySpec, chosen_policy, load
from planner.commands.buy.growth import grown
from planner.commands.buy.quotes import quote_purchases
from planner.commands.buy.report import PurchaseReport
from planner.settings import start_budget
from planner.solving import in_thread
from solvers import Budget


def buy(
    instance: Document | Cloud,
    catalogue: Document | Sequence[Mapping[str, Any]] | None = None,
    *,
    orders: str | PathLike[str] | None = None,
    growth: float | None = None,
    months: int | None = None,
    survive_failure: bool = False,
    policy: PolicySpec = "nova",
    time_limit: float = 60,
    workers: int | None = None,
    seed: int = 0,
) -> PurchaseReport:
    """The cheapest hosts to buy, for the scheduler and at best. `growth` is percent a month."""
    budget = start_budget(time_limit, workers, seed, time.monotonic())
    return buy_within(budget, instance, catalogue, orders, growth, months, survive_failure, policy)


def buy_within(
    budget: Budget,
    instance: Document | Cloud,
    catalogue: Document | Sequence[Mapping[str, Any]] | None,
    orders: str | PathLike[str] | None,
    growth: float | None,
    months: int | None,
    survive_failure: bool,
    policy: PolicySpec,
) -> PurchaseReport:
    if (growth is None) != (months is None):
        raise InputError("give the growth and the number of months together")
    chosen, cloud = chosen_policy(policy), load(instance)
    if orders is not None:
        cloud = resolve(with_orders(cloud.instance, orders), cloud.source)
    if catalogue is None:
        if not cloud.hosts:
            raise InputError(
                "there are no hosts to buy more of; give a catalogue", file=cloud.source
            )
        types = own_host_types(cloud)
    elif isinstance(catalogue, str | PathLike):
        types = read_host_types(catalogue, cloud)
    else:
        types = parse_host_types(catalogue, cloud)
    by_month = [list(cloud.requests)] if growth is None else grown(cloud, growth, months)
    return in_thread(
        budget, lambda: quote_purchases(cloud, types, by_month, chosen, survive_failure, budget)
    )
