"""The options of `planner buy`."""

from typing import Annotated, Unpack

from typer import Option

import planner
from planner.command import UNDECIDED, Reply, command
from planner.options import READS, Ceiling, GrowthPercent, InstanceFile, Orders, Reserve, Search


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
    months: Annotated[
        int | None, Option(metavar="N", help="How far ahead to plan.  [default: 12]")
    ] = None,
    retire: Annotated[
        list[str] | None,
        Option(
            metavar="HOSTS@MONTH",
            help="Hosts or an aggregate that must be empty by this month. Repeatable.",
        ),
    ] = None,
    every: Annotated[
        int | None, Option(metavar="N", help="Add hosts only every N months.  [default: 1]")
    ] = None,
    pool: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Plan only this pool, or that of this aggregate. Repeatable."),
    ] = None,
    reserve: Reserve = None,
    ceiling: Ceiling = None,
    survive_failure: Annotated[
        bool, Option("--survive-failure", help="Leave room to lose any one host.")
    ] = False,
    **search: Unpack[Search],
) -> Reply:
    """Find the cheapest hosts to buy for an order, or a dated plan for growth and retirements.

    Ctrl-C returns the best answer so far.
    """
    report = planner.buy(
        instance,
        catalogue,
        orders=orders,
        growth=growth,
        months=months,
        retire=retire or (),
        every=every,
        pool=pool or (),
        reserve=reserve,
        ceiling=ceiling,
        survive_failure=survive_failure,
        **search,
    )
    return Reply(report, UNDECIDED * report.is_undecided)
