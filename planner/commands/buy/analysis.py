"""The function `planner.buy`."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any

from instances.errors import InputError
from instances.export import as_instance
from instances.host_types import own_host_types, parse_host_types, read_host_types
from instances.reshape.orders import with_orders
from instances.resolve import resolve
from planner.commands.buy.growth import grown
from planner.commands.buy.quotes import quote_purchases
from planner.commands.buy.report import PurchaseReport
from planner.policies.lookup import PolicySpec, find_policy
from planner.run import run, start_budget
from planner.sources import Document, InstanceSource, load


def buy(
    instance: InstanceSource,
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
    budget = start_budget(time_limit, workers, seed)
    if (growth is None) != (months is None):
        raise InputError("give the growth and the number of months together")
    chosen, cloud = find_policy(policy), load(instance)
    if orders is not None:
        cloud = resolve(with_orders(as_instance(cloud), orders), cloud.source)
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
    return run(
        budget, lambda: quote_purchases(cloud, types, by_month, chosen, survive_failure, budget)
    )
