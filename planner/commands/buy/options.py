"""The options of `planner buy`."""

from typing import Annotated, Unpack

from typer import Option

import planner
from planner.command import Reply, command
from planner.options import READS, GrowthPercent, InstanceFile, Orders, Search


@command
def buy(
    instance: InstanceFile,
    catalogue: Annotated[
        str | None,
        Option(metavar="FILE", help="Priced host types, in JSON or YAML.  [default: those owned]"),
        READS,
    ] = None,
    orders: Orders = None,
    growth: GrowthPercent = None,
    months: Annotated[int | None, Option(metavar="N", help="How long the growth lasts.")] = None,
    survive_failure: Annotated[
        bool, Option("--survive-failure", help="Leave room to lose any one host.")
    ] = False,
    **search: Unpack[Search],
) -> Reply:
    """Find the cheapest hosts to buy for an order or for growth.

    Ctrl-C returns the best answer so far.
    """
    report = planner.buy(
        instance,
        catalogue,
        orders=orders,
        growth=growth,
        months=months,
        survive_failure=survive_failure,
        **search,
    )
    return Reply(report)
