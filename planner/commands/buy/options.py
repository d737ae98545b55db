"""`planner buy`."""

import time
from typing import Annotated

from typer import Option

from planner.cli.watching import watched
from planner.options import (
    AsJson,
    InstanceFile,
    Orders,
    OutputFile,
    PolicyName,
    Seed,
    TimeLimit,
    Workers,
)
from planner.outputs import check_outputs, deliver_document, show


def buy(
    instance: InstanceFile,
    catalogue: Annotated[
        str | None,
        Option(metavar="FILE", help="Priced host types, in JSON or YAML.  [default: those owned]"),
    ] = None,
    orders: Orders = None,
    growth: Annotated[
        float | None, Option(metavar="PERCENT", help="Compound growth in guests, each month.")
    ] = None,
    months: Annotated[int | None, Option(metavar="N", help="How long the growth lasts.")] = None,
    survive_failure: Annotated[
        bool, Option("--survive-failure", help="Leave room to lose any one host.")
    ] = False,
    policy: PolicyName = "nova",
    time_limit: TimeLimit = 60,
    workers: Workers = None,
    seed: Seed = 0,
    as_json: AsJson = False,
    output: OutputFile = None,
) -> None:
    """Find the cheapest hosts to buy for an order or for growth.

    Ctrl-C returns the best answer so far.
    """
    started = time.monotonic()
    from planner.commands.buy.analysis import buy_within
    from planner.commands.buy.view import purchase_report

    check_outputs([output], as_json, instance, policy, catalogue, str(orders or ""))
    with watched(time_limit, workers, seed, started) as budget:
        report = buy_within(
            budget, instance, catalogue, orders, growth, months, survive_failure, policy
        )
    if deliver_document(report.to_dict, output, as_json):
        show(purchase_report(report))
